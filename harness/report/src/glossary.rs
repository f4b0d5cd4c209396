//! The words that the full tables use.

use contend_results::{Run, Source};

const MEASURED: [&str; 9] = [
    "A star marks the advice: a contender that is shown to be within 3% of the best. A tie keeps the baseline.",
    "A ratio is throughput over the baseline's, unless another goal is named. Its interval allows 1% error for the whole table.",
    "A point is one workload at one number of threads. A round is a fresh process, or a stretch of a real program, in which the contenders take turns; a slice is one such turn, of some milliseconds.",
    "In an operation, think and hold are the work that was asked for, outside the lock and inside it. lock is the contender's own code when nothing is shared, and bounce is the further time of moving cache lines.",
    "spin is waiting in user mode (PostgreSQL's s_lock time), asleep is waiting off the CPU, kernel is system time, and preempted is waiting for a CPU. Margins are 95% intervals.",
    "Fairness is 1 when all threads get equal shares. A collapsed contender all but stopped, with more threads than CPUs, and has no precise ratio.",
    "A percentile is n/a with too few waits to tell, and > marks a wait that lasted until its slice ended.",
    "A hand-off passes the lock to another thread. Its time runs from one holder to a next that was already waiting, and cannot be less than the latency between their CPUs.",
    "Core-to-core latency is the time that one cache line takes between the first worker's CPU and the last one's.",
];

const MODELLED: [&str; 3] = [
    "Modelled figures count cache-line transfers in a simulation of MESI, and say nothing of time or of which lock is faster.",
    "A range is over seeds, two rules of arbitration, and whether a read takes a dirty line. A 0 means that no run saw one: a run is short, and misses what is rare, such as cna's change of socket.",
    "In false sharing, a line moves for a word that no other core had used. In true sharing, the word itself is shared.",
];

/// The entries that `run` has a use for.
pub fn of(run: &Run) -> Vec<String> {
    let has = |source| run.results.iter().any(|record| record.source == source);
    let parts = [(Source::Measured, &MEASURED[..]), (Source::Model, &MODELLED[..])];
    let used = parts.into_iter().filter(|&(source, _)| has(source));
    used.flat_map(|(_, entries)| entries).map(|&entry| entry.into()).collect()
}
