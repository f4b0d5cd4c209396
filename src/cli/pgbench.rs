//! `contend pgbench`: the same comparison, on real servers.

use super::output::{Output, command_line, this_build};
use super::print::{note, say};
use super::progress::Progress;
use contend_programs::pgbench::{
    Matchup, QueryMode, SUITE, Script, SqlFile, SqlWorkload, variants,
};
use contend_report::terminal;
use contend_results::input::{distinct, parse_count, parse_duration, parse_list};
use contend_results::{Error, Result, Run, SuiteNotes, refuse};
use contend_round::{Topology, host_warnings};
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
    /// mix, in which `@9` after one is its weight
    #[arg(long, value_name = "NAME|FILE.sql", default_value = "select-only", value_parser = Script::parse)]
    workload: Vec<Script>,

    /// A script that psql runs once on each server, to make your own tables
    #[arg(long, value_name = "FILE.sql", value_parser = |path: &str| SqlFile::read(path.as_ref()))]
    setup: Option<SqlFile>,

    /// How clients send their statements
    #[arg(long, value_enum, ignore_case = true, default_value = "simple")]
    protocol: QueryMode,

    /// Client counts [default: one for each CPU]
    #[arg(long, value_name = "LIST")]
    clients: Option<String>,

    /// Runs of each variant at each client count
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    rounds: u64,

    /// The length of a run, rounded up to whole seconds
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
    time: f64,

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

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (topology, output) = (Topology::of_this_host()?, &arguments.output);
    let count = |text: &str| match parse_count(text)? {
        count @ 1..=16_384 => Ok(count as usize),
        _ => Err(Error::Input(format!("--clients must be from 1 to 16384, not {text}"))),
    };
    let mut clients = distinct(
        arguments
            .clients
            .as_deref()
            .map_or(Ok(vec![topology.given.len()]), |list| parse_list(list, count))?,
    );
    clients.sort_unstable();
    let seconds @ 1..=86_400 = (arguments.time / 1e9).ceil() as u64 else {
        refuse!("--time must be above 0 and at most 86400s");
    };
    let most_clients = clients.last().copied().unwrap_or(1);
    let experiment = Matchup {
        variants: variants(&arguments.pg, &arguments.vary, &arguments.set, arguments.control)?,
        workload: SqlWorkload {
            scripts: arguments.workload.clone(),
            setup: arguments.setup.clone(),
            protocol: arguments.protocol,
            scale: arguments
                .scale
                .unwrap_or(SqlWorkload::fitting_scale(&arguments.workload, most_clients)),
        },
        clients,
        rounds: arguments.rounds as usize,
        seconds,
    };
    output.check()?;

    let summary = "pgbench against throw-away servers; an operation is a transaction.".into();
    let mut run = Run {
        seed: fastrand::u64(..1_000_000_000),
        rounds: experiment.rounds,
        estimated_seconds: experiment.estimated_seconds(),
        warnings: host_warnings(&topology),
        suites: [(
            SUITE.into(),
            SuiteNotes {
                summary,
                contenders: Default::default(),
                units: [("time".into(), "ns".into())].into(),
                published: None,
                real_server: true,
                ..SuiteNotes::default()
            },
        )]
        .into(),
        ..topology.begin_run(command_line(), this_build())
    };
    run.warnings.extend(experiment.workload.caveats(&std::env::temp_dir(), most_clients));
    let progress = Progress::new()?;
    note("Making the clusters.");
    let servers = experiment.start(&progress)?;
    run.warnings.extend(servers.warnings());
    let store = output.claim(&mut run)?;
    if !output.json {
        say(&terminal::heading(&run))?;
    }
    let outcome = servers.measure(&mut run, |run| store.save(run));
    drop(servers);
    drop(progress);
    outcome
        .and(output.finish(&mut run, &store, |run| terminal::conclusion(run, arguments.verbose)))?;
    Ok(ExitCode::SUCCESS)
}
