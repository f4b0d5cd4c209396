//! Measures one point: rounds, until its question is settled or its time is spent.

#[cfg(test)]
mod tests;

use super::counted::Counted;
use super::observing::{Observing, observing_slice};
use super::protocol::{Round, Script, Turn};
use super::queueing::needs_longer_slices;
use super::schedule::{order_of_turn, shuffled};
use super::source::{Failure, RoundSource};
use super::steadiness::{Steadiness, long_slice};
use super::summary::{self, HostFacts, Measured};
use crate::plan::Point;
use contend_results::looks::{FIRST_LOOK_ROUNDS, LAST_SHARE, early_looks};
use contend_results::verdicts::{is_precise, is_settled};
use contend_results::{LEAST_ROUNDS, Record, Result, adviser, limits};
use contend_round::orders::{Lengths, Pass};
use contend_round::seed::subseed;

/// Every contender has a long slice in one round of so many.
const LONG_EVERY: usize = 32;
/// Slices are lengthened only if there is then time for so many rounds.
const LENGTHENED_ROUNDS: f64 = 10.0;

/// The results of `point`, in the order of its entrants, from the rounds that `source` gives.
pub(super) fn measure_point(
    point: &Point,
    host: &HostFacts,
    source: &mut dyn RoundSource,
) -> Result<Vec<Record>> {
    let mut run = PointRun {
        point,
        host,
        source,
        remaining: (0..point.entrants.len()).collect(),
        failures: Vec::new(),
        steadiness: vec![Steadiness::new(point.timing.least); point.entrants.len()],
        observing: Observing::new(point, host.event_groups),
        rounds: Vec::new(),
        started: 0,
        round_ns: 0.0,
    };
    let error_share = run.take_rounds()?;
    Ok(summary::summarise(&run.measured(), &run.counted(), error_share, host))
}

/// A point while it is being measured.
struct PointRun<'a> {
    point: &'a Point<'a>,
    host: &'a HostFacts<'a>,
    source: &'a mut dyn RoundSource,
    /// The entrants that have not failed.
    remaining: Vec<usize>,
    failures: Vec<Failure>,
    /// That of each entrant. A control copy uses its original's, so that it is a true copy.
    steadiness: Vec<Steadiness>,
    observing: Observing,
    /// The rounds since any slices were lengthened.
    rounds: Vec<Round>,
    /// The rounds that were started, each of which has its own seed.
    started: usize,
    /// How long the last round took, without its long slices and observations.
    round_ns: f64,
}

