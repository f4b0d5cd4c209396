//! `XLogCtlData`, laid out as in release 18.
//!
//! The layout matters: every insertion reads `redo` and `timeline`, which never change here but
//! share their lines with fields that writers of the log change.

use super::position::{end_lsn, usable_bytes};
use contend_locks::memory::{Atomic, Cell, Memory, Padding, fields};
use contend_locks::postgres::spinlock::SpinLock;

/// The log's shared state. Fields that nothing here uses are padding.
#[repr(C)]
pub struct Control<M: Memory> {
    /// `insertpos_lck`.
    pub position_lock: SpinLock<M, 18>,
    /// `CurrBytePos`: the end of the reserved space.
    pub reserved: M::U64,
    /// `PrevBytePos`: the start of the last record that was reserved under `position_lock`.
    pub previous: M::Cell,
    _pad: Padding<[u8; 128]>,
    /// `RedoRecPtr`, which tells an inserter whether a checkpoint has begun.
    pub redo: M::Cell,
    _backups: Padding<[u64; 3]>,
    /// `LogwrtRqst.Write`: how far the log should be written. It needs `info_lock`.
    pub write_request: M::Cell,
    /// `LogwrtRqst.Flush`: how far the log should be flushed. It needs `info_lock`.
    pub flush_request: M::Cell,
    _slots_and_segments: Padding<[u64; 8]>,
    /// `logInsertResult`: all insertions before this LSN are known to have finished.
    pub inserted: M::U64,
    /// `logWriteResult`.
    pub written: M::U64,
    /// `logFlushResult`.
    pub flushed: M::U64,
    /// `InitializedUpTo`: the end of the last page that has a buffer. It needs the mapping lock.
    pub initialized: M::Cell,
    _array_pointers: Padding<[u64; 2]>,
    /// `XLogCacheBlck`: the number of the last buffer.
    pub last_buffer: M::U32,
    /// `InsertTimeLineID`.
    pub timeline: M::U32,
    _last_checkpoint: Padding<[u64; 16]>,
    /// `info_lck`.
    pub info_lock: SpinLock<M, 18>,
}

fields!(Control: position_lock, reserved, previous, redo, write_request, flush_request, inserted,
    written, flushed, initialized, last_buffer, timeline, info_lock;
    _pad, _backups, _slots_and_segments, _array_pointers, _last_checkpoint);

impl<M: Memory> Control<M> {
    /// The state of a log whose first page is one record, which has been flushed.
    pub fn new(buffers: usize) -> Self {
        let end = end_lsn::<M>(usable_bytes::<M>());
        Control {
            position_lock: SpinLock::unlocked(),
            reserved: Atomic::new(usable_bytes::<M>()),
            previous: Cell::new(0),
            _pad: Padding::default(),
            redo: Cell::new(end),
            _backups: Padding::default(),
            write_request: Cell::new(end),
            flush_request: Cell::new(end),
            _slots_and_segments: Padding::default(),
            inserted: Atomic::new(end),
            written: Atomic::new(end),
            flushed: Atomic::new(end),
            initialized: Cell::new(end),
            _array_pointers: Padding::default(),
            last_buffer: Atomic::new(buffers as u32 - 1),
            timeline: Atomic::new(1),
            _last_checkpoint: Padding::default(),
            info_lock: SpinLock::unlocked(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    #[test]
    fn offsets_are_those_of_release_18() {
        type Control = super::Control<contend_locks::memory::Native>;
        let offsets = [
            offset_of!(Control, reserved),
            offset_of!(Control, redo),
            offset_of!(Control, write_request),
            offset_of!(Control, inserted),
            offset_of!(Control, initialized),
            offset_of!(Control, timeline),
            offset_of!(Control, info_lock),
            size_of::<Control>(),
        ];
        assert_eq!(offsets, [8, 152, 184, 264, 288, 316, 448, 456]);
    }
}
