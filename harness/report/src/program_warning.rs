//! What a reader must know of figures that come from a real program.

use super::format::{counted, nanoseconds, percent, quantity};
use serde::{Serialize, Serializer};
use std::fmt;

/// A warning about a server under pgbench, a profile or a replay. In JSON it is its sentence.
#[derive(Clone)]
pub enum ProgramWarning {
    /// This `share` of a server's transactions failed.
    FailedTransactions { variant: String, clients: usize, share: f64 },
    /// Connecting to a server took much of a run.
    SlowConnecting { variant: String, clients: usize, seconds: f64, run_seconds: u64 },
    /// A server could not be profiled, for this reason.
    NoProfile(String),
    /// The kernel could not be sampled.
    KernelInferred,
    /// The profiler lost so many records.
    LostRecords(u64),
    /// A profile has only so many samples.
    FewSamples(u64),
    /// This `share` of all samples fell in a file where it has no symbols.
    Unnamed { file: String, share: f64, why: NoSymbols },
    /// The command that was profiled failed.
    CommandFailed,
    /// A replay's baseline and the recorded lock were taken at other `rates`, on so many `cpus`.
    UnlikeRecording { baseline: String, lock: String, rates: [f64; 2], cpus: [usize; 2] },
    /// A lock is held for so great a `share` of the time that no algorithm could do much better.
    HeldTooLong { lock: String, share: f64, hold_ns: f64 },
}

/// Why some code in a file has no name.
#[derive(Clone, Copy)]
pub enum NoSymbols {
    Stripped,
    Uncovered,
    Replaced,
    Unreadable,
}

impl ProgramWarning {
    /// Whether `other` says the same of a profile, but for its figures.
    pub fn repeats(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unnamed { file, .. }, Self::Unnamed { file: other, .. }) => file == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for ProgramWarning {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::FailedTransactions { variant, clients, share } => write!(
                to,
                "Under {variant} with {}, {} of transactions failed, by deadlock or a serialisation \
                 failure. Its rate counts only the others.",
                counted(*clients, "client"),
                if *share < 0.01 { "under 1%".into() } else { percent(*share) }
            ),
            Self::SlowConnecting { variant, clients, seconds, run_seconds } => write!(
                to,
                "Connecting {clients} clients to {variant} took up to {seconds:.1} s of a run of \
                 {run_seconds} s, which left little to time. Raise --time."
            ),
            Self::NoProfile(reason) => write!(to, "No s_lock or LWLock shares: {reason}"),
            Self::KernelInferred => to.write_str(
                "The kernel could not be sampled, so its share is what remains of the CPU time, and blocked \
                 threads have no callers. `sudo sysctl kernel.perf_event_paranoid=1` allows it. For PostgreSQL, \
                 `contend profile --db` shows the waits without that.",
            ),
            Self::LostRecords(lost) => write!(
                to,
                "{lost} records were lost, because the profiler could not keep up. Its shares may be off."
            ),
            Self::FewSamples(samples) => write!(
                to,
                "With {samples} samples, a share may be off by five points or more. Sample for longer."
            ),
            Self::Unnamed { file, share, why } => {
                let (state, remedy) = match why {
                    NoSymbols::Stripped => ("is stripped", " Install its debug symbols."),
                    NoSymbols::Uncovered => ("has code outside its symbols", ""),
                    NoSymbols::Replaced => ("was replaced, and only root can read the old one", ""),
                    NoSymbols::Unreadable => ("is no file that could be read", ""),
                };
                write!(
                    to,
                    "{file} {state}, and {} of samples fell in its unnamed functions. Some may be locks' \
                     own, whose shares are then an undercount.{remedy}",
                    percent(*share)
                )
            }
            Self::CommandFailed => to.write_str("The command failed."),
            Self::UnlikeRecording { baseline, lock, rates, cpus: [now, then] } => {
                let [replayed, recorded] = rates.map(quantity);
                let cause = match now == then {
                    true => "Other locks, threads with different jobs or another distance between cores may be why".into(),
                    false => format!("Its threads had {}, and these have {now}", counted(*then, "CPU")),
                };
                write!(
                    to,
                    "The replay does not contend as the program did: {baseline} was taken {replayed} times \
                     a second, and {lock} was {recorded} times. {cause}. Trust these ratios less."
                )
            }
            Self::HeldTooLong { lock, share, hold_ns } => write!(
                to,
                "{lock} is held for {} of the time, so no other algorithm can gain more than about {}. \
                 Shorten its hold of {}, take it less often, or split it.",
                percent(*share),
                percent((1.0 / share - 1.0).max(0.01)),
                nanoseconds(*hold_ns)
            ),
        }
    }
}

impl Serialize for ProgramWarning {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
