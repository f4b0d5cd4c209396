//! Proves on this host that an event counts cache-line transfers: two cores pass lines
//! back and forth, and then each runs the same loop on lines of its own.
//!
//! The event must read 0.2 to 20 a turn in the first, and under a tenth of that, and under 0.1, in
//! the second. An event for other sockets must be as silent between two cores that share a cache.

use super::event::Event;
use super::group::EventGroup;
use crate::host::threads::{PinnedThread, PinnedThreads};
use crossbeam::utils::CachePadded;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

const TURNS: u32 = 2000;
/// Fewer turns than this prove nothing.
const LEAST_TURNS: u32 = 100;
const PATIENCE: Duration = Duration::from_millis(100);

/// Waiting for `turn` loads a line that the other side modified; writing `payload`
/// without reading it first stores to one.
#[derive(Default)]
struct SharedLines {
    turn: CachePadded<AtomicU32>,
    payload: CachePadded<AtomicU32>,
    abandoned: CachePadded<AtomicBool>,
}

impl SharedLines {
    /// Takes turns `first`, `first + step` and so on. Returns how many it got.
    #[inline(never)]
    fn play(&self, first: u32, step: u32) -> u32 {
        let deadline = Instant::now() + PATIENCE;
        for played in 0..TURNS {
            let ours = first + played * step;
            // Acquire and Release: the payload must be written within the turn. The rest
            // is Relaxed, since nothing reads the values.
            while !(0..4096).any(|_| self.turn.load(Acquire) == ours) {
                if self.abandoned.load(Relaxed) || Instant::now() > deadline {
                    self.abandoned.store(true, Relaxed);
                    return played;
                }
            }
            self.payload.store(ours, Relaxed);
            self.turn.store(ours + 1, Release);
        }
        TURNS
    }
}

/// What an event read for each turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct SelfCheck {
    pub shared: f64,
    pub private: f64,
    /// In a ping-pong within one cache, if the event is to count only between sockets.
    pub nearby: Option<f64>,
}

impl SelfCheck {
    /// A turn moves two to four lines. An event that counts cycles or instructions also
    /// rises in a ping-pong, so it must be all but silent on private lines, too. The
    /// codes for near and far transfers differ by a bit, so a far one must not count the near.
    pub fn convincing(self) -> bool {
        let stray = self.private.max(self.nearby.unwrap_or(0.0));
        (0.2..=20.0).contains(&self.shared) && stray < (self.shared / 10.0).min(0.1)
    }

    /// The readings, in words.
    pub fn evidence(self) -> String {
        let SelfCheck { shared, private, nearby } = self;
        let nearby =
            nearby.map(|count| format!(", {count:.2} within a socket")).unwrap_or_default();
        format!("{shared:.2} a turn in a ping-pong, {private:.2} on private lines{nearby}")
    }

    /// From both sides of `pair`, in its order. A side has none if it cannot count the
    /// event, or the two hardly ran at once.
    pub fn gather(
        pinned: &PinnedThreads,
        pair: [usize; 2],
        event: &Event,
    ) -> [Option<SelfCheck>; 2] {
        // On the first side's NUMA node, which is what AMD's near and far refer to.
        let build = |thread: &PinnedThread| thread.arena.place(SharedLines::default());
        let (lines, event) = (pinned.start_on([pair[0]], build).wait()[0], event.clone());
        let play = move |index: usize, cpu: usize| {
            let group = EventGroup::open(std::slice::from_ref(&event), cpu, false).ok();
            let per_turn = |lines: &SharedLines, first, step| {
                let mut turns = None;
                let counts = group
                    .as_ref()
                    .and_then(|group| group.count(|| turns = Some(lines.play(first, step))));
                // The other side needs a partner even if this one counts nothing.
                let turns = turns.unwrap_or_else(|| lines.play(first, step));
                counts
                    .filter(|_| turns >= LEAST_TURNS)
                    .map(|counts| counts[0] as f64 / f64::from(turns))
            };
            let shared = per_turn(lines, u32::from(index != pair[0]), 2);
            let private = per_turn(&SharedLines::default(), 0, 1);
            let check = |(shared, private)| SelfCheck { shared, private, nearby: None };
            (index, shared.zip(private).map(check))
        };
        let sides = pinned.start_on(pair, move |thread| play(thread.index, thread.cpu.id)).wait();
        pair.map(|index| sides.iter().find(|side| side.0 == index).and_then(|side| side.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_behaves_like_a_transfer_convinces() {
        let convinces = |shared, private| SelfCheck { shared, private, nearby: None }.convincing();
        assert!(convinces(1.02, 0.001) && convinces(0.5, 0.0));
        // Unimplemented; stray noise; cycles; stores; the spin's pauses.
        for (shared, private) in [(0.0, 0.0), (0.01, 0.0), (300.0, 4.0), (2.0, 2.0), (90.0, 0.0)] {
            assert!(!convinces(shared, private), "{shared} {private}");
        }
    }

    #[test]
    fn an_event_for_other_sockets_must_not_count_its_own() {
        let check = |nearby| SelfCheck { shared: 1.0, private: 0.0, nearby: Some(nearby) };
        assert!(check(0.01).convincing() && !check(0.9).convincing());
    }

    #[test]
    fn a_side_gives_up_without_a_partner() {
        assert_eq!(
            (SharedLines::default().play(0, 2), SharedLines::default().play(0, 1)),
            (1, TURNS)
        );
    }
}
