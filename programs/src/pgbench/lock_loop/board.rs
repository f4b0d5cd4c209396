//! The file through which contend drives a server's backends. `contend_loop.c` has and explains the same structures.

use memmap2::MmapRaw;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

#[repr(C, align(128))]
struct Orders {
    slice: AtomicU32,
    asked: AtomicU32,
    kind: AtomicU32,
    backends: AtomicU32,
    draws: AtomicU32,
    seed: AtomicU32,
}

#[repr(C, align(128))]
struct Replies {
    arrived: AtomicU32,
    prepared: AtomicU32,
    left: AtomicU32,
    finished: AtomicU32,
    fault: AtomicU32,
}

#[repr(C, align(128))]
struct Lane {
    operations: AtomicU64,
    cpu: AtomicU32,
}

#[repr(C)]
struct Head(Orders, Replies);

/// Relaxed, unless said otherwise: backends read a slice's orders only after they have been asked.
pub struct Board {
    memory: MmapRaw,
    backends: usize,
}

impl Board {
    /// Makes the file at `path`, for backends on these `cpus`. They take the lock of this `kind`, with
    /// these `steps` of hold and think, whose number is a power of two.
    pub fn create(
        path: &Path,
        kind: u32,
        cpus: &[usize],
        steps: &[[u64; 2]],
    ) -> std::io::Result<Self> {
        let blank = vec![0; size_of::<Head>() + cpus.len() * size_of::<Lane>()];
        std::fs::write(path, [&blank, bytemuck::cast_slice(steps)].concat())?;
        let file = std::fs::File::options().read(true).write(true).open(path)?;
        let board = Board { memory: MmapRaw::map_raw(&file)?, backends: cpus.len() };
        let Head(orders, _) = board.head();
        for (word, value) in [
            (&orders.kind, kind),
            (&orders.backends, cpus.len() as u32),
            (&orders.draws, steps.len() as u32),
        ] {
            word.store(value, Relaxed);
        }
        board.lanes().iter().zip(cpus).for_each(|(lane, &cpu)| lane.cpu.store(cpu as u32, Relaxed));
        Ok(board)
    }

    fn head(&self) -> &Head {
        // SAFETY: the mapping begins with one, and all who share it use atomics.
        unsafe { &*self.memory.as_ptr().cast() }
    }

    fn lanes(&self) -> &[Lane] {
        // SAFETY: so many follow the head.
        unsafe {
            std::slice::from_raw_parts(
                self.memory.as_ptr().add(size_of::<Head>()).cast(),
                self.backends,
            )
        }
    }

    pub fn have_all_arrived(&self) -> bool {
        self.head().1.arrived.load(Relaxed) as usize >= self.backends
    }

    /// Opens the next slice, whose `seed` chooses its lock's place and its draws.
    pub fn open(&self, seed: u32) {
        let Head(orders, replies) = self.head();
        let number = orders.asked.load(Relaxed) + 1;
        self.lanes().iter().for_each(|lane| lane.operations.store(0, Relaxed));
        replies.left.store(0, Relaxed);
        orders.seed.store(seed, Relaxed);
        orders.slice.store(number, Relaxed);
        // Release: publishes all that.
        orders.asked.store(number, Release);
        // SAFETY: the word is mapped. The futex is shared between processes, so it is not private.
        unsafe {
            libc::syscall(libc::SYS_futex, orders.asked.as_ptr(), libc::FUTEX_WAKE, i32::MAX)
        };
    }

    /// The operations of the open slice so far.
    pub fn operations(&self) -> u64 {
        self.lanes().iter().map(|lane| lane.operations.load(Relaxed)).sum()
    }

    pub fn close(&self) {
        self.head().0.slice.store(0, Relaxed);
    }

    /// Whether every backend has left the last slice. Acquire: reveals its fault.
    pub fn is_finished(&self) -> bool {
        self.head().1.finished.load(Acquire) == self.head().0.asked.load(Relaxed)
    }

    /// How the lock has broken its invariant, if it has.
    pub fn fault(&self) -> Option<&'static str> {
        let faults = [
            "lost updates: two backends held the lock at once",
            "a reader held the lock beside a writer",
            "the lock was still held when every backend had released it",
        ];
        faults.get((self.head().1.fault.load(Relaxed) as usize).checked_sub(1)?).copied()
    }
}
