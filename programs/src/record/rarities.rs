//! Holds and thinks that are long, and too rare for a sample of acquisitions to say how often they come.

use super::layout::{CaughtByClass, HOLD_SLEPT, LONG_HOLD_NS, READ, Sample};
use super::recording::Pair;
use super::samples::{Overhead, Weighted, distribution, samples};

/// So many long holds that are alike.
#[derive(Clone, Copy)]
pub struct LongHolds {
    pub count: f64,
    pub each_ns: f64,
    /// [`READ`] and [`HOLD_SLEPT`].
    pub flags: u16,
}

/// What is kept out of one lock's samples, and what stands in for it.
#[derive(Default)]
pub struct Rarities {
    /// The long holds, if they are counted by the slow clock and not estimated from the samples.
    pub holds: Option<Vec<LongHolds>>,
    /// A think from this length up is a pause, as between two phases of the program.
    pause_ns: Option<f64>,
}

/// How many samples of equal weight those of `runs` that are `chosen` are worth (Kish, 1965).
fn worth(runs: &[Weighted], chosen: impl Fn(&Sample) -> bool) -> f64 {
    let weights = || samples(runs).filter(|(sample, _)| chosen(sample)).map(|(_, weight)| weight);
    weights().sum::<f64>().powi(2) / weights().map(|weight| weight * weight).sum::<f64>().max(1.0)
}

fn is_long(sample: &Sample) -> bool {
    f64::from(sample.hold) >= LONG_HOLD_NS
}

impl Rarities {
    /// Those of a lock that has these `runs`, and whose groups `caught` these holds.
    pub fn of<'a>(
        runs: &[Weighted],
        caught: impl Iterator<Item = &'a CaughtByClass>,
        overhead: Overhead,
    ) -> Self {
        /// With so many, the samples give the time of the long holds to about a tenth.
        const ENOUGH_HOLDS: f64 = 100.0;
        /// A pause is so many times the 90th percentile, and fewer than so many were timed.
        const PAUSE: (f64, f64) = (100.0, 10.0);
        let timed =
            samples(runs).filter(|(sample, _)| is_long(sample)).map(|(sample, _)| LongHolds {
                count: 1.0,
                each_ns: sample.hold.into(),
                flags: sample.flags & (READ | HOLD_SLEPT),
            });
        let classes = caught.flat_map(|by_flags| by_flags.iter().zip(0..));
        let caught = classes.flat_map(|(classes, flags)| {
            classes.iter().filter(|class| class.thousandths > 0).map(move |class| {
                let count = class.thousandths as f64 / 1000.0;
                LongHolds { count, each_ns: class.ns as f64 / count, flags }
            })
        });
        let is_sampled = runs.iter().any(|run| run.weight > 1.0);
        let thinks = distribution(
            samples(runs)
                .filter_map(|(one, weight)| Some((overhead.think_ns(one)?, weight, false))),
        );
        let pause_ns = thinks.map(|thinks| (PAUSE.0 * thinks.p90).max(LONG_HOLD_NS));
        Rarities {
            holds: (is_sampled && worth(runs, is_long) < ENOUGH_HOLDS)
                .then(|| timed.chain(caught).collect()),
            pause_ns: pause_ns
                .filter(|&ns| worth(runs, |one| overhead.think_ns(one) >= Some(ns)) < PAUSE.1),
        }
    }

    /// Whether the hold of `sample` is counted among [`Self::holds`] instead.
    pub fn has_hold_of(&self, sample: &Sample) -> bool {
        self.holds.is_some() && is_long(sample)
    }

    pub fn is_pause(&self, think_ns: f64) -> bool {
        self.pause_ns.is_some_and(|ns| think_ns >= ns)
    }

    /// Adds the long holds to `pairs`, which stand for so many `acquisitions`. Holds that are rarer
    /// than one in all the pairs are made shorter, and come once, so that the mean is kept.
    pub fn add_to(&self, pairs: &mut [Pair], acquisitions: f64) {
        let mut classes = std::collections::BTreeMap::<_, (f64, f64)>::new();
        for LongHolds { count, each_ns, flags } in self.holds.iter().flatten() {
            let class =
                classes.entry((*flags, (each_ns / LONG_HOLD_NS).log(4.0) as u8)).or_default();
            *class = (class.0 + count, class.1 + count * each_ns);
        }
        let (scale, mut rng) = (pairs.len() as f64 / acquisitions, fastrand::Rng::with_seed(1));
        let mut places: Vec<_> = (0..pairs.len()).collect();
        rng.shuffle(&mut places);
        for ((flags, _), (count, ns)) in classes {
            let copies = (count * scale).round().max(1.0);
            for place in places.drain(..places.len().min(copies as usize)) {
                let Pair(think_ns, _, old) = pairs[place];
                pairs[place] = Pair(
                    think_ns,
                    (ns * scale / copies) as u64,
                    old & Pair::THINK_SLEPT | flags as u8,
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::layout::{CaughtHolds, Run};
    use crate::record::samples::pairs;
    use bytemuck::Zeroable;

    fn run(first_think: f32, first_hold: f32) -> Run {
        let mut run = Run { length: 32, ..Run::zeroed() };
        run.samples.iter_mut().for_each(|sample| (sample.think, sample.hold) = (1000.0, 100.0));
        (run.samples[0].think, run.samples[0].hold) = (first_think, first_hold);
        run
    }

    #[test]
    fn rare_long_holds_keep_their_time_and_one_pause_is_left_out() {
        let (usual, odd) = (run(1000.0, 100.0), run(1e9, 5e6));
        let runs = [(&usual, 30_000.0), (&odd, 1250.0)].map(|(run, weight)| Weighted {
            run,
            weight,
            thread: 1,
            group: 1,
        });
        // With the one that was timed, there are 100 holds of 5 ms in a million.
        let mut caught = CaughtByClass::zeroed();
        caught[0][2] = CaughtHolds { thousandths: 99_000, ns: 495_000_000 };
        let rarities = Rarities::of(&runs, [&caught].into_iter(), Overhead::default());
        let pairs = pairs(&runs, Overhead::default(), &rarities);
        let mean = |ns: fn(&Pair) -> u64| pairs.iter().map(ns).sum::<u64>() / pairs.len() as u64;
        assert_eq!((mean(|pair| pair.0), mean(|pair| pair.1) / 10), (1000, 59));
    }
}
