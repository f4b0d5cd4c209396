//! BRAVO: while the lock is biased to readers, they announce themselves in a hashed table
//! and leave the lock beneath alone. A writer revokes the bias and waits for the table to empty.
//!
//! Dice and Kogan, "BRAVO: Biased Locking for Reader-Writer Locks", USENIX ATC 2019. The
//! lock beneath is [`PhaseFair`]. Each lock has its own 32 KiB table, where the paper has one for all.
//!
//! Guarantees: exclusion.
//! Costs: a revocation scans 4,096 slots, so the bias then stays off nine times as long
//! as that took. With frequent writes it is the lock beneath, and a tenth slower.

use super::RwLock;
use super::phase_fair::PhaseFair;
use crate::about::About;
use crate::about::Guarantee::Exclusion;
use crate::memory::{Atomic, Cell, Context, Fixed, Memory, fields};
use contend_round::Knob;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

const SLOTS: Knob = Knob::count("slots", 4096, 1..=1 << 20, "the length of the table of readers");
const INHIBIT_FACTOR: Knob = Knob::count(
    "inhibit_factor",
    9,
    0..=1_000_000,
    "how many times as long as a revocation took the bias stays off",
);

/// A lock with a table of visible readers.
pub struct Bravo<M: Memory> {
    biased: M::U32,
    /// When the bias may return. Writers set it, and slow readers read it.
    inhibited_until: M::Cell,
    beneath: PhaseFair<M>,
    table: Fixed<M, &'static [M::U64]>,
}

fields!(Bravo: biased, inhibited_until, beneath, table);

// SeqCst: a reader announces itself and then looks at the bias, and a writer clears the
// bias and then looks for readers. One of them must see the other.
impl<M: Memory> Bravo<M> {
    #[inline(always)]
    fn announce(&self, slot: &M::U64) -> bool {
        // Relaxed: a hint, and a retreat that touched no data.
        if self.biased.load(Relaxed) == 0 || slot.compare_exchange(0, 1, SeqCst, Relaxed).is_err() {
            return false;
        }
        let still_biased = self.biased.load(SeqCst) == 1;
        if !still_biased {
            slot.store(0, Relaxed);
        }
        still_biased
    }

    #[cold]
    fn revoke(&self, inhibit_factor: u64) {
        self.biased.store(0, SeqCst);
        let start = M::now();
        self.table.iter().for_each(|slot| _ = slot.wait_until(SeqCst, |reader| reader == 0));
        let now = M::now();
        self.inhibited_until.set(now + inhibit_factor * (now - start));
    }
}

impl<M: Memory> RwLock for Bravo<M> {
    type Memory = M;
    /// The thread's slot, and the value of [`INHIBIT_FACTOR`].
    type Handle = (usize, u64);

    const ABOUT: About = About {
        name: "bravo",
        summary: "readers announce themselves in a table, past a phase-fair lock",
        guarantees: &[Exclusion],
    };

    fn knobs() -> Vec<Knob> {
        vec![SLOTS, INHIBIT_FACTOR]
    }

    fn new(context: &Context) -> Self {
        Bravo {
            biased: Atomic::new(0),
            inhibited_until: Cell::new(0),
            beneath: RwLock::new(context),
            table: context
                .place_all(
                    "visible readers",
                    (0..M::limit(context.knob(&SLOTS))).map(|_| Atomic::new(0)),
                )
                .into(),
        }
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let slots = M::limit(context.knob(&SLOTS)) as usize;
        (
            fastrand::Rng::with_seed(!context.seed).usize(..slots),
            context.knob(&INHIBIT_FACTOR).into(),
        )
    }

    #[inline(always)]
    fn read<R: Send>(
        &self,
        &mut (hash, _): &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        let slot = &self.table[hash];
        if self.announce(slot) {
            let result = section();
            // Release: our reads must be over before a writer begins.
            slot.store(0, Release);
            return result;
        }
        self.beneath.read(&mut (), || {
            // Relaxed: no writer is in. Release: passes the last write on to fast readers.
            if self.biased.load(Relaxed) == 0 && M::now() >= self.inhibited_until.get() {
                self.biased.store(1, Release);
            }
            section()
        })
    }

    #[inline(always)]
    fn write<R: Send>(
        &self,
        &mut (_, inhibit_factor): &mut Self::Handle,
        section: impl FnOnce() -> R + Send,
    ) -> R {
        self.beneath.write(&mut (), || {
            // Relaxed: only holders of the lock beneath set it.
            if self.biased.load(Relaxed) == 1 {
                self.revoke(inhibit_factor);
            }
            section()
        })
    }
}
