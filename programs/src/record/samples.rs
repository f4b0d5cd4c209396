//! From timed runs of acquisitions to distributions, and to pairs that can be replayed.

use super::layout::{HOLD_SLEPT, NO_THINK, READ, RUN_LENGTH, Run, Sample, THINK_SLEPT, WAITED};
use super::rarities::Rarities;
use super::recording::{Pair, Spread};
use contend_results::median;

/// About the most runs that are kept of one lock.
const KEPT_RUNS: usize = 1024;

/// A run, and what it stands for.
#[derive(Clone, Copy)]
pub struct Weighted<'a> {
    pub run: &'a Run,
    /// The acquisitions that each of its samples stands for.
    pub weight: f64,
    /// The seat of its thread.
    pub thread: u32,
    pub group: usize,
}

/// What the recorder reads for a think and a hold that take no time.
#[derive(Clone, Copy, Default)]
pub struct Overhead {
    think_ns: f64,
    hold_ns: f64,
}

impl Overhead {
    /// That of the `runs` in which the recorder timed itself.
    pub fn of(runs: &[Weighted]) -> Self {
        let usual = |ns: fn(&Sample) -> f32| {
            median(samples(runs).map(|(sample, _)| f64::from(ns(sample)))).unwrap_or(0.0)
        };
        Overhead { think_ns: usual(|sample| sample.think), hold_ns: usual(|sample| sample.hold) }
    }

    pub fn hold_ns(self, sample: &Sample) -> f64 {
        net(sample.hold, self.hold_ns)
    }

    /// The first sample of a run has no think, unless the run before it ended just there.
    pub fn think_ns(self, sample: &Sample) -> Option<f64> {
        (sample.flags & NO_THINK == 0).then(|| net(sample.think, self.think_ns))
    }

    /// The time of so many `waits`, for which the recorder read `read_ns` in all.
    pub fn waits_ns(self, read_ns: u64, waits: u64) -> u64 {
        read_ns.saturating_sub((self.hold_ns * waits as f64) as u64).max(waits)
    }

    /// Between a request and its grant, the recorder does about as much as in a hold.
    pub fn acquire_ns(self, sample: &Sample) -> f64 {
        net(sample.acquire, self.hold_ns)
    }

    /// The mean time in `runs` to take a lock that is free, and to release it.
    pub fn taking_ns(self, runs: &[Weighted]) -> Option<f64> {
        /// Waking a waiter takes less than this. What is longer has a preemption in it.
        const LONGEST_NS: f64 = 20_000.0;
        let mean = |ns: fn(&Sample) -> Option<f32>| {
            let times = undisturbed(runs)
                .filter_map(|(one, weight)| Some((net(ns(one)?, self.hold_ns), weight)));
            let (sum, count) = times
                .filter(|(ns, _)| *ns < LONGEST_NS)
                .fold((0.0, 0.0), |sums, (ns, weight)| (sums.0 + ns * weight, sums.1 + weight));
            (count > 0.0).then(|| sum / count)
        };
        Some(
            mean(|one| (one.flags & WAITED == 0).then_some(one.acquire)).unwrap_or(0.0)
                + mean(|one| Some(one.release))?,
        )
    }
}

fn net(read_ns: f32, overhead_ns: f64) -> f64 {
    let ns = f64::from(read_ns) - overhead_ns;
    if ns.is_finite() { ns.max(0.0) } else { 0.0 }
}

/// Every sample of `runs`, and its weight.
pub fn samples<'a>(runs: &[Weighted<'a>]) -> impl Iterator<Item = (&'a Sample, f64)> {
    runs.iter().flat_map(|one| one.run.samples().iter().map(|sample| (sample, one.weight)))
}

/// Those but the first of each run that stands for others. Its thread has just unwound its stack, and
/// so finds the lock's lines gone.
pub fn undisturbed<'a>(runs: &[Weighted<'a>]) -> impl Iterator<Item = (&'a Sample, f64)> {
    runs.iter().flat_map(|&Weighted { run, weight, .. }| {
        let all = run.samples();
        let kept = &all[usize::from(weight > 1.0 && all.len() > 1)..];
        kept.iter().map(move |sample| (sample, weight * all.len() as f64 / kept.len() as f64))
    })
}

/// The distribution of some `times`, each with its weight and whether it slept.
pub fn distribution(times: impl Iterator<Item = (f64, f64, bool)>) -> Option<Spread> {
    let mut times: Vec<_> = times.collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = times.iter().map(|time| time.1).sum();
    let max = times.last()?.0.round();
    let percentile = |share: f64| {
        let mut rest = share * total;
        let found = times.iter().find(|time| {
            rest -= time.1;
            rest <= 0.0
        });
        found.map_or(max, |time| time.0.round())
    };
    let [p10, p50, p90, p99] = [0.1, 0.5, 0.9, 0.99].map(percentile);
    Some(Spread {
        mean: (10.0 * times.iter().map(|time| time.0 * time.1).sum::<f64>() / total).round() / 10.0,
        p10,
        p50,
        p90,
        p99,
        max,
        slept: times.iter().filter(|time| time.2).fold(0.0, |sum, time| sum + time.1) / total,
        slept_mean: times.iter().filter(|time| time.2).fold(0.0, |sum, time| sum + time.0 * time.1)
            / total,
        samples: times.len(),
    })
}

