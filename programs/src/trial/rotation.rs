//! Has a running command's mutexes take turns at being each contender, and counts what it gets done.
//!
//! In a *turn*, each lock has one slice, in a seeded order that the next turn reverses. A slice
//! begins when no thread is still queued for the last lock, and then settles for 2 ms and counts
//! for 8. Those times are 8 and 24 ms if more threads are busy than there are CPUs. A window grows
//! to as much as 100 ms if it would hold fewer than 100 units.
//!
//! Neighbouring turns are pooled into at most 30 rounds, which get the usual statistics. A turn
//! does not count if the program was idle, or if only one thread was busy, as in a start-up. A
//! program that hardly ever has two is judged on one. A contender has *collapsed* if it kept
//! threads waiting and gave under a tenth of the own lock's progress in three of four turns. It
//! then leaves the rotation, and has no ratio.

use super::board::{Board, THREADS, Tally};
use super::summary::{Slice, Turn};
use crate::inspect::processes::cpu_ns;
use crate::record::now_ns;
use contend_locks::switch::{Kind, OWN};
use contend_results::Result;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const MS: u64 = 1_000_000;
/// The time before a window, and the window's. Rounds narrow an interval, and long windows do not.
const USUAL_NS: [u64; 2] = [2 * MS, 8 * MS];
/// The same with more busy threads than CPUs, whose queues take some of the scheduler's slices to form.
const CROWDED_NS: [u64; 2] = [8 * MS, 24 * MS];
/// A window should hold so many units of progress, but lasts no longer than this.
const LEAST_UNITS: u64 = 100;
const LONGEST_WINDOW_NS: u64 = 100 * MS;
/// The longest wait for the threads that are still queued for the last slice's lock.
const LONGEST_DRAIN_NS: u64 = 250 * MS;
/// A contender has collapsed if, in so many of its last turns but one, it gave under this share of the
/// progress of the program's own lock.
const COLLAPSE: (usize, f64) = (3, 0.1);

/// Is called between slices and now and then within long ones, and says whether the trial goes on.
pub type Going<'a> = &'a mut dyn FnMut() -> Result<bool>;

/// The counts of all threads at one moment. Relaxed, on all: a count that is a little stale falls in the next window.
struct Reading {
    at_ns: u64,
    /// Each thread's acquisitions, by the place of its tally.
    by_thread: Vec<u64>,
    progress: u64,
    waits: u64,
    /// The CPU time of each process.
    cpu_ns: HashMap<u32, u64>,
}

fn tallies(board: &Board) -> &[Tally] {
    &board.tallies[..(board.places.load(Relaxed) as usize).min(THREADS)]
}

/// The sum of one `counter` over all threads.
pub fn total(board: &Board, counter: impl Fn(&Tally) -> &AtomicU64) -> u64 {
    tallies(board).iter().map(|tally| counter(tally).load(Relaxed)).fold(0, u64::wrapping_add)
}

/// Frees the tallies of processes that have ended.
pub fn free_places(board: &Board) {
    let mut has_ended = HashMap::new();
    for tally in tallies(board) {
        let id = tally.process.load(Relaxed);
        // A process in a namespace of its own has an id that means nothing here, and may be mistaken.
        if id != 0 && *has_ended.entry(id).or_insert_with(|| cpu_ns(id).is_none()) {
            tally.taking.store(0, Relaxed);
            let _ = tally.process.compare_exchange(id, 0, Relaxed, Relaxed);
        }
    }
}

impl Reading {
    fn of(board: &Board) -> Self {
        let by_thread =
            tallies(board).iter().map(|tally| tally.acquisitions.load(Relaxed)).collect();
        let (at_ns, progress) = (now_ns(), total(board, |tally| &tally.progress));
        let processes: HashSet<_> =
            tallies(board).iter().map(|tally| tally.process.load(Relaxed)).collect();
        let times =
            processes.into_iter().filter(|&id| id != 0).filter_map(|id| Some((id, cpu_ns(id)?)));
        Reading {
            at_ns,
            by_thread,
            progress,
            waits: total(board, |tally| &tally.waits),
            cpu_ns: times.collect(),
        }
    }

    /// What happened between `before` and this.
    fn since(&self, before: &Reading) -> Slice {
        let earlier = before.by_thread.iter().chain(std::iter::repeat(&0));
        let spent = |(id, ns): (&u32, &u64)| Some(ns.saturating_sub(*before.cpu_ns.get(id)?));
        Slice {
            ns: self.at_ns - before.at_ns,
            by_thread: self
                .by_thread
                .iter()
                .zip(earlier)
                .map(|(now, then)| now.saturating_sub(*then))
                .collect(),
            progress: self.progress.saturating_sub(before.progress),
            waits: self.waits.saturating_sub(before.waits),
            cpu_ns: self.cpu_ns.iter().filter_map(spent).sum(),
            ends_queued: false,
        }
    }
}

/// The turns of one trial.
pub struct Rotation<'a> {
    board: &'a Board,
    /// The kind of lock of each entrant. The first is the program's own.
    kinds: &'a [Kind],
    cpus: usize,
    pub turns: Vec<Turn>,
    /// The entrants that have left the rotation because they collapsed.
    pub collapsed: HashSet<usize>,
    /// The threads that outwaited a drain, each with its acquisitions then. They wait for a mutex that is held for long.
    stuck: HashSet<(usize, u64)>,
}

impl<'a> Rotation<'a> {
    /// For entrants of these `kinds`, in a command that has so many `cpus`.
    pub fn new(board: &'a Board, kinds: &'a [Kind], cpus: usize) -> Self {
        Rotation {
            board,
            kinds,
            cpus,
            turns: Vec::new(),
            collapsed: HashSet::new(),
            stuck: HashSet::new(),
        }
    }

