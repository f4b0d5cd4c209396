//! Measures how long a cache line takes to pass between two CPUs.

use super::arena::Arena;
use contend_results::median;
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

/// Lines to try. Each has its own home in the shared cache, nearer or farther.
const LINES: usize = 9;
/// The round trips on each line before timing starts, and those that are timed.
const TRIPS: (u32, u32) = (8, 64);
/// How long a side waits for a partner that is not getting its CPU.
const PATIENCE: Duration = Duration::from_millis(20);

/// Cache lines that two threads pass back and forth.
#[derive(Default)]
pub(crate) struct PingPong {
    lines: [CachePadded<AtomicU32>; LINES],
    abandoned: CachePadded<AtomicBool>,
}

impl PingPong {
    /// The turns of both sides in one game. Each takes a line from the other side.
    pub const TURNS: usize = 2 * LINES * (TRIPS.0 + TRIPS.1) as usize;

    /// Puts the lines in `arena`, and so on its NUMA node.
    pub fn place(arena: &Arena) -> &'static Self {
        arena.place(PingPong::default())
    }

    /// Makes the lines ready for another pair of threads. Nobody may be playing.
    pub fn reset(&self) {
        // Relaxed: the message that starts a thread on them comes after this.
        self.lines.iter().for_each(|line| line.store(0, Relaxed));
        self.abandoned.store(false, Relaxed);
    }

    /// Whether a side gave up in the last game, which has ended.
    pub fn was_abandoned(&self) -> bool {
        // Relaxed: the message that ended the game came before this.
        self.abandoned.load(Relaxed)
    }

    /// Plays one side: `serves` is true for one thread and false for the other. The
    /// answer is the median one-way time in nanoseconds, or `None` if the two
    /// threads never ran at once.
    pub fn play(&self, serves: bool) -> Option<f64> {
        let deadline = Instant::now() + PATIENCE;
        let hit = |line, trip: u32| self.hit(line, 2 * trip + u32::from(!serves), deadline);
        let time_line = |line| {
            let (warm, timed) = TRIPS;
            (0..warm).try_for_each(|trip| hit(line, trip))?;
            let start = Instant::now();
            (warm..warm + timed).try_for_each(|trip| hit(line, trip))?;
            Some(start.elapsed().as_nanos() as f64 / f64::from(2 * timed))
        };
        median(self.lines.iter().map_while(|line| time_line(line)))
    }

    /// Waits for `line` to reach `turn`, and advances it. A compare-and-swap takes
    /// the line in one transfer, where a load and a store would need two; a pause
    /// would add its own length.
    #[inline]
    fn hit(&self, line: &AtomicU32, turn: u32, deadline: Instant) -> Option<()> {
        // Relaxed throughout: the words carry nothing but their own values.
        loop {
            if (0..4096).any(|_| line.compare_exchange(turn, turn + 1, Relaxed, Relaxed).is_ok()) {
                return Some(());
            }
            if self.abandoned.load(Relaxed) || Instant::now() > deadline {
                self.abandoned.store(true, Relaxed);
                return None;
            }
            // The thread that is to start the partner may be waiting for this CPU.
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_partner_the_distance_is_unknown() {
        assert_eq!(PingPong::default().play(true), None);
    }
}
