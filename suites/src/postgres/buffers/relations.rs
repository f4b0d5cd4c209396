//! The index by relation, which one way of dropping a relation's buffers needs.

use crate::postgres::murmur;
use contend_locks::memory::{Cell, Context, Memory, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use crossbeam::utils::CachePadded;

const PARTITIONS: usize = 128;

/// A node in a ring: a buffer, or after all of those, a relation.
struct Links<M: Memory> {
    previous: M::Cell,
    next: M::Cell,
}

fields!(Links: previous, next);

/// A doubly linked list of buffers for each relation, under LWLocks chosen by its hash.
pub struct RelationIndex<M: Memory> {
    locks: &'static [CachePadded<LwLock<M>>],
    links: &'static [Links<M>],
    buffers: usize,
}

impl<M: Memory> RelationIndex<M> {
    pub fn new(context: &Context, buffers: usize, relations: usize) -> Self {
        let alone =
            |node: usize| Links { previous: Cell::new(node as u64), next: Cell::new(node as u64) };
        RelationIndex {
            locks: context
                .place_all("relation lock", (0..PARTITIONS).map(|_| LwLock::unlocked().into())),
            links: context.place_all("relation links", (0..buffers + relations).map(alone)),
            buffers,
        }
    }

    pub(super) fn lock(&self, relation: usize) -> &LwLock<M> {
        &self.locks[murmur(relation as u64) as usize % PARTITIONS]
    }

    fn join(&self, left: u64, right: u64) {
        self.links[left as usize].next.set(right);
        self.links[right as usize].previous.set(left);
    }

    pub fn link(&self, backend: &mut Backend<M>, buffer: usize, relation: usize) {
        let head = self.buffers + relation;
        self.lock(relation).hold(backend, Mode::Exclusive, || {
            self.join(buffer as u64, self.links[head].next.get());
            self.join(head as u64, buffer as u64);
        });
    }

    pub fn unlink(&self, backend: &mut Backend<M>, buffer: usize, relation: usize) {
        let Links { previous, next } = &self.links[buffer];
        self.lock(relation)
            .hold(backend, Mode::Exclusive, || self.join(previous.get(), next.get()));
    }

    fn ring(&self, head: usize) -> impl Iterator<Item = usize> {
        let next = |&node: &usize| {
            Some(self.links[node].next.get() as usize).filter(|&next| next < self.buffers)
        };
        std::iter::successors(next(&head), next)
    }

    pub fn buffers(&self, backend: &mut Backend<M>, relation: usize) -> Vec<usize> {
        self.lock(relation)
            .hold(backend, Mode::Shared, || self.ring(self.buffers + relation).collect())
    }

    /// How many buffers are listed. Nobody may be running.
    pub fn len(&self) -> usize {
        (self.buffers..self.links.len()).map(|head| self.ring(head).count()).sum()
    }
}
