//! One sentence for each clear loser. Its gap to the winner is the sum of the differences in
//! the parts of an operation, and the sentence names those that make most of it.

mod gap;
#[cfg(test)]
mod tests;

use super::field::Field;
use super::goal::Goal;
use super::parts::Part;
use super::record::Record;
use super::units::{nanoseconds, percent, quantity};
use gap::Gap;
use std::collections::HashSet;

/// A loser's share of misses, or of failures, must exceed the winner's by this to be named.
const LEAST_EXCESS_SHARE: f64 = 0.1;

/// Gives each clear loser of `point` its `cause`, unless it has one.
pub fn explain_losers(point: &mut [Record]) {
    let causes: Vec<_> = {
        let (full, all) = (Field::advisable(point, &HashSet::new()), Field::of(point, |_| true));
        let baseline = all.members().first().copied().filter(|first| first.id == point[0].id);
        let winners: Vec<_> =
            [full.leader(), all.leader(), baseline].into_iter().flatten().collect();
        let cause = |loser: &Record| {
            all.members().iter().find(|member| member.id == loser.id)?;
            let beats = |winner: &&&Record| winner.id != loser.id && all.loses(loser, winner);
            winners.iter().find(beats).map(|winner| sentence(loser, winner, point))
        };
        point.iter().map(cause).collect()
    };
    for (record, cause) in point.iter_mut().zip(causes) {
        record.standing.cause = record.standing.cause.take().or(cause);
    }
}

fn sentence(loser: &Record, winner: &Record, point: &[Record]) -> String {
    let other = winner.name();
    let name = match loser.throughput.steady {
        Some(false) => format!("{}, which never settled,", loser.name()),
        _ => loser.name().into(),
    };
    if loser.throughput.collapsed {
        return format!(
            "{name} collapsed, and {other} did not{}.",
            collapse(loser).unwrap_or_default()
        );
    } else if loser.is_overwhelmed() {
        return format!("{name} could not keep up, and {other} could.");
    }
    let cost =
        |record: &Record| nanoseconds(record.standing.goal_ns.map_or(0.0, |cost| cost.value));
    let Some(gap) = Gap::between(loser, winner, point) else {
        // The parts explain a mean, and need not be those of a tail.
        return format!("{name} has a p99 of {}, and {other} of {}.", cost(loser), cost(winner));
    };
    let size = nanoseconds(gap.total_ns);
    let loss = match (loser.standing.goal, gap.of_cpus) {
        (Goal::Cpu, _) => format!("{name} takes {size} more CPU time than {other}"),
        (_, true) => format!("{name} is {size} slower than {other} on each CPU"),
        _ => format!("{name} is {size} slower than {other}"),
    };
    match mechanism(loser, winner, &gap).or_else(|| gap.largest_parts()) {
        Some(why) => format!("{loss}: {why}."),
        None if gap.has_parts() => format!("{loss}; no one part of that is beyond its margin."),
        None => format!("{loss}."),
    }
}

/// The end of the sentence about a contender that all but stopped, if spinning did that.
fn collapse(loser: &Record) -> Option<String> {
    let spin = (*loser.observed.cpu_share.as_ref()?.get("spin")?).filter(|&share| share > 0.5)?;
    Some(format!(
        ": {} of its CPU time is spinning, behind threads that have no CPU",
        percent(spin)
    ))
}

/// What the suite's own metrics show, if that is why there is a `gap`.
fn mechanism(loser: &Record, winner: &Record, gap: &Gap) -> Option<String> {
    let metric = |key: &str| {
        Some(((*loser.observed.metrics.get(key)?)?, (*winner.observed.metrics.get(key)?)?))
    };
    let misses = metric("miss_ratio")
        .filter(|(ours, theirs)| ours - theirs > LEAST_EXCESS_SHARE)
        .map(|(ours, theirs)| {
            format!("it misses on {} of lookups, against {}", percent(ours), percent(theirs))
        });
    // Flushes come one at a time, so throughput follows the size of a batch.
    let lag = loser.thread_ns_per_op()? / winner.thread_ns_per_op()?;
    let batches = metric("flushes_per_sec")
        .and(metric("batch_size"))
        .filter(|(ours, theirs)| (theirs / ours).ln() > (0.6 * lag.ln()).max(0.03))
        .filter(|_| loser.standing.goal == Goal::Throughput)
        .map(|(ours, theirs)| {
            format!("each flush serves {} commits, against {}", quantity(ours), quantity(theirs))
        });
    let drops = metric("drop_ns")
        .filter(|(ours, theirs)| *ours > 2.0 * theirs && gap.is_mostly(Part::Lock))
        .map(|(ours, theirs)| {
            format!("a drop takes {}, against {}", nanoseconds(ours), nanoseconds(theirs))
        });
    let failures = metric("failed_ratio")
        .filter(|(ours, theirs)| ours - theirs > LEAST_EXCESS_SHARE)
        .map(|(ours, theirs)| {
            format!("{} of its transactions fail, against {}", percent(ours), percent(theirs))
        });
    failures.or(misses).or(batches).or(drops)
}
