//! The identity of a page.

/// A relation's number in the upper half, and a block's in the lower.
pub type Tag = u64;

#[inline(always)]
pub fn tag(relation: usize, block: u32) -> Tag {
    (relation as u64) << 32 | u64::from(block)
}

pub fn relation_of(tag: Tag) -> usize {
    (tag >> 32) as usize
}
