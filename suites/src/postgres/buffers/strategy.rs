//! Choosing a victim: the freelist and the clock sweep (`freelist.c`).

use super::header::{Header, PINS, USE, USES};
use super::session::Session;
use contend_locks::memory::{Atomic, Cell, Context, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::Mode;
use contend_locks::postgres::lwlock_93::LwLock93;
use contend_locks::postgres::spinlock::{SpinLock, Spinner};
use contend_round::{LastHolder, Probe};
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

// Links in the freelist are a buffer's number plus `FIRST`.
const NOT_LISTED: u64 = 0;
const END: u64 = 1;
const FIRST: u64 = 2;

/// How victims are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Victims {
    /// As in 9.3, the freelist and the clock hand are both under `BufFreelistLock`.
    Locked,
    /// As in 9.5, each pop from the freelist takes a spinlock, and the clock hand is atomic.
    Atomic,
    /// There is no freelist, only an atomic clock hand.
    ClockOnly,
    /// As [`Self::ClockOnly`], but a backend advances the hand by so many buffers at a time.
    Batched(u32),
}

/// A `BufferStrategyControl`, in the server's order and in one cache line. The links need `spinlock`
/// or `BufFreelistLock`, according to [`Victims`].
#[repr(C)]
struct Control<M: Memory> {
    spinlock: SpinLock<M>,
    hand: M::U64,
    first_free: M::Cell,
    last_free: M::Cell,
    allocations: M::U64,
    last_holder: LastHolder,
}

fields!(Control: spinlock, hand, first_free, last_free, allocations; last_holder);

/// What finds victims. Nothing here is written, so each process in effect has its own copy.
pub struct Strategy<M: Memory> {
    victims: Victims,
    headers: &'static [Header<M>],
    /// `BufFreelistLock`.
    lock: &'static LwLock93<M>,
    control: &'static Control<M>,
}

/// What the background writer remembers between rounds.
pub struct Feeder<M: Memory> {
    backend: Backend<M>,
    allocations: u64,
    smoothed: f64,
}

impl<M: Memory> Feeder<M> {
    pub(super) fn new(context: &Context, strategy: &Strategy<M>) -> Self {
        // Relaxed: nobody is running yet.
        Feeder {
            backend: Backend::new(context),
            allocations: strategy.control.allocations.load(Relaxed),
            smoothed: 0.0,
        }
    }
}

// Relaxed, on the hand and the count, where a lock is held or a guess will do. SeqCst
// otherwise, as PostgreSQL's atomics are.
impl<M: Memory> Strategy<M> {
    /// Makes a strategy with every buffer on the freelist, if there is one.
    pub fn new(context: &Context, headers: &'static [Header<M>], victims: Victims) -> Self {
        let control = Control {
            spinlock: SpinLock::unlocked(),
            hand: Atomic::new(0),
            first_free: Cell::new(END),
            last_free: Cell::new(END),
            allocations: Atomic::new(0),
            last_holder: LastHolder::default(),
        };
        let strategy = Strategy {
            victims,
            headers,
            lock: context.place("freelist lock", LwLock93::unlocked()),
            control: context.place("strategy", control),
        };
        (0..headers.len())
            .filter(|_| matches!(victims, Victims::Locked | Victims::Atomic))
            .for_each(|buffer| strategy.append(buffer));
        strategy
    }

    fn append(&self, buffer: usize) {
        if self.headers[buffer].next_free.get() == NOT_LISTED {
            self.headers[buffer].next_free.set(END);
            let last = (self.control.first_free.get() != END)
                .then(|| &self.headers[(self.control.last_free.get() - FIRST) as usize].next_free);
            last.unwrap_or(&self.control.first_free).set(buffer as u64 + FIRST);
            self.control.last_free.set(buffer as u64 + FIRST);
        }
    }

    fn pop(&self) -> Option<usize> {
        let buffer = self.control.first_free.get().checked_sub(FIRST)? as usize;
        self.control.first_free.set(self.headers[buffer].next_free.get());
        self.headers[buffer].next_free.set(NOT_LISTED);
        Some(buffer)
    }

    /// `StrategyFreeBuffer`, for [`Victims::Atomic`]: puts `buffer` at the head of the freelist.
    pub fn free(&self, backend: &mut Backend<M>, buffer: usize) {
        self.control.spinlock.hold(&mut backend.spinner, || {
            if self.headers[buffer].next_free.get() == NOT_LISTED {
                self.headers[buffer].next_free.set(self.control.first_free.get());
                self.control.first_free.set(buffer as u64 + FIRST);
            }
        });
    }

    /// Pins the buffer if nobody has it or has used it. The `sweep` takes a use off one that is unpinned.
    #[inline(always)]
    fn claim(&self, spinner: &mut Spinner, buffer: usize, sweep: bool) -> bool {
        let header = &self.headers[buffer];
        let state = header.lock(spinner);
        let free = state & (PINS | USES) == 0;
        header.unlock(if free {
            state + 1
        } else if sweep && state & PINS == 0 {
            state - USE
        } else {
            state
        });
        free
    }

