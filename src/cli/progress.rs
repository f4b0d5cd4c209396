//! Shows a run as it goes, and notices Ctrl-C.

use super::print::note;
use contend_measure::Watcher;
use contend_report::format;
use contend_results::{Error, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::cell::{Cell, RefCell};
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
    /// The label of the visit that is under way, and when the run should be over at the latest.
    visit: RefCell<(String, Instant)>,
    /// When a line was last printed in place of the bar.
    last_line: Cell<Option<Instant>>,
    interrupted: Arc<AtomicBool>,
}

impl Progress {
    pub fn new() -> Result<Self> {
        let interrupted = catch_interrupts()?;
        let style =
            ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        Ok(Progress {
            bar: ProgressBar::new(1000).with_style(style),
            started: Instant::now(),
            visit: RefCell::new((String::new(), Instant::now())),
            last_line: Cell::new(None),
            interrupted,
        })
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// The time left, and what is being measured.
    fn message(&self) -> String {
        let (label, end) = &*self.visit.borrow();
        let left = end.saturating_duration_since(Instant::now());
        format!("up to {} left  {label}", format::seconds(left.as_secs_f64().max(1.0)))
    }
}

impl Watcher for Progress {
    fn visit(&self, label: &str, left_seconds: f64) {
        self.visit.replace((label.into(), Instant::now() + Duration::from_secs_f64(left_seconds)));
        let is_due = self.last_line.get().is_none_or(|last| last.elapsed() > LINE_GAP);
        if self.bar.is_hidden() && is_due {
            self.last_line.set(Some(Instant::now()));
            note(&self.message());
        }
    }

    fn round(&self) {
        let whole = self.visit.borrow().1 - self.started;
        self.bar.set_position((1000.0 * self.started.elapsed().div_duration_f64(whole)) as u64);
        self.bar.set_message(self.message());
    }

    fn interrupted(&self) -> bool {
        // Relaxed: the flag carries no other data.
        self.interrupted.load(Relaxed)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
