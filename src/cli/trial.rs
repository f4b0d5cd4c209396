//! `contend try`: races locks inside a real program.

use super::child::{POLL_EVERY, cannot_run, crashed, lost};
use super::output::{Output, command_line, save, this_build};
use super::print::{note, say_json};
use contend_programs::launch::Running;
use contend_programs::trial::{DEFAULTS, Entrant, Trial, adoption, recorded_mutex, serving};
use contend_report::format::listed;
use contend_report::terminal;
use contend_results::input::{distinct, nearest, parse_duration, parse_list, same_name};
use contend_results::{Error, Result, refuse};
use contend_round::{Contender, Suite, Topology};
use contend_suites::plugin::Inspected;
use contend_suites::with_plugins;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// Mutexes to try, such as `ttas` or `mutex/mcs` [default: a few that a program could adopt]
    #[arg(value_name = "CONTENDER")]
    contenders: Vec<String>,

    /// Also try the lock in this shared library, as contend.h describes
    #[arg(long, value_name = "FILE.so")]
    plugin: Vec<PathBuf>,

    /// Change only this lock of a recording. LOCK is its name or its number [default: the first]
    #[arg(long, value_name = "DIR[:LOCK]")]
    lock: Option<String>,

    /// End the trial after this long. The command goes on, with its own locks [default: when it ends]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    time: Option<f64>,

    /// Run the command under one contender throughout, and measure nothing
    #[arg(long, conflicts_with_all = ["time", "control", "seed", "json", "out"])]
    keep: bool,

    /// Race the program's own lock against itself too, to show the noise
    #[arg(long)]
    control: bool,

    /// Seeds the order of the turns [default: random, and recorded]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    output: Output,

    /// A dynamically linked program, and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

/// The one of `mutexes` that a user means by `typed`.
fn find<'a>(mutexes: &'a [Contender], typed: &str) -> Result<&'a Contender> {
    let name = typed
        .split_once('/')
        .filter(|(suite, _)| same_name(suite, "mutex"))
        .map_or(typed, |(_, name)| name);
    mutexes.iter().find(|contender| same_name(&contender.name, name)).ok_or_else(|| {
        let guess = nearest(name, serving()).map(|guess| format!("; did you mean '{guess}'?"));
        let all = || {
            format!(". A trial takes {}", listed(&serving().map(String::from).collect::<Vec<_>>()))
        };
        Error::Input(format!("there is no mutex '{typed}'{}", guess.unwrap_or_else(all)))
    })
}

fn entrant(contender: &Contender) -> Result<Entrant> {
    let Contender { name, summary, plugin, foreign, .. } = contender;
    let how = match plugin {
        Some(plugin) if Inspected::read("--plugin", plugin.path.as_ref())?.needs_its_threads() => {
            Err(
                "its contend_node_init must be told of every thread beforehand, and a program's come and go",
            )
        }
        Some(_) => Ok("replace the mutex with your lock"),
        None if *foreign => {
            Err("it is linked into this program, and only a --plugin can be loaded into another")
        }
        None => adoption(name),
    };
    let how = how.map_err(|why| {
        Error::Input(format!("mutex/{name} cannot stand in for a program's mutex: {why}"))
    })?;
    let plugin = plugin.as_ref().map(|plugin| plugin.path.clone());
    Ok(Entrant { name: name.clone(), summary: summary.clone(), adoption: how.into(), plugin })
}

/// The contenders that `arguments` name, and then their plugins.
fn entrants(catalog: &[Suite], arguments: &Arguments) -> Result<Vec<Entrant>> {
    let catalog = with_plugins(catalog, &arguments.plugin)?;
    let mutexes = catalog
        .iter()
        .find(|suite| suite.name == "mutex")
        .map_or(&[][..], |suite| &suite.contenders);
    let plugins: Vec<_> =
        mutexes.iter().filter(|one| one.plugin.is_some()).map(|one| one.name.clone()).collect();
    if plugins.len() < distinct(&arguments.plugin).len() {
        refuse!("--plugin: a trial takes only a library that has a lock");
    }
    let mut names = Vec::new();
    for list in &arguments.contenders {
        names.extend(parse_list(list, |typed| Ok(find(mutexes, typed)?.name.clone()))?);
    }
    if names.is_empty() && !arguments.keep {
        names = DEFAULTS.map(String::from).into();
    }
    let names = distinct(names.into_iter().chain(plugins));
    if arguments.keep && names.len() != 1 {
        refuse!("--keep needs one contender, as in `contend try ttas --keep -- COMMAND`");
    }
    names.iter().map(|name| entrant(find(mutexes, name)?)).collect()
}

/// Waits until every process has ended, and gives the command's status.
fn await_end(running: &mut Running, trial: &mut Trial) -> Result<ExitCode> {
    while running.poll().map_err(lost)? {
        trial.keep_up()?;
        std::thread::sleep(POLL_EVERY);
    }
    Ok(running.status.map_or(ExitCode::FAILURE, ExitCode::from))
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { lock, time, keep, control, seed, output, command: words, .. } = arguments;
    if *time == Some(0.0) {
        refuse!("--time must be above 0");
    }
    let (entrants, only) =
        (entrants(catalog, arguments)?, lock.as_deref().map(recorded_mutex).transpose()?);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    if output.json {
        command.stdout(std::io::stderr());
    }
    let mut trial = Trial::new(&mut command, entrants, only)?;
    let mut run = Topology::of_this_host()?.begin_run(command_line(), this_build());
    run.seed = seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000));
    let mut start = || Running::start(&mut command).map_err(|error| cannot_run(&words[0], error));
    if *keep {
        trial.keep();
        let mut running = start()?;
        let status = await_end(&mut running, &mut trial);
        for finding in trial.findings(false) {
            note(&terminal::paragraph("contend: ", &finding.to_string()));
        }
        return status;
    }

    let store = output.claim(&mut run)?;
    let (began, mut running) = (Instant::now(), start().inspect_err(|_| store.abandon())?);
    let has_time = || time.is_none_or(|ns| (began.elapsed().as_nanos() as f64) < ns);
    let raced =
        trial.race(&mut run, *control, &mut || Ok(running.poll().map_err(lost)? && has_time()));
    run.warnings.extend(running.crash.map(crashed));
    let reported = raced.and_then(|()| {
        let saved = save(&mut run, &store);
        match output.json {
            true => say_json(&run)?,
            false => note(&format!("\n{}", terminal::conclusion_on_stderr(&run))),
        }
        note(&format!("Report: {}", saved?.display()));
        Ok(())
    });
    if running.poll().map_err(lost)? {
        note(
            "contend: The trial is over. The command goes on with its own locks, and contend waits for it.",
        );
    }
    // The command comes first, so a report that failed neither ends it nor hides its status.
    let failure = reported.err().map(|error| super::fail(&error));
    let status = await_end(&mut running, &mut trial)?;
    Ok(failure.filter(|_| status == ExitCode::SUCCESS).unwrap_or(status))
}