    /// `ClockSweepTick`: whoever lands on the wrap brings the hand back.
    #[inline(always)]
    fn tick(&self, spinner: &mut Spinner) -> usize {
        let (position, size) = (self.control.hand.fetch_add(1, SeqCst), self.headers.len() as u64);
        if position < size {
            return position as usize;
        } else if position.is_multiple_of(size) {
            let mut hand = position + 1;
            while let Err(now) = self.control.spinlock.hold(spinner, || {
                self.control.hand.compare_exchange(hand, hand % size, SeqCst, Relaxed)
            }) {
                hand = now;
            }
        }
        (position % size) as usize
    }

    /// The next buffer of those that a backend has `claimed`, which it renews by a `batch` at a time.
    /// Whoever claims past the end brings the hand back, unless it has moved meanwhile.
    #[inline(always)]
    fn tick_in_batch(&self, spinner: &mut Spinner, claimed: &mut Range<u64>, batch: u64) -> usize {
        let (Control { spinlock, hand, .. }, size) = (self.control, self.headers.len() as u64);
        if claimed.is_empty() {
            let mut start = hand.fetch_add(batch, SeqCst);
            if start >= size {
                start %= size;
                spinlock.hold(spinner, || {
                    let now = hand.load(Relaxed);
                    if now >= size {
                        _ = hand.compare_exchange(now, now % size, SeqCst, Relaxed);
                    }
                });
            }
            *claimed = start..start + batch;
        }
        claimed.start += 1;
        ((claimed.start - 1) % size) as usize
    }

    /// `StrategyGetBuffer`, and the pin. The planner leaves enough buffers that some are always unpinned.
    #[inline(always)]
    pub fn victim<P: Probe>(
        &self,
        Session { backend, stats, claimed, .. }: &mut Session<M>,
        probe: &mut P,
    ) -> usize {
        let locked = self.victims == Victims::Locked;
        let clock = || if P::AUDITS { M::now() } else { 0 };
        let mut note_hold = |listed: bool, since: u64| {
            let (holds, ns) = &mut stats.holds[usize::from(!listed)];
            (*holds, *ns) = (*holds + u64::from(P::AUDITS), *ns + (clock() - since));
        };
        let (mut listed, mut swept) = (None, 0);
        let mut sweep = |spinner: &mut Spinner, tick: &mut dyn FnMut(&mut Spinner) -> usize| loop {
            swept += 1;
            let buffer = tick(spinner);
            if self.claim(spinner, buffer, true) {
                break buffer;
            }
        };
        let victim = if locked {
            self.lock.acquire(backend, Mode::Exclusive);
            let (since, spinner) = (clock(), &mut backend.spinner);
            let victim = probe.hold(Some(&self.control.last_holder), || {
                self.control.allocations.store(self.control.allocations.load(Relaxed) + 1, Relaxed);
                listed = std::iter::from_fn(|| self.pop())
                    .find(|&buffer| self.claim(spinner, buffer, false));
                let mut tick = |_: &mut Spinner| {
                    let position = self.control.hand.load(Relaxed);
                    self.control.hand.store(
                        if position + 1 == self.headers.len() as u64 { 0 } else { position + 1 },
                        Relaxed,
                    );
                    position as usize
                };
                listed.unwrap_or_else(|| sweep(spinner, &mut tick))
            });
            note_hold(listed.is_some(), since);
            self.lock.release(backend);
            victim
        } else {
            let spinner = &mut backend.spinner;
            self.control.allocations.fetch_add(1, SeqCst);
            // The first look is without the lock.
            while listed.is_none()
                && self.victims == Victims::Atomic
                && self.control.first_free.get() != END
            {
                let popped = self.control.spinlock.hold(spinner, || {
                    let (since, popped) =
                        (clock(), probe.hold(Some(&self.control.last_holder), || self.pop()));
                    note_hold(true, since);
                    popped
                });
                listed = popped.filter(|&buffer| self.claim(spinner, buffer, false));
            }
            let mut tick = |spinner: &mut Spinner| match self.victims {
                Victims::Batched(batch) => self.tick_in_batch(spinner, claimed, batch.into()),
                _ => self.tick(spinner),
            };
            listed.unwrap_or_else(|| sweep(spinner, &mut tick))
        };
        stats.victims += 1;
        stats.listed += u64::from(listed.is_some());
        stats.swept += swept;
        victim
    }

    /// Scans ahead of the hand, without taking uses off, until it has seen twice as many
    /// reusable buffers as a round needs or has gone all the way round; and lists them.
    pub fn feed(&self, Feeder { backend, allocations, smoothed }: &mut Feeder<M>) {
        let (hand, total) = self.lock.hold(backend, Mode::Exclusive, || {
            (self.control.hand.load(Relaxed), self.control.allocations.load(Relaxed))
        });
        let recent = (total - std::mem::replace(allocations, total)) as f64;
        // It follows a rise at once, and a fall over sixteen rounds.
        *smoothed = recent.max(*smoothed + (recent - *smoothed) / 16.0);
        let mut wanted = (2.0 * *smoothed) as usize;
        for buffer in (hand as usize..self.headers.len()).chain(0..hand as usize) {
            if wanted == 0 {
                break;
            }
            let header = &self.headers[buffer];
            let state = header.lock(&mut backend.spinner);
            header.unlock(state);
            if state & (PINS | USES) == 0 {
                wanted -= 1;
                // A look without the lock; `append` looks again.
                if header.next_free.get() == NOT_LISTED {
                    self.lock.hold(backend, Mode::Exclusive, || self.append(buffer));
                }
            }
        }
    }
}
