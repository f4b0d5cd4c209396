//! From the turns of a trial to its results.

#[cfg(test)]
mod tests;

use contend_results::{LEAST_ROUNDS, Rate, Record, RoundFigures, Status, Verdict, judge, median};
use std::collections::HashSet;

/// Neighbouring turns of one process are not independent, so they are pooled into at most so many rounds.
const MOST_ROUNDS: usize = 30;
/// A thread is busy in a turn if it has at least this share of the busiest one's acquisitions.
const BUSY_SHARE: f64 = 0.02;

/// What a command did in one window.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    pub ns: u64,
    /// The acquisitions of each thread, by the place of its tally.
    pub by_thread: Vec<u64>,
    pub progress: u64,
    /// How often a mutex's own lock was found taken.
    pub waits: u64,
    pub cpu_ns: u64,
    /// Whether some thread was waiting for the slice's lock as the window closed.
    pub ends_queued: bool,
}

impl Slice {
    pub fn acquisitions(&self) -> u64 {
        self.by_thread.iter().sum()
    }

    /// Its progress: the program's own count if it `has_progress`, and otherwise its acquisitions.
    pub fn units(&self, has_progress: bool) -> u64 {
        if has_progress { self.progress } else { self.acquisitions() }
    }

    /// Those units in a second.
    pub fn rate(&self, has_progress: bool) -> f64 {
        self.units(has_progress) as f64 * 1e9 / self.ns as f64
    }
}

/// One slice of each entrant that was in the rotation, by the entrant's place.
#[derive(Clone, Debug)]
pub struct Turn(pub Vec<Option<Slice>>);

/// Each thread's acquisitions over some `slices`.
fn by_thread<'a>(slices: impl Iterator<Item = &'a Slice>) -> Vec<u64> {
    slices.fold(Vec::new(), |mut sums, slice| {
        sums.resize(sums.len().max(slice.by_thread.len()), 0);
        sums.iter_mut().zip(&slice.by_thread).for_each(|(sum, count)| *sum += count);
        sums
    })
}

impl Turn {
    pub fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.0.iter().flatten()
    }

    /// About how long it took: a quarter or so of a window goes before each.
    fn ns(&self) -> u64 {
        self.slices().map(|slice| slice.ns + slice.ns / 4).sum()
    }

    /// How many threads were busy with the mutexes that are tried.
    pub fn busy_threads(&self) -> usize {
        let counts = by_thread(self.slices());
        let least = (BUSY_SHARE * counts.iter().max().copied().unwrap_or(0) as f64).max(1.0);
        counts.iter().filter(|&&count| count as f64 >= least).count()
    }
}

/// The turns of a trial that count.
pub struct Counted<'a> {
    turns: Vec<&'a Turn>,
    /// Whether the program calls `contend_progress`.
    pub has_progress: bool,
}

