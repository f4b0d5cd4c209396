//! `contend c2c`: runs one contender under `perf c2c`, and names the hot addresses.

mod labels;

use super::options::Options;
use super::output::new_folder;
use super::print::{note, say};
use clap::Parser;
use contend_measure::Plan;
use contend_report::text_table;
use contend_results::{Error, Result, Store, files};
use contend_round::{ALLOCATIONS_VARIABLE, Allocation, Suite, Topology};
use labels::{hot_lines, label};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for perf.data and the labelled report [default: a new one under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// One contender and one point, as for `run`: `mutex/mcs --threads 8 --hold 1us`
    /// [default: mutex/s_lock on every CPU, for 2 s]
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "RUN ARGUMENTS")]
    run: Vec<String>,
}

#[derive(Parser)]
#[command(name = "contend c2c")]
struct RunArguments {
    #[command(flatten)]
    options: Options,
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    let words = one_round(catalog, &arguments.run)?;
    arguments.out.as_deref().map_or(Ok(()), Store::check)?;
    // A trial, so that a host that cannot do this says so before anything is written.
    let trial = tempfile::tempdir()
        .map_err(|error| Error::Host(format!("cannot make a temporary folder: {error}")))?;
    let scope = usable_scope(trial.path())?;

    let dir = arguments.out.clone().map_or_else(new_folder, Ok)?;
    let (log, report) = (dir.join("allocations.jsonl"), dir.join("c2c.txt"));
    let unwritable = |error| Error::Host(format!("cannot write to '{}': {error}", dir.display()));
    std::fs::create_dir_all(&dir).and_then(|()| std::fs::write(&log, "")).map_err(unwritable)?;
    note(&format!("Recording: contend run {}", words.join(" ")));
    let this = format!("/proc/{}/exe", std::process::id());
    perf(
        record(&dir, scope)
            .args([&this, "run"])
            .args(&words)
            .arg("--out")
            .arg(&dir)
            .env(ALLOCATIONS_VARIABLE, &log),
    )?;

    let text = perf(
        Command::new("perf").args(["c2c", "report", "--stdio", "-i"]).arg(dir.join("perf.data")),
    )?;
    let logged = std::fs::read_to_string(&log).map_err(unwritable)?;
    let allocations: Vec<Allocation> =
        logged.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    files::replace(&report, label(&text, &allocations).as_bytes()).map_err(unwritable)?;
    let lines = hot_lines(&text, &allocations);
    say(&match lines.rows.is_empty() {
        true => format!("{NO_LINES}\n{}", about_perf()),
        false => text_table::table(&lines),
    })?;
    say(&format!("\nReport: {}", report.display()))?;
    Ok(ExitCode::SUCCESS)
}

const REQUIREMENTS: &str = "perf c2c needs perf (Debian: linux-perf; Ubuntu: linux-tools-generic; Fedora: perf), a PMU \
    that samples addresses (Intel PEBS, AMD IBS or Arm SPE, which virtual machines rarely have), and root \
    or `sudo sysctl kernel.perf_event_paranoid=-1`. `contend run` counts hand-offs without any of these.";

const NO_LINES: &str = "perf found no line that was modified in one cache and loaded by another. Either threads \
    share nothing, or this processor does not report it, as Zen 3 does not.";

/// The arguments of a run that is one process, since addresses mean nothing across several.
fn one_round(catalog: &[Suite], given: &[String]) -> Result<Vec<String>> {
    let options =
        |words: &[String]| RunArguments::parse_from([String::new()].iter().chain(words)).options;
    let has = |flag: &str| given.iter().any(|word| word.split('=').next() == Some(flag));
    let mut words = given.to_vec();
    let mut add = |needed: bool, more: &str| {
        words.extend(more.split(' ').filter(|_| needed).map(String::from))
    };
    add(options(given).request()?.0.selectors.is_empty(), "mutex/s_lock");
    add(!has("--threads") && !has("--cpus"), "--threads max");
    add(!has("--placement") && !has("--cpus"), "--placement spread");
    add(!has("--time"), "--time 2s");
    add(!has("--rounds"), "--rounds 1");
    add(!has("--quick"), "--quick");
    let (topology, request) = (Topology::of_this_host()?, options(&words).request()?.0);
    match Plan::new(&options(&words).catalog(catalog)?, &topology, &request)?.planned().len() {
        1 if request.rounds == Some(1) => Ok(words),
        _ => Err(Error::Input(
            "c2c takes one contender at one point for one round, such as `mutex/mcs --threads 8`"
                .into(),
        )),
    }
}

/// The options with which perf can record here, found by trying in `dir`.
fn usable_scope(dir: &Path) -> Result<&'static [&'static str]> {
    let Err(refusal) = perf(record(dir, &[]).arg("true")) else { return Ok(&[]) };
    // Before Linux 6.2, AMD's IBS samples only whole CPUs.
    perf(record(dir, &["--all-cpus"]).arg("true"))
        .map_err(|_| Error::Host(format!("{refusal}\n{REQUIREMENTS}\n{}", about_perf())))?;
    note(
        "perf cannot follow one process here, so it samples every CPU. Other programs' lines may appear.",
    );
    Ok(&["--all-cpus"])
}

/// Which perf this is, since an old one fails as a processor without the means does.
fn about_perf() -> String {
    let version = perf(Command::new("perf").arg("--version"));
    let found = version.map_or("none".into(), |version| version.trim().to_owned());
    format!("On AMD and Arm, use perf 6.1 or later. This host has: {found}.")
}

fn record(dir: &Path, scope: &[&str]) -> Command {
    let mut command = Command::new("perf");
    command.args(["c2c", "record", "--"]).args(scope);
    command.arg("-o").arg(dir.join("perf.data")).arg("--");
    command
}

/// Runs `command`, and gives what it printed.
fn perf(command: &mut Command) -> Result<String> {
    let output =
        command.output().map_err(|error| Error::Host(format!("cannot run perf: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error::Host(format!(
            "perf c2c failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}
