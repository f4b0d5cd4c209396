//! `contend pgbench`: the same comparison, on real servers.

use super::output::{Output, command_line, this_build};
use super::print::{note, say};
use super::progress::Progress;
use contend_programs::pgbench::{
    LOCK_WORKLOADS, LockCase, LockRace, Matchup, QueryMode, SUITE, Script, ServerVariant, SqlFile,
    SqlWorkload, variants,
};
use contend_report::terminal;
use contend_results::input::{distinct, parse_count, parse_duration, parse_list};
use contend_results::{Error, Result, Run, Status, Store, SuiteNotes, refuse};
use contend_round::shape::Shape;
use contend_round::{Placement, Topology, host_warnings};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder with a build's programs; repeat it to compare builds
    #[arg(long, value_name = "BINDIR", required = true)]
    pg: Vec<PathBuf>,

    /// Compare the values of a setting; its module is preloaded
    #[arg(long, value_name = "SETTING=A,B")]
    vary: Vec<String>,

    /// A setting for every server
    #[arg(long, value_name = "SETTING=VALUE")]
    set: Vec<String>,

    /// select-only, tpcb, simple-update, select1, many-queries, or a pgbench script. Repeat it for a
    /// mix, in which `@9` after one is its weight. s_lock, lwlock and lwlock-shared take that lock of each build in a loop
    #[arg(long, value_name = "NAME|FILE.sql", default_value = "select-only", value_parser = Script::parse)]
    workload: Vec<Script>,

    /// With a lock's workload, the work inside the lock, as for `run` [default: 50ns]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    hold: Option<String>,

    /// With a lock's workload, the work between operations [default: exp:200ns]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    think: Option<String>,

    /// A script that psql runs once on each server, to make your own tables
    #[arg(long, value_name = "FILE.sql", value_parser = |path: &str| SqlFile::read(path.as_ref()))]
    setup: Option<SqlFile>,

    /// How clients send their statements
    #[arg(long, value_enum, ignore_case = true, default_value = "simple")]
    protocol: QueryMode,

    /// Client counts [default: one for each CPU]
    #[arg(long, value_name = "LIST")]
    clients: Option<String>,

    /// Runs of each variant at each client count [default: 10, or 40 with a lock's workload]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    rounds: Option<u64>,

    /// The length of a run, rounded up to whole seconds for SQL [default: 2s, or 96ms with a lock's workload]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    time: Option<f64>,

    /// pgbench's scale factor [default: 10, or with tpcb the most clients if that is more]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    scale: Option<u64>,

    /// Measure the first variant twice, to show the noise
    #[arg(long)]
    control: bool,

    /// Print every table of every point, before the answer
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    output: Output,
}

fn client_counts(arguments: &Arguments, topology: &Topology) -> Result<Vec<usize>> {
    let count = |text: &str| match parse_count(text) {
        Ok(count @ 1..=16_384) => Ok(count as usize),
        _ => Err(Error::Input(format!("--clients must be from 1 to 16384, not {text}"))),
    };
    let given = arguments
        .clients
        .as_deref()
        .map_or(Ok(vec![topology.given.len()]), |list| parse_list(list, count))?;
    let mut clients = distinct(given);
    clients.sort_unstable();
    Ok(clients)
}

/// A run that has measured nothing yet, and whose operation is as `summary` says.
fn begin(topology: &Topology, summary: &str, rounds: usize, estimated_seconds: f64) -> Run {
    let units = ["time", "hold", "think"].map(|name| (name.into(), "ns".into())).into();
    let notes =
        SuiteNotes { summary: summary.into(), units, real_server: true, ..SuiteNotes::default() };
    Run {
        seed: fastrand::u64(..1_000_000_000),
        rounds,
        estimated_seconds,
        warnings: host_warnings(topology),
        suites: [(SUITE.into(), notes)].into(),
        ..topology.begin_run(command_line(), this_build())
    }
}

