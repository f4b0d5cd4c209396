//! What the library keeps for a process, and for each of its threads.

use crate::board::{Board, Fitting, KINDS, MUTEXES_APART, THREADS, Tally};
use crate::contenders::{Contender, Seat};
use crate::holds::{DEPTH, Hold, Holds};
use crate::host_mutex::{HostMutex, ROOM};
use crate::switch::{Kind, OWN};
use crate::{getpid, new_pages};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};

/// The mutexes whose locks that lie apart share one allocation.
const CHUNK: usize = 16;
/// What the kernel leaves in a robust mutex whose holder has died: `FUTEX_OWNER_DIED`.
const OWNER_DIED: u32 = 1 << 30;

/// A contender, and where its lock is: so far into a mutex's room, or into its block.
#[derive(Clone, Copy)]
pub struct Placed {
    pub contender: Contender,
    pub kind: Kind,
    is_inside: bool,
    offset: usize,
}

impl Placed {
    /// The address of its lock, if that lies inside `mutex`.
    #[inline(always)]
    pub fn lock_inside(&self, mutex: &HostMutex) -> *mut u8 {
        mutex.room().wrapping_add(self.offset)
    }
}

/// Counters and flags here are `Relaxed`, since each means something by itself.
pub struct Process {
    pub board: &'static Board,
    /// By kind. One that could not be loaded is none.
    kinds: [Option<Placed>; KINDS],
    /// The bytes of a mutex's locks that lie apart.
    block_bytes: usize,
    /// The address of the mutex that has each block. A block stays with its address, for whichever
    /// mutex lies there next.
    owners: &'static [AtomicUsize],
    chunks: [AtomicPtr<u8>; MUTEXES_APART / CHUNK],
    /// By the place of their tallies.
    threads: [AtomicPtr<Thread>; THREADS],
    /// The address of the slot of the thread that forked it, and whether any other has locked since.
    forker: AtomicUsize,
    has_others: AtomicBool,
    /// How many forks deep it is, modulo 256.
    forks: AtomicU8,
    /// A mutex that some thread is polling, since it must wait with a time limit.
    asked: AtomicUsize,
}

static mut PROCESS: MaybeUninit<Process> = MaybeUninit::uninit();

impl Process {
    /// Sets the process up for the contenders on `board`, unless there is no memory.
    pub fn begin(board: &'static Board) -> bool {
        // SAFETY: this runs once, before anything reads it. Zeros are empty atomics, and the rest is
        // written here. It is too large to build on a stack.
        let process = unsafe {
            let process = (&raw mut PROCESS).cast::<Process>();
            process.write_bytes(0, 1);
            (&raw mut (*process).board).write(board);
            (&raw mut (*process).kinds).write([None; KINDS]);
            (&raw mut (*process).owners).write(&[]);
            &mut *process
        };
        let mut inside = 0usize;
        let entries = board.entries.iter().zip(&mut process.kinds).zip(0..board.kinds);
        for ((entry, placed), kind) in entries.skip(1) {
            let fitting = Contender::of(entry).map(|mut contender| {
                let is_inside = inside.next_multiple_of(contender.align) + contender.bytes <= ROOM
                    && !contender.is_foreign();
                let (end, align) = if is_inside {
                    (&mut inside, contender.align)
                } else {
                    (&mut process.block_bytes, 128)
                };
                let offset = end.next_multiple_of(align);
                *end = offset + contender.bytes;
                if is_inside {
                    contender.steady = contender.steady_inside;
                }
                *placed = Some(Placed { contender, kind, is_inside, offset });
                if is_inside { Fitting::Inside } else { Fitting::Apart }
            });
            entry.fitting.fetch_max(fitting.unwrap_or_else(|fault| fault) as u8, Relaxed);
        }
        process.block_bytes = process.block_bytes.next_multiple_of(128);
        if process.block_bytes > 0 {
            let Some(owners) = new_pages(MUTEXES_APART * size_of::<usize>()) else { return false };
            // SAFETY: that memory is zeros, and is never freed.
            process.owners = unsafe { std::slice::from_raw_parts(owners.cast(), MUTEXES_APART) };
        }
        board.programs.fetch_add(1, Relaxed);
        true
    }

