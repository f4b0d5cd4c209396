//! Shows a run as it goes, and notices Ctrl-C.

use super::print::note;
use contend_measure::Watcher;
use contend_report::format;
use contend_results::{Error, Result, Run};
use indicatif::{ProgressBar, ProgressStyle};
use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A flag that Ctrl-C, `kill` and a closed terminal set, instead of ending the process.
pub fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::default();
    // SAFETY: with no new action, the call only fills the zeroed one.
    let ignored = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    // Under `nohup`, a hang-up must stay ignored.
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP]
        .into_iter()
        .filter(|&signal| signal != libc::SIGHUP || !ignored(signal))
    {
        let registered = signal_hook::flag::register(signal, Arc::clone(&interrupted));
        registered.map_err(|error| Error::Host(format!("cannot catch Ctrl-C: {error}")))?;
    }
    Ok(interrupted)
}

/// The least time between two lines of progress.
const LINE_GAP: Duration = Duration::from_secs(30);

/// A bar on a terminal; elsewhere, a line at the start of a point, now and then.
pub struct Progress {
    /// Redrawn only between rounds, so that it takes no CPU from one.
    bar: ProgressBar,
    started: Instant,
    planned_seconds: f64,
    /// What a resumed run had done before.
    done_before: OnceCell<f64>,
    points: usize,
    /// When a line was last printed in place of the bar.
    last_line: Cell<Option<Instant>>,
    interrupted: Arc<AtomicBool>,
}

impl Progress {
    pub fn new(run: &Run, points: usize) -> Result<Self> {
        let interrupted = catch_interrupts()?;
        let style =
            ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        Ok(Progress {
            bar: ProgressBar::new(1000).with_style(style),
            started: Instant::now(),
            planned_seconds: run.estimated_seconds,
            done_before: OnceCell::new(),
            points,
            last_line: Cell::new(None),
            interrupted,
        })
    }

    /// The plan's estimate of what remains, corrected by how it has fared so far.
    fn seconds_left(&self, done_seconds: f64) -> f64 {
        // Keeps the first rounds from deciding the correction alone.
        const PRIOR_SECONDS: f64 = 10.0;
        let pace = (self.started.elapsed().as_secs_f64() + PRIOR_SECONDS)
            / (done_seconds - self.done_before.get_or_init(|| done_seconds) + PRIOR_SECONDS);
        (self.planned_seconds - done_seconds).max(0.0) * pace
    }
}

impl Watcher for Progress {
    fn round(&self, point: usize, label: &str, round: usize, done_seconds: f64) {
        let left = format::seconds(self.seconds_left(done_seconds));
        let message = format!("{left} left  [{}/{}] {label}", point + 1, self.points);
        let is_due = self.last_line.get().is_none_or(|last| last.elapsed() > LINE_GAP);
        if self.bar.is_hidden() && round == 0 && is_due {
            self.last_line.set(Some(Instant::now()));
            note(&message);
        }
        self.bar.set_position((1000.0 * done_seconds / self.planned_seconds) as u64);
        self.bar.set_message(match round {
            0 => message,
            _ => format!("{message}, round {round}"),
        });
    }

    fn interrupted(&self) -> bool {
        // Relaxed: the flag carries no other data.
        self.interrupted.load(Relaxed)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
