//! Linux's queued spinlock: one word holds a locked byte, a pending bit and the tail of an
//! MCS queue. The first waiter only sets the bit; later ones queue, and the head of the
//! queue watches the word.
//!
//! Long and Zijlstra, `kernel/locking/qspinlock.c`. This follows its whole-word form, which
//! Linux uses from 16,384 CPUs up; smaller kernels set the tail and the locked byte with
//! narrower accesses, where this needs a read-modify-write.
//!
//! Guarantees: mutual exclusion; first come first served, once the bounded wait for a pending
//! hand-over is past.
//! Costs: a hand-off moves both the word and a node. If the next in line has been
//! preempted, nobody can go.

use super::Mutex;
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Link, Memory, fields, spin_briefly};
use contend_harness::Knob;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const LOCKED: u32 = 1;
const PENDING: u32 = 1 << 8;
/// Above this is the number of the last thread in the queue, plus one.
const TAIL_SHIFT: u32 = 9;
const BUSY: u32 = (1 << TAIL_SHIFT) - 1;
/// The default is that of x86.
const PENDING_SPINS: Knob = Knob::count(
    "pending_spins",
    512,
    0..=100_000_000,
    "reads for which a newcomer lets the pending thread take the lock",
);

/// A `struct qspinlock`.
pub struct QSpinLock<M: Memory> {
    word: M::U32,
    /// Each thread's queue node, which all locks share.
    nodes: &'static Vec<&'static Node<M>>,
}

struct Node<M: Memory> {
    next: Link<M, Node<M>>,
    at_head: M::U32,
}

fields!(QSpinLock: word);
fields!(Node: next, at_head);

// Acquire, wherever the lock is found free: pairs with the release in `with`.
impl<M: Memory> QSpinLock<M> {
    #[cold]
    fn contend(&self, &mut (thread, spins): &mut (usize, u32), mut word: u32) {
        M::contended();
        if word == PENDING {
            word = spin_briefly::<M>(&self.word, Relaxed, spins, |word| word != PENDING)
                .unwrap_or(PENDING);
        }
        if word & !LOCKED == 0 {
            word = self.word.fetch_or(PENDING, Acquire);
            if word & !LOCKED == 0 {
                if word != 0 {
                    self.word.wait_until(Acquire, |word| word & LOCKED == 0);
                }
                // Relaxed: while the bit is ours, nobody else may take the lock.
                self.word.fetch_sub(PENDING - LOCKED, Relaxed);
                return;
            } else if word & PENDING == 0 {
                // Relaxed: it only undoes the above.
                self.word.fetch_and(!PENDING, Relaxed);
            }
        }
        self.queue(thread);
    }

    fn queue(&self, thread: usize) {
        let (node, tail) = (self.nodes[thread], (thread as u32 + 1) << TAIL_SHIFT);
        // Relaxed, on both: setting the tail publishes them.
        node.at_head.store(0, Relaxed);
        node.next.store(None, Relaxed);
        let mut word = self.word.load(Relaxed);
        loop {
            // AcqRel: publishes our node, and reveals our predecessor's.
            let wanted = if word == 0 { LOCKED } else { word & BUSY | tail };
            match self.word.compare_exchange(word, wanted, AcqRel, Relaxed) {
                Ok(0) => return,
                Ok(_) => break,
                Err(now) => word = now,
            }
        }
        if let Some(previous) = (word >> TAIL_SHIFT).checked_sub(1) {
            // Release and Acquire: the link, and the call to the head, each reveal a node.
            self.nodes[previous as usize].next.store(Some(node), Release);
            node.at_head.wait_until(Acquire, |at_head| at_head == 1);
        }

        let word = self.word.wait_until(Acquire, |word| word & BUSY == 0);
        // Relaxed, on both: nobody takes the lock past a queue.
        if word != tail || self.word.compare_exchange(word, LOCKED, Relaxed, Relaxed).is_err() {
            self.word.fetch_or(LOCKED, Relaxed);
            node.next.wait_for_some(Acquire).at_head.store(1, Release);
        }
    }
}

impl<M: Memory> Mutex for QSpinLock<M> {
    type Memory = M;
    /// The thread's number, and the value of [`PENDING_SPINS`].
    type Handle = (usize, u32);

    const ABOUT: About = About {
        name: "qspinlock",
        summary: "Linux's spinlock: a locked byte, a pending bit, then an MCS queue",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![PENDING_SPINS]
    }

    fn new(context: &Context) -> Self {
        let node = |thread| {
            context.place_near(
                thread,
                "queue node",
                Node { next: Link::new(None), at_head: M::U32::new(0) },
            )
        };
        QSpinLock {
            word: Atomic::new(0),
            nodes: context.common(|| (0..context.threads).map(node).collect()),
        }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        (thread, context.knob(&PENDING_SPINS))
    }

    #[inline(always)]
    fn with<R: Send>(&self, handle: &mut Self::Handle, section: impl FnOnce() -> R + Send) -> R {
        if let Err(word) = self.word.compare_exchange(0, LOCKED, Acquire, Relaxed) {
            self.contend(handle, word);
        }
        let result = section();
        M::clear_low_byte(&self.word);
        result
    }
}
