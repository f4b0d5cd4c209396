//! How long slices last, how many there are, and what that adds up to.

use contend_results::looks::FIRST_LOOK_ROUNDS;
use contend_round::Pace;
use contend_round::orders::{Lengths, Pass};
use contend_round::shape::Shape;

const MS: f64 = 1e6;
/// The turns that a round's throughput time is cut into, when its windows need not be longer.
const TURNS: f64 = 4.0;
/// The least time for the turns of a round together.
const LEAST_ROUND_NS: f64 = 50.0 * MS;
/// The least window of a pass that comes only in some rounds. Sampling takes twice this.
const OBSERVING_NS: f64 = 10.0 * MS;
/// Windows as long as this observe enough in every tenth round.
const LONG_WINDOW_NS: f64 = 100.0 * MS;
/// The requests that a window of an open loop holds, at least.
pub(super) const LEAST_REQUESTS: f64 = 200.0;
/// A generous guess at passing a lock between sockets.
const HANDOFF_NS: f64 = 1e3;
/// A typical scheduler time slice.
const QUANTUM_NS: f64 = 4.0 * MS;

/// What is known of a point's slices before anything is measured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// The shortest slice that the workload's nominal pace allows. The pilot may lengthen it.
    pub least: Lengths,
    /// The least throughput time for a contender in a round.
    pub time_ns: f64,
    pub threads: usize,
    /// How many CPUs the threads share.
    pub cpus: usize,
    /// The time to build one contender's state, in each round.
    pub setup_ns: f64,
    /// Whether verdicts go by waits, so that every round must time them.
    pub judges_waits: bool,
    /// The shortest slice in which the loop is closed, as a pilot's always is.
    pub closed_ns: f64,
    /// The longest window that one worker needs when it runs alone.
    pub solo_ns: f64,
    /// Whether requests come at an offered rate.
    pub is_open: bool,
}

impl Timing {
    /// `time_ns` is the least throughput time for a contender in a round.
    pub fn new(pace: Pace, threads: usize, cpus: usize, time_ns: f64) -> Self {
        let hundred_ops = 100.0 * (pace.serial_ns + pace.parallel_ns / threads.min(cpus) as f64);
        let one_turn_each = threads as f64 * (pace.serial_ns + HANDOFF_NS)
            + threads.div_ceil(cpus) as f64 * pace.parallel_ns;
        let mut window_ns = (time_ns / TURNS).max(MS).max(hundred_ops).max(10.0 * one_turn_each);
        // A brief task on any one CPU spoils a short window, and more CPUs have more such tasks.
        window_ns = window_ns.max(threads.min(cpus) as f64 * 0.2 * MS);
        let mut warm_ns = MS.max(one_turn_each);
        if threads > cpus {
            // A queue of preempted waiters takes many time slices to form, and until
            // then a FIFO spinlock looks ten thousand times faster than it is.
            let rotation = threads.div_ceil(cpus) as f64 * QUANTUM_NS;
            window_ns = window_ns.max(100.0 * MS).max(5.0 * rotation);
            warm_ns = warm_ns.max(200.0 * MS).max(2.0 * rotation);
        }
        Timing {
            least: Lengths { warm_ns, window_ns },
            time_ns,
            threads,
            cpus,
            setup_ns: pace.setup_ns,
            judges_waits: false,
            is_open: false,
            closed_ns: warm_ns + window_ns,
            solo_ns: (2.0 * OBSERVING_NS).max(50.0 * (pace.serial_ns + pace.parallel_ns)),
        }
    }

    /// This timing, with a window long enough for the rare long draws of `shapes`: the time of a
    /// window's operations then has a standard deviation of at most half its length.
    pub fn allowing_for<'a>(mut self, shapes: impl Iterator<Item = &'a Shape>, pace: Pace) -> Self {
        let variance: f64 = shapes.map(Shape::variance).sum();
        let needed_ns = 4.0 * variance / (pace.serial_ns + pace.parallel_ns).max(1.0);
        self.least.window_ns = self.least.window_ns.max(needed_ns);
        self.solo_ns = self.solo_ns.max(needed_ns);
        self.closed_ns = self.least.warm_ns + self.least.window_ns;
        self
    }

    /// This timing, for requests that arrive so many times `per_sec`.
    pub fn offered(mut self, per_sec: f64) -> Self {
        let window_ns = self.least.window_ns.max(20.0 * MS);
        self.least.warm_ns = self.least.warm_ns.max(window_ns / 4.0);
        self.least.window_ns = window_ns.max(LEAST_REQUESTS * 1e9 / per_sec);
        self.is_open = true;
        self
    }

    /// Whether some CPU runs more than one thread.
    pub fn crowded(&self) -> bool {
        self.threads > self.cpus
    }

    /// The time to start a round's process, and to build so many `contenders` in it.
    pub fn start_ns(&self, contenders: usize) -> f64 {
        14.0 * MS + self.threads as f64 * 0.2 * MS + contenders as f64 * self.setup_ns
    }

    /// The time of a slice of these `lengths`, with waking and stopping its workers, and checking
    /// an invariant that reads all of the state.
    pub fn slice_ns(&self, lengths: Lengths) -> f64 {
        let overhead_ns = 0.7 * MS + self.threads as f64 * 0.05 * MS + 0.03 * self.setup_ns;
        // A warm-up is lengthened at random, by an eighth of the window on average.
        lengths.warm_ns + 1.125 * lengths.window_ns + overhead_ns
    }
}

