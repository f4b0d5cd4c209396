//! The scheduler's accounts of a thread, which need no privilege.
//!
//! `getrusage` smooths the split between user and system time over a thread's whole life, across
//! contenders. The clocks here are the raw figures behind it.

use std::fs::File;
use std::io::Read;

/// A thread's CPU-time clocks, as in the kernel's `posix-timers_types.h`.
#[derive(Clone, Copy)]
enum CpuClock {
    /// User and system time, sampled at each scheduler tick.
    Ticked = 0,
    /// User time, sampled at each scheduler tick.
    User = 1,
    /// All time, exactly.
    Exact = 2,
}

impl CpuClock {
    /// The calling thread's reading, in nanoseconds.
    fn read(self) -> Option<f64> {
        const THIS_THREAD: libc::clockid_t = (!0 << 3) | 4;
        nanoseconds(libc::clock_gettime, THIS_THREAD | self as libc::clockid_t)
    }
}

/// The calling thread's CPU time so far: exactly, and as the scheduler's tick sampled it.
pub(crate) fn thread_cpu_time() -> [f64; 2] {
    [CpuClock::Exact, CpuClock::Ticked].map(|clock| clock.read().unwrap_or(0.0))
}

/// The calling thread's exact CPU time so far, in one system call.
pub(crate) fn exact_cpu_time() -> f64 {
    CpuClock::Exact.read().unwrap_or(0.0)
}

/// Asks that the calling thread run as soon as it wakes, though another is spinning on its CPU.
///
/// Since Linux 6.6 a thread that wakes may wait milliseconds for the other's time slice to end. Since
/// 6.12 it need not if its own slice is shorter, which takes no privilege. Earlier kernels ignore this.
pub fn ask_for_prompt_wake_ups() {
    /// The shortest slice that the kernel allows.
    const SLICE_NS: u64 = 100_000;
    // SAFETY: all zeros is a valid `sched_attr`, which the first call fills, up to its size.
    unsafe {
        let mut policy: libc::sched_attr = std::mem::zeroed();
        let size = size_of_val(&policy);
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut policy, size, 0) == 0 {
            policy.sched_runtime = SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &policy, 0);
        }
    }
}

/// The scheduler's accounts of a thread, or their growth over a stretch.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchedulerTotals {
    pub cpu_ns: f64,
    /// The scheduler ticks that found the thread running.
    pub ticks: f64,
    /// The ticks that found it in the kernel. Under `nohz_full` this can step back a little.
    pub kernel_ticks: f64,
    /// Time spent ready to run without a CPU, if the kernel keeps that.
    pub queued_ns: Option<f64>,
    /// How often the thread blocked. Without privileges, perf's event for this opens and reads 0.
    pub sleeps: f64,
    /// How often the thread lost its CPU while it could have run.
    pub preemptions: f64,
}

impl SchedulerTotals {
    /// The calling thread's totals. The slow part is read first, and so is not in the others.
    pub(super) fn before_stretch() -> Option<Self> {
        let queued_ns = queued_ns();
        Some(SchedulerTotals { queued_ns, ..Self::quick()? })
    }

    /// The calling thread's totals. The slow part is read last, and so is not in the others.
    pub(super) fn after_stretch() -> Option<Self> {
        let quick = Self::quick()?;
        Some(SchedulerTotals { queued_ns: queued_ns(), ..quick })
    }

    fn quick() -> Option<Self> {
        // SAFETY: all zeros is a valid `rusage`, which the call then fills.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)?
        };
        let tick_ns = nanoseconds(libc::clock_getres, libc::CLOCK_MONOTONIC_COARSE)?.max(1.0);
        let (user_ns, ticked_ns) = (CpuClock::User.read()?, CpuClock::Ticked.read()?);
        Some(SchedulerTotals {
            cpu_ns: CpuClock::Exact.read()?,
            ticks: ticked_ns / tick_ns,
            kernel_ticks: (ticked_ns - user_ns) / tick_ns,
            queued_ns: None,
            sleeps: usage.ru_nvcsw as f64,
            preemptions: usage.ru_nivcsw as f64,
        })
    }

    /// The growth from `before` to these totals.
    pub(super) fn since(self, before: Self) -> Self {
        SchedulerTotals {
            cpu_ns: self.cpu_ns - before.cpu_ns,
            ticks: self.ticks - before.ticks,
            kernel_ticks: self.kernel_ticks - before.kernel_ticks,
            queued_ns: self.queued_ns.zip(before.queued_ns).map(|(now, before)| now - before),
            sleeps: self.sleeps - before.sleeps,
            preemptions: self.preemptions - before.preemptions,
        }
    }
}

/// The calling thread's time on a run queue, which is the second number of its `schedstat`.
fn queued_ns() -> Option<f64> {
    let mut text = [0; 64];
    let length = File::open("/proc/thread-self/schedstat").ok()?.read(&mut text).ok()?;
    str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()
}

type ClockCall = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

fn nanoseconds(call: ClockCall, clock: libc::clockid_t) -> Option<f64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `call` is `clock_gettime` or `clock_getres`, which fill the live `timespec`.
    (unsafe { call(clock, &mut time) } == 0)
        .then_some(time.tv_sec as f64 * 1e9 + time.tv_nsec as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sleeping_counts_as_a_context_switch() {
        let before = SchedulerTotals::before_stretch().unwrap();
        (0..20).for_each(|_| std::thread::sleep(std::time::Duration::from_millis(2)));
        let growth = SchedulerTotals::after_stretch().unwrap().since(before);
        // A sleep whose timer fires before the thread has left the CPU switches nothing.
        assert!(growth.sleeps >= 10.0 && growth.cpu_ns > 0.0);
    }
}
