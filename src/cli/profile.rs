//! `contend profile`: where a real program's lock time goes.

use super::child::cannot_run;
use super::print::{say, say_json};
use super::progress::catch_interrupts;
use contend_programs::profile::{
    COLLECT_EVERY, Profile, Profiler, Sampler, Scope, WaitEvents, forget_arguments, live_threads,
};
use contend_report::ProgramWarning;
use contend_results::input::parse_duration;
use contend_results::{Result, refuse};
use serde_json::json;
use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true).args(["pid", "db", "command"]))]
pub struct Arguments {
    /// A running process, with its descendants: a postmaster, say
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), conflicts_with = "command")]
    pid: Option<u32>,

    /// Also sample this PostgreSQL's wait events: a database's name, `host=db user=me`, or a URI, as for psql
    #[arg(long, value_name = "CONNINFO")]
    db: Option<OsString>,

    /// How long to sample it [default: until it ends, or Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "command")]
    time: Option<f64>,

    /// Print JSON; the command's own output goes to standard error
    #[arg(long)]
    json: bool,

    /// A command to run and sample
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// The profiler of the process or the command, if there is one.
fn begin(arguments: &Arguments) -> Option<Result<Profiler>> {
    match arguments.pid {
        Some(pid) => Some(Profiler::attach(pid, Scope::CpuAndBlocked)),
        None => (!arguments.command.is_empty()).then(Profiler::of_children),
    }
}

/// Runs the command, and calls `wait` until it ends. Tells whether it succeeded.
fn run_command(
    arguments: &Arguments,
    interrupted: &AtomicBool,
    mut wait: impl FnMut(),
) -> Result<bool> {
    let mut command = Command::new(&arguments.command[0]);
    if arguments.json {
        command.stdout(std::io::stderr());
    }
    let cannot_run = |error| cannot_run(&arguments.command[0], error);
    let mut child = command.args(&arguments.command[1..]).spawn().map_err(cannot_run)?;
    loop {
        wait();
        if let Some(status) = child.try_wait().map_err(cannot_run)? {
            return Ok(status.success());
        } else if interrupted.swap(false, Relaxed) {
            // A terminal has told it too, but `kill` has not.
            // SAFETY: takes no pointers, and the process is our own unreaped child.
            unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
        }
    }
}

/// One object with the fields of both, and the warnings of both.
fn as_json(events: Option<&WaitEvents>, profile: Option<&Profile>) -> serde_json::Value {
    let (mut all, mut warnings) = (serde_json::Map::new(), Vec::new());
    for part in [json!(events), json!(profile)] {
        warnings.extend(part["warnings"].as_array().into_iter().flatten().cloned());
        all.extend(
            part.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())),
        );
    }
    all.insert("warnings".into(), warnings.into());
    all.into()
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    arguments.db.iter().for_each(|conninfo| forget_arguments(conninfo));
    let is_alive = || arguments.pid.is_none_or(|pid| live_threads(pid).next().is_some());
    if let Some(pid) = arguments.pid.filter(|_| !is_alive()) {
        refuse!("there is no process {pid}");
    }
    let sampler = arguments.db.as_deref().map(Sampler::start).transpose()?;
    let interrupted = catch_interrupts()?;
    let (mut profiler, refusal) = match begin(arguments).transpose() {
        Err(error) if sampler.is_some() => {
            (None, Some(ProgramWarning::NoProfile(error.to_string())))
        }
        begun => (begun?, None),
    };
    let mut wait = || {
        std::thread::sleep(COLLECT_EVERY);
        profiler.iter_mut().for_each(Profiler::collect);
    };
    let (start, mut succeeded) = (Instant::now(), true);
    if arguments.command.is_empty() {
        let has_time = || arguments.time.is_none_or(|ns| (start.elapsed().as_nanos() as f64) < ns);
        // Relaxed: the flag carries no other data.
        while is_alive()
            && has_time()
            && !interrupted.load(Relaxed)
            && !sampler.as_ref().is_some_and(Sampler::has_ended)
        {
            wait();
        }
    } else {
        succeeded = run_command(arguments, &interrupted, wait)?;
    }
    let (mut profile, mut events) =
        (profiler.map(|profiler| profiler.finish(None)), sampler.map(Sampler::finish));
    let warnings = refusal.into_iter().chain((!succeeded).then_some(ProgramWarning::CommandFailed));
    match (&mut profile, &mut events) {
        (Some(profile), _) => profile.warnings.extend(warnings),
        (None, events) => warnings.for_each(|warning| {
            events.iter_mut().for_each(|one| one.warnings.push(warning.to_string()))
        }),
    }
    if arguments.json {
        say_json(&as_json(events.as_ref(), profile.as_ref()))?
    } else {
        let parts = events
            .iter()
            .map(|events| events.text(profile.as_ref()))
            .chain(profile.iter().map(Profile::text));
        say(&parts.collect::<Vec<_>>().join("\n\n"))?
    }
    let is_whole = succeeded && !events.is_some_and(|events| events.was_cut_short);
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
