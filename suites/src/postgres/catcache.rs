//! A backend's catalog cache: a chained hash table with no lock, which only grows unless
//! it is pruned by age or held to a size.

use super::murmur;

const FIRST_BUCKETS: usize = 128;
/// Sweeps that an entry survives for having been used again.
const MOST_REPRIEVES: u8 = 2;
/// The size of a cached tuple, which is about that of a row of `pg_class`.
const TUPLE_WORDS: usize = 24;
const NONE: u32 = u32::MAX;

/// What keeps the cache small.
#[derive(Clone, Copy)]
pub enum Bound {
    Nothing,
    /// Before the cache doubles, entries unused for this many nanoseconds go.
    Age(u64),
    /// Beyond this many entries, the least recently used goes.
    Entries(usize),
}

struct Entry {
    hash: u32,
    next: u32,
    key: u64,
    /// The cached row, or none in a negative entry.
    tuple: Option<Box<[u64; TUPLE_WORDS]>>,
    last_used: u64,
    reprieves: u8,
    /// With `newer`, the entry's neighbours in the ring of recent use, which only
    /// [`Bound::Entries`] keeps.
    older: u32,
    newer: u32,
}

/// The cache. Entry 0 is the head of the ring.
pub struct CatCache {
    bound: Bound,
    buckets: Vec<u32>,
    entries: Vec<Entry>,
    unused: Vec<u32>,
    tuples: usize,
    pub pruned: u64,
}

impl CatCache {
    /// At most what an entry takes, with its share of the buckets and the slack of growing.
    pub const BYTES_PER_ENTRY: u64 = 2 * size_of::<Entry>() as u64 + 8 * TUPLE_WORDS as u64 + 24;

