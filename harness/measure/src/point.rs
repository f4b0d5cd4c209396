//! Measures one point: rounds, until its question is settled or its time is spent.
//!
//! A point goes on until an unclear ratio is known to 3%, the width of `same`. A looser limit would
//! leave verdicts unclear while there was still time for them.

#[cfg(test)]
mod tests;

use super::counted::Counted;
use super::observing::{Observing, observing_slice};
use super::protocol::{Failure, Round, Script, Turn};
use super::queueing::needs_longer_slices;
use super::resting::far_behind;
use super::schedule::{order_of_turn, shuffled};
use super::source::RoundSource;
use super::steadiness::Steadiness;
use super::summary::{self, HostFacts, Measured};
use crate::plan::Point;
use crate::plan::effort::Effort;
use crate::plan::timing::Timing;
use contend_results::looks::{FIRST_LOOK_ROUNDS, LAST_SHARE, Look};
use contend_results::verdicts::{is_precise, is_settled};
use contend_results::{LEAST_ROUNDS, Record, Result, adviser, limits};
use contend_round::orders::{Lengths, Pass};
use contend_round::seed::subseed;

/// Every contender has a long slice in one round of so many.
const LONG_EVERY: usize = 32;
/// Slices are lengthened only if there is then the time of so many rounds. Observations and a
/// further long slice take about half of it.
const LENGTHENED_ROUNDS: f64 = 12.0;

/// A point while it is being measured. It may be left, and visited again with more time.
pub(super) struct PointRun<'a> {
    point: &'a Point<'a>,
    /// What this visit may spend, with the earlier ones.
    effort: Effort,
    /// The point's own timing, unless its slices have been lengthened.
    timing: Timing,
    /// The time of all its rounds, and of the looks between them.
    spent_ns: f64,
    /// The share of the error rate for the look that is taken when time is up, until that has been spent.
    last_share: Option<f64>,
    /// The next moment at which it may end.
    look: Look,
    /// The entrants that have not failed.
    remaining: Vec<usize>,
    /// Those of them that were far behind at the last look, and so take no part.
    resting: Vec<usize>,
    failures: Vec<Failure>,
    /// That of each entrant.
    steadiness: Vec<Steadiness>,
    observing: Observing,
    /// The rounds since its slices were lengthened.
    rounds: Vec<Round>,
    /// The rounds that were started, each of which has its own seed.
    started: usize,
    /// How long the last round took, without its long slices and observations.
    round_ns: f64,
}

/// How far a visit has taken a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    /// Its figures give no advice yet.
    Open,
    /// They do, but some ratio is neither clear nor known to 3%, or there has been too little time
    /// for a rare stall to show.
    Rough,
    /// It needs no more rounds.
    Done,
}

fn is_answered(records: &[Record]) -> bool {
    is_settled(records) && is_precise(records) && !adviser::is_open(records)
}

impl<'a> PointRun<'a> {
    /// `point` on this `host`, before its first round.
    pub fn new(point: &'a Point<'a>, host: &HostFacts) -> Self {
        PointRun {
            point,
            effort: point.effort,
            timing: point.timing,
            spent_ns: 0.0,
            last_share: Some(LAST_SHARE),
            look: Look::first(point.timing.timed_ns()),
            remaining: (0..point.entrants.len()).collect(),
            resting: Vec::new(),
            failures: Vec::new(),
            steadiness: vec![Steadiness::default(); point.entrants.len()],
            observing: Observing::new(point, host.event_groups),
            rounds: Vec::new(),
            started: 0,
            round_ns: 0.0,
        }
    }

    /// The time that its visits have taken.
    pub fn spent_ns(&self) -> f64 {
        self.spent_ns
    }