impl PointRun<'_> {
    /// Takes all the rounds, and gives the share of the error rate that their verdicts may spend.
    fn take_rounds(&mut self) -> Result<f64> {
        let is_open = self.point.effort.rounds.is_none();
        let mut looks = early_looks(self.point.timing.timed_ns()).peekable();
        while !self.remaining.is_empty() && self.has_time_for_a_round() {
            self.take_round()?;
            let is_due = |&(due, _): &(usize, f64)| {
                is_open && self.rounds.len() >= due && self.counted().rounds.len() >= due
            };
            if let Some((_, error_share)) = looks.next_if(is_due) {
                let records = summary::verdicts(&self.measured(), &self.counted(), error_share);
                if is_settled(&records) && is_precise(&records) && !adviser::is_open(&records) {
                    return Ok(error_share);
                }
            }
        }
        Ok(if is_open { LAST_SHARE } else { 1.0 })
    }

    fn counted(&self) -> Counted<'_> {
        Counted::of(&self.rounds, self.point.timing.crowded)
    }

    fn measured(&self) -> Measured<'_> {
        let entrants = 0..self.point.entrants.len();
        Measured {
            point: self.point,
            failures: &self.failures,
            steadiness: entrants.map(|index| self.steadiness_of(index)).collect(),
            spent_ns: self.source.spent_ns(),
        }
    }

    fn steadiness_of(&self, index: usize) -> &Steadiness {
        &self.steadiness[self.point.original_of(index)]
    }

    fn left_ns(&self) -> f64 {
        self.point.effort.budget_ns - self.source.spent_ns()
    }

    fn has_time_for_a_round(&self) -> bool {
        let (effort, taken) = (&self.point.effort, self.rounds.len());
        match effort.rounds {
            Some(wanted) => taken < wanted,
            None if taken < if effort.is_bound { 1 } else { FIRST_LOOK_ROUNDS } => true,
            None => self.round_ns <= self.left_ns() && taken < limits::ROUNDS as usize,
        }
    }

    /// Runs a round. If a contender fails in it there is none, and that one takes no further part.
    fn take_round(&mut self) -> Result<()> {
        let mut turns = self.counting_turns();
        let counting = turns.len();
        turns.extend(self.extra_turns());
        let seed = subseed(self.point.seed, self.started);
        self.started += 1;
        let before_ns = self.source.spent_ns();
        let script = Script {
            seed,
            contenders: shuffled(&self.remaining, seed),
            turns,
            // Pinned CPUs move only in a virtual machine. Elsewhere a change in their distance shows
            // a clock that follows the load, and that is the contender's own effect.
            labels_distance: self.host.is_guest,
            time_left_ns: self.point.effort.is_bound.then(|| self.left_ns()),
        };
        let lengths_ns: Vec<_> = script.turns.iter().map(Turn::length_ns).collect();
        match self.source.run(script)? {
            Ok(round) => {
                let extra_ns: f64 = lengths_ns.iter().take(round.turns.len()).skip(counting).sum();
                self.round_ns = self.source.spent_ns() - before_ns - extra_ns;
                self.rounds.push(round);
                self.seek_steady_state();
            }
            Err(failure) => {
                self.remaining.retain(|&contender| contender != failure.contender);
                self.failures.push(failure);
            }
        }
        Ok(())
    }

    /// Turn number `number` of the next round, with a slice of each entrant that has `lengths`.
    fn turn(
        &self,
        pass: Pass,
        number: usize,
        lengths: impl Fn(&Steadiness) -> Option<Lengths>,
    ) -> Turn {
        let number = self.started * self.point.timing.turns + number;
        let order = order_of_turn(&self.remaining, self.point.seed, number);
        let slice = |index| Some((index, lengths(self.steadiness_of(index))?));
        Turn { pass, is_long: false, slices: order.into_iter().filter_map(slice).collect() }
    }

    /// The turns of the next round that its verdicts rest on.
    fn counting_turns(&self) -> Vec<Turn> {
        let waits = self.point.times_waits().then_some(Pass::Latency);
        // Every round starts afresh, so one slice with a fixed warm-up would always meet its
        // contender's own cycles at the same phase.
        let delay = fastrand::Rng::with_seed(subseed(!self.point.seed, self.started)).f64();
        let lengths =
            |number, &Steadiness { lengths, is_lengthened, .. }: &Steadiness| match is_lengthened {
                true => (number == 0).then_some(Lengths {
                    warm_ns: lengths.warm_ns + delay * lengths.window_ns / 2.0,
                    ..lengths
                }),
                false => Some(lengths),
            };
        let turn = |number, pass| self.turn(pass, number, |one| lengths(number, one));
        let both = |number| {
            [Pass::Throughput].into_iter().chain(waits).map(move |pass| turn(number, pass))
        };
        (0..self.point.timing.turns).flat_map(both).collect()
    }

    /// The long slices and observations of the next round.
    fn extra_turns(&mut self) -> Vec<Turn> {
        let Point { effort, timing, .. } = self.point;
        let is_due = |one: &Steadiness| {
            one.is_in_doubt()
                || (one.steady == Some(true) && self.rounds.len() % LONG_EVERY == LONG_EVERY - 1)
        };
        let long =
            self.turn(Pass::Throughput, 0, |one| is_due(one).then(|| long_slice(one.lengths)));
        let may_judge = effort.rounds.is_none_or(|rounds| rounds >= LEAST_ROUNDS);
        let has_long =
            may_judge && !long.slices.is_empty() && long.length_ns() <= self.left_ns() / 4.0;

        let first_ns = match effort.is_bound {
            true if self.rounds.len() < LEAST_ROUNDS => 0.0,
            true => effort.budget_ns / 4.0,
            false => f64::INFINITY,
        };
        let lengths: Vec<_> =
            self.remaining.iter().map(|&index| self.steadiness_of(index).lengths).collect();
        let turn_ns = |pass| {
            lengths.iter().map(|&own| timing.slice_ns(observing_slice(pass, own, timing))).sum()
        };
        let passes = self.observing.next(self.source.spent_ns(), first_ns, turn_ns);
        let observe =
            |pass| self.turn(pass, 0, |one| Some(observing_slice(pass, one.lengths, timing)));
        let long = has_long.then_some(Turn { is_long: true, ..long });
        long.into_iter().chain(passes.into_iter().map(observe)).collect()
    }

    /// Lengthens the slices of each entrant whose rate or queue had not settled in them, if there is
    /// time to measure it so. The rounds so far were then of its start, and are dropped.
    fn seek_steady_state(&mut self) {
        for &index in &self.remaining {
            let latest = self.rounds[self.rounds.len() - 1].throughput_of(index);
            if let Some(long) = latest.clone().find(|slice| slice.is_long) {
                let ordinary = latest.filter(|slice| !slice.is_long);
                self.steadiness[self.point.original_of(index)].compare(long, ordinary);
            }
        }
        let (timing, left_ns, mut has_lengthened) = (self.point.timing, self.left_ns(), false);
        for &index in self.remaining.iter().filter(|&&index| self.point.original_of(index) == index)
        {
            let own = &mut self.steadiness[index];
            if own.is_moving() || needs_longer_slices(self.point, &self.rounds, index, own.lengths)
            {
                let longer = long_slice(own.lengths);
                let round_ns = self.round_ns + timing.slice_ns(longer);
                if LENGTHENED_ROUNDS * round_ns + timing.slice_ns(long_slice(longer)) <= left_ns {
                    own.lengthen();
                    (self.round_ns, has_lengthened) = (round_ns, true);
                } else if own.is_moving() {
                    own.steady = Some(false);
                }
            }
        }
        if has_lengthened {
            self.rounds.clear();
            self.observing = Observing::new(self.point, self.host.event_groups);
        }
    }
}