    /// Takes turns in orders that `seed` decides, until it is no longer `going`. Mutexes then have their own locks.
    pub fn run(&mut self, seed: u64, going: Going) -> Result<()> {
        let outcome = self.take_turns(fastrand::Rng::with_seed(seed), going);
        self.board.orders.wanted.store(OWN, Relaxed);
        outcome
    }

    fn take_turns(&mut self, mut rng: fastrand::Rng, going: Going) -> Result<()> {
        let mut order: Vec<_> = (0..self.kinds.len()).collect();
        for number in 0usize.. {
            // ABC, then CBA, so that a steady drift favours nobody.
            if number % 2 == 0 {
                rng.shuffle(&mut order)
            } else {
                order.reverse()
            }
            let (lengths, mut turn) = (self.lengths(), Turn(vec![None; self.kinds.len()]));
            for &entrant in &order {
                turn.0[entrant] = Some(self.slice(self.kinds[entrant], lengths));
                if !going()? || self.board.is_withdrawn.load(Relaxed) {
                    return Ok(());
                }
            }
            // A turn in which both were stopped, as by Ctrl-Z, has one slice that seems to have done nothing.
            let was_stopped = turn.slices().any(|slice| slice.ns > 4 * lengths[1] + 100 * MS);
            if turn.slices().any(|slice| slice.acquisitions() + slice.progress > 0) && !was_stopped
            {
                self.turns.push(turn);
                self.collapsed
                    .extend(order.iter().filter(|&&entrant| has_collapsed(&self.turns, entrant)));
                order.retain(|entrant| !self.collapsed.contains(entrant));
            }
            if number % 16 == 0 {
                free_places(self.board);
            }
        }
        Ok(())
    }

    /// The time before the windows of the next turn, and theirs. They follow from the last turn, for all alike.
    fn lengths(&self) -> [u64; 2] {
        let Some(last) = self.turns.last() else { return USUAL_NS };
        let [settle_ns, window_ns] =
            if last.busy_threads() > self.cpus { CROWDED_NS } else { USUAL_NS };
        let has_progress = last.slices().any(|slice| slice.progress > 0);
        let units: u64 = last.slices().map(|slice| slice.units(has_progress)).sum();
        let enough_ns =
            LEAST_UNITS * last.slices().map(|slice| slice.ns).sum::<u64>() / units.max(1);
        // A program that is nearly idle may wake at any moment, so windows grow only step by step.
        let last_ns = last.slices().map(|slice| slice.ns).min().unwrap_or(0);
        [settle_ns, enough_ns.min(2 * last_ns).clamp(window_ns, LONGEST_WINDOW_NS)]
    }

    fn slice(&mut self, kind: Kind, [settle_ns, window_ns]: [u64; 2]) -> Slice {
        self.board.order(kind);
        self.drain(kind);
        std::thread::sleep(Duration::from_nanos(settle_ns));
        let before = Reading::of(self.board);
        std::thread::sleep(Duration::from_nanos(window_ns));
        let slice = Reading::of(self.board).since(&before);
        let ends_queued = self.takers(|taken| taken == kind).any(|one| !self.stuck.contains(&one));
        Slice { ends_queued, ..slice }
    }

    /// The threads that are taking a lock whose kind `is_meant`, each with its acquisitions.
    fn takers(&self, is_meant: impl Fn(Kind) -> bool) -> impl Iterator<Item = (usize, u64)> {
        let is_taking = move |(_, tally): &(usize, &Tally)| {
            tally.taking.load(Relaxed).checked_sub(1).is_some_and(&is_meant)
        };
        let takers = tallies(self.board).iter().enumerate().filter(is_taking);
        takers.map(|(place, tally)| (place, tally.acquisitions.load(Relaxed)))
    }

    /// Waits until no thread is taking another lock than `kind`, so that no queue outlasts its slice.
    fn drain(&mut self, kind: Kind) {
        let until_ns = now_ns() + LONGEST_DRAIN_NS;
        loop {
            let late: HashSet<_> = self.takers(|taken| taken != kind).collect();
            if now_ns() > until_ns {
                self.stuck = late;
                return;
            } else if late.is_subset(&self.stuck) {
                return;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

/// Whether `entrant` has all but stopped the program in the last of these `turns`.
fn has_collapsed(turns: &[Turn], entrant: usize) -> bool {
    let (count, share) = COLLAPSE;
    let is_far_behind = |turn: &Turn| {
        let pair = turn.0[0].as_ref().zip(turn.0[entrant].as_ref());
        pair.is_some_and(|(own, other)| {
            let has_progress = own.progress > 0;
            // Where nobody waits, the program is idle between bursts.
            other.ends_queued
                && own.units(has_progress) >= LEAST_UNITS / 2
                && other.rate(has_progress) < share * own.rate(has_progress)
        })
    };
    // One such turn may only be where the program fell idle.
    turns.iter().rev().take(count + 1).filter(|turn| is_far_behind(turn)).count() >= count
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a contender collapses that always has these acquisitions and progress, where the own lock has 1,000 of each.
    fn collapses(acquisitions: u64, progress: u64, ends_queued: bool) -> bool {
        let slice = |acquisitions, progress| {
            let by_thread = vec![acquisitions];
            Some(Slice { ns: MS, by_thread, progress, ends_queued, ..Slice::default() })
        };
        has_collapsed(&vec![Turn(vec![slice(1000, 1000), slice(acquisitions, progress)]); 4], 1)
    }

    #[test]
    fn only_a_lock_that_holds_up_the_programs_work_collapses() {
        assert!(collapses(10, 10, true));
        assert!(!collapses(0, 0, false), "the program was idle");
        assert!(!collapses(10, 1200, true), "it only polled less");
    }
}
