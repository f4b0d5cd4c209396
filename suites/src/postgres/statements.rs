//! The shared hash table of `pg_stat_statements`, with four ways to guard an entry's counters.
//!
//! Every entry exists from the start, so nothing takes the table's lock exclusively.

use super::murmur;
use contend_locks::about::About;
use contend_locks::memory::{Cell, Context, Fields, LinkCell, Memory, Padding, fields};
use contend_locks::postgres::backend::Backend;
use contend_locks::postgres::lwlock::{LwLock, Mode};
use contend_locks::postgres::spinlock::{SPIN_KNOBS, SpinLock};
use contend_round::{Knob, LastHolder, Probe};
use crossbeam::utils::CachePadded;

/// What a statement is timed for.
#[derive(Clone, Copy)]
pub enum Timed {
    Planning,
    Execution,
}

/// A `Counters` and the rest of a `pgssEntry`, under a lock `L`, in the server's order. A pair is by
/// [`Timed`], and each time is the bits of an `f64`.
#[repr(C)]
pub struct Counters<M: Memory, L> {
    calls: [M::Cell; 2],
    total_time: [M::Cell; 2],
    min_time: [M::Cell; 2],
    max_time: [M::Cell; 2],
    mean_time: [M::Cell; 2],
    variance: [M::Cell; 2],
    /// Rows, blocks, I/O times, usage and WAL. Each call adds one to each.
    sums: [M::Cell; 19],
    /// The JIT's counters and the offset of the query's text, which `SELECT 1` never touches.
    unused: Padding<[u64; 9]>,
    /// It lies where the server has the text's length and encoding.
    last_holder: LastHolder,
    lock: L,
}

fields!([M: Memory, L: Fields] Counters<M, L>:
    calls, total_time, min_time, max_time, mean_time, variance, sums, lock; unused, last_holder);

/// What a reader saw: calls of each stage, and whether every sum agreed with them.
#[derive(Clone, Copy)]
pub struct Snapshot {
    pub calls: [u64; 2],
    pub whole: bool,
}

impl Snapshot {
    pub const EMPTY: Self = Snapshot { calls: [0; 2], whole: true };

    pub fn merge(self, other: Self) -> Self {
        Snapshot {
            calls: [0, 1].map(|stage| self.calls[stage] + other.calls[stage]),
            whole: self.whole && other.whole,
        }
    }
}

/// What a thread keeps for the table.
pub struct Client<M: Memory> {
    pub backend: Backend<M>,
    /// The thread's number.
    pub thread: usize,
    /// The group that it was dealt into, for a layout that gives each its own counters.
    shard: usize,
}

impl<M: Memory> Client<M> {
    pub fn new(context: &Context, thread: usize) -> Self {
        Client { backend: Backend::new(context), thread, shard: thread % shards(context) }
    }
}

/// A lock for one entry.
pub trait EntryLock<M: Memory>: Fields + Send + Sync + 'static {
    fn new(context: &Context) -> Self;

    /// What each lock allocates besides itself, in padded lines.
    fn lines_allocated(_threads: usize) -> usize {
        0
    }

    /// Runs `section` under the lock. While samples are taken, a wait must be `marked`.
    fn guard<R: Send>(
        &self,
        client: &mut Client<M>,
        marked: bool,
        section: impl FnOnce() -> R + Send,
    ) -> R;
}

impl<M: Memory> EntryLock<M> for SpinLock<M> {
    fn new(_: &Context) -> Self {
        SpinLock::unlocked()
    }

    #[inline(always)]
    fn guard<R>(&self, client: &mut Client<M>, _: bool, section: impl FnOnce() -> R) -> R {
        self.hold(&mut client.backend.spinner, section)
    }
}

impl<M: Memory> EntryLock<M> for LwLock<M> {
    fn new(_: &Context) -> Self {
        LwLock::unlocked()
    }

    #[inline(always)]
    fn guard<R>(&self, client: &mut Client<M>, _: bool, section: impl FnOnce() -> R) -> R {
        self.hold(&mut client.backend, Mode::Exclusive, section)
    }
}

impl<M: Memory, L: EntryLock<M>> Counters<M, L> {
    fn zero(context: &Context) -> Self {
        let pair = || [0; 2].map(Cell::new);
        Counters {
            calls: pair(),
            total_time: pair(),
            min_time: pair(),
            max_time: pair(),
            mean_time: pair(),
            variance: pair(),
            sums: [0; 19].map(Cell::new),
            unused: Padding::default(),
            lock: L::new(context),
            last_holder: LastHolder::default(),
        }
    }