    /// Takes rounds from `source` with this `effort`. Gives the results of all its rounds so far, in
    /// the order of its entrants.
    pub fn visit(
        &mut self,
        source: &mut dyn RoundSource,
        effort: Effort,
    ) -> Result<(Vec<Record>, Progress)> {
        self.effort = effort;
        let zero_ns = source.clock_ns() - self.spent_ns;
        let settled_share = self.take_rounds(source, zero_ns)?;
        let is_over =
            settled_share.is_some() || effort.rounds.is_some() || self.remaining.is_empty();
        let error_share = match effort.rounds {
            Some(_) => 1.0,
            None => settled_share
                .or_else(|| self.last_share.take())
                .unwrap_or_else(|| self.look.take_share()),
        };
        let records = summary::summarise(
            &self.measured(),
            &self.counted(),
            error_share,
            &source.facts(self.point),
        );
        let has_had_a_look = self.rounds.len() >= Look::first(self.timing.timed_ns()).rounds;
        let progress = if is_over || (has_had_a_look && is_answered(&records)) {
            Progress::Done
        } else if adviser::is_open(&records) || self.rounds.len() < FIRST_LOOK_ROUNDS {
            Progress::Open
        } else {
            Progress::Rough
        };
        Ok((records, progress))
    }

    /// Takes rounds while there is time, which is counted from `zero_ns` on the source's clock. If a
    /// look settles the point, gives the share of the error rate that it spent.
    fn take_rounds(&mut self, source: &mut dyn RoundSource, zero_ns: f64) -> Result<Option<f64>> {
        let is_open = self.effort.rounds.is_none();
        while !self.remaining.is_empty() && self.has_time_for_a_round() {
            self.take_round(source, zero_ns)?;
            let Look { rounds, error_share } = self.look;
            if is_open && self.rounds.len() >= rounds && self.counted().rounds.len() >= rounds {
                self.look = self.look.next();
                let records = summary::verdicts(&self.measured(), &self.counted(), error_share);
                if is_answered(&records) {
                    return Ok(Some(error_share));
                } else if self.observing.has_had_each() {
                    self.resting = far_behind(&records);
                }
            }
            self.spent_ns = source.clock_ns() - zero_ns;
        }
        Ok(None)
    }

