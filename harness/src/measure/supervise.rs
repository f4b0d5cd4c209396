//! The parent's side of a round: starts the child, listens, and ends it.

use super::child::ROUND_ARGUMENT;
use super::protocol::{Conditions, Event, Orders, Slice};
use crate::error::{Error, Result};
use crate::plan::timing::Pass;
use crate::results::Status;
use crossbeam::channel::{Receiver, RecvTimeoutError, unbounded};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// How often the watchdog looks up. It counts these rather than reading a clock, so
/// that a run suspended with Ctrl-Z is not taken for a stalled one.
const TICK: Duration = Duration::from_millis(100);
/// Silence allowed beyond a slice's own length. `s_lock` may sleep for a second.
const GRACE: Duration = Duration::from_secs(5);
/// Silence allowed while threads start or a contender builds its state.
const SET_UP: Duration = Duration::from_secs(120);

/// What a finished round measured.
#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    /// Each slice, after its contender's index.
    pub slices: Vec<(usize, Slice)>,
    pub conditions: Conditions,
}

/// A contender that spoiled a round.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub contender: usize,
    pub status: Status,
    pub reason: String,
}

/// A child that is killed and reaped when this is dropped.
struct Supervised(Child);

impl Drop for Supervised {
    fn drop(&mut self) {
        // Both fail only if it has already been reaped.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn spawn() -> io::Result<Supervised> {
    // This name still finds the running program after a rebuild has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0(std::env::args_os().next().unwrap_or_default()).arg(ROUND_ARGUMENT);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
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

/// Runs one round in a fresh process. The inner error names a contender to leave
/// out; the outer one ends the run.
pub(crate) fn run_round(
    orders: &Orders,
    interrupted: &dyn Fn() -> bool,
) -> Result<Result<Round, Failure>> {
    let cannot_start = |error: io::Error| Error::Host(format!("cannot start a round: {error}"));
    let mut child = spawn().map_err(cannot_start)?;
    let piped = "all three streams are piped";
    let events = lines_of(child.0.stdout.take().expect(piped)).map_err(cannot_start)?;
    let complaints = lines_of(child.0.stderr.take().expect(piped)).map_err(cannot_start)?;
    let text = serde_json::to_vec(orders).map_err(|error| cannot_start(error.into()))?;
    // If the child has died already, the loop below finds out why.
    let _ = child.0.stdin.take().expect(piped).write_all(&text);

    let slice_allowance = GRACE
        + 3 * Duration::from_nanos(
            (orders.timing.warm_ns + orders.timing.window_of(Pass::Sampling)) as u64,
        );
    let mut round = Round::default();
    let (mut current, mut allowance, mut silence) = (None, SET_UP, Duration::ZERO);
    let mut last_complaint = None;
    let (status, reason) = loop {
        let heard = events.recv_timeout(TICK);
        if interrupted() {
            return Err(Error::Interrupted);
        }
        last_complaint = complaints.try_iter().last().or(last_complaint);
        let event = match heard {
            Ok(line) => serde_json::from_slice(&line),
            Err(RecvTimeoutError::Timeout) if silence < allowance => {
                silence += TICK;
                continue;
            }
            Err(RecvTimeoutError::Timeout) => {
                break (
                    Status::Stalled,
                    format!(
                        "no progress for {:.0} s: a deadlock or a lost wake-up",
                        silence.as_secs_f64()
                    ),
                );
            }
            Err(RecvTimeoutError::Disconnected) => {
                last_complaint = std::iter::from_fn(|| complaints.recv_timeout(TICK).ok())
                    .last()
                    .or(last_complaint);
                break (Status::Failed, describe_death(&mut child, last_complaint));
            }
        };
        silence = Duration::ZERO;
        match event {
            Ok(Event::Building(contender)) => (current, allowance) = (Some(contender), SET_UP),
            Ok(Event::Running(contender)) => {
                (current, allowance) = (Some(contender), slice_allowance)
            }
            Ok(Event::Idle) => (current, allowance) = (None, SET_UP + slice_allowance),
            Ok(Event::Alive) => {}
            Ok(Event::Measured(slice)) => {
                round.slices.extend(current.map(|contender| (contender, *slice)))
            }
            Ok(Event::Broken(reason)) => break (Status::Failed, reason),
            Ok(Event::Fatal(reason)) => return Err(Error::Host(reason)),
            Ok(Event::Finished(conditions)) => return Ok(Ok(Round { conditions, ..round })),
            // Cut short by a crash, or printed before the child took over its output.
            Err(_) => {}
        }
    };
    match current {
        Some(contender) => Ok(Err(Failure { contender, status, reason })),
        None => Err(Error::Host(format!("a round failed outside any contender: {reason}"))),
    }
}

fn describe_death(child: &mut Supervised, last_complaint: Option<Vec<u8>>) -> String {
    // It has closed its pipe, so it is dead or dying; the kill is for one that is not.
    let _ = child.0.kill();
    let ending = child.0.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
    match last_complaint {
        Some(line) => format!(
            "crashed ({ending}): {}",
            String::from_utf8_lossy(&line).chars().take(300).collect::<String>()
        ),
        None => format!("crashed ({ending})"),
    }
}
