//! What a reader must know of a trial of locks in a real program.

use super::format::{listed, nanoseconds, percent, ratio};
use std::fmt;

/// A finding of `contend try`.
#[derive(Clone, Debug)]
pub enum TrialWarning {
    /// The program's file shows that its locks cannot be reached, as this says.
    Obstacle(String),
    /// The library was not loaded into this program.
    NotStarted(String),
    /// Some of the program would not have seen a contender, so the trial ended.
    Withdrawn,
    /// The program took no mutex that can be changed.
    NoMutexes,
    /// It took none that has the name which `--lock` gave.
    LockNotSeen(String),
    /// It ended before any turn did.
    TooShort,
    /// Hardly any acquisition had to wait.
    Uncontended,
    /// Each kind of mutex that was left alone, as the words after "mutexes that", with its share of all acquisitions.
    LeftAlone(Vec<(&'static str, f64)>),
    /// So many threads found no tally, of which there are so many.
    TooManyThreads(u32, usize),
    /// These contenders did not fit inside a mutex.
    Apart(Vec<String>),
    /// This contender could not take part, for this reason.
    Unused(String, String),
    /// Contenders that gained, each with the least that some thread kept of its acquisitions.
    Uneven(Vec<(String, f64)>),
    /// The program acquires a mutex in about so many nanoseconds of CPU time, so the library's own code matters.
    Frequent(f64),
    /// Progress is acquisitions.
    ByAcquisitions,
}

impl fmt::Display for TrialWarning {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Obstacle(words) => to.write_str(words),
            Self::NotStarted(program) => write!(
                to,
                "contend's library did not start in {program}, so nothing was changed. File capabilities, a \
                 sandbox or a cleared environment can keep it out."
            ),
            Self::Withdrawn => to.write_str(
                "The program got its own locks back, since it has a sanitizer or another library that wraps them, or \
                 opened a library with RTLD_DEEPBIND. Neither would see a contender. Try a build without that.",
            ),
            Self::NoMutexes => to.write_str(
                "The program took no plain pthread mutex, so there was nothing to change. Rust's, Go's and \
                 PostgreSQL's locks are their own. `contend record` lists the pthread locks of other kinds, and \
                 `contend profile` shows where threads block.",
            ),
            Self::LockNotSeen(name) => write!(
                to,
                "The program took no plain mutex called '{name}', so there was nothing to change. Record this build \
                 again, or leave out --lock."
            ),
            Self::TooShort => to.write_str("The program was busy too briefly for any figure. Let it run for a few seconds."),
            Self::Uncontended => to.write_str(
                "Under 0.1% of acquisitions had to wait, so these ratios are of locks that are free. Give the program \
                 its real threads and load, or look for its limit elsewhere with `contend profile`.",
            ),
            Self::LeftAlone(kinds) => {
                let kinds = kinds.iter().map(|(words, share)| format!("{words} ({})", percent(*share)));
                write!(
                    to,
                    "Some acquisitions were of mutexes that were left alone: those that {}.",
                    listed(&kinds.collect::<Vec<_>>())
                )
            }
            Self::TooManyThreads(count, most) => write!(
                to,
                "{count} threads were not counted, and put the program's own lock back wherever they went. A trial \
                 follows {most} at a time."
            ),
            Self::Apart(names) => write!(
                to,
                "The state of {} does not fit inside a mutex, and had a cache line of its own. In the mutex's \
                 place, beside the program's data, the gain may differ.",
                listed(names)
            ),
            Self::Unused(name, why) => write!(to, "{name} took no part: {why}."),
            Self::Uneven(losses) => {
                let losses = losses.iter().map(|(name, kept)| format!("{} under {name}", ratio(*kept)));
                write!(
                    to,
                    "Do not trust these gains: while all threads together acquired more, one fell to {}. Either it \
                     starves, or another polls under a lock.",
                    listed(&losses.collect::<Vec<_>>())
                )
            }
            Self::Frequent(ns) => write!(
                to,
                "The program acquires a mutex in every {} of CPU time. At that pace the trial's own code slows the \
                 contenders, so a lock that is built into the program may gain more than it does here.",
                nanoseconds(*ns)
            ),
            Self::ByAcquisitions => to.write_str(
                "Progress is acquisitions, which is a false measure if the program polls or retries under a lock. \
                 Calls of `contend_progress()` would count its real work.",
            ),
        }
    }
}
