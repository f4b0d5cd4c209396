//! The parent's side of a round: starts the child, listens, and ends it.
//!
//! The child announces each slice. If the invariant breaks, the child crashes, or nothing moves for
//! 5 s plus three times the slice, the parent ends it, marks that contender `failed` or `stalled`,
//! and repeats the round without it. A contender is also `stalled`, with no figure, if its
//! operations take over 100 ms each and fewer than ten of them end in a window.
//!
//! What the host does is no contender's fault. A round whose process is stopped by a signal is
//! taken again. One that runs out of memory or threads ends the run, and the message names the
//! limit. A child dies with its parent.

use super::protocol::{Failure, Message, Orders, ROUND_ARGUMENT, Round};
use contend_results::{Error, Result, Status};
use contend_round::host::resources::memory_limit;
use crossbeam::channel::{Receiver, RecvTimeoutError, unbounded};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// How often the watchdog looks up. It counts these rather than reading a clock, so
/// that a run suspended with Ctrl-Z is not taken for a stalled one.
const TICK: Duration = Duration::from_millis(100);
/// Silence allowed beyond a slice's own length. `s_lock` may sleep for a second.
const GRACE: Duration = Duration::from_secs(5);
/// Silence allowed while threads start or a contender builds its state.
const SET_UP: Duration = Duration::from_secs(120);

/// How often one round may be suspended and taken again.
const SUSPENSIONS: usize = 10;
/// What Rust prints when the host has no memory to give, before it aborts.
const OUT_OF_MEMORY: &str = "memory allocation of ";

/// A child that is killed and reaped when this is dropped.
struct Supervised(Child);

impl Drop for Supervised {
    fn drop(&mut self) {
        // Both fail only if it has already been reaped.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Supervised {
    /// Whether it has been stopped by a signal, or continued after that, since this was last asked.
    fn was_suspended(&self) -> bool {
        let flags = libc::WSTOPPED | libc::WCONTINUED | libc::WNOHANG;
        // SAFETY: all zeros is a valid `siginfo_t`, whose pid the call sets only if there is news.
        // Without `WEXITED`, the child is not reaped.
        unsafe {
            let mut news: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.0.id(), &mut news, flags) == 0 && news.si_pid() != 0
        }
    }

