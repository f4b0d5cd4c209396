//! The command line, one file a command.
//!
//! It is a crate of its own so that it needs no optimisation, and is built while the suites are.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod c2c;
mod checks;
mod child;
mod compare;
mod doctor;
mod explain;
mod gate;
mod latency;
mod list;
mod manual;
mod options;
mod output;
mod pgbench;
mod print;
mod profile;
mod progress;
mod record;
mod report;
mod run;
mod stored;
mod trial;
mod validate;

use clap::{CommandFactory, Parser, Subcommand};
use contend_report::format::printable;
use contend_results::Error;
use contend_round::{Suite, descriptor_limit};
use print::note;
pub use run::request_of;
use std::process::ExitCode;

/// Which lock should guard this hot spot on this machine, and how sure is that?
#[derive(Parser)]
#[command(
    name = "contend",
    version,
    after_help = "Exit status: 0 done; 1 a contender failed or stalled, the host did, or a check of `validate` failed; 2 bad input; 130 interrupted. `record` and `try` exit as their command did."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the contenders with their guarantees, and the suites with their parameters
    List(list::Arguments),
    /// Measure contenders against each other
    Run(Box<run::Arguments>),
    /// Render stored results as text, HTML, Markdown or CSV
    Report(report::Arguments),
    /// Say what changed between two runs
    Compare(compare::Arguments),
    /// Say which cache lines bounce, in a model of any machine
    Explain(Box<explain::Arguments>),
    #[command(name = "__manual", hide = true)]
    Manual(manual::Arguments),
    /// Measure how long a cache line takes between CPUs
    Latency(latency::Arguments),
    /// Check whether this host is fit to measure on
    Doctor(doctor::Arguments),
    /// Measure cases whose answers are known, to show that figures hold on this host
    Validate(validate::Arguments),
    /// Run one contender under `perf c2c`, and name the cache lines that bounce
    C2c(c2c::Arguments),
    /// Run a command, and list its locks with their waits, holds and thinks, for `run --replay`
    Record(record::Arguments),
    /// Run a command while its mutexes take turns at being other locks, and say which is best there
    Try(trial::Arguments),
    /// Sample a command or a running server, and say how much of its time goes to locks
    Profile(profile::Arguments),
    /// Compare builds or settings of PostgreSQL with pgbench, on throw-away clusters
    Pgbench(pgbench::Arguments),
}

/// Parses the process's arguments and runs the command.
pub fn main(catalog: &[Suite]) -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::List(arguments) => list::main(catalog, &arguments),
        Command::Run(arguments) => run::main(catalog, &arguments),
        Command::Latency(arguments) => latency::main(&arguments),
        Command::Record(arguments) => record::main(&arguments),
        Command::Try(arguments) => trial::main(catalog, &arguments),
        Command::Profile(arguments) => profile::main(&arguments),
        Command::Pgbench(arguments) => pgbench::main(&arguments),
        Command::Report(arguments) => report::main(&arguments),
        Command::Compare(arguments) => compare::main(catalog, &arguments),
        Command::Explain(arguments) => explain::main(catalog, &arguments),
        Command::Manual(arguments) => manual::main(Cli::command(), &arguments),
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Validate(arguments) => validate::main(catalog, &arguments),
        Command::C2c(arguments) => c2c::main(catalog, &arguments),
    };
    outcome.unwrap_or_else(|error| fail(&error))
}

/// Reports `error`, and gives the exit status that goes with it.
pub fn fail(error: &Error) -> ExitCode {
    let lines: Vec<_> = error.to_string().split('\n').map(printable).collect();
    let limit = descriptor_limit().filter(|_| !matches!(error, Error::Interrupted));
    let limit = limit.map(|limit| format!("; {limit}")).unwrap_or_default();
    note(&format!("contend: {}{limit}", lines.join("\n")));
    ExitCode::from(match error {
        Error::Host(_) => 1,
        Error::Input(_) => 2,
        Error::Interrupted => 130,
    })
}