/// The slices of a point's rounds, once each contender has its lengths.
pub(crate) struct Schedule {
    timing: Timing,
    quick: bool,
    /// The throughput slices of each contender in a round.
    turns: usize,
    /// Each entrant's warm-up and window in a throughput slice.
    pub lengths: Vec<Lengths>,
}

impl Schedule {
    /// A schedule in which each entrant gets at least the lengths that it `needs`. Slices are paired
    /// by turn, so all have as many as the one with the longest windows.
    pub fn new(timing: Timing, needs: &[Lengths], quick: bool) -> Self {
        let longest_ns = needs.iter().map(|lengths| lengths.window_ns).fold(0.0, f64::max);
        let turn_ns: f64 = needs.iter().map(|&lengths| timing.slice_ns(lengths)).sum();
        // A round must be worth its start, and long enough for the kernel's accounts to show a rival.
        let worthwhile = (2.0 * timing.start_ns(needs.len())).max(LEAST_ROUND_NS) / turn_ns;
        let turns = (timing.time_ns / longest_ns).max(worthwhile.min(2.0 * TURNS)).round().max(1.0);
        // Where one contender makes the turn long, the others can be timed for longer at little cost.
        let longest_slice_ns =
            needs.iter().map(|&lengths| timing.slice_ns(lengths)).fold(0.0, f64::max);
        let least_ns = (timing.time_ns / turns)
            .max((longest_slice_ns / (2 * needs.len()) as f64).min(longest_ns));
        let stretched =
            |&lengths: &Lengths| Lengths { window_ns: lengths.window_ns.max(least_ns), ..lengths };
        Schedule {
            timing,
            quick,
            turns: turns as usize,
            lengths: needs.iter().map(stretched).collect(),
        }
    }

    /// The least time for which any entrant's throughput is timed in a round.
    pub fn least_round_ns(&self) -> f64 {
        self.turns as f64
            * self.lengths.iter().map(|lengths| lengths.window_ns).fold(f64::MAX, f64::min)
    }

    /// The lengths of a slice of `entrant`. A pass that comes only in some rounds may have a longer window.
    pub fn lengths_of(&self, entrant: usize, pass: Pass) -> Lengths {
        let lengths = self.lengths[entrant];
        let least_ns = match pass {
            Pass::Throughput | Pass::Pilot => 0.0,
            Pass::Solo => {
                let window_ns = lengths.window_ns.min(self.timing.solo_ns);
                return Lengths { warm_ns: lengths.warm_ns.min(window_ns / 4.0), window_ns };
            }
            Pass::OpenSolo => {
                let window_ns = self.timing.least.window_ns;
                return Lengths { warm_ns: lengths.warm_ns.min(window_ns / 4.0), window_ns };
            }
            Pass::Sampling => self.timing.time_ns.max(2.0 * OBSERVING_NS),
            _ => OBSERVING_NS,
        };
        Lengths { window_ns: lengths.window_ns.max(least_ns), ..lengths }
    }

    /// The turns of round number `round`, given so many `groups` of events. Observations thin out
    /// after the first rounds, since they settle no verdict.
    pub fn passes(&self, round: usize, groups: usize) -> Vec<Pass> {
        let long = self.lengths.iter().all(|lengths| lengths.window_ns >= LONG_WINDOW_NS);
        let every = |rounds: usize| {
            let rounds = if long { 10 } else { rounds };
            round.is_multiple_of(if round < 12 { rounds } else { 16 * rounds })
        };
        let mut passes = vec![Pass::Throughput; self.turns];
        if every(4) {
            passes.extend((1..groups).map(Pass::Events));
        }
        let observing = every(4) && !self.quick;
        let timing_waits = if self.timing.judges_waits { self.turns } else { observing.into() };
        passes.extend(vec![Pass::Latency; timing_waits]);
        if observing {
            passes.extend([Pass::Handoffs, Pass::EveryWait]);
        }
        if every(2) && !self.quick {
            passes.push(Pass::Sampling);
        }
        // Solos come last, so that no other slice meets the state that they leave.
        let solo_every = match round {
            ..FIRST_LOOK_ROUNDS => 1,
            FIRST_LOOK_ROUNDS..12 => 2,
            _ => 8,
        };
        if round.is_multiple_of(solo_every) && !self.quick {
            let (several, is_open) = (self.timing.threads > 1, self.timing.is_open);
            passes.extend((several && is_open).then_some(Pass::OpenSolo));
            passes.extend((several || is_open).then_some(Pass::Solo));
        }
        passes
    }

