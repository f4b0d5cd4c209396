//! Sets what the locks cost against the time that the threads had.

use super::blocking::Cause;
use super::recording::{RecordedLock, Unseen};
use super::watch::ThreadTime;
use std::collections::HashMap;

/// Blocking on an unseen lock is listed from this share up. Less may be one preempted holder.
const LEAST_UNSEEN_SHARE: f64 = 0.002;

/// The time that `lock` took from its threads: waiting for it, taking it and releasing it.
fn cost_ns(lock: &RecordedLock) -> f64 {
    lock.total_wait_ns as f64 + lock.taking_ns.unwrap_or(0.0) * lock.acquisitions as f64
}

/// Gives `locks` their shares of the threads' `time`, sorts them by that, and makes their names differ.
/// Threads were blocked so long on each of the `unseen` ones, and the recorder saw them sleep `slept_ns` for its own.
/// Gives those that are unseen with their shares, and the time that all shares are of.
pub fn share_out(
    locks: &mut [RecordedLock],
    time: &ThreadTime,
    unseen: Vec<(String, f64)>,
    slept_ns: f64,
) -> (Vec<Unseen>, f64) {
    let blocked_ns = |cause| time.blocked_ns.get(&cause).copied().unwrap_or(0.0);
    let sum = |figure: &dyn Fn(&RecordedLock) -> f64| locks.iter().map(figure).sum::<f64>();
    let (wait_ns, unfinished) =
        (sum(&|lock| lock.total_wait_ns as f64), sum(&|lock| lock.unfinished_waits as f64));
    // Threads that end soon, or sleep in a marked lock's own way, are known only from the recorder.
    let watched_ns =
        time.queued_ns + blocked_ns(Cause::Recorded) + blocked_ns(Cause::Hidden).min(wait_ns);
    let delayed_ns = watched_ns.max(slept_ns);
    // The recorder learns the length of a wait only when that ends.
    let unfinished_ns = (blocked_ns(Cause::Recorded) - wait_ns).max(0.0) / unfinished.max(1.0);
    let cost_ns =
        |lock: &RecordedLock| cost_ns(lock) + unfinished_ns * lock.unfinished_waits as f64;
    // A thread that sleeps under a lock is not idle. One that holds several is counted once.
    let asleep_ns = |lock: &RecordedLock| {
        lock.hold_ns.map_or(0.0, |hold| hold.slept_mean * lock.acquisitions as f64)
    };
    let holding_ns = locks.iter().map(asleep_ns).fold(blocked_ns(Cause::Device), f64::max);
    let unseen_ns: f64 = unseen.iter().map(|one| one.1).sum();
    let all_ns = (time.cpu_ns + delayed_ns + holding_ns).max(sum(&cost_ns)).max(1.0) + unseen_ns;

    let rounded = |ns: f64| (1e6 * ns / all_ns).round() / 1e6;
    locks.sort_by(|a, b| cost_ns(b).total_cmp(&cost_ns(a)));
    let mut uses_of_name = HashMap::<String, usize>::new();
    for lock in locks {
        lock.cost_share = Some(rounded(cost_ns(lock)));
        let count =
            *uses_of_name.entry(lock.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 {
            lock.name = format!("{} ({count})", lock.name);
        }
    }
    let unseen = unseen.into_iter().map(|(name, ns)| Unseen { name, blocked_share: rounded(ns) });
    (unseen.filter(|one| one.blocked_share >= LEAST_UNSEEN_SHARE).collect(), all_ns)
}

/// The threads beyond which `lock` lets no more work through, where a cache line takes `latency_ns` from
/// core to core. Each acquisition keeps others out for its hold, and for two transfers of the lock's line.
pub fn knee_threads(lock: &RecordedLock, latency_ns: f64) -> Option<u64> {
    let (hold_ns, think_ns) = (lock.hold_ns?.mean, lock.think_ns?.mean);
    let locks = lock.effective_instances.or((lock.instances == 1).then_some(1.0))?;
    // Readers hold it together, but its line still passes from each to the next.
    let alone_ns = match (lock.reads, lock.held_share, lock.per_sec) {
        (1.., Some(share), Some(per_sec)) => 1e9 * share * locks / per_sec,
        _ => hold_ns,
    };
    Some((locks * (hold_ns + think_ns) / (alone_ns + 2.0 * latency_ns)).round().max(1.0) as u64)
}
