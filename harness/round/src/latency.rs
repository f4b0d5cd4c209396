//! The passes that time waits and hand-offs.
//!
//! Waits have the clock's own cost subtracted. A wait that outlasts the window is in no percentile.
//! It counts towards `max` from its request until the window closed.

use super::clocks::{Clocks, reading_cost_ns};
use super::distribution::DurationLog;
use super::handoff::HandoffCounter;
use super::last_holder::LastHolder;
use super::observed::Observed;
use super::observer::Observer;
use super::pacer::Pacer;
use super::phase::{Phase, now_ns};
use super::workload::{Probe, Role};
use contend_results::{Cpu, Distance};

/// One worker's stopwatch.
pub(super) struct WaitTimer<'a> {
    clocks: Clocks,
    /// Whether the suite has a `hold`, so that a grant is the start of a critical section.
    has_hold: bool,
    /// The think between the end of a section and the next request.
    think_ns: u64,
    /// The operations before the next one that is timed. At 0, this one is.
    countdown: u32,
    rng: fastrand::Rng,
    requested_ns: u64,
    granted_ns: u64,
    /// The request and the grant of a wait that has yet to be recorded.
    unrecorded: Option<[u64; 2]>,
    /// The role of the last operation and the phase in which it ended, until its wait is recorded.
    ended: Option<(Role, Phase)>,
    waits: [DurationLog; 2],
    /// Shows whether timing has changed how often the lock changes hands.
    handoffs: HandoffCounter<'a>,
    /// The times of hand-offs, in the pass for those.
    handoff_times: Option<HandoffTimes<'a>>,
}

/// The gaps from one holder's leaving its section to a waiter's entering its own.
struct HandoffTimes<'a> {
    cpus: &'a [Cpu],
    pending: Option<(Distance, u64)>,
    by_distance: [DurationLog; 4],
    /// The part of each wait for which the lock had been on other sockets without a break.
    socket_waits: DurationLog,
    /// When the lock had last left this worker's socket, as of its last coming from another.
    departed_ns: u64,
    /// Whether there are readers, whose sections would fall in the gaps.
    shared: bool,
}

impl<'a> WaitTimer<'a> {
    /// A timer for a workload that does an operation every `ns_per_op`, and the pacer to use with
    /// it. With `every_wait`, it times them all, and hand-offs too.
    pub fn new(cpus: &'a [Cpu], pacer: Pacer, ns_per_op: f64, every_wait: bool) -> (Self, Pacer) {
        let cost_ns = reading_cost_ns();
        let (clocks, pacer) = Clocks::choose(pacer, ns_per_op, cost_ns, every_wait);
        let recorder = || DurationLog::new(cost_ns as u64);
        let timer = WaitTimer {
            clocks,
            has_hold: pacer.hold_ns.is_some(),
            think_ns: pacer.think_ns as u64,
            countdown: 0,
            rng: fastrand::Rng::new(),
            requested_ns: 0,
            granted_ns: 0,
            unrecorded: None,
            ended: None,
            waits: [recorder(), recorder()],
            handoffs: HandoffCounter::new(cpus),
            handoff_times: every_wait.then(|| HandoffTimes {
                cpus,
                pending: None,
                by_distance: Distance::ALL.map(|_| recorder()),
                socket_waits: recorder(),
                departed_ns: 0,
                shared: false,
            }),
        };
        (timer, pacer)
    }

    /// Sets this operation's wait aside for recording, and decides whether to time the next.
    #[inline(always)]
    fn advance(&mut self) {
        if self.countdown > 0 {
            self.countdown -= 1;
        } else {
            self.end_timed_wait();
        }
    }

    #[inline(never)]
    fn end_timed_wait(&mut self) {
        // A reader that retries comes here again, and its wait runs from its first request.
        let requested_ns =
            self.unrecorded.map_or(self.requested_ns, |[requested_ns, _]| requested_ns);
        self.unrecorded = Some([requested_ns, self.granted_ns]);
        if self.clocks.one_in > 1 {
            // At random, so as to keep step with no batch.
            self.countdown = self.rng.u32(..2 * self.clocks.one_in - 1);
        }
    }