    /// The expected duration of round number `round` of `entrants`, if all events fit in one group.
    pub fn round_ns(&self, round: usize, entrants: &[usize]) -> f64 {
        let turn_ns = |pass| {
            entrants
                .iter()
                .map(|&entrant| self.timing.slice_ns(self.lengths_of(entrant, pass)))
                .sum::<f64>()
        };
        self.timing.start_ns(entrants.len())
            + self.passes(round, 1).into_iter().map(turn_ns).sum::<f64>()
    }

    /// The expected duration of the first `rounds` rounds of all entrants.
    pub fn rounds_ns(&self, rounds: usize) -> f64 {
        /// Later rounds are taken to be like the second half of these.
        const SUMMED: usize = 64;
        let entrants: Vec<_> = (0..self.lengths.len()).collect();
        let sum = |range: std::ops::Range<usize>| {
            range.map(|round| self.round_ns(round, &entrants)).sum::<f64>()
        };
        match rounds.checked_sub(SUMMED) {
            Some(rest) => {
                sum(0..SUMMED) + sum(SUMMED / 2..SUMMED) * rest as f64 / (SUMMED / 2) as f64
            }
            None => sum(0..rounds),
        }
    }
}

/// Whether a contender with more threads than CPUs has all but stopped: an operation
/// takes a hundred times longer than it should, or ten times and waits for the scheduler.
pub(crate) fn collapsed(pace: Pace, ops_per_sec: f64) -> bool {
    let nominal_ns = pace.serial_ns + pace.parallel_ns + HANDOFF_NS;
    1e9 / ops_per_sec > (100.0 * nominal_ns).min((10.0 * nominal_ns).max(QUANTUM_NS / 4.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(hold_ns: f64, threads: usize, cpus: usize, time_ms: f64) -> Timing {
        Timing::new(Pace { serial_ns: hold_ns, ..Pace::default() }, threads, cpus, time_ms * MS)
    }

    #[test]
    fn a_round_is_four_turns_unless_windows_must_be_longer() {
        let shape = |timing: Timing| {
            let schedule = Schedule::new(timing, &[timing.least], false);
            (schedule.turns, (schedule.lengths[0].window_ns / MS).round())
        };
        assert_eq!(shape(timing(50.0, 2, 2, 40.0)), (4, 10.0));
        assert_eq!(shape(timing(50.0, 2, 2, 1000.0)), (4, 250.0));
        assert_eq!(shape(timing(MS, 2, 2, 40.0)), (1, 100.0));
        assert_eq!(shape(timing(MS, 64, 64, 40.0)), (1, 641.0));
    }

    #[test]
    fn a_window_holds_several_of_a_rare_long_draw() {
        let shape = Shape::parse("99.99%:0+0.01%:20ms").unwrap();
        let pace = Pace { serial_ns: shape.mean_ns(), ..Pace::default() };
        let timing = Timing::new(pace, 1, 1, 5.0 * MS).allowing_for([&shape].into_iter(), pace);
        assert_eq!((timing.least.window_ns / MS).round(), 80.0);
    }

    #[test]
    fn contenders_differ_in_window_but_not_in_turns() {
        let timing = timing(50.0, 2, 2, 40.0);
        let slow = Lengths { warm_ns: 20.0 * MS, window_ns: 80.0 * MS };
        let schedule = Schedule::new(timing, &[timing.least, slow], false);
        assert_eq!((schedule.turns, schedule.lengths[1]), (1, slow));
        assert_eq!(schedule.lengths[0], Lengths { window_ns: 40.0 * MS, ..timing.least });
    }

    #[test]
    fn threads_that_share_a_cpu_think_in_turn() {
        let least =
            Timing::new(Pace { parallel_ns: 25.0 * MS, ..Pace::default() }, 64, 2, 40.0 * MS).least;
        assert!(least.warm_ns >= 32.0 * 25.0 * MS && least.window_ns >= 10.0 * least.warm_ns);
    }

    #[test]
    fn a_rate_that_the_scheduler_sets_is_a_collapse() {
        let at = |serial_ns, rate| collapsed(Pace { serial_ns, ..Pace::default() }, rate);
        assert!(at(50.0, 5000.0) && at(100e3, 170.0) && at(50.0, 0.0));
        assert!(!at(50.0, 50e3) && !at(100e3, 2000.0) && !at(10.0 * MS, 50.0));
    }

    #[test]
    fn more_threads_than_cpus_warm_up_long() {
        assert_eq!(timing(50.0, 8, 8, 40.0).least.warm_ns, MS);
        assert_eq!(timing(50.0, 8, 2, 40.0).least.warm_ns, 200.0 * MS);
    }
}