impl<'a> Counted<'a> {
    /// Those of `all` in which the program made progress, and several threads took part. A start-up or
    /// an ending on one thread would otherwise weigh most, since it acquires fastest. If there are too
    /// few such turns, one thread is enough. No contender's own slice decides whether a turn counts.
    pub fn of(all: &'a [Turn]) -> Self {
        let has_progress = all.iter().flat_map(Turn::slices).any(|slice| slice.progress > 0);
        let has_some = |turn: &&Turn| turn.slices().any(|slice| slice.units(has_progress) > 0);
        let active: Vec<_> = all.iter().filter(has_some).collect();
        let shared: Vec<_> =
            active.iter().copied().filter(|turn| turn.busy_threads() > 1).collect();
        Counted {
            turns: if shared.len() >= 2 * LEAST_ROUNDS { shared } else { active },
            has_progress,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    /// The usual number of busy threads.
    pub fn threads(&self) -> usize {
        median(self.turns.iter().map(|turn| turn.busy_threads() as f64))
            .map_or(1, |count| count.ceil() as usize)
            .max(1)
    }

    fn slices_of(&self, entrant: usize) -> impl Iterator<Item = &'a Slice> {
        self.turns.iter().filter_map(move |turn| turn.0[entrant].as_ref())
    }

    /// The share of acquisitions under the program's own lock that found it taken.
    pub fn waited_share(&self) -> f64 {
        let waits: u64 = self.slices_of(0).map(|slice| slice.waits).sum();
        waits as f64 / self.slices_of(0).map(Slice::acquisitions).sum::<u64>().max(1) as f64
    }

    /// The CPU time for each acquisition under `entrant`, if it is known.
    pub fn cpu_ns_per_acquisition(&self, entrant: usize) -> Option<f64> {
        let cpu_ns: u64 = self.slices_of(entrant).map(|slice| slice.cpu_ns).sum();
        let count: u64 = self.slices_of(entrant).map(Slice::acquisitions).sum();
        (cpu_ns > 0 && count > 0).then(|| cpu_ns as f64 / count as f64)
    }

    /// The least ratio of any busy thread's acquisitions under `entrant` to those under the program's own lock.
    pub fn worst_thread(&self, entrant: usize) -> Option<f64> {
        /// A thread with fewer than this shows only chance.
        const LEAST_ACQUISITIONS: u64 = 1000;
        let [own, other] = [0, entrant].map(|one| by_thread(self.slices_of(one)));
        let [own_ns, other_ns] =
            [0, entrant].map(|one| self.slices_of(one).map(|slice| slice.ns).sum::<u64>());
        let pairs = own.iter().zip(&other).filter(|&(&own, _)| own >= LEAST_ACQUISITIONS);
        let ratios = pairs
            .map(|(&own, &other)| other as f64 / other_ns as f64 / (own as f64 / own_ns as f64));
        ratios.reduce(f64::min)
    }

    fn rounds(&self, entrant: usize) -> Vec<RoundFigures> {
        let size =
            self.turns.len().div_ceil(MOST_ROUNDS).next_multiple_of(2).min(self.turns.len()).max(1);
        let figures = |(number, turns): (usize, &[&Turn])| {
            let slices: Vec<_> = turns.iter().filter_map(|turn| turn.0[entrant].as_ref()).collect();
            let ns = slices.iter().map(|slice| slice.ns).sum::<u64>() as f64;
            let units: u64 = slices.iter().map(|slice| slice.units(self.has_progress)).sum();
            (ns > 0.0).then(|| RoundFigures {
                number: Some(number),
                ops_per_sec: units as f64 * 1e9 / ns,
                slices: slices.iter().map(|slice| slice.rate(self.has_progress)).collect(),
                timed_ns: Some(ns),
                ..RoundFigures::default()
            })
        };
        // A last round with fewer turns would be noisier than the others, and Student's t takes all to be alike.
        self.turns.chunks_exact(size).enumerate().filter_map(figures).collect()
    }

    /// Gives `records`, one for each entrant, their figures and verdicts. Those that have failed get none.
    pub fn fill(&self, records: &mut [Record], collapsed: &HashSet<usize>) {
        let point_ns = self.turns.iter().map(|turn| turn.ns()).sum::<u64>() as f64;
        for (entrant, record) in
            records.iter_mut().enumerate().filter(|(_, one)| one.status == Status::Ok)
        {
            let rounds = self.rounds(entrant);
            record.throughput.point_ns = Some(point_ns);
            record.throughput.ops_per_sec = Rate::of(&rounds);
            (record.throughput.rounds, record.throughput.collapsed) =
                (rounds, collapsed.contains(&entrant));
            let units: u64 =
                self.slices_of(entrant).map(|slice| slice.units(self.has_progress)).sum();
            let cpu_ns: u64 = self.slices_of(entrant).map(|slice| slice.cpu_ns).sum();
            let each_ns = (units > 0 && cpu_ns > 0).then(|| cpu_ns as f64 / units as f64);
            record.observed.counters_per_op.insert("task_clock_ns".into(), each_ns);
        }
        judge(records);
        // One that collapsed has only the first few turns, which cannot be set beside the others' rounds.
        for record in records.iter_mut().filter(|record| record.throughput.collapsed) {
            if let Some(versus) = &mut record.standing.vs_baseline {
                (versus.ratio, versus.low, versus.high) = (None, None, None);
                versus.verdict = Verdict::Slower;
            }
        }
    }
}