    /// Records the times of the last operation, if it ended in the window.
    #[inline(always)]
    fn record(&mut self) {
        if let Some((role, phase)) = self.ended.take()
            && (self.unrecorded.is_some() || self.handoff_times.is_some())
        {
            self.record_ended(role, phase);
        }
    }

    /// Out of line, like all that only a timed operation does: each contender has a copy of the loop.
    #[inline(never)]
    fn record_ended(&mut self, role: Role, phase: Phase) {
        let handoff =
            self.handoff_times.as_mut().and_then(|times| Some((times.pending.take()?, times)));
        let wait = self.unrecorded.take();
        if phase == Phase::OPEN {
            if let Some([requested_ns, granted_ns]) = wait {
                self.waits[role as usize].record(granted_ns.saturating_sub(requested_ns));
            }
            if let Some(((distance, ns), times)) = handoff {
                times.by_distance[distance as usize].record(ns);
                if let (Distance::CrossSocket, Some([requested_ns, granted_ns])) = (distance, wait)
                {
                    let since_ns = requested_ns.max(times.departed_ns);
                    times.socket_waits.record(granted_ns.saturating_sub(since_ns));
                }
            }
        }
    }

    /// Notes how long the lock took to come from its `last_holder`.
    #[inline(never)]
    fn time_handoff(&mut self, last_holder: Option<&LastHolder>) {
        if let Some(times) = &mut self.handoff_times {
            let entered_ns = if self.has_hold { self.granted_ns } else { now_ns() };
            times.shared |= last_holder.is_none();
            let other = last_holder.and_then(|last| last.other(times.cpus));
            if let (Some(last), Some((Distance::CrossSocket, _))) = (last_holder, other) {
                times.departed_ns = last.change_sockets(times.cpus);
            }
            // If we asked only after the release, the lock was idle and nothing was handed over.
            times.pending = match other {
                Some((distance, released_ns)) if self.requested_ns < released_ns => {
                    Some((distance, entered_ns.saturating_sub(released_ns)))
                }
                _ => None,
            };
        }
    }

    /// What was timed in a window that closed at `closed_ns`. The last wait outlasted it, and counts
    /// only towards the longest and only up to then: the rest of it passed among yielding spinners.
    pub fn finish(mut self, closed_ns: u64) -> Observed {
        if let (Some((role, _)), Some([requested_ns, granted_ns])) = (self.ended, self.unrecorded) {
            let wait_ns = granted_ns.min(closed_ns).saturating_sub(requested_ns);
            self.waits[role as usize].note_longest(wait_ns, granted_ns > closed_ns);
            if let Some(times) = &mut self.handoff_times
                && matches!(times.pending, Some((Distance::CrossSocket, _)))
            {
                let wait_ns =
                    wait_ns.min(granted_ns.min(closed_ns).saturating_sub(times.departed_ns));
                times.socket_waits.note_longest(wait_ns, granted_ns > closed_ns);
            }
        }
        let times = self.handoff_times.filter(|times| !times.shared);
        let socket_waits = times.as_ref().map(|times| times.socket_waits.distribution());
        Observed {
            waits: self.waits.each_ref().map(DurationLog::distribution),
            socket_waits: socket_waits.unwrap_or_default(),
            clocks: Some(self.clocks),
            handoffs: self.handoffs.counts(),
            handoff_times: times
                .map(|times| times.by_distance.each_ref().map(DurationLog::distribution))
                .unwrap_or_default(),
            ..Observed::default()
        }
    }
}

impl Probe for WaitTimer<'_> {
    const HOLDS: bool = true;

    #[inline(always)]
    fn request(&mut self) {
        if self.countdown == 0 && !self.clocks.inside_lock {
            self.requested_ns = now_ns();
        }
    }

    #[inline(always)]
    fn granted(&mut self) {
        if self.countdown == 0 {
            self.granted_ns = now_ns();
        }
    }

    #[inline(always)]
    fn hold<R>(&mut self, last_holder: Option<&LastHolder>, section: impl FnOnce() -> R) -> R {
        self.record();
        if self.handoff_times.is_some() {
            self.time_handoff(last_holder);
        }
        // Only the suites with a hold keep the mark on a line that every section writes anyway.
        let marked = last_holder.filter(|_| self.has_hold || self.handoff_times.is_some());
        self.handoffs.hold(marked, || ());
        let result = section();
        if self.clocks.inside_lock {
            self.advance();
        }
        let starts_next_wait = self.clocks.inside_lock && self.countdown == 0;
        if starts_next_wait || self.handoff_times.is_some() {
            let left_ns = now_ns();
            marked.iter().for_each(|last| last.mark(left_ns));
            if starts_next_wait {
                self.requested_ns = left_ns + self.think_ns;
            }
        }
        result
    }
}

