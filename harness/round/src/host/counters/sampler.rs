//! Interrupts a worker with a signal now and then, and tallies what it was doing.
//!
//! Samples arrive as signals, not through a ring buffer, since the handler must read the worker's
//! note at that moment.
//!
//! | Method | Raises the signal | Used when |
//! |---|---|---|
//! | `cycles` | perf, on the PMU | It delivers samples |
//! | `cpu-clock` | perf, in software | There is no PMU |
//! | `timer` | A POSIX timer (x86-64 and arm64) | perf is refused. It briefly wakes sleepers, in those slices only. |
//!
//! Each worker is sampled about 2,000 times a second, falling to 100 as threads are added. A signal
//! stalls a holder for some microseconds, which adds a point or two to `spin`.
//!
//! Our locks mark their own slow paths. For std, pthread, parking_lot and crossbeam, the sampling
//! slices try the lock first, and count the blocking call as waiting. So they do for a plugin that
//! has the try functions. One that lacks them has too high a `spin`.

use super::event::Event;
use crate::host::activity::{self, Activity};
use crate::host::timer::{ThreadTimer, catch, checked};
use contend_results::Method;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

/// What perf sends unless told otherwise.
const SIGNAL: libc::c_int = libc::SIGIO;
/// Turns a period into cycles. It only has to be near: shares are ratios of samples.
const CYCLES_PER_NS: f64 = 2.5;

/// User-mode samples of each [`Activity`].
pub type Samples = [u64; 4];

/// Whether samples count. They do only while a window is open.
static OPEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SAMPLES: [AtomicU64; 4] = const { [const { AtomicU64::new(0) }; 4] };
}

// Relaxed throughout: the tallies are the thread's own, and a sample more or less at
// the window's edge is no matter.
extern "C" fn on_signal(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: with `SA_SIGINFO`, this is the interrupted thread's context.
    if OPEN.load(Relaxed) && in_system_call(unsafe { &*context.cast() }) != Some(true) {
        SAMPLES.with(|samples| samples[activity::current()].fetch_add(1, Relaxed));
    }
}

/// How many samples had found the calling thread waiting, at some moment.
pub struct WaitSamples(u64);

// Relaxed throughout: as in the handler.
impl WaitSamples {
    /// The calling thread's count at present.
    #[inline]
    pub fn now() -> Self {
        WaitSamples(SAMPLES.with(|samples| samples[Activity::Waiting as usize].load(Relaxed)))
    }

    /// Counts the samples since that moment as the lock's own path: there was nobody to wait for.
    #[inline]
    pub fn unmark_since(self) {
        let since = Self::now().0 - self.0;
        if since > 0 {
            SAMPLES.with(|samples| {
                samples[Activity::Waiting as usize].fetch_sub(since, Relaxed);
                samples[Activity::Locking as usize].fetch_add(since, Relaxed);
            });
        }
    }
}

/// Whether the signal was waiting for a system call to end, or has interrupted one.
#[cfg(target_arch = "x86_64")]
fn in_system_call(context: &libc::ucontext_t) -> Option<bool> {
    // `syscall` leaves its return address in RCX. A restart steps back its two bytes.
    let register = |index| context.uc_mcontext.gregs[index as usize];
    Some(matches!(register(libc::REG_RCX).wrapping_sub(register(libc::REG_RIP)), 0 | 2))
}