    #[inline(always)]
    pub fn get() -> &'static Self {
        // SAFETY: `trial.c` calls nothing else until `begin` has returned.
        unsafe { &*(&raw const PROCESS).cast() }
    }

    /// The kind of lock that mutexes are to have. Once contend has died, that is their own.
    #[inline(always)]
    pub fn wanted(&self) -> Kind {
        let orders = &self.board.orders;
        if orders.lease[0].load(Relaxed) & OWNER_DIED == 0 {
            orders.wanted.load(Relaxed)
        } else {
            OWN
        }
    }

    #[inline(always)]
    pub fn placed(&self, kind: Kind) -> Option<&Placed> {
        self.kinds[kind as usize % KINDS].as_ref()
    }

    /// The number of the block of `mutex`, which gets one if it has none. The error is that of another
    /// mutex's, if there is no room.
    #[inline(always)]
    fn block_number(&self, mutex: &HostMutex) -> Result<usize, usize> {
        const PROBES: usize = 32;
        let address = std::ptr::from_ref(mutex).addr();
        let first = address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48;
        let is_own = |&number: &usize| {
            self.owners.get(number).is_some_and(|owner| match owner.load(Relaxed) {
                0 => owner
                    .compare_exchange(0, address, Relaxed, Relaxed)
                    .err()
                    .is_none_or(|other| other == address),
                other => other == address,
            })
        };
        (first..first + PROBES).map(|number| number % MUTEXES_APART).find(is_own).ok_or(first)
    }

    /// The block that has this `number`, unless there is no memory for it. Its locks are set up.
    #[inline(always)]
    fn block(&self, number: usize) -> Option<*mut u8> {
        let cell = &self.chunks[number % MUTEXES_APART / CHUNK];
        // Acquire: pairs with `new_chunk`.
        let chunk = Some(cell.load(Acquire)).filter(|chunk| !chunk.is_null());
        Some(
            chunk.or_else(|| self.new_chunk(cell))?.wrapping_add(number % CHUNK * self.block_bytes),
        )
    }

    #[cold]
    fn new_chunk(&self, cell: &AtomicPtr<u8>) -> Option<*mut u8> {
        let fresh = new_pages(CHUNK * self.block_bytes)?;
        (0..CHUNK)
            .for_each(|block| self.make_locks(fresh.wrapping_add(block * self.block_bytes), false));
        // Release: publishes those locks. Acquire: the loser of a race wastes its pages, and uses the winner's.
        Some(cell.compare_exchange(null_mut(), fresh, AcqRel, Acquire).err().unwrap_or(fresh))
    }

    /// Makes the locks that lie `inside` a mutex, or those that do not, from `start` on.
    fn make_locks(&self, start: *mut u8, inside: bool) {
        for Placed { contender, offset, .. } in
            self.kinds.iter().flatten().filter(|one| one.is_inside == inside)
        {
            // SAFETY: that is its place, which nobody uses until its kind is current.
            unsafe { (contender.make)(contender, start.add(*offset), null_mut()) }
        }
    }

    /// The address of the lock that is `placed` so, of a `mutex` that is tried.
    #[inline(always)]
    pub fn lock_of(&self, mutex: &HostMutex, placed: &Placed) -> *mut u8 {
        if placed.is_inside {
            return placed.lock_inside(mutex);
        }
        // It has had a block since it was set up, unless the program has copied it here from there.
        let (Ok(number) | Err(number)) = self.block_number(mutex);
        loop {
            match self.block(number) {
                Some(block) => return block.wrapping_add(placed.offset),
                None => std::thread::yield_now(),
            }
        }
    }

    /// Gives a new `mutex`, which the caller holds, an unlocked lock of each kind. False if there is no room.
    pub fn set_up(&self, mutex: &HostMutex) -> bool {
        if self.block_bytes > 0 {
            let Some(block) = self.block_number(mutex).ok().and_then(|number| self.block(number))
            else {
                return false;
            };
            self.make_locks(block, false);
        }
        self.make_locks(mutex.room(), true);
        true
    }

    #[inline(always)]
    pub fn forks(&self) -> u8 {
        self.forks.load(Relaxed)
    }

    /// Whether no thread but the one that forked it can be waiting for a mutex.
    pub fn is_alone(&self) -> bool {
        !self.has_others.load(Relaxed)
    }

    /// Asks whoever holds `mutex` to give it its own lock for good.
    pub fn ask_to_spare(&self, mutex: &HostMutex) {
        self.asked.store(std::ptr::from_ref(mutex).addr(), Relaxed);
    }

    #[inline(always)]
    pub fn is_asked(&self, mutex: &HostMutex) -> bool {
        self.asked.load(Relaxed) == std::ptr::from_ref(mutex).addr()
    }

    pub fn forget_request(&self) {
        self.asked.store(0, Relaxed);
    }

    /// The one thread of a child must not count in its parent's tally. Gives what was kept for it.
    pub fn after_fork(&self, slot: &ThreadSlot) -> Option<&'static Thread> {
        let forker = slot.take();
        self.forks.store(self.forks().wrapping_add(1), Relaxed);
        self.forker.store(std::ptr::from_ref(slot).addr(), Relaxed);
        self.has_others.store(false, Relaxed);
        for thread in self.threads.iter().filter_map(Thread::at) {
            thread.is_in_plugin.store(false, Relaxed);
            thread.is_live.store(false, Relaxed);
            if forker.is_none_or(|forker| !std::ptr::eq(forker, thread)) {
                thread.holds.used().for_each(Hold::end);
            }
        }
        forker
    }

    pub fn end_thread(&self, slot: &ThreadSlot) {
        if let Some((thread, tally)) = slot.take().and_then(|thread| Some((thread, thread.tally?)))
        {
            // Release, on both: its successor goes on from its counts, and has its seats.
            thread.is_live.store(false, Release);
            tally.process.store(0, Release);
        }
    }

    /// The hold of `mutex` by any thread. One thread may release what another took.
    pub fn hold_of(&self, mutex: &HostMutex) -> Option<&'static Hold> {
        let threads = self.threads.iter().take(self.board.places.load(Relaxed) as usize);
        threads.filter_map(Thread::at).find_map(|thread| thread.holds.of(mutex))
    }

    #[cold]
    fn begin_thread(&'static self, slot: &ThreadSlot) -> &'static Thread {
        unsafe extern "C" {
            safe fn trial_watch_thread();
        }
        self.has_others
            .fetch_or(self.forker.load(Relaxed) != std::ptr::from_ref(slot).addr(), Relaxed);
        let id = getpid() as u32;
        // Acquire: pairs with `end_thread`.
        let claim = |(tally, kept): (&Tally, &AtomicPtr<Thread>)| {
            tally.process.load(Relaxed) == 0
                && !Thread::at(kept).is_some_and(|thread| thread.is_live.load(Acquire))
                && tally.process.compare_exchange(0, id, Acquire, Relaxed).is_ok()
        };
        let with_place = |place: usize| {
            self.board.places.fetch_max(place as u32 + 1, Relaxed);
            let kinds = self.board.kinds as usize;
            let made = Thread::at(&self.threads[place]).or_else(|| {
                let memory = new_pages(size_of::<Thread>() + DEPTH * kinds * size_of::<Seat>())?
                    .cast::<Thread>();
                let tally = Some(&self.board.tallies[place]);
                // SAFETY: the memory is new, and is never freed. Its seats follow it, and are zeros.
                unsafe {
                    let holds = Holds::new(memory.add(1).cast(), kinds);
                    memory.write(Thread { tally, holds, ..Thread::NOBODY })
                };
                // Release: another thread may release a mutex that this one took.
                self.threads[place].store(memory, Release);
                Thread::at(&self.threads[place])
            });
            self.board.tallies[place].taking.store(0, Relaxed);
            made.filter(|thread| !thread.is_live.swap(true, Acquire))
        };
        static UNTALLIED: Thread = Thread::NOBODY;
        let thread = self
            .board
            .tallies
            .iter()
            .zip(&self.threads)
            .position(claim)
            .and_then(with_place)
            .unwrap_or_else(|| {
                self.board.untallied.fetch_add(1, Relaxed);
                &UNTALLIED
            });
        // First, since watching may allocate, and so lock.
        slot.set(Some(thread));
        crate::keeping_errno(|| trial_watch_thread());
        thread
    }
}

