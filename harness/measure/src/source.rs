//! Where a point's rounds come from: child processes on this host or, in tests, a scripted host.

use super::protocol::{Failure, Orders, Recipe, Round, Script};
use super::summary::HostFacts;
use super::supervise::run_round;
use crate::plan::{Plan, Point};
use contend_results::{EventNotes, Result};
use contend_round::CpuHabits;
use contend_round::host::counters::CounterPlan;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Runs the rounds of a run's points, and keeps its clocks.
pub trait RoundSource {
    /// What is known of the host, for `point`.
    fn facts(&self, point: &Point) -> HostFacts<'_>;

    /// Runs a round of `point`. The inner error names a contender to leave out; the outer one ends the run.
    fn run(&mut self, point: &Point, script: Script) -> Result<Result<Round, Failure>>;

    /// The time since the run began, by which its deadline is kept.
    fn elapsed_ns(&self) -> f64;

    /// That time, less that of rounds which failed or were suspended. Points' budgets are kept by it.
    fn clock_ns(&self) -> f64 {
        self.elapsed_ns()
    }
}

/// Runs each round in a fresh process.
pub(super) struct Processes<'a> {
    pub plan: &'a Plan<'a>,
    pub counters: CounterPlan,
    pub habits: CpuHabits,
    pub is_guest: bool,
    pub events: Vec<EventNotes>,
    /// Is called before each round.
    pub progress: &'a dyn Fn(),
    pub interrupted: &'a dyn Fn() -> bool,
    /// How many times its nominal length work has lately taken at each point, by the point's number.
    pub stretches: HashMap<usize, f64>,
    /// The time of rounds that failed or were suspended.
    pub uncharged: Duration,
}

impl RoundSource for Processes<'_> {
    fn facts(&self, point: &Point) -> HostFacts<'_> {
        let counters = self.counters.for_threads(point.threads());
        HostFacts {
            is_guest: self.is_guest,
            event_groups: counters.groups.len(),
            nodes: self.plan.topology.nodes.len(),
            events: &self.events,
            sampling: counters.sampling,
        }
    }

    fn run(&mut self, point: &Point, script: Script) -> Result<Result<Round, Failure>> {
        let plan = self.plan;
        (self.progress)();
        let stretch = self.stretches.entry(point.number).or_insert(self.habits.stretch);
        let habits = CpuHabits { stretch: *stretch, ..self.habits };
        let recipe = |&index: &usize| {
            let contender = point.entrants[index].contender;
            Recipe {
                algorithm: contender.algorithm().into(),
                plugin: contender.plugin.clone(),
                tuning: contender.tuning.clone(),
            }
        };
        let orders = Orders {
            setup: plan.round_setup(
                point,
                self.counters.for_threads(point.threads()),
                habits,
                script.seed,
            )?,
            spare_cpus: plan.spare_cpus(point),
            suite: point.suite.name.into(),
            section: point.section_library().cloned(),
            recipes: script.contenders.iter().map(recipe).collect(),
            script,
        };
        let start = Instant::now();
        let outcome = run_round(&orders, self.interrupted)?;
        self.uncharged +=
            start.elapsed() - outcome.as_ref().map_or(Duration::ZERO, |&(_, took)| took);
        if let Ok((Round { work_stretch: Some(seen), .. }, _)) = &outcome {
            // Interrupts come and go with the host's load, and one round sees only a few.
            *stretch += (seen - *stretch) / 8.0;
        }
        Ok(outcome.map(|(round, _)| round))
    }

    fn elapsed_ns(&self) -> f64 {
        self.plan.began.elapsed().as_nanos() as f64
    }

    fn clock_ns(&self) -> f64 {
        self.elapsed_ns() - self.uncharged.as_nanos() as f64
    }
}