#[cfg(target_arch = "aarch64")]
fn in_system_call(context: &libc::ucontext_t) -> Option<bool> {
    const SVC: u32 = 0xD400_0001;
    let next = context.uc_mcontext.pc as usize as *const u32;
    // SAFETY: the thread was about to execute `next`, so its page is mapped.
    Some(unsafe { *next == SVC || (!next.addr().is_multiple_of(4096) && *next.sub(1) == SVC) })
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn in_system_call(_: &libc::ucontext_t) -> Option<bool> {
    None
}

/// Samples the thread that started it, until dropped.
#[expect(dead_code, reason = "each is kept only until it is dropped")]
pub(crate) enum Sampler {
    Perf(perf_event::Counter),
    Timer(ThreadTimer),
}

impl Sampler {
    /// The time between one worker's samples. A signal stalls its thread for some
    /// microseconds, and under a FIFO lock everybody else too, so the more threads, the
    /// rarer. It varies at random, so as to keep step with no workload.
    ///
    /// perf's clocks run only while the thread does, so their period shrinks with the
    /// share of the time that it is `busy`. A sleeper would otherwise never reach one.
    pub fn period_ns(method: Method, threads: usize, busy: f64) -> f64 {
        let hertz = (4000.0 / threads as f64).clamp(100.0, 2000.0);
        let running = if method == Method::Timer { 1.0 } else { busy.min(1.0) };
        (running * 1e9 / hertz).max(100e3) * (0.9 + 0.2 * fastrand::f64())
    }

    /// Starts sampling the calling thread, which is pinned to `cpu`.
    pub fn start(method: Method, cpu: usize, period_ns: f64) -> io::Result<Self> {
        // SAFETY: the handler touches only atomics that need no initialising.
        unsafe { catch(SIGNAL, on_signal) }?;
        activity::mark(Activity::Outside);
        match method {
            Method::Cycles => Self::perf(&Event::cycles(), cpu, period_ns * CYCLES_PER_NS),
            Method::CpuClock => Self::perf(&Event::cpu_clock(), cpu, period_ns),
            Method::Timer => Self::timer(period_ns),
        }
    }

    fn perf(event: &Event, cpu: usize, period: f64) -> io::Result<Self> {
        // From `asm-generic/fcntl.h`.
        const F_SETOWN_EX: libc::c_int = 15;
        const F_OWNER_TID: libc::c_int = 0;
        let mut builder = event.builder(cpu, false)?;
        builder.sample_period(period as u64);
        let mut counter = builder.build()?;
        let thread = rustix::thread::gettid().as_raw_nonzero().get();
        // SAFETY: the descriptor is open, and two integers are a `struct f_owner_ex`.
        unsafe {
            checked(libc::fcntl(counter.as_raw_fd(), F_SETOWN_EX, &[F_OWNER_TID, thread]))?;
            checked(libc::fcntl(counter.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC))?;
        }
        counter.enable()?;
        Ok(Sampler::Perf(counter))
    }

    /// A timer on the thread's CPU time would fire only at the scheduler's tick, in step
    /// with round numbers of milliseconds. This one follows the wall clock, so it also
    /// finds the thread asleep; those samples are dropped.
    fn timer(period_ns: f64) -> io::Result<Self> {
        if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let (timer, period) = (ThreadTimer::new(SIGNAL)?, Duration::from_nanos(period_ns as u64));
        timer.set(period, period);
        Ok(Sampler::Timer(timer))
    }

    /// Has every thread's samples count, or not.
    pub fn open(open: bool) {
        OPEN.store(open, Relaxed);
    }

    /// Stops, and gives the calling thread's samples.
    pub fn finish(self) -> Samples {
        drop(self);
        SAMPLES.with(|samples| samples.each_ref().map(|count| count.swap(0, Relaxed)))
    }

    /// The best method that delivers samples to the calling thread, which is pinned to
    /// `cpu`. A virtual PMU may open an event and never raise it.
    pub fn choose(cpu: usize) -> Option<Method> {
        let delivers = |&method: &Method| {
            let Ok(sampler) = Self::start(method, cpu, 250e3) else { return false };
            let arrived =
                || SAMPLES.with(|samples| samples[Activity::Outside as usize].load(Relaxed));
            let start = Instant::now();
            while arrived() < 3 && start.elapsed() < Duration::from_millis(200) {
                (0..10_000).for_each(|step| _ = std::hint::black_box(step));
            }
            sampler.finish()[Activity::Outside as usize] >= 3
        };
        Self::open(true);
        let method = [Method::Cycles, Method::CpuClock, Method::Timer].into_iter().find(delivers);
        Self::open(false);
        method
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_seldom_runs_is_sampled_within_its_running_time() {
        assert!(Sampler::period_ns(Method::Cycles, 256, 0.02) < 0.02 * 40e6 / 3.0);
        assert!(Sampler::period_ns(Method::Timer, 256, 0.02) > 8e6);
    }
}
