//! Dropping a relation's buffers, and the index by relation that one way of doing so needs.

use super::{Pool, Session, relation_of, tag};
use crate::memory::{Atomic, Cell, Context, Memory, Native, fields};
use crate::postgres::backend::Backend;
use crate::postgres::lwlock::{LwLock, Mode};
use crate::postgres::murmur;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;

const PARTITIONS: usize = 128;

/// How a relation's buffers are found.
#[derive(Clone, Copy, PartialEq)]
pub enum Dropping {
    /// The buffers are found by comparing every header's tag.
    Scan,
    /// The buffers are found in an index that every miss keeps up.
    Index,
    /// The buffers are found by looking up each block, if there are under a 32nd as many blocks as
    /// buffers.
    Lookup,
}

impl Pool {
    /// `DropRelFileNodeBuffers`, for a relation of so many `blocks` that nobody else uses.
    pub fn drop_relation(
        &self,
        session: &mut Session,
        how: Dropping,
        relation: usize,
        blocks: u32,
    ) {
        let backend = &mut session.backend;
        // Relaxed: a match is checked again under the header's lock.
        let cached = |buffer: usize| {
            Some((buffer, self.headers[buffer].tag.load(Relaxed)))
                .filter(|&(_, tag)| relation_of(tag) == relation)
        };
        let found: Vec<_> = match (how, &self.index) {
            (Dropping::Index, Some(index)) => {
                index.buffers(backend, relation).into_iter().filter_map(cached).collect()
            }
            (Dropping::Lookup, _) if (blocks as usize) < self.headers.len() / 32 => {
                let look_up = |tag| {
                    Some((
                        self.mapping
                            .partition(tag)
                            .hold(backend, Mode::Shared, || self.mapping.find(tag))?,
                        tag,
                    ))
                };
                (0..blocks).map(|block| tag(relation, block)).filter_map(look_up).collect()
            }
            _ => (0..self.headers.len()).filter_map(cached).collect(),
        };
        found.into_iter().for_each(|(buffer, tag)| self.invalidate(backend, buffer, tag));
    }
}

/// A node in a ring: a buffer, or after all of those, a relation.
struct Links {
    previous: <Native as Memory>::Cell,
    next: <Native as Memory>::Cell,
}

fields!([] Links:);

/// A doubly linked list of buffers for each relation, under LWLocks chosen by its hash.
pub struct RelationIndex {
    locks: &'static [CachePadded<LwLock<Native>>],
    links: &'static [Links],
    buffers: usize,
}

impl RelationIndex {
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

    fn lock(&self, relation: usize) -> &LwLock<Native> {
        &self.locks[murmur(relation as u64) as usize % PARTITIONS]
    }

    fn join(&self, left: u64, right: u64) {
        self.links[left as usize].next.set(right);
        self.links[right as usize].previous.set(left);
    }

    pub fn link(&self, backend: &mut Backend<Native>, buffer: usize, relation: usize) {
        let head = self.buffers + relation;
        self.lock(relation).hold(backend, Mode::Exclusive, || {
            self.join(buffer as u64, self.links[head].next.get());
            self.join(head as u64, buffer as u64);
        });
    }

    pub fn unlink(&self, backend: &mut Backend<Native>, buffer: usize, relation: usize) {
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

    fn buffers(&self, backend: &mut Backend<Native>, relation: usize) -> Vec<usize> {
        self.lock(relation)
            .hold(backend, Mode::Shared, || self.ring(self.buffers + relation).collect())
    }

    /// How many buffers are listed. Nobody may be running.
    pub fn len(&self) -> usize {
        (self.buffers..self.links.len()).map(|head| self.ring(head).count()).sum()
    }
}
