//! The two ways to say where something is in the log.
//!
//! An [`Lsn`] counts every byte. A byte position leaves out the pages' headers, so that
//! reserving space is one addition. There are no segments, and so no long headers.

use contend_locks::memory::Memory;

/// An `XLogRecPtr`.
pub type Lsn = u64;

/// `SizeOfXLogShortPHD`.
pub const HEADER_BYTES: u64 = 24;

/// `XLOG_BLCKSZ`.
pub const PAGE_BYTES: u32 = 8192;

/// The size of a page. Under loom it is so small that a few records fill the buffers.
#[inline(always)]
pub fn page_bytes<M: Memory>() -> u64 {
    if M::limit(PAGE_BYTES) < PAGE_BYTES { 64 } else { PAGE_BYTES.into() }
}

/// The bytes of a page that records can use. The log starts at this position, on its second
/// page, since an LSN of zero means none.
#[inline(always)]
pub fn usable_bytes<M: Memory>() -> u64 {
    page_bytes::<M>() - HEADER_BYTES
}

/// `XLogBytePosToRecPtr`: the LSN of a record that starts at `position`.
#[inline(always)]
pub fn start_lsn<M: Memory>(position: u64) -> Lsn {
    position + (position / usable_bytes::<M>() + 1) * HEADER_BYTES
}

/// `XLogBytePosToEndRecPtr`: the LSN of a record that ends at `position`. At the end of a page,
/// that is before the next one's header.
#[inline(always)]
pub fn end_lsn<M: Memory>(position: u64) -> Lsn {
    position + position.div_ceil(usable_bytes::<M>()) * HEADER_BYTES
}

/// `XLogRecPtrToBytePos`.
#[inline(always)]
pub fn position_of<M: Memory>(lsn: Lsn) -> u64 {
    let (page, offset) = (lsn / page_bytes::<M>(), lsn % page_bytes::<M>());
    page * usable_bytes::<M>() + offset.saturating_sub(HEADER_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_locks::memory::Native;

    #[test]
    fn a_page_boundary_is_after_the_header_for_a_start_and_before_it_for_an_end() {
        for (position, start, end) in [(8160, 8184, 8184), (8168, 8216, 8192), (8176, 8224, 8224)] {
            assert_eq!((start_lsn::<Native>(position), end_lsn::<Native>(position)), (start, end));
            assert_eq!([start, end].map(position_of::<Native>), [position; 2]);
        }
    }
}
