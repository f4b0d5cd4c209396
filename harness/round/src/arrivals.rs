//! The open loop: requests arrive at random, whether or not the last has finished.
//!
//! Each worker has its own Poisson stream and serves it in order, as each connection does in wrk2.
//! A request's latency runs from when it was due, so a stall counts against every request that it
//! holds up, and not only the one that met it.
//!
//! An idle thread spins until its next request, which is exact to tens of nanoseconds. Cycles,
//! instructions and CPU time would then mostly count that spinning, so they are n/a. It sleeps
//! instead if threads outnumber CPUs, or if a helper thread shares a worker's CPU. Waking then adds
//! some microseconds to every latency. Near a million requests a second for each thread, the
//! pacer's own work begins to matter, and a warning says so.
//!
//! A worker starts an operation only when its next request is due. The gaps between requests are
//! exponential, and every contender of a turn gets the same ones. The throughput slices read the
//! clock after each request, which with the rest of the pacer adds about 60 ns to the time that it
//! keeps its thread. A request counts if it was due after the warm-up. One that is still queued
//! when the window closes counts with its age, so a stall is never left out for being long.
//!
//! A shared queue would be a second hot spot beside the lock.

use super::clocks::reading_cost_ns;
use super::distribution::{Distribution, DurationLog};
use super::orders::{Lengths, Offer};
use super::phase::{Phase, now_ns};
use super::window::Operations;
use super::workload::{Done, Role};
use crate::host::scheduler::exact_cpu_time;
use crate::host::sleep::sleep_precisely;
use contend_results::median;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// About what the open loop adds to the time that a request keeps its thread.
pub const OVERHEAD_NS: f64 = 60.0;
/// Requests count from this long after the warm-up, when the workers have read their meters.
const SETTLING_NS: u64 = 1_000_000;
/// How often a sleeper looks for the end of a slice that is overdue.
const NAP_NS: u64 = 1_000_000;
/// The most unserved requests that a worker records. One that has more is far behind anyway.
const MOST_UNSERVED: usize = 100_000;

/// What the requests of one slice met with, for one worker or for many.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Served {
    /// From each request's arrival to its completion. One that was left unserved has its age.
    pub latency: Distribution,
    /// From a request's arrival to its start, when its worker was idle: the pacer's own error.
    pub lateness: Distribution,
    /// The time that was spent waiting for an arrival, out of the `span_ns` in which requests counted.
    pub idle_ns: u64,
    pub span_ns: u64,
    /// The CPU time of serving so many `requests`, warm-up included, if the offer asks for it.
    pub cpu_ns: f64,
    pub requests: u64,
    /// For each worker, how far it ended behind its arrivals, as a share of the slice's length.
    pub behind: Vec<f64>,
}

impl Served {
    /// The share of their time in which workers had no request.
    pub fn idle_share(&self) -> f64 {
        self.idle_ns as f64 / self.span_ns.max(1) as f64
    }

    pub fn add(&mut self, other: &Served) {
        self.latency.add(&other.latency);
        self.lateness.add(&other.lateness);
        self.idle_ns += other.idle_ns;
        self.cpu_ns += other.cpu_ns;
        self.requests += other.requests;
        self.span_ns += other.span_ns;
        self.behind.extend(&other.behind);
    }
}

/// Adds up a worker's CPU time while it has requests to serve. Its wait for the next, whether it spins
/// or sleeps and wakes, would be most of the whole, and is the same for every contender.
struct BusyTime {
    /// What two readings with nothing between them differ by.
    reading_ns: f64,
    since_ns: Option<f64>,
    total_ns: f64,
}

impl BusyTime {
    fn new() -> Self {
        let once = |_| {
            let before_ns = exact_cpu_time();
            exact_cpu_time() - before_ns
        };
        BusyTime {
            reading_ns: median((0..15).map(once)).unwrap_or(0.0),
            since_ns: None,
            total_ns: 0.0,
        }
    }

    fn resume(&mut self) {
        self.since_ns.get_or_insert_with(exact_cpu_time);
    }