    /// The critical section of `pgss_store`, with Welford's running variance.
    #[inline(always)]
    fn add(&self, stage: Timed, time: f64) {
        let get = |cell: &M::Cell| f64::from_bits(cell.get());
        let set = |cell: &M::Cell, value: f64| cell.set(value.to_bits());
        let [calls, total, least, most, mean, variance] = [
            &self.calls,
            &self.total_time,
            &self.min_time,
            &self.max_time,
            &self.mean_time,
            &self.variance,
        ]
        .map(|pair| &pair[stage as usize]);
        let count = calls.get() + 1;
        calls.set(count);
        set(total, get(total) + time);
        let old_mean = get(mean);
        let new_mean = old_mean + (time - old_mean) / count as f64;
        set(mean, new_mean);
        set(variance, get(variance) + (time - old_mean) * (time - new_mean));
        if count == 1 || time < get(least) {
            set(least, time);
        }
        if time > get(most) {
            set(most, time);
        }
        self.sums.iter().for_each(|sum| sum.set(sum.get() + 1));
    }

    /// Copies the counters, as the view does. The caller holds the lock, or nobody is running.
    fn copy(&self) -> Snapshot {
        let calls = self.calls.each_ref().map(Cell::get);
        Snapshot { calls, whole: self.sums.iter().all(|sum| sum.get() == calls[0] + calls[1]) }
    }
}

/// How an entry's counters are arranged.
pub trait CounterLayout: 'static {
    type Memory: Memory;
    type Lock: EntryLock<Self::Memory>;
    const ABOUT: About;
    /// Whether waits for an entry are counted in the backend's statistics.
    const COUNTS_WAITS: bool = true;

    /// The constants that `--tune` can set.
    fn knobs() -> Vec<Knob> {
        Vec::new()
    }

    /// Whether the counters that follow an entry's key are used.
    const USES_OWN: bool = true;

    /// How many further copies of the counters an entry has, on lines of their own.
    fn copies(_shards: usize) -> usize {
        0
    }

    /// The number of the further copy that the threads of `shard` add to, or none for the entry's own.
    #[inline(always)]
    fn copy_for(_shard: usize, _stage: Timed) -> Option<usize> {
        None
    }
}

const SHARDS: Knob = Knob::count(
    "shards",
    0,
    0..=16_384,
    "copies of the counters, if fewer than one a thread; 0 is no limit",
);

/// How many groups the threads are dealt into, for a layout that gives each its own counters.
fn shards(context: &Context) -> usize {
    context.knob_or(&SHARDS, context.threads).min(context.threads)
}

