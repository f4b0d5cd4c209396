//! Measures one point: a pilot, and then rounds until its verdicts are settled or its time is spent.

use super::counted::Counted;
use super::pilot::{Pilot, PilotFinding};
use super::protocol::{Orders, Recipe, Round, Turn};
use super::queueing::allow_for_queue;
use super::schedule::{arrange, shuffled};
use super::summary::{self, HostFacts, Measured};
use super::supervise::{Failure, run_round};
use crate::plan::timing::{Schedule, collapsed};
use crate::plan::{Plan, Point};
use contend_results::looks::{self, FIRST_LOOK_ROUNDS};
use contend_results::verdicts::{is_precise, is_settled};
use contend_results::{CONTROL_SUFFIX, LEAST_ROUNDS, Record, Result, adviser, limits, median};
use contend_round::host::counters::CounterPlan;
use contend_round::orders::{Lengths, Pass};
use contend_round::seed::subseed;
use std::collections::BTreeMap;

/// With `--rounds`, those that were set aside are taken again for at least this long.
const RETAKING_NS: f64 = 5e9;
/// The share of a point's time after which its pilot starts no further round.
const PILOT_SHARE: f64 = 0.6;

/// A point while it is being measured.
pub(super) struct PointRun<'a> {
    plan: &'a Plan<'a>,
    point: &'a Point<'a>,
    counters: CounterPlan,
    /// Hears the number of each round, which is 0 for the pilot, and the seconds spent before it.
    progress: &'a dyn Fn(usize, f64),
    interrupted: &'a dyn Fn() -> bool,
    /// The entrants that have not failed.
    remaining: Vec<usize>,
    failures: Vec<Failure>,
    /// The processes started so far, each of which has its own seed.
    started: usize,
    /// The time that they took. One that failed or was suspended is not charged.
    spent_ns: f64,
}

