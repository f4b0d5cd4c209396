//! What is locked, and how.

/// An object identifier, which names a relation.
pub type Oid = u32;

/// The database that every session is in: `postgres`.
pub const DATABASE: Oid = 5;

/// The last word of a relation's `LOCKTAG`: its type, and the default lock method.
const RELATION_KIND: u32 = 1 << 24;

/// A `LOCKMODE`. Of the server's eight, these are the weakest and the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LockMode {
    /// What a `SELECT` takes. It may go by the fast path.
    AccessShare = 1,
    /// What most DDL takes.
    AccessExclusive = 8,
}

impl LockMode {
    pub const ALL: [LockMode; 2] = [LockMode::AccessShare, LockMode::AccessExclusive];

    /// This mode's bit in a `LOCKMASK`.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The mask of the modes that this one conflicts with.
    #[inline(always)]
    pub fn conflicts(self) -> u32 {
        match self {
            LockMode::AccessShare => LockMode::AccessExclusive.bit(),
            LockMode::AccessExclusive => LockMode::AccessShare.bit() | self.bit(),
        }
    }
}

/// The `LOCKTAG` of a relation, with its hash.
#[derive(Clone, Copy)]
pub struct Tag {
    pub relation: Oid,
    /// `LockTagHashCode`, which chooses the tag's partition, bucket and count of strong locks.
    pub hash: u32,
}

impl Tag {
    /// The tag of `relation`. Its hash is the server's: Bob Jenkins's lookup3, of four words.
    #[inline(always)]
    pub fn of(relation: Oid) -> Self {
        const START: u32 = 0x9E37_79B9 + 16 + 3_923_095;
        let mut state = [DATABASE, relation, 0].map(|word| START.wrapping_add(word));
        for (step, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [this, next, last] = [step % 3, (step + 1) % 3, (step + 2) % 3];
            state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(bits);
            state[last] = state[last].wrapping_add(state[next]);
        }
        state[0] = state[0].wrapping_add(RELATION_KIND);
        for (step, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
            let [this, last] = [(step + 2) % 3, (step + 1) % 3];
            state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(bits));
        }
        Tag { relation, hash: state[2] }
    }

    /// The tag's 16 bytes.
    #[inline(always)]
    pub fn key(self) -> [u64; 2] {
        [u64::from(self.relation) << 32 | u64::from(DATABASE), u64::from(RELATION_KIND) << 32]
    }

    /// The tag whose [`Self::key`] begins with `word`.
    #[inline(always)]
    pub fn from_key(word: u64) -> Self {
        Tag::of((word >> 32) as Oid)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_are_those_of_the_servers_hash_bytes() {
        let hashes = [16384, 16387].map(|relation| super::Tag::of(relation).hash);
        assert_eq!(hashes, [0x6E14_7B78, 0x40D0_C710]);
    }
}
