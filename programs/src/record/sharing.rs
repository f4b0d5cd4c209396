//! Finds locks that share a cache line with other threads' locks.

use super::recording::LockKind;
use super::samples::Weighted;
use std::collections::HashMap;

const LINE_BYTES: u32 = 64;
/// A thread that was seen to take a lock less often than this may have met it by chance.
const LEAST_SAMPLES: usize = 16;

/// One thread's use of one lock.
struct Habit {
    row: usize,
    thread: u32,
    lock: u32,
    samples: usize,
    acquisitions: f64,
    span_ns: (u64, u64),
}

/// The bytes at the start of a lock that taking it writes.
fn written_bytes(kind: LockKind) -> u32 {
    match kind {
        LockKind::Mutex | LockKind::Adaptive => 16,
        LockKind::Rwlock => 28,
        LockKind::Spinlock | LockKind::Marked => 1,
    }
}

/// For each of `rows`, the row whose locks take its lines away, if most of its acquisitions meet more
/// of those than of other threads' acquisitions of the same lock.
pub fn neighbours(rows: &[(LockKind, Vec<Weighted>)]) -> Vec<Option<usize>> {
    let mut habits = HashMap::new();
    for (row, (_, runs)) in rows.iter().enumerate() {
        for &Weighted { run, weight, thread, .. } in runs {
            for lock in run.samples().iter().map(|sample| sample.lock) {
                let span_ns = (run.began_ns, run.began_ns);
                let habit = habits.entry((row, thread, lock)).or_insert(Habit {
                    row,
                    thread,
                    lock,
                    samples: 0,
                    acquisitions: 0.0,
                    span_ns,
                });
                (habit.samples, habit.acquisitions) =
                    (habit.samples + 1, habit.acquisitions + weight);
                habit.span_ns =
                    (habit.span_ns.0.min(run.began_ns), habit.span_ns.1.max(run.began_ns));
            }
        }
    }
    let lines = |habit: &Habit| {
        habit.lock / LINE_BYTES
            ..=habit.lock.saturating_add(written_bytes(rows[habit.row].0) - 1) / LINE_BYTES
    };
    let mut by_line = HashMap::<_, Vec<&Habit>>::new();
    habits.values().for_each(|habit| {
        lines(habit).for_each(|line| by_line.entry(line).or_default().push(habit))
    });

    let mut troubled = vec![(0.0, HashMap::<usize, f64>::new()); rows.len()];
    for habit in habits.values() {
        troubled[habit.row].0 += habit.acquisitions;
        if habit.samples < LEAST_SAMPLES {
            continue;
        }
        let meets = |other: &&&Habit| {
            other.thread != habit.thread
                && other.span_ns.0 <= habit.span_ns.1
                && habit.span_ns.0 <= other.span_ns.1
        };
        let (same, others): (Vec<&Habit>, Vec<_>) = lines(habit)
            .flat_map(|line| &by_line[&line])
            .filter(meets)
            .partition(|other| other.lock == habit.lock);
        let busiest = others
            .iter()
            .filter(|other| other.samples >= LEAST_SAMPLES)
            .max_by(|a, b| a.acquisitions.total_cmp(&b.acquisitions));
        let least = (4.0 * same.iter().map(|other| other.acquisitions).sum::<f64>())
            .max(0.1 * habit.acquisitions);
        if let Some(other) = busiest.filter(|other| other.acquisitions > least) {
            *troubled[habit.row].1.entry(other.row).or_default() += habit.acquisitions;
        }
    }
    let culprit = |(all, by_row): (f64, HashMap<usize, f64>)| {
        let is_most = by_row.values().sum::<f64>() > all / 2.0;
        by_row
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(row, _)| row)
            .filter(|_| is_most)
    };
    troubled.into_iter().map(culprit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::layout::Run;
    use bytemuck::Zeroable;

    /// The finding for one row of mutexes, where each thread takes those at these addresses in turn.
    fn finding(addresses: [&[u32]; 2]) -> Option<usize> {
        let runs = addresses.map(|own| {
            let mut run = Run { length: 32, ..Run::zeroed() };
            run.samples
                .iter_mut()
                .zip(own.iter().cycle())
                .for_each(|(sample, &lock)| sample.lock = lock);
            run
        });
        let runs = runs.iter().zip(1..).map(|(run, thread)| Weighted {
            run,
            weight: 9.0,
            thread,
            group: 1,
        });
        neighbours(&[(LockKind::Mutex, runs.collect())])[0]
    }

    #[test]
    fn only_private_locks_on_one_line_share_it_falsely() {
        assert_eq!([finding([&[0], &[48]]), finding([&[56], &[96]])], [Some(0); 2]);
        assert_eq!(
            [finding([&[0], &[64]]), finding([&[0], &[0]]), finding([&[0, 40], &[0, 40]])],
            [None; 3]
        );
    }
}