    pub fn new(bound: Bound) -> Self {
        let head = Entry {
            hash: 0,
            next: NONE,
            key: 0,
            tuple: None,
            last_used: 0,
            reprieves: 0,
            older: 0,
            newer: 0,
        };
        CatCache {
            bound,
            buckets: vec![NONE; FIRST_BUCKETS],
            entries: vec![head],
            unused: Vec::new(),
            tuples: 0,
            pruned: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len() - 1 - self.unused.len()
    }

    /// The bytes that the cache's entries, tuples and buckets take.
    pub fn bytes(&self) -> usize {
        self.len() * size_of::<Entry>()
            + 8 * TUPLE_WORDS * self.tuples
            + size_of_val(&self.buckets[..])
    }

    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    fn chain(&self, bucket: usize) -> impl Iterator<Item = u32> {
        let some = |index: u32| (index != NONE).then_some(index);
        std::iter::successors(some(self.buckets[bucket]), move |&index| {
            some(self.entries[index as usize].next)
        })
    }

    /// How many entries can be reached through the buckets.
    pub fn reachable(&self) -> usize {
        (0..self.buckets.len()).map(|bucket| self.chain(bucket).count()).sum()
    }

    /// `SearchCatCache`: the first word of the row with `key`, which `scan` fetches on a miss.
    #[inline(always)]
    pub fn search(
        &mut self,
        key: u64,
        now: u64,
        scan: impl FnOnce() -> Option<u64>,
    ) -> Option<u64> {
        let hash = murmur(key) as u32;
        let bucket = self.bucket(hash);
        let matches = |&index: &u32| {
            (self.entries[index as usize].hash, self.entries[index as usize].key) == (hash, key)
        };
        let found = self.chain(bucket).find(matches);
        let Some(index) = found else { return self.insert(hash, key, scan(), now) };
        if self.buckets[bucket] != index {
            self.unchain(index);
            self.enchain(index);
        }
        match self.bound {
            Bound::Nothing => {}
            Bound::Age(_) => {
                let entry = &mut self.entries[index as usize];
                (entry.last_used, entry.reprieves) = (now, MOST_REPRIEVES.min(entry.reprieves + 1));
            }
            Bound::Entries(_) => {
                self.leave_ring(index);
                self.enter_ring(index);
            }
        }
        self.entries[index as usize].tuple.as_ref().map(|tuple| tuple[0])
    }

    /// Puts the entry at `index` at the front of its bucket.
    fn enchain(&mut self, index: u32) {
        let bucket = self.bucket(self.entries[index as usize].hash);
        self.entries[index as usize].next = std::mem::replace(&mut self.buckets[bucket], index);
    }

    fn unchain(&mut self, index: u32) {
        let Entry { hash, next, .. } = self.entries[index as usize];
        let bucket = self.bucket(hash);
        let before = self.chain(bucket).take_while(|&other| other != index).last();
        *before
            .map_or(&mut self.buckets[bucket], |before| &mut self.entries[before as usize].next) =
            next;
    }

    fn enter_ring(&mut self, index: u32) {
        let newest = std::mem::replace(&mut self.entries[0].older, index);
        self.entries[newest as usize].newer = index;
        (self.entries[index as usize].older, self.entries[index as usize].newer) = (newest, 0);
    }

    fn leave_ring(&mut self, index: u32) {
        let Entry { older, newer, .. } = self.entries[index as usize];
        self.entries[older as usize].newer = newer;
        self.entries[newer as usize].older = older;
    }

    #[inline(never)]
    fn insert(&mut self, hash: u32, key: u64, row: Option<u64>, now: u64) -> Option<u64> {
        if matches!(self.bound, Bound::Entries(limit) if self.len() >= limit) {
            let oldest = self.entries[0].newer;
            self.leave_ring(oldest);
            self.remove(oldest);
        }
        self.tuples += usize::from(row.is_some());
        let tuple = row.map(|row| Box::new([row; TUPLE_WORDS]));
        let entry = Entry {
            hash,
            next: NONE,
            key,
            tuple,
            last_used: now,
            reprieves: 0,
            older: 0,
            newer: 0,
        };
        let index = self.unused.pop().unwrap_or(self.entries.len() as u32);
        match self.entries.get_mut(index as usize) {
            Some(unused) => *unused = entry,
            None => self.entries.push(entry),
        }
        self.enchain(index);
        if let Bound::Entries(_) = self.bound {
            self.enter_ring(index);
        }
        if self.len() > 2 * self.buckets.len() {
            self.prune_or_grow(now);
        }
        row
    }

    fn remove(&mut self, index: u32) {
        self.unchain(index);
        self.tuples -= usize::from(self.entries[index as usize].tuple.take().is_some());
        self.unused.push(index);
        self.pruned += 1;
    }

    /// Prunes stale entries, and doubles the cache unless a quarter is stale, so that sweeps stay
    /// far apart. Reprieved entries count as stale: each doubling would otherwise leave too few old
    /// enough to go, and bring on the next.
    fn prune_or_grow(&mut self, now: u64) {
        let mut all: Vec<_> =
            (0..self.buckets.len()).flat_map(|bucket| self.chain(bucket)).collect();
        let mut fresh = all.len();
        if let Bound::Age(age) = self.bound {
            all.retain(|&index| {
                let entry = &mut self.entries[index as usize];
                let stale = now.saturating_sub(entry.last_used) > age;
                fresh -= usize::from(stale);
                let goes = stale && entry.reprieves == 0;
                entry.reprieves = entry.reprieves.saturating_sub(stale.into());
                if goes {
                    self.remove(index);
                }
                !goes
            });
        }
        if 2 * fresh > 3 * self.buckets.len() {
            self.buckets = vec![NONE; 2 * self.buckets.len()];
            all.into_iter().for_each(|index| self.enchain(index));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size after 100,000 keys have each been looked up three times, with the clock given by `now`.
    fn size_after_drift(bound: Bound, now: fn(u64) -> u64) -> usize {
        let mut cache = CatCache::new(bound);
        for key in 0..100_000 {
            let row = Some(key).filter(|key| key % 5 != 0);
            assert_eq!(cache.search(key, now(key), || row), row);
            for _ in 0..MOST_REPRIEVES {
                assert_eq!(cache.search(key, now(key), || unreachable!("it was just cached")), row);
            }
        }
        assert_eq!(cache.reachable(), cache.len());
        cache.len()
    }

    #[test]
    fn only_a_limit_or_a_running_clock_bounds_the_size() {
        assert_eq!(size_after_drift(Bound::Nothing, |key| key), 100_000);
        assert_eq!(size_after_drift(Bound::Entries(500), |_| 0), 500);
        assert_eq!(size_after_drift(Bound::Age(300), |_| 0), 100_000);
        assert!((300..2100).contains(&size_after_drift(Bound::Age(300), |key| key)));
    }
}