    fn counted(&self) -> Counted<'_> {
        Counted::of(&self.rounds, self.timing.crowded)
    }

    fn measured(&self) -> Measured<'_> {
        Measured {
            point: self.point,
            failures: &self.failures,
            lengths: self.timing.lengths,
            steady: self.steadiness.iter().map(|one| one.steady).collect(),
            spent_ns: self.spent_ns,
        }
    }

    /// The entrants of the next round.
    fn running(&self) -> Vec<usize> {
        self.remaining.iter().copied().filter(|index| !self.resting.contains(index)).collect()
    }

    fn left_ns(&self) -> f64 {
        self.effort.budget_ns - self.spent_ns
    }

    /// Whether the budget is a bound, and has yet to give the rounds that a verdict needs.
    fn needs_all_its_time(&self) -> bool {
        self.effort.is_bound && self.rounds.len() < LEAST_ROUNDS
    }

    fn has_time_for_a_round(&self) -> bool {
        let (effort, taken) = (&self.effort, self.rounds.len());
        match effort.rounds {
            Some(wanted) => taken < wanted,
            None if taken < if effort.is_bound { 1 } else { FIRST_LOOK_ROUNDS } => true,
            None if effort.is_brief => false,
            None => self.round_ns <= self.left_ns() && taken < limits::ROUNDS as usize,
        }
    }

    /// Runs a round. If a contender fails in it there is none, and that one takes no further part.
    fn take_round(&mut self, source: &mut dyn RoundSource, zero_ns: f64) -> Result<()> {
        // If the cores have moved, the new distance may come to be the one that counts.
        if !self.resting.is_empty() && 3 * self.counted().rounds.len() < 2 * self.rounds.len() {
            self.resting.clear();
        }
        let mut turns = self.counting_turns();
        let counting = turns.len();
        turns.extend(self.long_turn());
        turns.extend(self.observing_turns());
        let seed = subseed(self.point.seed, self.started);
        self.started += 1;
        let before_ns = source.clock_ns();
        let script = Script {
            seed,
            contenders: shuffled(&self.running(), seed),
            turns,
            // Pinned CPUs move only in a virtual machine. Elsewhere a change in their distance shows
            // a clock that follows the load, and that is the contender's own effect.
            labels_distance: source.facts(self.point).is_guest,
            time_left_ns: self.effort.is_bound.then(|| self.left_ns()),
        };
        let lengths_ns: Vec<_> = script.turns.iter().map(Turn::length_ns).collect();
        let outcome = source.run(self.point, script)?;
        self.spent_ns = source.clock_ns() - zero_ns;
        match outcome {
            Ok(round) => {
                let extra_ns: f64 = lengths_ns.iter().take(round.turns.len()).skip(counting).sum();
                self.round_ns = source.clock_ns() - before_ns - extra_ns;
                self.rounds.push(Round { number: self.rounds.len(), ..round });
                self.seek_steady_state();
            }
            Err(failure) => {
                self.remaining.retain(|&contender| contender != failure.contender);
                self.failures.push(failure);
                // It may have been the leader.
                self.resting.clear();
            }
        }
        Ok(())
    }

    /// Turn number `number` of the next round, with a slice of these `lengths` for each entrant.
    fn turn(&self, pass: Pass, number: usize, lengths: Lengths) -> Turn {
        let number = self.started * self.timing.turns + number;
        let contenders = order_of_turn(&self.running(), self.point.seed, number);
        Turn { pass, lengths, contenders, is_long: false }
    }

    /// The turns of the next round that its verdicts rest on.
    fn counting_turns(&self) -> Vec<Turn> {
        let mut lengths = self.timing.lengths;
        if lengths != self.point.timing.lengths {
            // Every round starts afresh, so its one slice would always meet a contender's own cycles at the same phase.
            let delay = fastrand::Rng::with_seed(subseed(!self.point.seed, self.started)).f64();
            lengths.warm_ns += delay * lengths.window_ns / 2.0;
        }
        let passes =
            [Pass::Throughput].into_iter().chain(self.timing.times_waits.then_some(Pass::Latency));
        let of_each = |number| passes.clone().map(move |pass| self.turn(pass, number, lengths));
        (0..self.timing.turns).flat_map(of_each).collect()
    }

    /// The long slices of the next round, if any are due and there is time for them.
    fn long_turn(&self) -> Option<Turn> {
        let mut turn = Turn { is_long: true, ..self.turn(Pass::Throughput, 0, self.timing.long()) };
        let all_are_due = (self.rounds.len() + 1).is_multiple_of(LONG_EVERY);
        turn.contenders.retain(|&index| {
            let own = &self.steadiness[index];
            !own.is_moving() && (all_are_due || own.is_in_doubt())
        });
        let may_judge = self.effort.rounds.is_none_or(|rounds| rounds >= LEAST_ROUNDS)
            && !self.needs_all_its_time();
        (may_judge && !turn.contenders.is_empty() && turn.length_ns() <= self.left_ns() / 4.0)
            .then_some(turn)
    }

    /// The observations of the next round.
    fn observing_turns(&mut self) -> Vec<Turn> {
        let first_ns = match self.effort.is_bound {
            true if self.needs_all_its_time() => 0.0,
            true => self.effort.budget_ns / 4.0,
            false => f64::INFINITY,
        };
        let (timing, count) = (&self.timing, self.running().len() as f64);
        let turn_ns = |pass| count * timing.slice_ns(observing_slice(pass, timing));
        let passes = self.observing.next(self.spent_ns, first_ns, turn_ns);
        passes.into_iter().map(|pass| self.turn(pass, 0, observing_slice(pass, timing))).collect()
    }

    /// Lengthens the slices if some entrant's rate or queue had not settled in them, and there is time
    /// to start again. All are lengthened, since what one takes long to warm, such as a cache, others may too.
    fn seek_steady_state(&mut self) {
        let mut is_needed = false;
        for &index in &self.remaining {
            let (own, latest) = (
                &mut self.steadiness[index],
                self.rounds[self.rounds.len() - 1].throughput_of(index),
            );
            if let Some(long) = latest.clone().find(|slice| slice.is_long) {
                own.compare(long, latest.filter(|slice| !slice.is_long));
            }
            is_needed |= own.is_moving()
                || needs_longer_slices(self.point, &self.rounds, index, self.timing.lengths);
        }
        let (longer, budget_ns) = (self.timing.lengthened(), self.effort.lengthened_ns);
        let round_ns = longer.round_ns(self.remaining.len());
        if is_needed && self.spent_ns + LENGTHENED_ROUNDS * round_ns <= budget_ns {
            (self.timing, self.effort.budget_ns) = (longer, budget_ns);
            self.look.rounds = Look::first(longer.timed_ns()).rounds;
            self.steadiness.iter_mut().for_each(Steadiness::restart);
            self.observing.restart();
            self.rounds.clear();
            self.resting.clear();
        }
    }
}