    /// How it ended. It has closed its pipe, so it is dead or dying; the kill is for one that is not.
    fn ending(&mut self) -> String {
        let _ = self.0.kill();
        self.0.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

/// How one process of a round ended.
enum RoundEnd {
    Finished(Box<Round>),
    Spoiled(Failure),
    /// It was stopped by a signal, so its times mean nothing.
    Suspended,
}

/// What the child is doing, which says whose fault a failure is.
#[derive(Clone, Copy)]
enum Stage {
    Idle,
    Building(usize),
    Running(usize),
}

fn spawn() -> io::Result<Supervised> {
    // This name still finds the running program after a rebuild has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0(std::env::args_os().next().unwrap_or_default()).arg(ROUND_ARGUMENT);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Loading hwloc's plugins would take a quarter of a round's start, and a round needs none.
    command.env("HWLOC_PLUGINS_PATH", "/dev/null");
    let parent = std::process::id();
    let tie_to_parent = move || {
        // SAFETY: these calls take no pointers.
        unsafe {
            // Ctrl-C reaches the whole process group; the parent decides what ends.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            // If the parent died before this took hold, nobody would send the signal.
            if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) != 0
                || libc::getppid() as u32 != parent
            {
                libc::_exit(1);
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, which are safe after a fork.
    unsafe { command.pre_exec(tie_to_parent) };
    command.spawn().map(Supervised)
}

/// Forwards the lines of `pipe` until it closes.
fn lines_of(pipe: impl io::Read + Send + 'static) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, lines) = unbounded();
    let forward = move || {
        BufReader::new(pipe)
            .split(b'\n')
            .map_while(io::Result::ok)
            .try_for_each(|line| sender.send(line))
    };
    std::thread::Builder::new().spawn(forward)?;
    Ok(lines)
}

/// Runs one round in a fresh process, and gives it with the time that it took. The inner error
/// names a contender to leave out; the outer one ends the run.
pub(super) fn run_round(
    orders: &Orders,
    interrupted: &dyn Fn() -> bool,
) -> Result<Result<(Round, Duration), Failure>> {
    for _ in 0..=SUSPENSIONS {
        let start = Instant::now();
        match attempt(orders, interrupted)? {
            RoundEnd::Finished(round) => return Ok(Ok((*round, start.elapsed()))),
            RoundEnd::Spoiled(failure) => return Ok(Err(failure)),
            RoundEnd::Suspended => {}
        }
    }
    Err(Error::Host(
        "something keeps stopping the process of a round with a signal, such as SIGSTOP".into(),
    ))
}

fn attempt(orders: &Orders, interrupted: &dyn Fn() -> bool) -> Result<RoundEnd> {
    let cannot_start = |error: io::Error| {
        let limit = memory_limit().map(|limit| format!("; {limit}")).unwrap_or_default();
        Error::Host(format!("cannot start a round: {error}{limit}"))
    };
    let mut child = spawn().map_err(cannot_start)?;
    let piped = "all three streams are piped";
    let events = lines_of(child.0.stdout.take().expect(piped)).map_err(cannot_start)?;
    let complaints = lines_of(child.0.stderr.take().expect(piped)).map_err(cannot_start)?;
    let text = serde_json::to_vec(orders).map_err(|error| cannot_start(error.into()))?;
    // If the child has died already, the loop below finds out why.
    let _ = child.0.stdin.take().expect(piped).write_all(&text);

    let (mut activity, mut allowance, mut silence) = (Stage::Idle, SET_UP, Duration::ZERO);
    let mut complaint = Complaint::default();
    let (status, reason) = loop {
        let heard = events.recv_timeout(TICK);
        if interrupted() {
            return Err(Error::Interrupted);
        } else if child.was_suspended() {
            return Ok(RoundEnd::Suspended);
        }
        complaints.try_iter().for_each(|line| complaint.add(&line));
        let event = match heard {
            Ok(line) => serde_json::from_slice(&line),
            Err(RecvTimeoutError::Timeout) if silence < allowance => {
                silence += TICK;
                continue;
            }
            Err(RecvTimeoutError::Timeout) => {
                let seconds = silence.as_secs_f64();
                break (
                    Status::Stalled,
                    format!("no progress for {seconds:.0} s: a deadlock or a lost wake-up"),
                );
            }
            Err(RecvTimeoutError::Disconnected) => {
                std::iter::from_fn(|| complaints.recv_timeout(TICK).ok())
                    .for_each(|line| complaint.add(&line));
                let said =
                    complaint.line.as_ref().map(|line| format!(": {line}")).unwrap_or_default();
                break (Status::Failed, format!("crashed ({}){said}", child.ending()));
            }
        };
        silence = Duration::ZERO;
        match event {
            Ok(Message::Building(contender)) => {
                (activity, allowance) = (Stage::Building(contender), SET_UP)
            }
            Ok(Message::Running(contender, ns)) => {
                activity = Stage::Running(contender);
                allowance = GRACE + 3 * Duration::from_nanos(ns as u64);
            }
            Ok(Message::Idle) => (activity, allowance) = (Stage::Idle, SET_UP),
            Ok(Message::Alive) => {}
            Ok(Message::Broken(reason)) => break (Status::Failed, reason),
            Ok(Message::Fatal(reason)) => return Err(Error::Host(reason)),
            Ok(Message::Finished(round)) => return Ok(RoundEnd::Finished(round)),
            // Cut short by a crash, or printed before the child took over its output.
            Err(_) => {}
        }
    };

    let limit = memory_limit();
    match (activity, complaint.line.filter(|_| complaint.out_of_memory)) {
        // With no limit, a running contender that exhausts memory has a leak of its own.
        (Stage::Running(contender), Some(_)) if limit.is_none() => {
            Ok(RoundEnd::Spoiled(Failure { contender, status, reason }))
        }
        (_, Some(line)) => Err(Error::Host(format!(
            "the host has too little memory for a round ({line}): {}, or choose smaller sizes",
            limit.as_deref().unwrap_or("free some")
        ))),
        (Stage::Building(contender) | Stage::Running(contender), None) => {
            Ok(RoundEnd::Spoiled(Failure { contender, status, reason }))
        }
        (Stage::Idle, None) => {
            let limit = limit.map(|limit| format!("; {limit}")).unwrap_or_default();
            Err(Error::Host(format!("a round failed outside any contender: {reason}{limit}")))
        }
    }
}

/// The line of a child's standard error that best explains its death.
#[derive(Default)]
struct Complaint {
    line: Option<String>,
    out_of_memory: bool,
}

impl Complaint {
    /// Keeps the last line that says something, unless an earlier one has given the cause.
    fn add(&mut self, line: &[u8]) {
        let line: String = String::from_utf8_lossy(line).chars().take(300).collect();
        if !self.out_of_memory && !line.trim().is_empty() && !line.starts_with("note: run with") {
            self.out_of_memory = line.contains(OUT_OF_MEMORY);
            self.line = Some(line);
        }
    }
}
