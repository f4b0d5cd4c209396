//! The pool of buffers: reading a page, and dropping a relation.

use super::header::{Header, NO_TAG, PINS, Page, VALID};
use super::mapping::Mapping;
use super::relations::RelationIndex;
use super::session::Session;
use super::strategy::{Feeder, Strategy, Victims};
use super::tag::{Tag, relation_of, tag};
use contend_locks::memory::{Atomic, Cell, Context, Fields, Memory};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::Mode;
use contend_round::Probe;
use std::sync::atomic::Ordering::Relaxed;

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

/// The memory for each buffer: a header, a page, a mapping entry and buckets, and links in the index.
pub const BYTES_PER_BUFFER: u64 = 176;

/// Shared buffers.
pub struct Pool<M: Memory> {
    headers: &'static [Header<M>],
    pages: &'static [Page<M>],
    mapping: Mapping<M>,
    strategy: Strategy<M>,
    /// The list of each relation's buffers, kept only for [`Dropping::Index`].
    index: Option<RelationIndex<M>>,
}

impl<M: Memory> Fields for Pool<M> {}

impl<M: Memory> Pool<M> {
    /// An empty pool, with an index of so many `relations` if any.
    pub fn new(
        context: &Context,
        buffers: usize,
        partitions: usize,
        victims: Victims,
        relations: Option<usize>,
    ) -> Self {
        let headers = context.place_all("buffer header", (0..buffers).map(|_| Header::new()));
        Pool {
            headers,
            pages: context.place_all("page", (0..buffers).map(|_| Page::new())),
            mapping: Mapping::new(context, buffers, partitions),
            strategy: Strategy::new(context, headers, victims),
            index: relations.map(|relations| RelationIndex::new(context, buffers, relations)),
        }
    }

    /// `ReadBuffer`, a look at the page under its content lock, and `ReleaseBuffer`. Says whether it missed.
    #[inline(always)]
    pub fn read(&self, session: &mut Session<M>, tag: Tag, probe: &mut impl Probe) -> bool {
        let backend = &mut session.backend;
        let partition = self.mapping.partition(tag);
        partition.acquire(backend, Mode::Shared);
        let found = self.find_and_pin(backend, tag);
        partition.release(backend);
        let (buffer, is_valid) = found.unwrap_or_else(|| self.allocate(session, tag, probe));
        let (header, page, backend) =
            (&self.headers[buffer], &self.pages[buffer], &mut session.backend);
        if !is_valid {
            page.io.hold(backend, Mode::Shared, || ());
        }
        let contents = header.content_lock.hold(backend, Mode::Shared, || page.contents.get());
        session.stats.wrong_page |= contents != tag;
        header.unpin(&mut backend.spinner);
        found.is_none()
    }

    /// Pins the buffer of `tag`, and says whether its page is valid. The caller holds its partition.
    #[inline(always)]
    fn find_and_pin(&self, backend: &mut Backend<M>, tag: Tag) -> Option<(usize, bool)> {
        let buffer = self.mapping.find(tag)?;
        Some((buffer, self.headers[buffer].pin(&mut backend.spinner)))
    }

    /// `BufferAlloc` after a miss. Returns a pinned buffer, and whether its page is valid yet.
    #[inline(never)]
    fn allocate(
        &self,
        session: &mut Session<M>,
        tag: Tag,
        probe: &mut impl Probe,
    ) -> (usize, bool) {
        session.stats.misses += 1;
        loop {
            let victim = self.strategy.victim(session, probe);
            let (header, page) = (&self.headers[victim], &self.pages[victim]);
            let backend = &mut session.backend;
            // Relaxed: our pin keeps it from changing.
            let old = header.tag.load(Relaxed);
            let locks =
                self.mapping.lock_both(backend, Some(old).filter(|&old| old != NO_TAG), tag);
            // Somebody may have been faster with the page, or have pinned our victim.
            let rival = self.find_and_pin(backend, tag);
            let ours = rival.is_none() && header.retag(&mut backend.spinner, tag);
            if ours {
                page.io.acquire(backend, Mode::Exclusive);
                if old != NO_TAG {
                    self.unmap(backend, victim, old);
                }
                self.mapping.insert(tag, victim);
                self.index.iter().for_each(|index| index.link(backend, victim, relation_of(tag)));
            }
            locks.into_iter().flatten().for_each(|lock| lock.release(backend));
            if ours {
                session.io.iter_mut().for_each(|io| M::work(io.draw()));
                page.contents.set(tag);
                header.unlock(header.lock(&mut backend.spinner) | VALID);
                page.io.release(backend);
                return (victim, true);
            }
            header.unpin(&mut backend.spinner);
            if let Some(pinned) = rival {
                return pinned;
            }
        }
    }

