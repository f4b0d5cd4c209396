//! Runs a command and all that it leaves behind, and passes signals on to them.

use super::witness::Witness;
use crate::inspect::processes::parents;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, set_child_subreaper, wait};
use signal_hook::iterator::Signals;
use std::collections::HashSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Signals that ask a program to end.
const ENDING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::QUIT];
/// Signals that a server may take to mean something else.
const OTHERS: [Signal; 5] = [Signal::HUP, Signal::USR1, Signal::USR2, Signal::ALARM, Signal::WINCH];

/// Signals by which a program crashes.
const CRASHES: [(Signal, &str); 5] = [
    (Signal::SEGV, "SIGSEGV"),
    (Signal::BUS, "SIGBUS"),
    (Signal::ILL, "SIGILL"),
    (Signal::FPE, "SIGFPE"),
    (Signal::ABORT, "SIGABRT"),
];

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are an action, and the call only writes to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether SIGPIPE was ignored when this program began. Relaxed: it is set before there is a second thread.
static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// The loader runs this before Rust's runtime, which ignores SIGPIPE and then resets it in every child.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        IGNORED_SIGPIPE.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    note
};

/// A running command. Processes whose parent ends become children of this one, so a server that
/// puts itself in the background is still followed.
pub struct Running {
    command: Pid,
    signals: Signals,
    /// The command's exit status as a shell gives it, once it has ended.
    pub status: Option<u8>,
    /// The name of the signal with which it crashed, if it did.
    pub crash: Option<&'static str>,
    witness: Witness,
    /// Whether it has been asked to end, so that what it leaves behind must end too.
    is_ending: bool,
    told_to_end: HashSet<Pid>,
}

impl Running {
    fn children(&self) -> Vec<Pid> {
        let own = parents().into_iter().filter(|&(_, parent)| parent == std::process::id());
        own.filter_map(|(child, _)| Pid::from_raw(child as i32))
            .filter(|&child| child != self.witness.pid)
            .collect()
    }

    pub fn start(command: &mut Command) -> io::Result<Self> {
        set_child_subreaper(Some(rustix::process::getpid()))?;
        let passed_on = || ENDING.iter().chain(&OTHERS).map(|one| one.as_raw());
        // The command inherits what was being ignored, though this process stops ignoring it.
        let ignored = passed_on().chain([libc::SIGCHLD]).filter(|&signal| is_ignored(signal));
        let ignored: Vec<_> =
            ignored.chain(IGNORED_SIGPIPE.load(Relaxed).then_some(libc::SIGPIPE)).collect();
        // SAFETY: no handler is installed, here or in the child, and `signal` may be called after a fork.
        unsafe {
            // While SIGCHLD is ignored, the kernel keeps no exit status for us.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            if !ignored.is_empty() {
                command.pre_exec(move || {
                    ignored.iter().for_each(|&signal| _ = libc::signal(signal, libc::SIG_IGN));
                    Ok(())
                });
            }
        }
        let (witness, signals) = (Witness::start()?, Signals::new(passed_on())?);
        let child = command.spawn()?;
        Ok(Running {
            command: Pid::from_child(&child),
            signals,
            status: None,
            crash: None,
            witness,
            is_ending: false,
            told_to_end: HashSet::new(),
        })
    }

    /// Asks the command to end, as `kill` would.
    pub fn terminate(&mut self) {
        self.is_ending = true;
        self.told_to_end.insert(self.command);
        if self.status.is_none() {
            // It can fail only if the process has become another user's, which then goes on.
            let _ = kill_process(self.command, Signal::TERM);
        }
    }

    fn pass_on(&mut self, signal: Signal) {
        self.is_ending |= ENDING.contains(&signal);
        let was_for_group = self.witness.has_had(signal);
        let was_told = |&child: &Pid| {
            was_for_group && rustix::process::getpgid(Some(child)) == Ok(rustix::process::getpgrp())
        };
        let receivers = if self.status.is_none() { vec![self.command] } else { self.children() };
        for child in receivers.into_iter().filter(|child| !was_told(child)) {
            let _ = kill_process(child, signal);
        }
    }

    /// Does what is due, and tells whether any process is left.
    pub fn poll(&mut self) -> io::Result<bool> {
        for caught in self.signals.pending().collect::<Vec<_>>() {
            if let Some(signal) = Signal::from_named_raw(caught) {
                self.pass_on(signal);
            }
        }
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) if child == self.command => {
                    let crash = CRASHES
                        .iter()
                        .find(|crash| Some(crash.0.as_raw()) == status.terminating_signal());
                    self.crash = crash.map(|crash| crash.1);
                    let by_signal = status.terminating_signal().map(|signal| 128 + signal);
                    self.status = status.exit_status().or(by_signal).map(|code| code as u8);
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => break,
                Err(Errno::CHILD) => return Ok(false),
                Err(error) => return Err(error.into()),
            }
        }
        if self.is_ending && self.status.is_some() {
            for child in self.children().into_iter().filter(|&child| self.told_to_end.insert(child))
            {
                let _ = kill_process(child, Signal::TERM);
            }
        }
        Ok(true)
    }
}