/// A thread's own variable, which `trial.c` has.
pub type ThreadSlot = Cell<Option<&'static Thread>>;

/// What is kept for a thread. When it ends, the next one gets it.
#[repr(C, align(128))]
pub struct Thread {
    /// There is none if there was no place or no memory. The thread then has no seats either.
    pub tally: Option<&'static Tally>,
    /// Whether a thread has it. contend frees the tally of a live process whose id is of another namespace.
    is_live: AtomicBool,
    /// Whether it is inside a plugin, whose own mutexes must not be given that plugin.
    pub is_in_plugin: AtomicBool,
    pub holds: Holds,
}

// SAFETY: a hold is used only by whoever has claimed it, or has the mutex that it was claimed for.
unsafe impl Sync for Thread {}

impl Thread {
    #[allow(clippy::declare_interior_mutable_const)]
    const NOBODY: Self = Thread {
        tally: None,
        holds: Holds::new(null_mut(), 0),
        is_live: AtomicBool::new(false),
        is_in_plugin: AtomicBool::new(false),
    };

    #[inline(always)]
    fn at(place: &AtomicPtr<Thread>) -> Option<&'static Self> {
        // SAFETY: it is null, or was made and is never freed. Acquire: pairs with publishing it.
        unsafe { place.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn of(slot: &ThreadSlot) -> &'static Self {
        slot.get().unwrap_or_else(|| Process::get().begin_thread(slot))
    }

    /// Runs `step`, which is a plugin's if it `is_foreign`.
    #[inline(always)]
    pub fn in_plugin_if<R>(&self, is_foreign: bool, step: impl FnOnce() -> R) -> R {
        if !is_foreign || self.is_in_plugin.load(Relaxed) {
            return step();
        }
        self.is_in_plugin.store(true, Relaxed);
        let result = step();
        self.is_in_plugin.store(false, Relaxed);
        result
    }

    /// Adds one to a counter of its tally.
    #[inline(always)]
    pub fn count(&self, counter: impl FnOnce(&Tally) -> &AtomicU64) {
        if let Some(counter) = self.tally.map(counter) {
            counter.store(counter.load(Relaxed) + 1, Relaxed);
        }
    }
}
