//! Child processes that never outlive us.

use contend_results::{Error, Result};
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A child in a process group of its own, so that Ctrl-C is ours to pass on. It is
/// stopped when this is dropped.
pub struct Process {
    name: String,
    child: Child,
    /// All that it has printed.
    output: std::fs::File,
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self> {
        let name = std::path::Path::new(command.get_program())
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        // libpq would take its server, and initdb its folder, from these.
        for (variable, _) in std::env::vars_os()
            .filter(|(variable, _)| variable.as_encoded_bytes().starts_with(b"PG"))
        {
            command.env_remove(variable);
        }
        // SAFETY: the closure makes only system calls, which are safe after a fork.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGQUIT);
                // A shell ignores it in a background job, and that would be inherited.
                libc::signal(libc::SIGQUIT, libc::SIG_DFL);
                // `kill -QUIT` must leave no core file.
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                Ok(())
            })
        };
        let mut start = || -> io::Result<_> {
            let output = tempfile::tempfile()?;
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
            Ok((command.env("LC_ALL", "C").process_group(0).spawn()?, output))
        };
        let (child, output) = start().map_err(|error| {
            Error::Host(format!("cannot run {}: {error}. Under root, servers run as the user nobody, who must be able to.", command.get_program().display()))
        })?;
        Ok(Process { name, child, output })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it printed, once it has ended. If it failed, that is the error.
    pub fn outcome(&mut self) -> Result<Option<String>> {
        let Some(status) = self.child.try_wait().map_err(|error| Error::Host(error.to_string()))?
        else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        // What cannot be read back is left out.
        let _ = self.output.rewind().and_then(|()| self.output.read_to_end(&mut bytes));
        let printed = String::from_utf8_lossy(&bytes).into_owned();
        let lines: Vec<_> = printed.lines().collect();
        match status.success() {
            true => Ok(Some(printed)),
            false => Err(Error::Host(format!(
                "{} failed ({status}):\n{}",
                self.name,
                lines[lines.len().saturating_sub(30)..].join("\n")
            ))),
        }
    }

    /// Sends it `signal`, and gives it ten seconds to end.
    pub fn end_with(&mut self, signal: i32) {
        let start = std::time::Instant::now();
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: takes no pointers, and the process is our own unreaped child.
            unsafe { libc::kill(self.child.id() as i32, signal) };
        }
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed().as_secs() < 10 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    /// The lines that it has printed so far that hold one of `words`.
    pub fn lines_with(&self, words: &[&str]) -> Vec<String> {
        // Opened afresh, so as not to move the offset at which it writes.
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&self.output));
        let bytes = std::fs::read(path).unwrap_or_default();
        let printed = String::from_utf8_lossy(&bytes);
        let found = printed.lines().filter(|line| words.iter().any(|word| line.contains(word)));
        found.map(String::from).collect()
    }
}

impl Drop for Process {
    /// To a postmaster, SIGQUIT is an immediate shutdown, which takes its backends with it.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: takes no pointers, and the group is that of our own unreaped child.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGQUIT) };
            let _ = self.child.wait();
        }
    }
}
