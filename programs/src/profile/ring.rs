//! The ring buffer that the events of one CPU write to.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

/// Where `data_head` is in `struct perf_event_mmap_page`; `data_tail` follows it.
const HEAD_OFFSET: usize = 1024;

/// A control page, and then the data.
pub struct Ring {
    mapping: memmap2::MmapRaw,
    /// The length of the data, which is a power of two.
    bytes: usize,
}

impl Ring {
    /// Maps the ring of `event`, with so many `bytes` of data, which must be a power of two.
    pub fn map(event: RawFd, bytes: usize) -> io::Result<Self> {
        // SAFETY: takes no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let bytes = bytes.max(page);
        memmap2::MmapOptions::new()
            .len(page + bytes)
            .map_raw(event)
            .map(|mapping| Ring { mapping, bytes })
    }

    /// Gives each record that has arrived, header and all, to `take`.
    pub fn drain(&self, mut take: impl FnMut(&[u8])) {
        // SAFETY: the mapping begins with the control page, whose two words these are.
        let [head, tail] =
            unsafe { &*self.mapping.as_ptr().add(HEAD_OFFSET).cast::<[AtomicU64; 2]>() };
        // Acquire: reveals the records. Relaxed: only we write the tail.
        let (start, end) =
            (tail.load(Ordering::Relaxed) as usize, head.load(Ordering::Acquire) as usize);
        let mut bytes = Vec::with_capacity(end - start);
        let first = (end - start).min(self.bytes - start % self.bytes);
        for (offset, length) in [(start % self.bytes, first), (0, end - start - first)] {
            let at = self.mapping.len() - self.bytes + offset;
            // SAFETY: within the data that ends the mapping, where the kernel writes nothing until the tail moves.
            bytes.extend(unsafe {
                std::slice::from_raw_parts(self.mapping.as_ptr().add(at), length)
            });
        }
        // Release: we have finished reading them.
        tail.store(end as u64, Ordering::Release);
        let mut rest = &bytes[..];
        while let [_, _, _, _, _, _, low, high, ..] = *rest {
            let (record, later) =
                rest.split_at(usize::from(u16::from_ne_bytes([low, high])).clamp(8, rest.len()));
            take(record);
            rest = later;
        }
    }
}