/// Whole runs, each as often as its weight deserves (systematic resampling).
pub fn pairs(runs: &[Weighted], overhead: Overhead, rarities: &Rarities) -> Vec<Pair> {
    let pair = |sample: &Sample| {
        let flags =
            [(READ, Pair::READ), (HOLD_SLEPT, Pair::HOLD_SLEPT), (THINK_SLEPT, Pair::THINK_SLEPT)];
        let flags =
            flags.iter().filter(|(own, _)| sample.flags & own != 0).map(|flag| flag.1).sum();
        let (think_ns, hold_ns) = (overhead.think_ns(sample)?, overhead.hold_ns(sample));
        let is_rare = rarities.is_pause(think_ns) || rarities.has_hold_of(sample);
        (!is_rare).then(|| Pair(think_ns.round() as u64, hold_ns.round() as u64, flags))
    };
    let acquisitions: f64 = samples(runs).map(|(_, weight)| weight).sum();
    let step = (acquisitions / (KEPT_RUNS * RUN_LENGTH) as f64).max(1.0);
    let (mut pairs, mut owed) = (Vec::new(), step / 2.0);
    for Weighted { run, weight, .. } in runs {
        owed += weight;
        while owed >= step {
            owed -= step;
            pairs.extend(run.samples().iter().filter_map(pair));
        }
    }
    rarities.add_to(&mut pairs, acquisitions);
    pairs
}

/// One over the chance that two acquisitions by different threads, at about the same time, are of
/// the same lock. Each run is set against the next that is another thread's, since a program may
/// move on from lock to lock.
pub fn effective_instances(runs: &[Weighted]) -> Option<f64> {
    let mut runs = runs.to_vec();
    runs.sort_by_key(|one| one.run.began_ns);
    let (mut chances, mut meetings, mut other) = (0.0, 0.0, None);
    for two in runs.windows(2).rev() {
        other = if two[0].thread == two[1].thread { other } else { Some(two[1].run.samples()) };
        let (ours, theirs) = (two[0].run.samples(), other.unwrap_or_default());
        let same =
            |sample: &Sample| theirs.iter().filter(|their| their.lock == sample.lock).count();
        chances += two[0].weight * (ours.len() * theirs.len()) as f64;
        meetings += two[0].weight * ours.iter().map(same).sum::<usize>() as f64;
    }
    (meetings > 0.0).then(|| (100.0 * chances / meetings).round() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytemuck::Zeroable;

    /// A run that takes each of `locks` in turn, with holds of 1, 2, 3... times `hold`.
    fn run(hold: f32, locks: &[u32]) -> Run {
        let mut run = Run { length: locks.len() as u32, ..Run::zeroed() };
        for (index, (sample, &lock)) in run.samples.iter_mut().zip(locks).enumerate() {
            *sample = Sample { think: 130.0, hold: hold * (index + 1) as f32, lock, ..*sample };
        }
        run
    }

    fn weighted(run: &Run, weight: f64, thread: u32) -> Weighted<'_> {
        Weighted { run, weight, thread, group: 1 }
    }

    const CLOCK: Overhead = Overhead { think_ns: 30.0, hold_ns: 20.0 };

    #[test]
    fn a_distribution_follows_the_weights_and_leaves_out_the_clock() {
        let (short, mut long) = (run(120.0, &[0]), run(1020.0, &[0]));
        long.samples[0].flags = HOLD_SLEPT;
        let runs = [weighted(&short, 95.0, 1), weighted(&long, 5.0, 1)];
        let found = distribution(
            samples(&runs).map(|(one, weight)| (CLOCK.hold_ns(one), weight, one.flags != 0)),
        )
        .unwrap();
        assert_eq!((found.mean, found.p90, found.p99, found.slept), (145.0, 100.0, 1000.0, 0.05));
    }

    #[test]
    fn runs_are_kept_whole_and_in_proportion() {
        let (mut rare, usual) = (run(1020.0, &[0; 3]), run(120.0, &[0; 2]));
        rare.samples[0].flags = NO_THINK;
        let found = pairs(
            &[weighted(&rare, 1.0, 1), weighted(&usual, 2.0, 1)],
            CLOCK,
            &Rarities::default(),
        );
        assert_eq!(found, [2020, 3040, 100, 220, 100, 220].map(|hold| Pair(100, hold, 0)));
        let many = pairs(&[weighted(&usual, 1e9, 1)], CLOCK, &Rarities::default());
        assert_eq!(many.len(), KEPT_RUNS * RUN_LENGTH);
    }

    #[test]
    fn locks_that_are_used_one_after_another_are_not_all_in_use() {
        let at = |ms: u32| Run { began_ns: ms.into(), ..run(1.0, &[ms / 10; 4]) };
        let runs: Vec<_> = (0..1000).map(at).collect();
        let runs: Vec<_> =
            runs.iter().zip(0..).map(|(run, ms)| weighted(run, 1.0, ms % 2)).collect();
        assert_eq!(effective_instances(&runs), Some(1.11));
    }

    #[test]
    fn only_locks_that_threads_share_count() {
        let count = |first: &[u32], second: &[u32]| {
            let runs = [run(1.0, first), run(1.0, second)];
            effective_instances(&[weighted(&runs[0], 1.0, 1), weighted(&runs[1], 7.0, 2)])
        };
        assert_eq!(count(&[1, 1], &[1]), Some(1.0));
        assert_eq!(count(&[1, 2, 3, 4], &[4, 3, 2, 1]), Some(4.0));
        assert_eq!(count(&[1, 1, 1, 2], &[1, 1, 1, 2]), Some(1.6));
        assert_eq!(count(&[1, 1], &[2, 2]), None);
    }
}
