//! `contend profile`: where a real program's lock time goes.

use super::print::{say, say_json};
use super::progress::catch_interrupts;
use crate::profile::{COLLECT_EVERY, Profile, Profiler};
use crate::report::{Column, Table, terminal, text_table};
use contend_harness::input::parse_duration;
use contend_harness::{Error, Result};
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
            let alive = || {
                std::fs::read_to_string(format!("/proc/{pid}/status"))
                    .is_ok_and(|status| !status.contains("State:\tZ"))
            };
            if !alive() {
                return Err(Error::Input(format!("there is no process {pid}")));
            }
            let (mut profiler, start) = (Profiler::attach(pid)?, Instant::now());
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
            let cannot_run = |error| {
                Error::Input(format!("cannot run '{}': {error}", arguments.command[0].display()))
            };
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
    profile.warnings.extend((!succeeded).then(|| "The command failed.".into()));
    if arguments.json {
        say_json(&profile)?
    } else {
        say(&as_text(&profile))?
    }
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn as_text(profile: &Profile) -> String {
    let table = |title: &str, rows: Vec<(f64, &str, &str)>| {
        let mut table =
            Table::new([Column::figures("CPU"), Column::words("kind"), Column::words(title)]);
        for (share, kind, name) in rows.into_iter().take(15) {
            table.push(false, [format!("{:.1}%", 100.0 * share), kind.into(), name.into()]);
        }
        table.has_figures().then(|| text_table::table(&table))
    };
    let meanings = [
        ("spin", "spinlocks: s_lock, perform_spin_delay"),
        ("lwlock", "LWLocks"),
        ("pthread", "the C library's locks"),
        ("kernel", ""),
    ];
    let kinds = meanings.into_iter().filter_map(|(kind, meaning)| {
        Some((*profile.cpu_share.as_ref()?.get(kind)?, kind, meaning))
    });
    let tables = [
        table("", kinds.collect()),
        table(
            "called by",
            profile.callers.iter().map(|one| (one.share, one.kind, one.name.as_str())).collect(),
        ),
        table(
            "symbol",
            profile.symbols.iter().map(|one| (one.share, one.kind, one.name.as_str())).collect(),
        ),
    ];
    let warnings = profile.warnings.iter().map(|warning| terminal::paragraph("Warning: ", warning));
    let heading = format!("{} samples of CPU time, about one a millisecond", profile.samples);
    [heading]
        .into_iter()
        .chain(tables.into_iter().flatten())
        .chain(warnings)
        .collect::<Vec<_>>()
        .join("\n\n")
}