/// Claims a folder for `run`, has `measure` fill it, and reports whatever that got done.
fn measure_and_report(
    arguments: &Arguments,
    mut run: Run,
    measure: impl FnOnce(&mut Run, &Store) -> Result<()>,
) -> Result<ExitCode> {
    let store = arguments.output.claim(&mut run)?;
    if !arguments.output.json {
        say(&terminal::heading(&run))?;
    }
    let outcome = measure(&mut run, &store);
    outcome.and(
        arguments
            .output
            .finish(&mut run, &store, |run| terminal::conclusion(run, arguments.verbose)),
    )?;
    let all_ok = run.results.iter().all(|record| record.status == Status::Ok);
    Ok(if all_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn race_sql(
    arguments: &Arguments,
    topology: &Topology,
    clients: Vec<usize>,
    variants: Vec<ServerVariant>,
) -> Result<ExitCode> {
    if arguments.hold.is_some() || arguments.think.is_some() {
        refuse!("--hold and --think are for the workloads {}", LOCK_WORKLOADS.join(", "));
    }
    let most_clients = clients.last().copied().unwrap_or(1);
    let experiment = Matchup {
        variants,
        workload: SqlWorkload {
            scripts: arguments.workload.clone(),
            setup: arguments.setup.clone(),
            protocol: arguments.protocol,
            scale: arguments
                .scale
                .unwrap_or(SqlWorkload::fitting_scale(&arguments.workload, most_clients)),
        },
        clients,
        rounds: arguments.rounds.unwrap_or(10) as usize,
        seconds: arguments.time.map_or(2, |ns| (ns / 1e9).ceil() as u64),
    };
    let summary = "pgbench against throw-away servers; an operation is a transaction.";
    let mut run = begin(topology, summary, experiment.rounds, experiment.estimated_seconds());
    run.warnings.extend(experiment.workload.caveats(&std::env::temp_dir(), most_clients));
    let progress = Progress::new()?;
    note("Making the clusters.");
    let servers = experiment.start(&progress)?;
    run.warnings.extend(servers.warnings());
    measure_and_report(arguments, run, |run, store| {
        let outcome = servers.measure(run, |run| store.save(run));
        drop(servers);
        progress.clear();
        outcome
    })
}

/// Races the lock that has this `kind` among [`LOCK_WORKLOADS`].
fn race_locks(
    arguments: &Arguments,
    topology: &Topology,
    clients: &[usize],
    variants: Vec<ServerVariant>,
    kind: usize,
) -> Result<ExitCode> {
    let Arguments { workload, setup, scale, protocol, .. } = arguments;
    if workload.len() > 1 || setup.is_some() || scale.is_some() || *protocol != QueryMode::Simple {
        refuse!(
            "{} runs no SQL, so it takes no other --workload, --setup, --scale or --protocol",
            LOCK_WORKLOADS[kind]
        );
    }
    let shapes = |flag: &str, list: &Option<String>, default: &str| {
        let busy = |text: &str| match Shape::parse(text)? {
            shape if shape.asleep_share() > 0.0 || shape.mean_ns() > 10e6 => {
                refuse!("a backend's work cannot sleep, or take over 10ms")
            }
            shape => Ok(shape),
        };
        parse_list(list.as_deref().unwrap_or(default), busy)
            .map_err(|error| Error::Input(format!("--{flag}: {error}")))
    };
    let mut cases = Vec::new();
    for hold in shapes("hold", &arguments.hold, "50ns")? {
        for think in shapes("think", &arguments.think, "exp:200ns")? {
            cases.extend(clients.iter().map(|&count| {
                let cpus = Placement::Compact
                    .assign(&topology.given_cpus(), count)
                    .iter()
                    .map(|cpu| cpu.id)
                    .collect();
                LockCase { hold: hold.clone(), think: think.clone(), cpus }
            }));
        }
    }
    let race = LockRace {
        variants,
        kind,
        cases,
        rounds: arguments.rounds.unwrap_or(40) as usize,
        time_ns: arguments.time.unwrap_or(96e6),
    };
    let summary = "Pinned backends take their server's own lock in shared memory, work, release it and think.";
    let run = begin(topology, summary, race.rounds, race.estimated_seconds());
    let progress = Progress::new()?;
    note("Making the clusters, and building the extension for each.");
    let mut clusters = race.start(&progress)?;
    measure_and_report(arguments, run, |run, store| {
        let outcome = race.measure(&mut clusters, run, &progress, |run| store.save(run));
        clusters.clear();
        progress.clear();
        outcome
    })
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let topology = Topology::of_this_host()?;
    let clients = client_counts(arguments, &topology)?;
    if arguments.time.is_some_and(|ns| ns <= 0.0 || ns > 86_400e9) {
        refuse!("--time must be above 0 and at most 86400s");
    }
    let variants = variants(&arguments.pg, &arguments.vary, &arguments.set, arguments.control)?;
    arguments.output.check()?;
    match LOCK_WORKLOADS
        .iter()
        .position(|name| arguments.workload.iter().any(|script| script.is_any(&[name])))
    {
        Some(kind) => race_locks(arguments, &topology, &clients, variants, kind),
        None => race_sql(arguments, &topology, clients, variants),
    }
}
