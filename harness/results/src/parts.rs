//! The parts into which the time of one operation is divided.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Nanoseconds for each [`Part`] of an operation. `None` is a part that could not be measured.
pub type Parts = BTreeMap<Part, Option<f64>>;

/// One way in which a thread spends its time. Every nanosecond is in exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The work between operations and, at an offered rate, the wait for a request.
    Think,
    /// The work inside the lock, or the flush.
    Hold,
    /// What the contender's own code takes when nothing is shared.
    Lock,
    /// The further time that this takes because cache lines had to move.
    Bounce,
    /// Waiting in user mode, after finding the lock taken.
    Spin,
    /// Waiting off the CPU, after finding the lock taken.
    Asleep,
    /// System time.
    Kernel,
    /// Waiting for a CPU.
    Preempted,
}

impl Part {
    /// Every part, in the order in which they are shown.
    pub const ALL: [Part; 8] = [
        Part::Think,
        Part::Hold,
        Part::Lock,
        Part::Bounce,
        Part::Spin,
        Part::Asleep,
        Part::Kernel,
        Part::Preempted,
    ];

    /// The part's key in results, and its heading in tables.
    pub fn name(self) -> &'static str {
        ["think", "hold", "lock", "bounce", "spin", "asleep", "kernel", "preempted"][self as usize]
    }

    /// Its key in `time_share` and `cpu_share`. The parts that have none are together called `other`.
    pub fn share_name(self) -> Option<&'static str> {
        match self {
            Part::Think => Some("outside"),
            Part::Hold => Some("held"),
            Part::Spin | Part::Asleep | Part::Kernel => Some(self.name()),
            Part::Lock | Part::Bounce | Part::Preempted => None,
        }
    }

    /// Whether the thread is running in it, but for work that was given as a sleep.
    pub fn is_on_cpu(self) -> bool {
        !matches!(self, Part::Asleep | Part::Preempted)
    }
}