macro_rules! designs {
    ($($(#[$doc:meta])* $design:ident, $lock:ident, $name:literal, $summary:literal { $($items:item)* })*) => {$(
        $(#[$doc])*
        pub struct $design<M>(std::marker::PhantomData<M>);

        impl<M: Memory> CounterLayout for $design<M> {
            type Memory = M;
            type Lock = $lock<M>;
            const ABOUT: About = About { name: $name, summary: $summary, guarantees: &[contend_locks::about::Guarantee::Exclusion] };
            $($items)*
        }
    )*};
}

designs! {
    /// A spinlock for each entry, as released.
    UnderSpinlock, SpinLock, "spinlock", "a spinlock for each entry, as released" {
        fn knobs() -> Vec<Knob> {
            SPIN_KNOBS.into()
        }
    }
    /// An LWLock for each entry, as in the patch of 2020.
    UnderLwLock, LwLock, "lwlock", "an LWLock for each entry, as proposed in 2020" {}
    /// A spinlock for each stage, an idea from the mail thread of 2020. Each half needs its own
    /// copy of the sums.
    Split, SpinLock, "split", "a spinlock for planning and another for execution" {
        fn knobs() -> Vec<Knob> {
            SPIN_KNOBS.into()
        }

        fn copies(_: usize) -> usize {
            1
        }

        #[inline(always)]
        fn copy_for(_: usize, stage: Timed) -> Option<usize> {
            matches!(stage, Timed::Planning).then_some(0)
        }
    }
    /// A copy of the counters for each thread. Each copy keeps its spinlock, for readers.
    Sharded, SpinLock, "sharded", "counters for each thread, merged on reading" {
        const USES_OWN: bool = false;

        fn knobs() -> Vec<Knob> {
            [&SPIN_KNOBS[..], &[SHARDS]].concat()
        }

        fn copies(shards: usize) -> usize {
            shards
        }

        #[inline(always)]
        fn copy_for(shard: usize, _: Timed) -> Option<usize> {
            Some(shard)
        }
    }
}

type CountersOf<D> = Counters<<D as CounterLayout>::Memory, <D as CounterLayout>::Lock>;

/// A `pgssEntry` after its hash table's header. Entries follow each other with no padding, so a lookup
/// reads a line that the holder of the entry's lock writes.
#[repr(C)]
struct Entry<D: CounterLayout> {
    next: LinkCell<D::Memory, Entry<D>>,
    /// The hash, and the key's user and database.
    before_key: Padding<[u64; 2]>,
    key: <D::Memory as Memory>::Cell,
    /// The key's flag for a top-level statement.
    after_key: Padding<u64>,
    counters: CountersOf<D>,
}

fields!([D: CounterLayout] Entry<D>: next, key, counters; before_key, after_key);

/// The table of statements and their counters.
pub struct Statements<D: CounterLayout> {
    lock: &'static LwLock<D::Memory>,
    buckets: &'static [LinkCell<D::Memory, Entry<D>>],
    entries: &'static [Entry<D>],
    /// The further copies of each entry's counters, in the order of the entries.
    copies: &'static [CachePadded<CountersOf<D>>],
    copies_of_each: usize,
}

impl<D: CounterLayout> Fields for Statements<D> {}

impl<D: CounterLayout> Statements<D> {
    pub fn bytes(queries: usize, threads: usize) -> usize {
        let lock = D::Lock::lines_allocated(threads) * size_of::<CachePadded<u8>>();
        queries * (1 + D::copies(threads)) * (size_of::<CachePadded<Entry<D>>>() + lock)
    }

    pub fn new(context: &Context, queries: usize) -> Self {
        let entry = |query| Entry {
            next: LinkCell::empty(),
            before_key: Padding::default(),
            key: Cell::new(query as u64),
            after_key: Padding::default(),
            counters: Counters::zero(context),
        };
        let copies_of_each = D::copies(shards(context));
        let copies = (0..queries * copies_of_each).map(|_| Counters::zero(context).into());
        let table = Self {
            lock: context.place("table lock", LwLock::unlocked()),
            buckets: context.place_all(
                "hash buckets",
                (0..queries.next_power_of_two()).map(|_| LinkCell::empty()),
            ),
            entries: context.place_all("entry's counters", (0..queries).map(entry)),
            copies: context.place_all("entry's counters", copies),
            copies_of_each,
        };
        for entry in table.entries {
            let bucket = table.bucket(entry.key.get());
            entry.next.set(bucket.get());
            bucket.set(Some(entry));
        }
        table
    }

    #[inline(always)]
    fn bucket(&self, query: u64) -> &LinkCell<D::Memory, Entry<D>> {
        &self.buckets[murmur(query) as usize & (self.buckets.len() - 1)]
    }

    /// `pgss_store`. With no `sample` it only looks the entry up, as parsing does.
    #[inline(never)]
    pub fn store<P: Probe>(
        &self,
        client: &mut Client<D::Memory>,
        query: u64,
        sample: Option<(Timed, f64)>,
        probe: &mut P,
    ) {
        self.lock.acquire(&mut client.backend, Mode::Shared);
        let mut chain = std::iter::successors(self.bucket(query).get(), |entry| entry.next.get());
        let entry = chain.find(|entry| entry.key.get() == query).expect("every query has an entry");
        if let Some((stage, time)) = sample {
            let counters = match D::copy_for(client.shard, stage) {
                Some(copy) => &self.copies[query as usize * self.copies_of_each + copy],
                None => &entry.counters,
            };
            counters.lock.guard(client, P::SAMPLED, || {
                probe.hold(Some(&counters.last_holder), || counters.add(stage, time))
            });
        }
        self.lock.release(&mut client.backend);
    }

    /// Reads the whole view.
    pub fn scan(&self, client: &mut Client<D::Memory>, marked: bool) -> Snapshot {
        self.lock.acquire(&mut client.backend, Mode::Shared);
        let seen = self.sum(|counters| counters.lock.guard(client, marked, || counters.copy()));
        self.lock.release(&mut client.backend);
        seen
    }

    /// Reads the whole view without locks, while nobody is running.
    pub fn total(&self) -> Snapshot {
        self.sum(|counters| counters.copy())
    }

    fn sum(&self, read: impl FnMut(&'static CountersOf<D>) -> Snapshot) -> Snapshot {
        let own = self.entries.iter().filter(|_| D::USES_OWN).map(|entry| &entry.counters);
        let further = self.copies.iter().map(|copy| &**copy);
        own.chain(further).map(read).fold(Snapshot::EMPTY, Snapshot::merge)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_locks::memory::Native;
    use std::mem::offset_of;

    /// The server's are those of `pgssEntry` in release 15, after a `HASHELEMENT` of 16 bytes.
    #[test]
    fn an_entry_has_the_servers_offsets_and_size() {
        type Released = Entry<UnderSpinlock<Native>>;
        let offsets = [
            offset_of!(Released, key),
            offset_of!(Released, counters.calls),
            offset_of!(Released, counters.sums),
            offset_of!(Released, counters.lock),
            size_of::<Released>(),
        ];
        assert_eq!(offsets, [8, 24, 120, 352, 360].map(|in_entry| 16 + in_entry));
    }
}
