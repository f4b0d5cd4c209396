//! Phase-fair ticket lock (PF-T): phases of readers alternate with single writers.
//!
//! Brandenburg and Anderson, "Spin-Based Reader-Writer Synchronization for
//! Multiprocessor Real-Time Systems", Real-Time Systems 46(1), 2010.
//!
//! Guarantees: exclusion. Writers go in order, and a reader waits for at most one.
//! Costs: two read-modify-writes of one shared line for every read, and everybody
//! spins on that line. One preempted waiter stalls the rest.

use super::RwLock;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, PhaseFair as Fair};
use crate::memory::{Atomic, Context, Memory, fields};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// One reader, in the upper bits of both reader counts.
const READER: u32 = 0x100;
/// In `readers_in`: a writer holds the lock, or waits for the readers to leave.
const PRESENT: u32 = 0b10;
/// In `readers_in`: the parity of the present writer's ticket, which lets a reader tell one writer
/// from the next even if it never sees the gap between them.
const PHASE: u32 = 0b01;
const WRITER_BITS: u32 = PRESENT | PHASE;

/// A spinning reader-writer lock that starves neither side.
pub struct PhaseFair<M: Memory> {
    readers_in: M::U32,
    readers_out: M::U32,
    writers_in: M::U32,
    writers_out: M::U32,
}

fields!(PhaseFair: readers_in, readers_out, writers_in, writers_out);

impl<M: Memory> RwLock for PhaseFair<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "phase-fair",
        summary: "spins; phases of readers alternate with single writers",
        guarantees: &[Exclusion, Fair],
    };

    fn new(_: &Context) -> Self {
        let zero = || Atomic::new(0);
        PhaseFair {
            readers_in: zero(),
            readers_out: zero(),
            writers_in: zero(),
            writers_out: zero(),
        }
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn read<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        // Acquire, on both: pairs with a writer clearing its bits.
        let writer = self.readers_in.fetch_add(READER, Acquire) & WRITER_BITS;
        if writer != 0 {
            self.readers_in.wait_until(Acquire, |now| now & WRITER_BITS != writer);
        }
        let result = section();
        // Release: our reads must be over before a writer that counts us begins.
        self.readers_out.fetch_add(READER, Release);
        result
    }

    #[inline(always)]
    fn write<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        // Relaxed: the number only has to be unique.
        let ticket = self.writers_in.fetch_add(1, Relaxed);
        // Acquire: pairs with the previous writer's last store.
        self.writers_out.wait_until(Acquire, |serving| serving == ticket);
        // Relaxed: being one word, it orders us against each reader's arrival.
        let readers = self.readers_in.fetch_add(PRESENT | (ticket & PHASE), Relaxed);
        // Acquire: pairs with each of those readers leaving.
        self.readers_out.wait_until(Acquire, |left| left == readers);
        let result = section();
        // Release, on both: publishes the section to readers, and to the next writer.
        self.readers_in.fetch_and(!WRITER_BITS, Release);
        self.writers_out.store(ticket.wrapping_add(1), Release);
        result
    }
}
