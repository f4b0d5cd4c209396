//! Sleeps that stand for work off the CPU, and a tally of how far they overrun.

use std::cell::Cell;
use std::time::{Duration, Instant};

thread_local! {
    static OVERRUNS: Cell<Overruns> = const { Cell::new(Overruns { sleeps: 0, late_ns: 0 }) };
}

/// How much longer some sleeps took than was asked.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Overruns {
    pub sleeps: u64,
    /// The sum of their overruns.
    pub late_ns: u64,
}

impl Overruns {
    /// The calling thread's overruns in [`sleep_as_work`] since this was last called.
    pub fn take() -> Self {
        OVERRUNS.take()
    }

    /// The mean overrun, which is 0 if there were no sleeps.
    pub fn mean_ns(self) -> f64 {
        self.late_ns as f64 / self.sleeps.max(1) as f64
    }
}

impl std::ops::AddAssign for Overruns {
    fn add_assign(&mut self, other: Self) {
        self.sleeps += other.sleeps;
        self.late_ns += other.late_ns;
    }
}

/// Blocks the calling thread for as nearly `ns` as the kernel can.
pub(crate) fn sleep_precisely(ns: u64) {
    // The kernel lets a sleep run 50 µs over. Zero restores that, for the locks' own sleeps.
    // SAFETY: the call takes no pointers.
    let set_slack = |ns: libc::c_ulong| unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, ns) };
    set_slack(1);
    std::thread::sleep(Duration::from_nanos(ns));
    set_slack(0);
}

/// Sleeps for `ns`, and adds to the calling thread's [`Overruns`].
#[cold]
#[inline(never)]
pub(super) fn sleep_as_work(ns: u64) {
    let start = Instant::now();
    sleep_precisely(ns);
    let late_ns = (start.elapsed().as_nanos() as u64).saturating_sub(ns);
    let mut overruns = OVERRUNS.get();
    overruns += Overruns { sleeps: 1, late_ns };
    OVERRUNS.set(overruns);
}
