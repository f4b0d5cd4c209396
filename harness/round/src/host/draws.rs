//! Durations of work that are drawn before a slice, so that the measured loop only reads them.

use super::work::{BURST, Calibration, Work};
use crate::shape::{Draw, Shape};
use contend_results::median;
use std::sync::Arc;
use std::time::Instant;

/// The bounds on the number of draws of a shape that varies. Both are powers of two.
const LEAST_DRAWS: usize = 1 << 12;
const MOST_DRAWS: usize = 1 << 20;
/// Within those bounds, the longest draw is at most this share of all the draws' time.
const LARGEST_PART: f64 = 0.01;

/// An endless sequence of work, which repeats a table of draws.
#[derive(Clone, Debug)]
pub struct Draws {
    /// Its length is a power of two.
    table: Arc<[Work]>,
    position: usize,
}

/// Turns `durations` into work. Busy work comes in whole steps
/// and has a least length, so what one draw gets too much is taken from the next. That keeps the mean.
fn fit(durations: impl Iterator<Item = Draw>, calibration: Calibration) -> Arc<[Work]> {
    let mut excess_ns = 0.0;
    let work = |Draw { ns, asleep, is_read }| {
        if asleep {
            return Work::sleep(ns).with_role(is_read);
        }
        let wanted_ns = if ns == 0.0 { 0.0 } else { (ns - excess_ns).max(f64::MIN_POSITIVE) };
        let work = calibration.work(wanted_ns).with_role(is_read);
        excess_ns += calibration.busy_ns(work) - ns;
        work
    };
    durations.map(work).collect()
}

impl Draws {
    /// How many draws are made of `shape`.
    pub fn count(shape: &Shape) -> usize {
        if shape.is_constant() {
            return 1;
        } else if let Some(sequence) = shape.sequence() {
            return sequence.len();
        }
        let needed = shape.longest_ns() / (LARGEST_PART * shape.mean_ns());
        (needed as usize).clamp(LEAST_DRAWS, MOST_DRAWS).next_power_of_two()
    }

    /// Whether even the largest table is too small to give the longest durations of `shape` their share.
    pub fn are_too_few_for(shape: &Shape) -> bool {
        shape.sequence().is_none() && shape.longest_ns() > 0.2 * shape.mean_ns() * MOST_DRAWS as f64
    }

    /// Draws from `shape`. The durations and their order depend only on it and on `seed`.
    pub fn new(shape: &Shape, seed: u64, calibration: Calibration) -> Self {
        let durations = shape.sample(Self::count(shape), &mut fastrand::Rng::with_seed(seed));
        Draws { table: fit(durations.into_iter(), calibration), position: 0 }
    }

    /// The same draws, with each busy one shorter by `by_ns` as far as its length allows.
    pub(crate) fn shortened(&self, by_ns: f64, calibration: Calibration) -> Self {
        let mut owed_ns = 0.0;
        let shorten = |&work: &Work| match work.asleep_ns() {
            Some(ns) => Draw { ns: ns as f64, asleep: true, is_read: work.is_read() },
            None => {
                owed_ns += by_ns;
                let taken_ns = owed_ns.min(calibration.busy_ns(work));
                owed_ns -= taken_ns;
                let ns = calibration.busy_ns(work) - taken_ns;
                Draw { ns, asleep: false, is_read: work.is_read() }
            }
        };
        Draws { table: fit(self.table.iter().map(shorten), calibration), ..*self }
    }

    /// The draw at `position` in the sequence.
    #[inline(always)]
    pub fn at(&self, position: usize) -> Work {
        // SAFETY: the length is a power of two, so the masked position is below it.
        unsafe { *self.table.get_unchecked(position & (self.table.len() - 1)) }
    }

    /// The next draw.
    #[inline(always)]
    pub fn draw(&mut self) -> Work {
        let work = self.at(self.position);
        self.position = self.position.wrapping_add(1);
        work
    }

