//! A timer that signals the thread that made it.

use std::io;
use std::time::Duration;

/// A signal handler that is given the interrupted context.
pub type Handler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut libc::c_void);

pub(crate) fn checked(returned: libc::c_int) -> io::Result<()> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Has `handler` catch `signal`, and interrupted system calls start again.
///
/// # Safety
/// `handler` must be safe to run at any point of any thread.
pub unsafe fn catch(signal: libc::c_int, handler: Handler) -> io::Result<()> {
    // SAFETY: all zeros is an empty `sigaction`; the rest is the caller's promise.
    checked(unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, std::ptr::null_mut())
    })
}

/// A POSIX timer on the monotonic clock.
pub struct ThreadTimer(libc::timer_t);

// SAFETY: it is only the kernel's number for the timer.
unsafe impl Send for ThreadTimer {}

impl ThreadTimer {
    /// A timer that is not yet running, and will send `signal` to the calling thread.
    pub fn new(signal: libc::c_int) -> io::Result<Self> {
        let mut timer = std::ptr::null_mut();
        // SAFETY: all zeros is an empty `sigevent`, and both pointers are to live values.
        checked(unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
        })?;
        Ok(ThreadTimer(timer))
    }

    /// Has it fire after `first`, and then every `period`. A `first` of zero stops it.
    pub fn set(&self, first: Duration, period: Duration) {
        let time = |time: Duration| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().into(),
        };
        let setting = libc::itimerspec { it_value: time(first), it_interval: time(period) };
        // SAFETY: the timer exists and the setting is valid, so this cannot fail.
        unsafe { libc::timer_settime(self.0, 0, &setting, std::ptr::null_mut()) };
    }
}

impl Drop for ThreadTimer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.0) };
    }
}