    /// Removes `tag` from the mapping. The caller holds the partition of `tag` exclusively.
    fn unmap(&self, backend: &mut Backend<M>, buffer: usize, tag: Tag) {
        self.mapping.remove(tag, buffer);
        self.index.iter().for_each(|index| index.unlink(backend, buffer, relation_of(tag)));
    }

    /// `InvalidateBuffer`, unless the buffer no longer holds `tag`.
    fn invalidate(&self, backend: &mut Backend<M>, buffer: usize, tag: Tag) {
        let (header, partition) = (&self.headers[buffer], self.mapping.partition(tag));
        loop {
            partition.acquire(backend, Mode::Exclusive);
            let state = header.lock(&mut backend.spinner);
            // Relaxed, on both: the header is locked.
            let (still_there, pinned) = (header.tag.load(Relaxed) == tag, state & PINS != 0);
            if still_there && !pinned {
                header.tag.store(NO_TAG, Relaxed);
                // The server needs no pin here. Our entries in the mapping and the index belong to
                // their buffers, so the clock must not hand this one out before it has left both.
                header.unlock(1);
                self.unmap(backend, buffer, tag);
                header.unpin(&mut backend.spinner);
                partition.release(backend);
                return self.strategy.free(backend, buffer);
            }
            header.unlock(state);
            partition.release(backend);
            if !still_there {
                return;
            }
            // Only a thread that has chosen it as a victim can have it pinned.
            M::yield_now();
        }
    }

    /// A background writer for this pool, as it is now.
    pub fn feeder(&self, context: &Context) -> Feeder<M> {
        Feeder::new(context, &self.strategy)
    }

    /// The background writer's round, for [`Victims::Locked`].
    pub fn feed(&self, feeder: &mut Feeder<M>) {
        self.strategy.feed(feeder);
    }

    /// Checks the headers against the mapping and the index, and that no buffer is of a
    /// relation numbered `dropped` or more. Nobody may be running.
    pub fn check(&self, dropped: usize) -> Result<(), String> {
        let mut cached = 0;
        for (buffer, header) in self.headers.iter().enumerate() {
            // Relaxed: nobody is running.
            let tag = header.tag.load(Relaxed);
            cached += usize::from(tag != NO_TAG);
            if header.peek() & PINS != 0 {
                return Err(format!("buffer {buffer} was left pinned"));
            } else if tag != NO_TAG && self.mapping.find(tag) != Some(buffer) {
                return Err(format!("the mapping does not lead to buffer {buffer}"));
            } else if tag != NO_TAG && relation_of(tag) >= dropped {
                return Err(format!("buffer {buffer} outlived its relation"));
            }
        }
        let counts = [Some(self.mapping.len()), self.index.as_ref().map(RelationIndex::len)];
        match counts.into_iter().flatten().find(|&count| count != cached) {
            Some(count) => Err(format!("{cached} pages are cached, and a table lists {count}")),
            None => Ok(()),
        }
    }

    /// `DropRelFileNodeBuffers`, for a relation of so many `blocks` that nobody else uses.
    pub fn drop_relation(
        &self,
        session: &mut Session<M>,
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

#[cfg(test)]
mod tests {
    use super::*;
    use contend_locks::memory::Native;
    use contend_results::{Cpu, Params};
    use contend_round::Setup;

    struct Unobserved;

    impl Probe for Unobserved {}

    #[test]
    fn a_dropped_buffer_is_kept_from_the_clock_until_it_is_unlisted() {
        let cpus = [0, 1].map(|id| Cpu { id, core: id, cache: 0, socket: 0, node: None, kind: 0 });
        let params = Params::default();
        let setup = Setup::detached(&params, &cpus, 0);
        let context = Context::new(&setup);
        let pool = Pool::<Native>::new(&context, 1, 1, Victims::Atomic, Some(1));
        let [mut dropper, mut other] = [(); 2].map(|()| Session::new(&context, None));
        pool.read(&mut dropper, tag(0, 0), &mut Unobserved);
        let (header, index_lock) = (&pool.headers[0], pool.index.as_ref().unwrap().lock(0));
        // That stops the drop half way.
        index_lock.acquire(&mut other.backend, Mode::Exclusive);
        let state = std::thread::scope(|scope| {
            scope.spawn(|| pool.drop_relation(&mut dropper, Dropping::Scan, 0, 1));
            // Relaxed: locking the header orders what follows.
            while header.tag.load(Relaxed) != NO_TAG {
                std::thread::yield_now();
            }
            let state = header.lock(&mut other.backend.spinner);
            header.unlock(state);
            index_lock.release(&mut other.backend);
            state
        });
        assert_eq!((state & PINS, pool.check(0)), (1, Ok(())));
    }
}