impl<'a> PointRun<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        point: &'a Point<'a>,
        counters: CounterPlan,
        progress: &'a dyn Fn(usize, f64),
        interrupted: &'a dyn Fn() -> bool,
    ) -> Self {
        let remaining = (0..point.entrants.len()).collect();
        PointRun {
            plan,
            point,
            counters,
            progress,
            interrupted,
            remaining,
            failures: Vec::new(),
            started: 0,
            spent_ns: 0.0,
        }
    }

    /// The point's results, in the order of its entrants.
    pub fn measure(mut self, setting: &HostFacts) -> Result<Vec<Record>> {
        (self.progress)(0, 0.0);
        let findings = self.pilot()?;
        let lengths: Vec<_> = findings.iter().map(|finding| finding.lengths).collect();
        let schedule = Schedule::new(self.point.timing, &lengths, self.plan.quick);
        let steady: Vec<_> = findings.iter().map(|finding| finding.steady).collect();
        let mut rounds = Vec::new();
        let error_share = match self.plan.rounds {
            Some(wanted) => self.fixed_rounds(wanted, &schedule, &mut rounds).map(|()| 1.0)?,
            None => self.rounds_until_settled(&schedule, &steady, &mut rounds)?,
        };

        let mut counted = Counted::of(&rounds);
        // Too few rounds for a verdict are not taken again, so all of them must serve.
        let needed = self.plan.rounds.filter(|&wanted| wanted < LEAST_ROUNDS).unwrap_or(1);
        if counted.len() < needed {
            counted = Counted::regardless(
                &rounds[..rounds.len().min(self.plan.rounds.unwrap_or(usize::MAX))],
            );
        }
        Ok(summary::summarise(&self.measured(&schedule, &steady), &counted, error_share, setting))
    }

    fn measured<'b>(&'b self, schedule: &'b Schedule, steady: &'b [Option<bool>]) -> Measured<'b> {
        Measured { point: self.point, failures: &self.failures, lengths: &schedule.lengths, steady }
    }

    /// Each entrant's lengths. A control copy gets its original's, so that it is a true copy.
    fn pilot(&mut self) -> Result<Vec<PilotFinding>> {
        let Point { timing, entrants, .. } = self.point;
        let mut findings =
            vec![PilotFinding { lengths: self.point.effort.least, steady: None }; entrants.len()];
        let Some((trace_ns, longest_ns)) = self.point.effort.traces_ns else {
            return Ok(findings);
        };
        let is_copy = |index: usize| entrants[index].id.ends_with(CONTROL_SUFFIX);
        let mut pilots: BTreeMap<_, _> = (0..entrants.len())
            .filter(|&index| !is_copy(index))
            .map(|index| (index, Pilot::new(self.point.effort.least, trace_ns, longest_ns)))
            .collect();
        // The rate of each entrant in the second half of each of its traces.
        let mut late_rates = vec![Vec::new(); entrants.len()];
        while !pilots.is_empty() {
            let slice = |(&index, pilot): (&usize, &Pilot)| {
                (index, Lengths { warm_ns: 0.0, window_ns: pilot.trace_ns })
            };
            let turn = Turn { pass: Pass::Pilot, slices: pilots.iter().map(slice).collect() };
            let round = self.round(&pilots.keys().copied().collect::<Vec<_>>(), vec![turn])?;
            for mut trace in round.iter().flat_map(|round| round.turns.concat()) {
                let index = trace.contender;
                trace.disturbed |= round.as_ref().is_some_and(|round| round.disturbed);
                let late = &trace.trace.bins[trace.trace.bins.len() / 2..];
                let late_rate = 1e9 * late.iter().map(|bin| bin.0 as f64).sum::<f64>()
                    / late.iter().map(|bin| bin.1).sum::<f64>();
                // The scheduler's luck sets a collapsed rate, and no warm-up would settle that.
                if timing.crowded() && collapsed(self.point.pace(), late_rate) {
                    pilots.remove(&index);
                    continue;
                }
                late_rates[index].push(late_rate);
                if let Some(finding) = pilots.get_mut(&index).and_then(|pilot| pilot.add(trace)) {
                    findings[index] = finding;
                    pilots.remove(&index);
                }
            }
            pilots.retain(|index, _| self.remaining.contains(index));
            if self.spent_ns > PILOT_SHARE * self.point.effort.budget_ns
                && self.plan.budget_ns.is_some()
            {
                for (index, pilot) in std::mem::take(&mut pilots) {
                    findings[index] = pilot.finding();
                }
            }
        }
        for (finding, rates) in findings.iter_mut().zip(late_rates) {
            if let Some(capacity) = median(rates) {
                *finding = allow_for_queue(self.point, *finding, capacity, longest_ns / 4.0);
            }
        }
        for copy in (0..entrants.len()).filter(|&index| is_copy(index)) {
            findings[copy] = findings[0];
        }
        Ok(findings)
    }

    /// Adds to `rounds` until so many as are `wanted` count, or retaking them has gone on too long.
    fn fixed_rounds(
        &mut self,
        wanted: usize,
        schedule: &Schedule,
        rounds: &mut Vec<Round>,
    ) -> Result<()> {
        let mut deadline_ns = f64::INFINITY;
        while !self.remaining.is_empty() {
            let counted = Counted::of(rounds);
            if rounds.len() == wanted && deadline_ns.is_infinite() {
                let retaking_ns =
                    if wanted < LEAST_ROUNDS { 0.0 } else { RETAKING_NS.max(2.0 * self.spent_ns) };
                deadline_ns = self.spent_ns + retaking_ns;
            }
            if counted.len() >= wanted || self.spent_ns >= deadline_ns {
                break;
            }
            self.add_round(schedule, counted.next_round(), rounds)?;
        }
        Ok(())
    }

    /// Adds to `rounds` until a look finds every verdict settled, or the time is spent. Gives the
    /// share of the error rate that the last look may have.
    fn rounds_until_settled(
        &mut self,
        schedule: &Schedule,
        steady: &[Option<bool>],
        rounds: &mut Vec<Round>,
    ) -> Result<f64> {
        let mut looks = looks::early_looks(schedule.least_round_ns()).peekable();
        // How much longer than planned the last round took.
        let mut slowness = 1.0;
        while !self.remaining.is_empty() && rounds.len() < limits::ROUNDS as usize {
            let counted = Counted::of(rounds);
            let count = counted.len();
            if let Some((_, error_share)) = looks.next_if(|&(due, _)| count >= due) {
                let records =
                    summary::verdicts(&self.measured(schedule, steady), &counted, error_share);
                if is_settled(&records) && is_precise(&records) && !adviser::is_open(&records) {
                    return Ok(error_share);
                }
            }
            let (planned_ns, before_ns) =
                (schedule.round_ns(counted.next_round(), &self.remaining), self.spent_ns);
            // Only a budget that the user gave may end a point before it could have a verdict.
            let may_end = match self.plan.budget_ns {
                Some(_) => !rounds.is_empty(),
                None => count >= FIRST_LOOK_ROUNDS || rounds.len() >= 2 * FIRST_LOOK_ROUNDS,
            };
            if may_end && before_ns + slowness * planned_ns > self.point.effort.budget_ns {
                break;
            }
            self.add_round(schedule, counted.next_round(), rounds)?;
            slowness = (self.spent_ns - before_ns) / planned_ns;
        }
        Ok(looks::LAST_SHARE)
    }

    /// Runs a round that has the passes of round number `number`.
    fn add_round(
        &mut self,
        schedule: &Schedule,
        number: usize,
        rounds: &mut Vec<Round>,
    ) -> Result<()> {
        (self.progress)(rounds.len() + 1, self.spent_ns / 1e9);
        let passes = schedule.passes(number, self.counters.groups.len());
        let orders = arrange(&passes, &self.remaining, self.seed(), rounds.len());
        // Every round starts afresh, so a fixed warm-up would meet a contender's own cycles at the same
        // phase each time. A quarter of a window is one of the longest that the pilot saw.
        let delay = fastrand::Rng::with_seed(subseed(!self.seed(), self.started)).f64() / 4.0;
        let slice = |index: usize, pass| {
            let lengths = schedule.lengths_of(index, pass);
            let cycle_ns = lengths.window_ns.min(schedule.lengths[index].window_ns);
            let warm_ns = lengths.warm_ns + delay * cycle_ns;
            (index, Lengths { warm_ns, ..lengths })
        };
        let turn = |(pass, order): (Pass, Vec<usize>)| Turn {
            pass,
            slices: order.into_iter().map(|index| slice(index, pass)).collect(),
        };
        rounds.extend(self.round(&self.remaining.clone(), orders.into_iter().map(turn).collect())?);
        Ok(())
    }

    fn seed(&self) -> u64 {
        subseed(self.plan.seed, self.point.number)
    }

    /// Runs `turns` of `contenders` in a fresh process. If one of them fails there is no round, and
    /// that one takes no further part.
    fn round(&mut self, contenders: &[usize], turns: Vec<Turn>) -> Result<Option<Round>> {
        let seed = subseed(self.seed(), self.started);
        self.started += 1;
        let named = |index: usize| {
            let contender = self.point.entrants[index].contender;
            Recipe {
                index,
                algorithm: contender.algorithm().into(),
                plugin: contender.plugin.clone(),
                tuning: contender.tuning.clone(),
            }
        };
        let orders = Orders {
            setup: self.plan.round_setup(self.point, self.counters.clone(), seed)?,
            spare_cpus: self.plan.spare_cpus(self.point),
            suite: self.point.suite.name.into(),
            section: self.point.section_library().cloned(),
            contenders: shuffled(contenders, seed).into_iter().map(named).collect(),
            turns,
        };
        match run_round(&orders, self.interrupted)? {
            Ok((round, took)) => {
                self.spent_ns += took.as_nanos() as f64;
                Ok(Some(round))
            }
            Err(failure) => {
                self.remaining.retain(|&contender| contender != failure.contender);
                self.failures.push(failure);
                Ok(None)
            }
        }
    }
}