impl Observer for WaitTimer<'_> {
    /// The first operation is always timed, since a thread that starves from then on would
    /// otherwise leave no trace.
    #[inline(always)]
    fn resumed(&mut self, phase: Phase) {
        self.handoffs.resumed(phase);
        (self.countdown, self.requested_ns) = (0, now_ns());
    }

    #[inline(always)]
    fn finished(&mut self, role: Role, phase: Phase) {
        self.ended = Some((role, phase));
        if !self.clocks.inside_lock {
            self.advance();
            if phase != Phase::CLOSED {
                self.record();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distribution::Distribution;
    use crate::last_holder::identify;

    #[test]
    fn a_socket_waits_until_the_lock_comes_from_another() {
        let (mut timer, _) = WaitTimer::new(&[], Pacer::constant(None, 1e6), 1e6, true);
        let mut wait = |ms: u64, from, phase| {
            (timer.requested_ns, timer.granted_ns) = (0, ms * 1_000_000);
            timer.handoff_times.as_mut().unwrap().pending = Some((from, 100));
            timer.finished(Role::Writer, phase);
        };
        wait(2, Distance::CrossSocket, Phase::OPEN);
        wait(90, Distance::SameCache, Phase::OPEN);
        wait(70, Distance::CrossSocket, Phase::CLOSED);
        let waits = Distribution::percentiles([&timer.finish(30_000_000).socket_waits]).unwrap();
        assert_eq!(
            (waits.samples, waits.max.div_ceil(1_000_000), waits.max_cut_short),
            (1, 30, true)
        );
    }

    #[test]
    fn a_socket_has_not_waited_while_a_neighbour_held_the_lock() {
        let cpus = crate::Topology::described("pack:2 core:2 pu:1".as_ref()).unwrap().cpus;
        let (mut timer, _) = WaitTimer::new(&cpus, Pacer::constant(Some(1e6), 1e6), 1e6, true);
        let (last, ms) = (LastHolder::default(), 1_000_000);
        // Worker 1 releases at 50 ms, and worker 2 of the other socket at 55 ms.
        identify(1);
        last.mark(50 * ms);
        identify(2);
        last.change_sockets(&cpus);
        last.mark(55 * ms);
        identify(0);
        (timer.requested_ns, timer.granted_ns) = (0, 56 * ms);
        timer.time_handoff(Some(&last));
        timer.finished(Role::Writer, Phase::OPEN);
        let waits = Distribution::percentiles([&timer.finish(99 * ms).socket_waits]).unwrap();
        assert_eq!((waits.max + ms / 2) / ms, 6);
    }

    #[test]
    fn a_wait_that_ends_in_the_drain_is_in_no_percentile() {
        let pacer = Pacer::constant(None, 1e6);
        let (mut timer, _) = WaitTimer::new(&[], pacer, 1e6, false);
        let mut wait = |requested_ns, granted_ns, phase| {
            (timer.requested_ns, timer.granted_ns) = (requested_ns, granted_ns);
            timer.finished(Role::Writer, phase);
        };
        wait(0, 900_000_000, Phase::WARMING);
        (0..1000).for_each(|_| wait(0, 1_000_000, Phase::OPEN));
        wait(1_000_000_000, 1_500_000_000, Phase::CLOSED);
        let waits = Distribution::percentiles(&timer.finish(1_020_000_000).waits).unwrap();
        assert!(waits.samples == 1000 && waits.p999.unwrap() < 1_010_000);
        assert!(waits.max_cut_short && (19_000_000..=20_000_000).contains(&waits.max));
    }
}
