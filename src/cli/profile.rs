//! `contend profile`: where a real program's lock time goes.

use super::child::cannot_run;
use super::print::{say, say_json};
use super::progress::catch_interrupts;
use contend_programs::profile::{COLLECT_EVERY, Profiler, Scope, live_threads};
use contend_results::input::parse_duration;
use contend_results::{Result, refuse};
use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).args(["pid", "command"]))]
pub struct Arguments {
    /// A running process, with its descendants: a postmaster, say
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,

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

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let interrupted = catch_interrupts()?;
    let (profiler, succeeded) = match arguments.pid {
        Some(pid) => {
            let alive = || live_threads(pid).next().is_some();
            if !alive() {
                refuse!("there is no process {pid}");
            }
            let (mut profiler, start) =
                (Profiler::attach(pid, Scope::CpuAndBlocked)?, Instant::now());
            // Relaxed: the flag carries no other data.
            while alive()
                && !interrupted.load(Relaxed)
                && arguments.time.is_none_or(|ns| (start.elapsed().as_nanos() as f64) < ns)
            {
                std::thread::sleep(COLLECT_EVERY);
                profiler.collect();
            }
            (profiler, true)
        }
        None => {
            let mut profiler = Profiler::of_children()?;
            let mut command = Command::new(&arguments.command[0]);
            if arguments.json {
                command.stdout(std::io::stderr());
            }
            let cannot_run = |error| cannot_run(&arguments.command[0], error);
            let mut child = command.args(&arguments.command[1..]).spawn().map_err(cannot_run)?;
            loop {
                std::thread::sleep(COLLECT_EVERY);
                profiler.collect();
                if let Some(status) = child.try_wait().map_err(cannot_run)? {
                    break (profiler, status.success());
                } else if interrupted.swap(false, Relaxed) {
                    // A terminal has told it too, but `kill` has not.
                    // SAFETY: takes no pointers, and the process is our own unreaped child.
                    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
                }
            }
        }
    };
    let mut profile = profiler.finish(None);
    profile.warnings.extend((!succeeded).then_some(contend_report::ProgramWarning::CommandFailed));
    if arguments.json {
        say_json(&profile)?
    } else {
        say(&profile.text())?
    }
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
