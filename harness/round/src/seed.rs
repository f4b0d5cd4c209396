//! Seeds for each point, round and worker, all from the run's.

/// Derives an unrelated seed for each `index` (SplitMix64; Steele, Lea and Flood, 2014).
pub fn subseed(seed: u64, index: usize) -> u64 {
    let x = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// Derives an unrelated seed for each `name`.
pub(super) fn named_seed(seed: u64, name: &str) -> u64 {
    name.bytes().fold(seed, |seed, byte| subseed(seed, byte.into()))
}
