//! contend with a critical section of your own, which every lock then guards:
//! `cargo run --release --example own_section -- run mutex rwlock --threads max`

use std::collections::HashMap;
use std::hint::black_box;

const KEYS: u64 = 10_000;

fn main() -> std::process::ExitCode {
    let new = || (0..KEYS).map(|key| (key, 0)).collect::<HashMap<u64, u64>>();
    let write = |map: &mut HashMap<u64, u64>, random| *map.entry(random % KEYS).or_default() += 1;
    let read = |map: &HashMap<u64, u64>, random| _ = black_box(map.get(&(random % KEYS)));
    // SAFETY: this program adds no lock of its own, so every lock excludes.
    unsafe { contend::Program::new().section("hash-map", new, write, Some(read)) }.main()
}
