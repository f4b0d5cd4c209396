//! The scheduler's accounts of a thread, which need no privilege.
//!
//! `getrusage` would serve only the calling thread, and it smooths the split between
//! user and system time over the thread's whole life, across contenders. These are
//! the raw figures behind it.

use crate::host::procfs::{labelled_number, read_setting};

/// A thread's CPU-time clocks, as in the kernel's `posix-timers_types.h`.
#[derive(Clone, Copy)]
enum CpuClock {
    /// User and system time, sampled at each scheduler tick.
    Ticked = 0,
    /// User time, likewise.
    User = 1,
    /// All time, exactly.
    Exact = 2,
}

/// One thread's accounts, readable from any thread of the process.
pub(super) struct SchedulerClocks {
    thread: libc::pid_t,
}

/// A thread's totals so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SchedulerTotals {
    pub cpu_ns: u64,
    /// Scheduler ticks that found it running, and those that found it in user mode.
    pub ticks: u64,
    pub user_ticks: u64,
    /// Time spent ready to run without a CPU, if the kernel keeps that.
    pub queued_ns: Option<u64>,
    /// Without privileges, perf's event for these opens and reads 0.
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    /// Whether it is blocked now.
    pub asleep: bool,
}

impl SchedulerClocks {
    pub fn of_this_thread() -> Self {
        // SAFETY: takes no arguments and cannot fail.
        SchedulerClocks { thread: unsafe { libc::gettid() } }
    }

    fn clock(&self, clock: CpuClock) -> Option<u64> {
        const PER_THREAD: libc::clockid_t = 4;
        nanoseconds(
            libc::clock_gettime,
            (!self.thread << 3) | PER_THREAD | clock as libc::clockid_t,
        )
    }

    pub fn totals(&self) -> Option<SchedulerTotals> {
        let file = |name| read_setting(format!("/proc/self/task/{}/{name}", self.thread));
        let status = file("status")?;
        let tick_ns = nanoseconds(libc::clock_getres, libc::CLOCK_MONOTONIC_COARSE)?.max(1);
        Some(SchedulerTotals {
            queued_ns: file("schedstat").and_then(|times| times.split(' ').nth(1)?.parse().ok()),
            voluntary_switches: labelled_number(&status, "voluntary_ctxt_switches:")?,
            involuntary_switches: labelled_number(&status, "nonvoluntary_ctxt_switches:")?,
            asleep: !status.contains("State:\tR"),
            user_ticks: self.clock(CpuClock::User)? / tick_ns,
            ticks: self.clock(CpuClock::Ticked)? / tick_ns,
            cpu_ns: self.clock(CpuClock::Exact)?,
        })
    }
}

type ClockCall = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

fn nanoseconds(call: ClockCall, clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `call` is `clock_gettime` or `clock_getres`, which fill the live `timespec`.
    (unsafe { call(clock, &mut time) } == 0)
        .then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeping_counts_as_a_context_switch() {
        let accounts = SchedulerClocks::of_this_thread();
        let before = accounts.totals().unwrap();
        (0..20).for_each(|_| std::thread::sleep(std::time::Duration::from_millis(2)));
        let after = accounts.totals().unwrap();
        // A sleep whose timer fires before the thread has left the CPU switches nothing.
        assert!(after.voluntary_switches >= before.voluntary_switches + 10);
        assert!(after.cpu_ns > before.cpu_ns && !after.asleep);
    }
}