    fn stop(&mut self) {
        if let Some(since_ns) = self.since_ns.take() {
            self.total_ns += (exact_cpu_time() - since_ns - self.reading_ns).max(0.0);
        }
    }
}

/// One worker's stream of requests in one slice.
pub(super) struct Arrivals {
    mean_gap_ns: f64,
    asleep: bool,
    lengths: Lengths,
    rng: fastrand::Rng,
    /// When the slice began. It is 0 until then.
    started_ns: u64,
    /// When the next request arrives, or arrived.
    due_ns: f64,
    /// The latest reading of the clock.
    seen_ns: u64,
    latency: DurationLog,
    lateness: DurationLog,
    idle_ns: u64,
    requests: u64,
    busy: Option<BusyTime>,
}

impl Arrivals {
    /// The stream of one of so many `threads`. The times of its arrivals depend only on `seed`.
    pub fn new(offer: Offer, threads: usize, lengths: Lengths, seed: u64) -> Self {
        Arrivals {
            mean_gap_ns: 1e9 * threads as f64 / offer.per_sec,
            asleep: offer.asleep,
            lengths,
            rng: fastrand::Rng::with_seed(seed),
            started_ns: 0,
            due_ns: 0.0,
            latency: DurationLog::new(reading_cost_ns() as u64),
            lateness: DurationLog::new(0),
            idle_ns: 0,
            seen_ns: 0,
            requests: 0,
            busy: offer.times_cpu.then(BusyTime::new),
        }
    }

    fn start(&mut self, now_ns: u64) {
        (self.started_ns, self.due_ns) = (now_ns, now_ns as f64);
        self.advance();
    }

    fn advance(&mut self) {
        self.due_ns -= self.mean_gap_ns * (1.0 - self.rng.f64()).ln();
    }

    /// When requests begin to count.
    fn counting_ns(&self) -> u64 {
        self.started_ns + self.lengths.warm_ns as u64 + SETTLING_NS
    }

    /// Waits for the next request, unless the `phase` stops being `current` first. It is then given.
    fn await_request(&mut self, phase: &AtomicU32, current: Phase) -> Option<Phase> {
        let (due_ns, idle_from_ns) = (self.due_ns as u64, self.seen_ns);
        if idle_from_ns >= due_ns {
            return None;
        }
        self.busy.iter_mut().for_each(BusyTime::stop);
        let ending_ns = self.counting_ns() + self.lengths.window_ns as u64;
        let mut at_ns = idle_from_ns;
        let changed = loop {
            if at_ns >= due_ns {
                break None;
            }
            // Relaxed: as in the measured loop.
            let seen = Phase(phase.load(Relaxed));
            if seen != current {
                break Some(seen);
            } else if self.asleep {
                sleep_precisely(due_ns.min(ending_ns.max(at_ns + NAP_NS)) - at_ns);
            }
            at_ns = now_ns();
        };
        self.idle_ns += at_ns.saturating_sub(idle_from_ns.max(self.counting_ns()));
        if changed.is_none() && due_ns >= self.counting_ns() {
            self.lateness.record(at_ns - due_ns);
        }
        changed
    }

    /// Records that the request which was due is over at `now_ns`, and turns to the next.
    fn complete(&mut self, now_ns: u64) {
        if self.due_ns as u64 >= self.counting_ns() {
            self.latency.record(now_ns.saturating_sub(self.due_ns as u64));
        }
        self.seen_ns = now_ns;
        self.advance();
    }

    /// What the requests met with, in a slice that closed at `closed_ns` and for this worker ended
    /// at `stopped_ns`. Leaving out those that were still queued would hide the worst of a stall.
    pub fn finish(mut self, closed_ns: u64, stopped_ns: u64) -> Served {
        let length_ns = closed_ns.saturating_sub(self.started_ns).max(1) as f64;
        let behind = (closed_ns as f64 - self.due_ns).max(0.0) / length_ns;
        for _ in 0..MOST_UNSERVED {
            if self.due_ns >= closed_ns as f64 {
                break;
            }
            self.complete(stopped_ns);
        }
        Served {
            latency: self.latency.distribution(),
            lateness: self.lateness.distribution(),
            idle_ns: self.idle_ns,
            span_ns: stopped_ns.saturating_sub(self.counting_ns()),
            cpu_ns: self.busy.map_or(0.0, |busy| busy.total_ns),
            requests: self.requests,
            behind: vec![behind],
        }
    }
}

