//! What a check is, and how its reading is judged.

use contend_results::{CoreLatency, Distance, Record, Run};
use contend_round::{CpuTime, Topology};
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// A figure whose true value is known, and the way to measure it.
pub struct Check {
    /// Its name on the command line and in JSON.
    pub name: String,
    /// What the figure is.
    pub subject: String,
    pub unit: Unit,
    /// The known answer, with its tolerance.
    pub accepted: RangeInclusive<f64>,
    pub method: Procedure,
}

/// What a figure is in.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ns,
    PerSecond,
    Ratio,
}

/// A figure, or why there is none.
pub type Reading = Result<f64, NoFigure>;

/// Why a check has no figure.
#[derive(Debug)]
pub enum NoFigure {
    /// This host cannot give one, at least now.
    NotPossible(String),
    /// There should have been one.
    Wrong(String),
}

/// Finds a figure in what a run gave.
type FromRun = Box<dyn Fn(&Seen) -> Reading>;
/// Measures a figure on the host, without a run.
type FromHost = Box<dyn Fn(&Topology) -> contend_results::Result<Reading>>;

/// How a figure is measured.
pub enum Procedure {
    /// By `contend run` with these words.
    Run(String, FromRun),
    /// On the host itself, without a run.
    Host(FromHost),
    /// From the latency between the CPUs that were given.
    Latency(Box<dyn Fn(&CoreLatency) -> Reading>),
    /// It cannot be, for this reason.
    Impossible(String),
}

/// A run, and how the kernel says that each CPU spent its time meanwhile.
pub struct Seen {
    pub run: Run,
    pub cpu_times: BTreeMap<usize, CpuTime>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Passed,
    Failed,
    Skipped,
}

/// A check and its result, as JSON has them.
#[derive(Debug, Serialize)]
pub struct Judgement {
    pub check: String,
    pub status: CheckStatus,
    pub subject: String,
    pub unit: Unit,
    /// The least figure that passes.
    pub low: f64,
    /// The greatest figure that passes.
    pub high: f64,
    pub measured: Option<f64>,
    /// Why there is no figure.
    pub reason: Option<String>,
    /// The run that gave the figure, if one did.
    pub command: Option<String>,
}

/// The figures within a share of `tolerance` of `answer`.
pub fn near(answer: f64, tolerance: f64) -> RangeInclusive<f64> {
    answer * (1.0 - tolerance)..=answer * (1.0 + tolerance)
}

/// A `figure` that every host should give.
pub fn needed<T>(figure: Option<T>) -> Result<T, NoFigure> {
    figure.ok_or_else(|| NoFigure::Wrong("the run did not give this figure".into()))
}

/// A `figure` that a host may lack, for the `reason` given.
pub fn unless<T>(figure: Option<T>, reason: &str) -> Result<T, NoFigure> {
    figure.ok_or_else(|| NoFigure::NotPossible(reason.into()))
}

/// The end of the name of a check that is made at each `distance`.
pub fn suffix(distance: Distance) -> String {
    distance.words().replace(' ', "-")
}

/// Why a check cannot be made at `distance`.
pub fn no_pair(distance: Distance) -> Procedure {
    Procedure::Impossible(format!("no two CPUs are at the distance '{}'", distance.words()))
}

impl Procedure {
    /// Runs `contend run` with `words`, and has `figure` read its results in the plan's order,
    /// unless the host was too busy to judge them.
    pub fn run(words: impl Into<String>, figure: impl Fn(&[Record]) -> Reading + 'static) -> Self {
        Procedure::Run(words.into(), Box::new(move |seen| figure(seen.undisturbed()?)))
    }

    /// This method, if `topology` allows two cores.
    pub fn on_two_cores(self, topology: &Topology) -> Self {
        match cores(topology) {
            1 => Procedure::Impossible("it needs two cores".into()),
            _ => self,
        }
    }
}

impl Seen {
    /// What `figure` finds here, unless a contender broke.
    pub fn read(&self, figure: &FromRun) -> Reading {
        let records = &self.run.results;
        if let Some(broken) =
            records.iter().find(|record| record.status != contend_results::Status::Ok)
        {
            let reason = broken.reason.as_deref().unwrap_or("no reason is known");
            Err(NoFigure::Wrong(format!("{} did not finish: {reason}", broken.id)))
        } else {
            figure(self)
        }
    }

    /// The results, for a figure that a busy host would spoil.
    pub fn undisturbed(&self) -> Result<&[Record], NoFigure> {
        let records = &self.run.results[..];
        let is_quiet = records.iter().all(|record| !record.throughput.disturbed);
        unless(is_quiet.then_some(records), "something else kept taking the workers' CPUs")
    }
}

impl Check {
    pub fn new(
        name: &str,
        subject: &str,
        (unit, accepted): (Unit, RangeInclusive<f64>),
        method: Procedure,
    ) -> Self {
        Check { name: name.into(), subject: subject.into(), unit, accepted, method }
    }

    /// The outcome of this check with `reading`.
    pub fn judge(&self, reading: Reading) -> Judgement {
        let (status, measured, reason) = match reading {
            Ok(figure) if self.accepted.contains(&figure) => {
                (CheckStatus::Passed, Some(figure), None)
            }
            Ok(figure) => (CheckStatus::Failed, Some(figure), None),
            Err(NoFigure::Wrong(reason)) => (CheckStatus::Failed, None, Some(reason)),
            Err(NoFigure::NotPossible(reason)) => (CheckStatus::Skipped, None, Some(reason)),
        };
        Judgement {
            check: self.name.clone(),
            status,
            subject: self.subject.clone(),
            unit: self.unit,
            low: *self.accepted.start(),
            high: *self.accepted.end(),
            measured,
            reason,
            command: match &self.method {
                Procedure::Run(words, _) => Some(format!("contend run {words}")),
                _ => None,
            },
        }
    }
}

/// The number of cores that `topology` allows.
pub fn cores(topology: &Topology) -> usize {
    contend_results::input::distinct(topology.given_cpus().iter().map(|cpu| cpu.core)).len()
}
