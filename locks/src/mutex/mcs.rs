//! MCS lock: waiters form a linked queue, and each spins on its own node, or parks there.
//!
//! Mellor-Crummey and Scott, "Algorithms for Scalable Synchronization on
//! Shared-Memory Multiprocessors", ACM TOCS 9(1), 1991.
//!
//! Guarantees: mutual exclusion, first come first served.
//! Costs: a hand-off moves the same few lines however many wait, but an uncontended
//! release needs a compare-and-swap. If the next in line has been preempted, nobody can
//! go. Parking frees its CPU, but then the lock stands idle while each heir wakes up.

use super::queue::{Node, PARKING_KNOBS, Queue, spins_before_parking};
use super::{Mutex, Split};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo, NoLostWakeup};
use crate::memory::{Context, Memory};
use contend_round::Knob;

/// An MCS lock whose waiters spin.
pub type Mcs<M> = Queue<M, (), false>;
/// An MCS lock whose waiters spin briefly, then sleep.
pub type McsPark<M> = Queue<M, (), true>;

impl<M: Memory, const PARK: bool> Mutex for Queue<M, (), PARK> {
    type Memory = M;
    /// A queue node, and the pauses before the thread parks.
    type Handle = (&'static Node<M>, u32);

    const ABOUT: About = match PARK {
        false => About {
            name: "mcs",
            summary: "queues; each waiter spins on its own node",
            guarantees: &[Exclusion, Fifo],
        },
        true => About {
            name: "mcs-park",
            summary: "MCS whose waiters spin briefly, then sleep on a futex",
            guarantees: &[Exclusion, Fifo, NoLostWakeup],
        },
    };

    fn knobs() -> Vec<Knob> {
        if PARK { PARKING_KNOBS.into() } else { Vec::new() }
    }

    fn new(_: &Context) -> Self {
        Queue::empty()
    }

    fn handle(context: &Context, _: usize) -> Self::Handle {
        let spins = if PARK { spins_before_parking::<M>(context) } else { 0 };
        (context.place("queue node", Node::new(())), spins)
    }

    #[inline(always)]
    fn with<R>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R) -> R {
        self.around(handle, section)
    }
}

impl<M: Memory, const PARK: bool> Split for Queue<M, (), PARK> {
    type Held = ();

    #[inline(always)]
    fn enter(&self, &mut (node, spins): &mut Self::Handle) {
        self.join_or_park(node, spins);
    }

    #[inline(always)]
    fn try_enter(&self, &mut (node, _): &mut Self::Handle) -> Option<()> {
        self.try_join(node)
    }

    #[inline(always)]
    fn exit(&self, &mut (node, _): &mut Self::Handle, (): ()) {
        self.leave(node, 0);
    }
}
