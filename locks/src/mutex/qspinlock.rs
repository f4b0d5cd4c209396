//! Linux's queued spinlock: one word holds a locked byte, a pending bit and the tail of an
//! MCS queue. The first waiter only sets the bit; later ones queue, and the head of the
//! queue watches the word.
//!
//! Long and Zijlstra, `kernel/locking/qspinlock.c`, in the form for fewer than 16,384 CPUs, which
//! writes the word's bytes and halves on their own. On arm64 the kernel's waiters sleep until their
//! line changes, and these poll.
//!
//! Guarantees: mutual exclusion; first come first served, once the bounded wait for a pending
//! hand-over is past.
//! Costs: a hand-off moves both the word and a node. If the next in line has been
//! preempted, nobody can go.

use super::Mutex;
use super::node_table::{NodeTable, Nodes};
use crate::about::About;
use crate::about::Guarantee::{Exclusion, Fifo};
use crate::memory::{Atomic, Context, Link, Memory, Subword, fields, spin_briefly};
use contend_round::Knob;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const LOCKED: u32 = 1;
const PENDING: u32 = 1 << 8;
/// The upper half has the number of the last thread in the queue, plus one.
const TAIL_SHIFT: u32 = 16;
const BUSY: u32 = (1 << TAIL_SHIFT) - 1;
const IS_X86: bool = cfg!(target_arch = "x86_64");
const PENDING_SPINS: Knob = Knob::count(
    "pending_spins",
    if IS_X86 { 512 } else { 1 },
    0..=100_000_000,
    "reads for which a newcomer lets the pending thread take the lock",
);

/// A `struct qspinlock`.
pub struct QSpinLock<M: Memory> {
    word: M::U32,
    nodes: NodeTable<M, Node<M>>,
}

/// What the kernel has for each CPU, or as a constant.
pub struct Waiter<M: Memory> {
    thread: usize,
    pending_spins: u32,
    nodes: Option<Nodes<Node<M>>>,
}

struct Node<M: Memory> {
    next: Link<M, Node<M>>,
    at_head: M::U32,
}

fields!(QSpinLock: word, nodes);
fields!(Node: next, at_head);

// Acquire, wherever the lock is found free: pairs with the release in `with`.
impl<M: Memory> QSpinLock<M> {
    /// Sets the pending bit, and gives the word with the bit as it was. On x86, asking for that bit alone
    /// makes it one instruction that cannot fail.
    #[inline(always)]
    fn set_pending(&self) -> u32 {
        if !IS_X86 {
            return self.word.fetch_or(PENDING, Acquire);
        }
        let was_pending = self.word.fetch_or(PENDING, Acquire) & PENDING;
        was_pending | self.word.load(Acquire) & !PENDING
    }

    #[cold]
    fn contend(&self, waiter: &mut Waiter<M>, mut word: u32) {
        M::contended();
        if word == PENDING {
            let spins = waiter.pending_spins;
            word = spin_briefly::<M>(&self.word, Relaxed, spins, |word| word != PENDING)
                .unwrap_or(PENDING);
        }
        if word & !LOCKED == 0 {
            word = self.set_pending();
            if word & !LOCKED == 0 {
                if word != 0 {
                    self.word.wait_until(Acquire, |word| word & LOCKED == 0);
                }
                // While the bit is ours, nobody else may take the lock.
                return M::store_part(&self.word, Subword::LowHalf, LOCKED as u16);
            } else if word & PENDING == 0 {
                M::store_part(&self.word, Subword::SecondByte, 0);
            }
        }
        self.queue(waiter.thread, self.nodes.get(&mut waiter.nodes));
    }

    fn queue(&self, thread: usize, nodes: Nodes<Node<M>>) {
        let (node, tail) = (nodes[thread], thread as u16 + 1);
        // Relaxed, on both: setting the tail publishes them.
        node.at_head.store(0, Relaxed);
        node.next.store(None, Relaxed);
        // The lock may have come free while the node was fetched. Relaxed: the read is only a hint.
        if self.word.load(Relaxed) == 0
            && self.word.compare_exchange(0, LOCKED, Acquire, Relaxed).is_ok()
        {
            return;
        }
        let mut next = None;
        // The exchange publishes our node, and reveals our predecessor's.
        if let Some(previous) = M::swap_high_half(&self.word, tail).checked_sub(1) {
            // Release and Acquire: each link, and the call to the head, reveals a node.
            nodes[usize::from(previous)].next.store(Some(node), Release);
            node.at_head.wait_until(Acquire, |at_head| at_head == 1);
            next = node.next.load(Acquire).inspect(|next| M::prefetch_for_write(&next.at_head));
        }

        let word = self.word.wait_until(Acquire, |word| word & BUSY == 0);
        let is_last = word == u32::from(tail) << TAIL_SHIFT;
        // Relaxed: nobody takes the lock past a queue.
        if !is_last || self.word.compare_exchange(word, LOCKED, Relaxed, Relaxed).is_err() {
            M::store_part(&self.word, Subword::LowByte, LOCKED as u16);
            next.unwrap_or_else(|| node.next.wait_for_some(Acquire)).at_head.store(1, Release);
        }
    }
}

impl<M: Memory> Mutex for QSpinLock<M> {
    type Memory = M;
    type Handle = Waiter<M>;

    const ABOUT: About = About {
        name: "qspinlock",
        summary: "Linux's spinlock: a locked byte, a pending bit, then an MCS queue",
        guarantees: &[Exclusion, Fifo],
    };

    fn knobs() -> Vec<Knob> {
        vec![PENDING_SPINS]
    }

    fn new(context: &Context) -> Self {
        let node = |_| Node { next: Link::new(None), at_head: Atomic::new(0) };
        QSpinLock { word: Atomic::new(0), nodes: NodeTable::new(context, node) }
    }

    fn handle(context: &Context, thread: usize) -> Self::Handle {
        Waiter { thread, pending_spins: context.knob(&PENDING_SPINS), nodes: None }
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
