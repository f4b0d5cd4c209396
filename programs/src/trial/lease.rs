//! The board's memory, and the lease by which a command learns that contend has died.

use super::board::Board;
use crate::launch::share_with;
use memmap2::MmapMut;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::process::Command;

/// A board whose lease this thread holds. The lease is a robust mutex, so however the thread ends, the
/// kernel marks it, and the command's mutexes go back to their own locks.
pub struct LeasedBoard {
    memory: MmapMut,
    _file: File,
    /// The thread that took the lease must be the one to give it up.
    _thread: PhantomData<*const ()>,
}

impl LeasedBoard {
    /// A new board for `command`, which `write` has set up.
    pub fn new(command: &mut Command, write: impl FnOnce(&mut Board)) -> io::Result<Self> {
        let file = share_with(command, "CONTEND_TRIAL", size_of::<Board>())?;
        // SAFETY: the file is ours. Once the command runs, it writes only the board's atomics.
        let mut memory = unsafe { MmapMut::map_mut(&file)? };
        // SAFETY: zeros are a board, a mapping is aligned to a page, and nothing else has it yet.
        write(unsafe { &mut *memory.as_mut_ptr().cast() });
        let board = LeasedBoard { memory, _file: file, _thread: PhantomData };
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the lease has room for a mutex, and stays mapped until it is unlocked.
        let error = unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setpshared(
                attributes.as_mut_ptr(),
                libc::PTHREAD_PROCESS_SHARED,
            );
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            match libc::pthread_mutex_init(board.lease(), attributes.as_ptr()) {
                0 => libc::pthread_mutex_lock(board.lease()),
                error => error,
            }
        };
        if error == 0 { Ok(board) } else { Err(io::Error::from_raw_os_error(error)) }
    }

    fn lease(&self) -> *mut libc::pthread_mutex_t {
        self.orders.lease.as_ptr().cast_mut().cast()
    }
}

impl std::ops::Deref for LeasedBoard {
    type Target = Board;

    fn deref(&self) -> &Board {
        // SAFETY: as in `new`.
        unsafe { &*self.memory.as_ptr().cast() }
    }
}

impl Drop for LeasedBoard {
    fn drop(&mut self) {
        // Relaxed: it means something by itself.
        self.orders.wanted.store(contend_locks::switch::OWN, std::sync::atomic::Ordering::Relaxed);
        // SAFETY: this thread holds it, or else never took it.
        unsafe { libc::pthread_mutex_unlock(self.lease()) };
    }
}
