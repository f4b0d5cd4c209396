//! Tells a signal that was sent to this process from one that was sent to its whole group.
//!
//! The kernel describes the two alike. So a second process waits in the group with those signals
//! blocked, and is asked whether it has the same one pending.

use rustix::process::{Pid, Signal};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// It ends when this is dropped, or when this process dies.
pub struct Witness {
    pub pid: Pid,
    line: UnixStream,
}

/// Takes the signal of this `number` if it is pending, and says whether it was.
fn take_pending(number: i32) -> bool {
    // SAFETY: zeros are a set of signals, and the calls use only what they are given.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, number);
        libc::sigtimedwait(&set, std::ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 })
            == number
    }
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        unsafe extern "C" {
            static program_invocation_name: *mut u8;
        }
        let (line, mut own_line) = UnixStream::pair()?;
        let command_bytes = std::fs::read("/proc/self/cmdline")?.len();
        // A child that sends no signal when it ends is not one that `wait` waits for.
        // SAFETY: with no flags this is a fork. The child takes no lock and allocates nothing.
        let pid = unsafe { libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) };
        if pid != 0 {
            let pid = Pid::from_raw(pid.max(0) as i32).ok_or_else(io::Error::last_os_error)?;
            // It answers once it has blocked the signals.
            (&line).read_exact(&mut [0])?;
            return Ok(Witness { pid, line });
        }
        // SAFETY: the descriptor is this process's copy, and the arguments lie together, from the first on.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
            libc::close(line.as_raw_fd());
            // `pkill contend` must not reach it, or that would seem to be for the group.
            libc::prctl(libc::PR_SET_NAME, c"signal witness".as_ptr());
            program_invocation_name.write_bytes(0, command_bytes);
        }
        let mut byte = [0];
        while own_line.write_all(&byte).and_then(|()| own_line.read_exact(&mut byte)).is_ok() {
            byte = [take_pending(byte[0].into()).into()];
        }
        // SAFETY: it runs none of the parent's destructors.
        unsafe { libc::_exit(0) }
    }

    /// Whether the whole group has had this `signal` since it was last asked.
    pub fn has_had(&mut self, signal: Signal) -> bool {
        let mut byte = [signal.as_raw() as u8];
        self.line.write_all(&byte).and_then(|()| self.line.read_exact(&mut byte)).is_ok()
            && byte == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: it is this process's own child, which has not been waited for.
        unsafe {
            libc::kill(self.pid.as_raw_nonzero().get(), libc::SIGKILL);
            libc::waitpid(self.pid.as_raw_nonzero().get(), std::ptr::null_mut(), libc::__WCLONE);
        }
    }
}