/// A worker's operations, each of which starts only when a request has arrived.
pub(super) struct OpenLoop<'a> {
    pub operations: &'a mut dyn Operations,
    pub arrivals: &'a mut Arrivals,
}

impl Operations for OpenLoop<'_> {
    fn run_while(
        &mut self,
        phase: &AtomicU32,
        current: Phase,
        lasting: Phase,
    ) -> (Done, Phase, Option<Role>) {
        let OpenLoop { operations, arrivals } = self;
        arrivals.seen_ns = now_ns();
        if arrivals.started_ns == 0 {
            arrivals.start(arrivals.seen_ns);
        }
        let mut done = Done::default();
        let (next, last) = loop {
            if let Some(next) = arrivals.await_request(phase, lasting) {
                break (next, None);
            }
            arrivals.busy.iter_mut().for_each(BusyTime::resume);
            let (_, next, role) = operations.run_while(phase, current, Phase::NEVER);
            arrivals.complete(now_ns());
            arrivals.requests += 1;
            match role {
                Some(role) if next == lasting => done += Done::one(role),
                _ => break (next, role),
            }
        };
        arrivals.busy.iter_mut().for_each(BusyTime::stop);
        (done, next, last)
    }

    fn tallies(&self) -> Vec<(&'static str, u64)> {
        self.operations.tallies()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Serves `per_sec` requests for 100 s of made-up time, each in what `service_ns` gives.
    fn serve(per_sec: f64, mut service_ns: impl FnMut() -> f64) -> Served {
        const CLOSED_NS: u64 = 100_000_000_000;
        let lengths = Lengths { warm_ns: 1e7, window_ns: CLOSED_NS as f64 };
        let mut arrivals =
            Arrivals::new(Offer { per_sec, asleep: false, times_cpu: false }, 1, lengths, 7);
        let mut now_ns = 1;
        arrivals.start(now_ns);
        while now_ns < CLOSED_NS {
            now_ns = now_ns.max(arrivals.due_ns as u64) + service_ns() as u64;
            arrivals.complete(now_ns);
        }
        arrivals.finish(CLOSED_NS, now_ns)
    }

    fn assert_near(found: f64, wanted: f64) {
        assert!((found / wanted - 1.0).abs() < 0.03, "{found} is not {wanted}");
    }

    #[test]
    fn latency_is_that_of_queueing_theory() {
        // Pollaczek and Khinchine's formula for M/D/1, at half load.
        let constant = serve(5000.0, || 100e3);
        assert_near(constant.latency.latency().unwrap().mean, 150e3);
        assert!(constant.behind[0] < 1e-4);

        // In M/M/1 it is exponential, with a mean of 1 / (10,000 - 5,000) s.
        let mut rng = fastrand::Rng::with_seed(1);
        let latency = serve(5000.0, || -100e3 * (1.0 - rng.f64()).ln()).latency.latency().unwrap();
        assert_near(latency.p50.unwrap() as f64, 138.6e3);
        assert_near(latency.p99.unwrap() as f64, 921e3);
    }

    #[test]
    fn an_overloaded_worker_falls_behind_by_its_excess() {
        assert_near(serve(12_000.0, || 100e3).behind[0], 1.0 - 10.0 / 12.0);
    }

    #[test]
    fn a_stall_that_outlasts_the_slice_counts_against_all_that_it_held_up() {
        let mut served = 0;
        let stalling = serve(1000.0, || {
            served += 1;
            if served == 90_000 { 20e9 } else { 1e3 }
        });
        let latency = stalling.latency.latency().unwrap();
        assert_near(latency.samples as f64, 100_000.0);
        assert!(latency.p99.unwrap() > 18_000_000_000);
    }
}
