//! Why each clear loser lost. Its gap to the winner is the sum of the differences in the parts
//! of an operation, and its cause names those that make most of it, with the counts that bear on them.
//!
//! - The winner is the best contender that has no weaker contract. Only that one is set against a
//!   weaker one.
//! - A part is named only if its difference is a fifth of the gap and beyond both margins. It must
//!   also be beyond what `none` has of that part, and beyond any clear difference between the
//!   baseline and its `+control` copy.
//! - A part whose margin is a quarter of it or more is given as "about" so much.
//! - Spinning and moving lines are named together where their sum is clear and the samples cannot
//!   divide it.
//! - With more threads than CPUs, whatever a thread does on a CPU makes the others wait for one.
//!   The gap is then in each CPU's time, and `preempted` is never the cause.
//! - A suite's own mechanism comes first: more failed transactions, more misses, smaller batches
//!   for each flush, or dearer drops.
//! - Under `--goal cpu`, only parts on a CPU count. With `--rate` too, none is named: `kernel` then
//!   includes the readings of the CPU clock. Under `--goal p99`, the sentence gives the two figures
//!   alone, since the parts are of a mean.
//! - An unsteady contender has no verdict. It gets a cause only if its whole interval is under 0.9,
//!   and the sentence says that it never settled.

mod counts;
mod gap;

pub use counts::{Count, Counts, Finding, Pair};
pub use gap::{Amount, Gap, LargestParts, Remainder, Sink};

use super::field::Field;
use super::goal::Goal;
use super::parts::Part;
use super::record::Record;
use std::collections::HashSet;

/// A loser's share of misses, or of failures, must exceed the winner's by this to be named.
const LEAST_EXCESS_SHARE: f64 = 0.1;

/// How a contender lost to another.
pub enum Cause {
    /// It all but stopped, and spun for this share of its CPU time, if that was most of it.
    Collapse(Option<f64>),
    /// It could not keep up with the offered rate.
    Saturation,
    /// Its p99 is longer. The parts explain a mean, and need not be those of a tail.
    Tail,
    /// Its operations take longer, for a reason that one of the suite's metrics shows.
    Mechanism(Gap, Mechanism),
    /// Its operations take longer, and only their parts and these counts say why.
    Slower(Gap, Counts),
}

/// A metric that explains a gap, with the loser's figure and the winner's.
pub enum Mechanism {
    /// The share of transactions that fail.
    Failures([f64; 2]),
    /// The share of lookups that miss.
    Misses([f64; 2]),
    /// The commits for each flush.
    Batches([f64; 2]),
    /// The time to drop a relation.
    Drops([f64; 2]),
}

/// For each record of `point` that clearly lost, the winner and the cause.
pub fn of_losers(point: &[Record]) -> Vec<Option<(&Record, Cause)>> {
    let (full, all) = (Field::advisable(point, &HashSet::new()), Field::of(point, |_| true));
    let baseline = all.members().first().copied().filter(|first| first.id == point[0].id);
    let winners: Vec<_> = [full.leader(), all.leader(), baseline].into_iter().flatten().collect();
    let cause = |loser: &Record| {
        all.members().iter().find(|member| member.id == loser.id)?;
        let beats = |winner: &&&Record| winner.id != loser.id && all.loses(loser, winner);
        winners.iter().find(beats).map(|&winner| (winner, between(loser, winner, point)))
    };
    point.iter().map(cause).collect()
}

fn between(loser: &Record, winner: &Record, point: &[Record]) -> Cause {
    if loser.throughput.collapsed {
        Cause::Collapse(loser.spin_share().filter(|&share| share > 0.5))
    } else if loser.is_overwhelmed() {
        Cause::Saturation
    } else if let Some(gap) = Gap::between(loser, winner, point) {
        match mechanism(loser, winner, &gap) {
            Some(mechanism) => Cause::Mechanism(gap, mechanism),
            None => {
                let counts = Counts::of(&gap, loser, winner);
                Cause::Slower(gap, counts)
            }
        }
    } else {
        Cause::Tail
    }
}

/// What the suite's own metrics show, if that is why there is a `gap`.
fn mechanism(loser: &Record, winner: &Record, gap: &Gap) -> Option<Mechanism> {
    let metric = |key: &str| {
        Some([(*loser.observed.metrics.get(key)?)?, (*winner.observed.metrics.get(key)?)?])
    };
    let excess = |key| metric(key).filter(|[ours, theirs]| ours - theirs > LEAST_EXCESS_SHARE);
    // Flushes come one at a time, so throughput follows the size of a batch.
    let lag = loser.thread_ns_per_op()? / winner.thread_ns_per_op()?;
    let batches = metric("flushes_per_sec")
        .and(metric("batch_size"))
        .filter(|[ours, theirs]| (theirs / ours).ln() > (0.6 * lag.ln()).max(0.03))
        .filter(|_| loser.standing.goal == Goal::Throughput);
    let drops = metric("drop_ns")
        .filter(|[ours, theirs]| *ours > 2.0 * theirs && gap.is_mostly(Part::Lock));
    (excess("failed_ratio").map(Mechanism::Failures))
        .or(excess("miss_ratio").map(Mechanism::Misses))
        .or(batches.map(Mechanism::Batches))
        .or(drops.map(Mechanism::Drops))
}