    /// The mean time of a draw on the calling thread. Busy work is timed, in bursts that are too
    /// short to be preempted often. A sleep counts as what it asks for.
    pub(crate) fn time(&self, calibration: Calibration) -> f64 {
        let busy = self.table.iter().filter(|work| work.asleep_ns().is_none() && !work.is_zero());
        let mut endless = busy.clone().cycle().map(|work| work.at_most(BURST));
        let slowness = |_| {
            let mut steps = 0;
            let fits = |work: &Work| {
                let fits = steps < BURST;
                steps += work.steps() + 8;
                fits
            };
            let burst: Vec<_> = endless.by_ref().take_while(fits).collect();
            let start = Instant::now();
            burst.iter().for_each(|work| work.run());
            let took_ns = start.elapsed().as_nanos() as f64;
            took_ns / burst.iter().map(|&work| calibration.busy_ns(work)).sum::<f64>().max(1.0)
        };
        let slowness = median((0..15).map(slowness)).unwrap_or(1.0);
        let busy_ns: f64 = busy.map(|&work| calibration.busy_ns(work)).sum();
        let asleep_ns: u64 = self.table.iter().filter_map(|work| work.asleep_ns()).sum();
        (slowness * busy_ns + asleep_ns as f64) / self.table.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPU: Calibration = Calibration { ns_per_step: 1.5, fixed_ns: 10.0 };

    fn draws(text: &str, seed: u64) -> Draws {
        Draws::new(&Shape::parse(text).unwrap(), seed, CPU)
    }

    fn mean_ns(draws: &Draws) -> f64 {
        draws.table.iter().map(|&work| CPU.busy_ns(work)).sum::<f64>() / draws.table.len() as f64
    }

    #[test]
    fn the_mean_survives_rare_parts_and_draws_below_the_least_length() {
        for (text, wanted_ns) in
            [("99%:100ns+1%:50us", 599.0), ("99.99%:0+0.01%:10ms", 1000.0), ("exp:20ns", 20.0)]
        {
            for seed in 0..4 {
                let found_ns = mean_ns(&draws(text, seed));
                assert!((found_ns / wanted_ns - 1.0).abs() < 0.035, "{text}: {found_ns}");
            }
        }
    }

    #[test]
    fn a_part_that_decides_the_mean_must_come_up_several_times() {
        let too_rare = |text| Draws::are_too_few_for(&Shape::parse(text).unwrap());
        assert!(too_rare("99.9999%:100ns+0.0001%:100ms") && !too_rare("99.999%:100ns+0.001%:10ms"));
        assert!(!too_rare("99.9999%:100ns+0.0001%:1ms") && !too_rare("0"));
    }

    #[test]
    fn only_the_seed_decides_the_sequence() {
        let first = |seed| {
            let mut draws = draws("exp:1us", seed);
            [(); 8].map(|()| draws.draw().steps())
        };
        assert!(first(1) == first(1) && first(1) != first(2));
    }

    #[test]
    fn a_recorded_sequence_keeps_its_order_and_its_readers() {
        let recorded =
            [(1000.0, false, true), (2e6, true, false), (0.0, false, true), (160.0, false, false)];
        let recorded = recorded.map(|(ns, asleep, is_read)| Draw { ns, asleep, is_read });
        let draws = Draws::new(&Shape::recorded(recorded.into()), 1, CPU);
        for draws in [draws.shortened(0.0, CPU), draws] {
            let seen =
                [4, 5, 6, 7].map(|at| draws.at(at)).map(|work| (work.steps(), work.is_read()));
            // The third is as short as work can be, and the fourth gives back what that took.
            assert_eq!(seen, [(660, true), (2_000_000, false), (1, true), (92, false)]);
        }
    }

    #[test]
    fn shortening_takes_its_time_from_busy_work_only() {
        assert!((mean_ns(&draws("exp:200ns", 1).shortened(30.0, CPU)) - 170.0).abs() < 1.0);
        assert!(draws("20ns", 1).shortened(30.0, CPU).draw().is_zero());
        assert_eq!(draws("sleep:1ms", 1).shortened(30.0, CPU).draw().asleep_ns(), Some(1_000_000));
    }
}
