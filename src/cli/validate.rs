//! `contend validate`: known answers, measured on this host.

use super::options::Options;
use super::output::this_build;
use super::print::{note, say, say_json};
use super::progress::catch_interrupts;
use crate::checks::{
    Check, CheckStatus, Judgement, NoFigure, Procedure, Reading, Seen, Unit, checks,
};
use clap::{Args, FromArgMatches};
use contend_explain::set_beside_counters;
use contend_measure::{Plan, Watcher, measure};
use contend_report::{Column, Table, format, terminal, text_table};
use contend_results::input::distinct;
use contend_results::{CoreLatency, Error, Result, Store, refuse, units};
use contend_round::{Severity, Suite, Topology, cpu_times_during, diagnose, latency_matrix};
use indicatif::ProgressBar;
use serde_json::json;
use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the checks whose names start so, such as `copy` [default: all]
    #[arg(value_name = "CHECK")]
    names: Vec<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    let topology = Topology::of_this_host()?;
    let checks = select(checks(&topology), &arguments.names)?;
    let mut about = topology.begin_run(Vec::new(), this_build());
    about.host.name = None;
    note(&format!("Making {}. Keep the host idle.", format::counted(checks.len(), "check")));
    let findings = diagnose(&topology)?.into_iter().filter(|one| one.status == Severity::Warning);
    let warned = distinct(findings.map(|finding| finding.check));

    let interrupted = catch_interrupts()?;
    let mut bench =
        Bench { catalog, topology: &topology, interrupted, runs: HashMap::new(), latency: None };
    // It is redrawn only between checks, so that it takes no CPU from one.
    let bar = ProgressBar::new(checks.len() as u64);
    let judge = |check: &Check| Ok(check.judge(bench.read(check)?));
    let outcomes: Result<Vec<_>> = bar.wrap_iter(checks.iter()).map(judge).collect();
    bar.finish_and_clear();
    let outcomes = outcomes?;
    if arguments.json {
        say_json(&json!({ "checks": outcomes, "doctor_warns_of": warned, "host": about.host }))?;
    } else {
        say(&[terminal::heading(&about), describe(&outcomes, &warned)].join("\n"))?;
    }
    let any_failed = outcomes.iter().any(|outcome| outcome.status == CheckStatus::Failed);
    Ok(if any_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Those of `checks` whose names start with one of `names`, or all if there are none.
fn select(mut checks: Vec<Check>, names: &[String]) -> Result<Vec<Check>> {
    let is_named = |check: &Check, name: &String| {
        check.name.starts_with(&name.to_lowercase().replace('_', "-"))
    };
    if let Some(name) = names.iter().find(|name| !checks.iter().any(|check| is_named(check, name)))
    {
        let all: Vec<_> = checks.iter().map(|check| check.name.as_str()).collect();
        refuse!("there is no check '{name}': use {}", all.join(", "));
    }
    checks.retain(|check| names.is_empty() || names.iter().any(|name| is_named(check, name)));
    Ok(checks)
}

/// The plan of `contend run` with `words`.
pub fn plan_of<'a>(catalog: &'a [Suite], topology: &'a Topology, words: &str) -> Result<Plan<'a>> {
    let command = Options::augment_args(clap::Command::new("run").no_binary_name(true));
    let options = (command.try_get_matches_from(words.split(' ')))
        .and_then(|matches| Options::from_arg_matches(&matches))
        .map_err(|error| Error::Input(error.to_string()))?;
    Plan::new(catalog, topology, &options.request()?.0)
}

/// Measures checks. Those with the same words share a run.
struct Bench<'a> {
    catalog: &'a [Suite],
    topology: &'a Topology,
    interrupted: Arc<AtomicBool>,
    runs: HashMap<String, Seen>,
    latency: Option<CoreLatency>,
}

impl Bench<'_> {
    fn read(&mut self, check: &Check) -> Result<Reading> {
        if self.interrupted() {
            return Err(Error::Interrupted);
        }
        match &check.method {
            Procedure::Impossible(reason) => Ok(Err(NoFigure::NotPossible(reason.clone()))),
            Procedure::Host(figure) => figure(self.topology),
            Procedure::Latency(figure) => Ok(figure(match &self.latency {
                Some(latency) => latency,
                None => self.latency.insert(latency_matrix(self.topology, &[], false)?),
            })),
            Procedure::Run(words, figure) => {
                if !self.runs.contains_key(words) {
                    self.runs.insert(words.clone(), self.run(words)?);
                }
                Ok(self.runs[words].read(figure))
            }
        }
    }

    fn run(&self, words: &str) -> Result<Seen> {
        let plan = plan_of(self.catalog, self.topology, words)?;
        let mut run = plan.begin(Vec::new(), this_build());
        let folder = tempfile::tempdir()
            .map_err(|error| Error::Host(format!("cannot make a temporary folder: {error}")))?;
        let store = Store::claim(folder.path(), &mut run)?;
        let (measured, cpu_times) = cpu_times_during(|| measure(&plan, &mut run, &store, self));
        measured?;
        // No check needs the model for more threads, which would take it minutes on a large host.
        if run.results.iter().all(|record| record.threads <= 2) {
            set_beside_counters(&mut run, &plan, || !self.interrupted());
        }
        if self.interrupted() { Err(Error::Interrupted) } else { Ok(Seen { run, cpu_times }) }
    }
}

impl Watcher for Bench<'_> {
    fn interrupted(&self) -> bool {
        // Relaxed: the flag carries no other data.
        self.interrupted.load(Relaxed)
    }
}

/// A table of the checks that were made, and then the others by their reasons.
fn describe(outcomes: &[Judgement], warned: &[&str]) -> String {
    let mut table = Table::new([
        Column::words("check"),
        Column::words("figure"),
        Column::figures("accepted"),
        Column::figures("measured"),
        Column::words("result"),
    ]);
    for outcome in outcomes.iter().filter(|outcome| outcome.status != CheckStatus::Skipped) {
        let show = |figure| match outcome.unit {
            Unit::Ns => units::nanoseconds(figure),
            Unit::PerSecond => units::quantity(figure) + "/s",
            Unit::Ratio => format!("{figure:.2}"),
        };
        let cells = [
            outcome.check.clone(),
            outcome.subject.clone(),
            format!("{}-{}", show(outcome.low), show(outcome.high)),
            format::known(outcome.measured, show),
            if outcome.status == CheckStatus::Passed { "passed" } else { "FAILED" }.into(),
        ];
        table.push(cells);
    }
    let mut parts =
        Vec::from_iter((!table.rows.is_empty()).then(|| text_table::table(&table) + "\n"));
    for (status, reason) in
        distinct(outcomes.iter().filter_map(|one| Some((one.status, one.reason.as_ref()?))))
    {
        let alike = outcomes.iter().filter(|outcome| outcome.reason.as_ref() == Some(reason));
        let names: Vec<_> = alike.map(|outcome| outcome.check.as_str()).collect();
        let label = if status == CheckStatus::Failed { "FAILED: " } else { "Not possible here: " };
        parts.push(terminal::paragraph(label, &format!("{}, since {reason}.", names.join(", "))));
    }
    if !warned.is_empty() {
        parts.push(terminal::paragraph("`contend doctor` warns of: ", &(warned.join(", ") + ".")));
    }
    let count = |status| outcomes.iter().filter(|outcome| outcome.status == status).count();
    let [passed, failed, skipped] =
        [CheckStatus::Passed, CheckStatus::Failed, CheckStatus::Skipped].map(count);
    parts.push(format!("{passed} passed, {failed} failed, {skipped} not possible here."));
    parts.join("\n")
}
