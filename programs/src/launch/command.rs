//! Runs a command and all that it leaves behind, and passes signals on to them.

use crate::inspect::processes::parents;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, set_child_subreaper, wait};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};
use std::collections::HashSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Signals that ask a program to end.
const ENDING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::QUIT];
/// Signals that a server may take to mean something else.
const OTHERS: [Signal; 5] = [Signal::HUP, Signal::USR1, Signal::USR2, Signal::ALARM, Signal::WINCH];

/// A running command. Processes whose parent ends become children of this one, so a server that
/// puts itself in the background is still followed.
pub struct Running {
    command: Pid,
    signals: SignalsInfo<WithRawSiginfo>,
    /// The command's exit status as a shell gives it, once it has ended.
    pub status: Option<u8>,
    /// Whether it has been asked to end, so that what it leaves behind must end too.
    is_ending: bool,
    told_to_end: HashSet<Pid>,
}

fn children() -> impl Iterator<Item = Pid> {
    let own = parents().into_iter().filter(|&(_, parent)| parent == std::process::id());
    own.filter_map(|(child, _)| Pid::from_raw(child as i32))
}

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        set_child_subreaper(Some(rustix::process::getpid()))?;
        // While SIGCHLD is ignored, the kernel keeps no exit status for us.
        // SAFETY: no handler is installed, here or in the child, and `signal` may be called after a fork.
        unsafe {
            if libc::signal(libc::SIGCHLD, libc::SIG_DFL) == libc::SIG_IGN {
                command.pre_exec(|| {
                    libc::signal(libc::SIGCHLD, libc::SIG_IGN);
                    Ok(())
                });
            }
        }
        let child = command.spawn()?;
        // Only now, since the command must inherit any of them that were being ignored.
        let signals = SignalsInfo::new(ENDING.iter().chain(&OTHERS).map(|one| one.as_raw()))?;
        Ok(Running {
            command: Pid::from_child(&child),
            signals,
            status: None,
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

    fn pass_on(&mut self, signal: Signal, is_from_terminal: bool) {
        self.is_ending |= ENDING.contains(&signal);
        // A terminal has told the whole of our group already.
        let was_told = |&child: &Pid| {
            is_from_terminal
                && rustix::process::getpgid(Some(child)) == Ok(rustix::process::getpgrp())
        };
        let receivers =
            if self.status.is_none() { vec![self.command] } else { children().collect() };
        for child in receivers.into_iter().filter(|child| !was_told(child)) {
            let _ = kill_process(child, signal);
        }
    }

    /// Does what is due, and tells whether any process is left.
    pub fn poll(&mut self) -> io::Result<bool> {
        for caught in self.signals.pending().collect::<Vec<_>>() {
            if let Some(signal) = Signal::from_named_raw(caught.si_signo) {
                self.pass_on(signal, caught.si_code == libc::SI_KERNEL);
            }
        }
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) if child == self.command => {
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
            for child in children().filter(|&child| self.told_to_end.insert(child)) {
                let _ = kill_process(child, Signal::TERM);
            }
        }
        Ok(true)
    }
}
