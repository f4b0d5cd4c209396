//! Where a point's rounds come from: child processes on this host or, in tests, a scripted host.

use super::protocol::{Orders, Recipe, Round, Script};
use super::supervise::run_round;
use crate::plan::{Plan, Point};
use contend_results::{Result, Status};
use contend_round::CpuHabits;
use contend_round::host::counters::CounterPlan;
use std::time::{Duration, Instant};

/// A contender that spoiled a round.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub contender: usize,
    pub status: Status,
    pub reason: String,
}

/// Runs the rounds of one point, and keeps its clock.
pub(super) trait RoundSource {
    /// Runs a round. The inner error names a contender to leave out; the outer one ends the run.
    fn run(&mut self, script: Script) -> Result<Result<Round, Failure>>;

    /// The time since the point began, less that of rounds which failed or were suspended.
    fn spent_ns(&self) -> f64;
}

/// Runs each round in a fresh process.
pub(super) struct Processes<'a> {
    pub plan: &'a Plan<'a>,
    pub point: &'a Point<'a>,
    pub counters: CounterPlan,
    pub habits: CpuHabits,
    /// Hears the number of each round, from 0, and the seconds spent before it.
    pub progress: &'a dyn Fn(usize, f64),
    pub interrupted: &'a dyn Fn() -> bool,
    /// When the point began, put later by the time that is not charged to it.
    pub began: Instant,
    pub rounds: usize,
}

impl RoundSource for Processes<'_> {
    fn run(&mut self, script: Script) -> Result<Result<Round, Failure>> {
        let Processes { plan, point, .. } = *self;
        (self.progress)(self.rounds, self.spent_ns() / 1e9);
        self.rounds += 1;
        let recipe = |&index: &usize| {
            let contender = point.entrants[index].contender;
            Recipe {
                algorithm: contender.algorithm().into(),
                plugin: contender.plugin.clone(),
                tuning: contender.tuning.clone(),
            }
        };
        let orders = Orders {
            setup: plan.round_setup(point, self.counters.clone(), self.habits, script.seed)?,
            spare_cpus: plan.spare_cpus(point),
            suite: point.suite.name.into(),
            section: point.section_library().cloned(),
            recipes: script.contenders.iter().map(recipe).collect(),
            script,
        };
        let start = Instant::now();
        let outcome = run_round(&orders, self.interrupted)?;
        self.began += start.elapsed() - outcome.as_ref().map_or(Duration::ZERO, |&(_, took)| took);
        if let Ok((Round { work_stretch: Some(stretch), .. }, _)) = &outcome {
            // Interrupts come and go with the host's load, and one round sees only a few.
            self.habits.stretch += (stretch - self.habits.stretch) / 8.0;
        }
        Ok(outcome.map(|(round, _)| round))
    }

    fn spent_ns(&self) -> f64 {
        self.began.elapsed().as_nanos() as f64
    }
}
