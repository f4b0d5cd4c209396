//! `contend record`: the locks of a real program, saved so that they can be replayed.

use super::child::{POLL_EVERY, cannot_run, crashed, lost};
use super::output::{new_folder, this_build};
use super::print::{note, say_json};
use contend_programs::launch::Running;
use contend_programs::record::{FILE, FORMAT, Recorder, Recording, outline};
use contend_report::{html, overview, terminal};
use contend_results::input::parse_duration;
use contend_results::{Error, Result, Store, files, median, refuse};
use contend_round::{Topology, latency_matrix};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

/// How long processes may linger before the user is told what is being waited for.
const PATIENCE: Duration = Duration::from_secs(2);
/// The status of a command that SIGTERM ended.
const TERMINATED: u8 = 128 + libc::SIGTERM as u8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop recording after this long, and send the command SIGTERM [default: when it ends]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    time: Option<f64>,

    /// The folder for recording.json and index.html [default: a new one under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print the locks as JSON; the command's own output goes to standard error
    #[arg(long)]
    json: bool,

    /// A dynamically linked program, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Makes the folder for a recording, unless it has a recording or a run already.
fn claim(out: Option<&Path>) -> Result<PathBuf> {
    let Some(folder) = out else { return new_folder() };
    let refuse = |why: String| Error::Input(format!("'{}' {why}", folder.display()));
    if folder.join(FILE).exists() {
        return Err(refuse(
            "holds a recording, which is never overwritten; choose another --out".into(),
        ));
    }
    Store::check(folder)?;
    std::fs::create_dir_all(folder).map_err(|error| refuse(format!("cannot be made: {error}")))?;
    Ok(folder.into())
}

/// Saves `recording` and its page in `folder`, and gives the path of the page. If there is no room,
/// the recording is kept elsewhere, and the error says where.
fn save(recording: &Recording, folder: &Path) -> Result<PathBuf> {
    let create = |name: &str, bytes: &[u8]| {
        let path = folder.join(name);
        // The command may have removed its folder.
        match std::fs::create_dir_all(folder).and_then(|()| files::create(&path, bytes)) {
            Ok(()) => Ok(path),
            Err(error) => Err(format!("cannot write '{}': {error}", path.display())),
        }
    };
    let json = serde_json::to_vec(recording).map_err(|error| Error::Host(error.to_string()))?;
    create(FILE, &json).map_err(|failure| {
        Error::Host(match files::keep_elsewhere(&json) {
            Ok(path) => format!("{failure}; the recording is in '{}'", path.display()),
            Err(error) => format!("{failure}; nor could it be kept elsewhere: {error}"),
        })
    })?;
    let page = html::document(recording.program(), &outline::everything(recording))?;
    create("index.html", page.as_bytes()).map_err(Error::Host)
}

/// Records until every process has ended, or `time_ns` is up. True in the second case.
fn follow(running: &mut Running, recorder: &mut Recorder, time_ns: Option<f64>) -> Result<bool> {
    let (start, mut ended, mut has_told) = (Instant::now(), None, false);
    while running.poll().map_err(lost)? {
        if time_ns.is_some_and(|ns| start.elapsed().as_nanos() as f64 >= ns) {
            return Ok(true);
        }
        ended = ended.or(running.status.map(|_| Instant::now()));
        if !has_told && ended.is_some_and(|ended| ended.elapsed() > PATIENCE) {
            note(
                "contend: The command has ended, but left processes running. They are recorded until they end; Ctrl-C ends them.",
            );
            has_told = true;
        }
        recorder.keep_up_for(POLL_EVERY)?;
    }
    Ok(false)
}

fn await_end(running: &mut Running) -> Result<()> {
    let mut patience = Some(Instant::now() + PATIENCE);
    while running.poll().map_err(lost)? {
        if patience.take_if(|until| Instant::now() > *until).is_some() {
            note(
                "contend: The recording is saved. The command has been sent SIGTERM, and has not ended yet.",
            );
        }
        std::thread::sleep(POLL_EVERY);
    }
    Ok(())
}

/// The usual time that a cache line takes between two of the allowed cores, from a few of them.
fn core_latency_ns(topology: &Topology) -> Option<f64> {
    const MOST_CPUS: usize = 6;
    let cpus = topology.given_cpus();
    let some: Vec<_> =
        cpus.iter().step_by(cpus.len().div_ceil(MOST_CPUS)).map(|cpu| cpu.id).collect();
    median(latency_matrix(topology, &some, true).ok()?.matrix.into_iter().flatten().flatten())
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.time == Some(0.0) {
        refuse!("--time must be above 0");
    }
    let words = arguments.command.iter().map(|word| word.to_string_lossy().into_owned());
    let topology = Topology::of_this_host()?;
    let begun = topology.begin_run(words.collect(), this_build());
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    if arguments.json {
        command.stdout(std::io::stderr());
    }
    let mut recorder = Recorder::new(&mut command)?;
    let (was_there, folder) =
        (arguments.out.as_deref().is_some_and(Path::exists), claim(arguments.out.as_deref())?);
    let start = Instant::now();
    let mut running = Running::start(&mut command).map_err(|error| {
        if !was_there {
            let _ = std::fs::remove_dir(&folder);
        }
        cannot_run(&arguments.command[0], error)
    })?;
    let is_timed_out = follow(&mut running, &mut recorder, arguments.time)?;
    let seconds = start.elapsed().as_secs_f64();
    let mut recording = Recording {
        format: FORMAT,
        machine: overview::machine(&begun),
        cpus: begun.host.allowed_cpus.len(),
        started: begun.started,
        command: begun.command,
        build: begun.host.build,
        seconds,
        warnings: running.crash.map(crashed).into_iter().collect(),
        cost_share: None,
        recorder_share: None,
        is_partial: false,
        core_latency_ns: None,
        unseen: None,
        locks: Vec::new(),
    };
    recorder.finish(&mut recording)?;
    if is_timed_out {
        running.terminate();
    }
    if let Some(latency_ns) = recording.locks.first().and_then(|_| core_latency_ns(&topology)) {
        recording.set_core_latency(latency_ns);
    }
    let saved = save(&recording, &folder);
    await_end(&mut running)?;

    let next = outline::next_steps(&recording, &folder.to_string_lossy());
    if arguments.json {
        recording.locks.iter_mut().for_each(|lock| lock.pairs.clear());
        say_json(&recording)?;
    } else {
        note(&format!(
            "\n{}\n",
            terminal::show_on(&std::io::stderr(), &outline::brief(&recording))
        ));
    }
    note(&format!("Report: {}", saved?.display()));
    for (purpose, command) in next {
        note(&format!("{purpose}:\n{command}"));
    }
    Ok(match running.status {
        Some(TERMINATED) if is_timed_out => ExitCode::SUCCESS,
        status => status.map_or(ExitCode::FAILURE, ExitCode::from),
    })
}
