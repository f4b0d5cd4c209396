//! A host that makes rounds up, in microseconds, from locks whose true rates are known.

use crate::protocol::{Failure, Round, Script};
use crate::source::RoundSource;
use crate::{HostFacts, Point};
use contend_results::Result;
use contend_round::orders::{Lengths, Pass};
use contend_round::slice::Slice;
use fastrand::Rng;
use std::ops::Range;

pub const MS: f64 = 1e6;
/// The core distances of a host that has two.
pub const NEAR_NS: f64 = 30.0;
pub const FAR_NS: f64 = 120.0;

/// How a contender behaves.
#[derive(Clone, Copy)]
pub struct ScriptedLock {
    /// Its true rate in millions a second: steady, undisturbed, between near cores, and with its stalls.
    pub rate: f64,
    /// What is left of that between far cores.
    pub far_share: f64,
    /// The share of any worker's lost time for which all stand still.
    pub exposure: f64,
    pub stalls: Option<Stalls>,
    /// Its rate over the steady one, so many milliseconds into a slice.
    pub settling: fn(f64) -> f64,
    /// The share of slices in which its waiters sleep. The uncore then slows, which halves its rate.
    pub sleepiness: f64,
}

/// Pauses of all workers, which are the contender's own.
#[derive(Clone, Copy)]
pub struct Stalls {
    /// The time that it runs between two: on average or, if it `is_regular`, exactly.
    pub every_ns: f64,
    pub length_ns: f64,
    pub is_regular: bool,
}

impl ScriptedLock {
    pub const fn steady(rate: f64) -> Self {
        ScriptedLock {
            rate,
            far_share: 1.0,
            exposure: 1.0,
            stalls: None,
            settling: |_| 1.0,
            sleepiness: 0.0,
        }
    }
}

/// What a host does to its rounds.
#[derive(Clone)]
pub struct Conditions {
    pub threads: usize,
    pub cpus: usize,
    pub is_guest: bool,
    /// The standard deviation of a lock's luck in a round, and that of its noise in a slice.
    pub noise: f64,
    /// The mean time after which the cores change their distance.
    pub flip_ns: f64,
    /// How much of one CPU something takes from the workers in all, 2 ms at a time.
    pub stolen_share: f64,
    /// When a neighbour is busy on one CPU.
    pub busy_ns: Range<f64>,
    /// What starting and stopping each slice takes.
    pub overhead_ns: f64,
    /// The rate of requests, if the loop is open.
    pub offered_per_sec: Option<f64>,
}

impl Conditions {
    pub const QUIET: Self = Conditions {
        threads: 2,
        cpus: 2,
        is_guest: true,
        noise: 0.012,
        flip_ns: f64::INFINITY,
        stolen_share: 0.0,
        busy_ns: 0.0..0.0,
        overhead_ns: 0.5 * MS,
        offered_per_sec: None,
    };
}

/// One point's time on a host.
pub struct ScriptedHost<'a> {
    conditions: &'a Conditions,
    locks: &'a [ScriptedLock],
    rng: Rng,
    now_ns: f64,
    is_far: bool,
    next_flip_ns: f64,
    /// The time that each pass has had.
    pub spent_by_pass: Vec<(Pass, f64)>,
    pub long_slices: usize,
}

/// A contender's state in one round.
struct Built {
    luck: f64,
    /// How long it will run before its next stall.
    to_stall_ns: f64,
}

impl<'a> ScriptedHost<'a> {
    pub fn new(conditions: &'a Conditions, locks: &'a [ScriptedLock], seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let mut host = ScriptedHost {
            conditions,
            locks,
            rng,
            now_ns: 0.0,
            is_far: false,
            next_flip_ns: 0.0,
            spent_by_pass: Vec::new(),
            long_slices: 0,
        };
        host.is_far = conditions.flip_ns.is_finite() && host.rng.bool();
        host.next_flip_ns = host.exponential(conditions.flip_ns);
        host
    }

    fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.rng.f64()).ln()
    }

    /// A factor whose mean is 1, and whose standard deviation is the host's noise.
    fn noise(&mut self) -> f64 {
        1.0 + self.conditions.noise * 2.0 * ((0..3).map(|_| self.rng.f64()).sum::<f64>() - 1.5)
    }

    /// Lets `ns` pass, and gives the share of it in which the cores were far apart.
    fn pass(&mut self, ns: f64) -> f64 {
        let (end_ns, mut far_ns) = (self.now_ns + ns, 0.0);
        loop {
            let until_ns = end_ns.min(self.next_flip_ns);
            far_ns += if self.is_far { until_ns - self.now_ns } else { 0.0 };
            self.now_ns = until_ns;
            if until_ns == end_ns {
                return far_ns / ns;
            }
            self.is_far = !self.is_far;
            self.next_flip_ns += self.exponential(self.conditions.flip_ns);
        }
    }

    fn time_to_stall(&mut self, lock: &ScriptedLock) -> f64 {
        match lock.stalls {
            Some(Stalls { every_ns, is_regular: true, .. }) => every_ns,
            Some(Stalls { every_ns, .. }) => self.exponential(every_ns),
            None => f64::INFINITY,
        }
    }

    /// Runs `lock` until the first operation that ends after `ns`. Gives the time that it worked, and took.
    fn operate(&mut self, lock: &ScriptedLock, built: &mut Built, ns: f64) -> (f64, f64) {
        let (mut worked_ns, mut took_ns) = (0.0, 0.0);
        while took_ns + built.to_stall_ns < ns {
            worked_ns += built.to_stall_ns;
            took_ns += built.to_stall_ns + lock.stalls.map_or(0.0, |stalls| stalls.length_ns);
            built.to_stall_ns = self.time_to_stall(lock);
        }
        let rest_ns = (ns - took_ns).max(0.0);
        built.to_stall_ns -= rest_ns;
        (worked_ns + rest_ns, took_ns + rest_ns)
    }

    /// The share of one CPU that the neighbour has now.
    fn neighbours_share(&self) -> f64 {
        let Conditions { threads, cpus, busy_ns, .. } = self.conditions;
        if busy_ns.contains(&self.now_ns) { 1.0 / (1 + threads / cpus) as f64 } else { 0.0 }
    }

    fn distance_ns(&mut self, has_slept: bool) -> f64 {
        self.noise() * if self.is_far || has_slept { FAR_NS } else { NEAR_NS }
    }

    /// A slice of `contender`, and whether its waiters slept in it.
    fn slice(&mut self, contender: usize, built: &mut Built, lengths: Lengths) -> (Slice, bool) {
        let (lock, &Conditions { threads, cpus, .. }) = (self.locks[contender], self.conditions);
        let (_, warm_ns) = self.operate(&lock, built, lengths.warm_ns);
        self.pass(self.conditions.overhead_ns + warm_ns);
        let (worked_ns, window_ns) = self.operate(&lock, built, lengths.window_ns);
        let mut lost_ns = self.neighbours_share() * window_ns;
        let gap_ns = 2.0 * MS / self.conditions.stolen_share;
        let mut at_ns = self.exponential(gap_ns);
        while at_ns < window_ns {
            lost_ns += (window_ns - at_ns).min(2.0 * MS);
            at_ns += self.exponential(gap_ns);
        }
        let far_share = self.pass(window_ns);
        let has_slept = self.rng.f64() < lock.sleepiness;
        let settling = (0..8).map(|part| {
            (lock.settling)((warm_ns + (f64::from(part) + 0.5) / 8.0 * window_ns) / MS)
        });
        let factors = [
            built.luck * self.noise(),
            settling.sum::<f64>() / 8.0,
            1.0 - far_share * (1.0 - lock.far_share),
            (1.0 - lock.exposure * lost_ns / window_ns).max(0.01),
            lock.stalls.map_or(1.0, |stalls| 1.0 + stalls.length_ns / stalls.every_ns),
            if has_slept { 0.5 } else { 1.0 } / (1.0 - lock.sleepiness / 2.0),
        ];
        let most_ops = lock.rate * worked_ns / 1e3 * factors.iter().product::<f64>();
        let ops = self
            .conditions
            .offered_per_sec
            .map_or(most_ops, |per_sec| most_ops.min(per_sec * window_ns / 1e9));
        let mut slice = crate::made_up::slice(window_ns, threads, ops as u64 / threads as u64);
        slice.done[0].ops += ops as u64 % threads as u64;
        slice.observed.served.span_ns = window_ns as u64;
        slice.observed.served.idle_ns = (window_ns * (1.0 - ops / most_ops)) as u64;
        // Workers that share a CPU cannot tell what they lost to others.
        slice.lost_ns = if threads > cpus { 0.0 } else { lost_ns };
        (Slice { contender, overrun_ns: window_ns - lengths.window_ns, ..slice }, has_slept)
    }
}

impl RoundSource for ScriptedHost<'_> {
    fn facts(&self, _: &Point) -> HostFacts<'_> {
        HostFacts { is_guest: self.conditions.is_guest, ..HostFacts::default() }
    }

    fn run(&mut self, _: &Point, script: Script) -> Result<Result<Round, Failure>> {
        let started_ns = self.now_ns;
        self.pass(15.0 * MS + self.conditions.threads as f64 * 0.2 * MS);
        // The whole host drifts from round to round.
        let (drift, locks) = (self.noise().powi(5), self.locks);
        let build =
            |lock| Built { luck: drift * self.noise(), to_stall_ns: self.time_to_stall(lock) };
        let mut built: Vec<_> = locks.iter().map(build).collect();
        let mut round = Round { distance_ns: Some(self.distance_ns(false)), ..Round::default() };
        let (mut distance_ns, mut taken_ns) = (round.distance_ns, 0.0);
        for (number, turn) in script.turns.iter().enumerate() {
            if !script.has_time_for(number, self.now_ns - started_ns) {
                break;
            }
            let (mut slices, before_ns) = (Vec::new(), self.now_ns);
            for &contender in &turn.contenders {
                let (mut slice, has_slept) =
                    self.slice(contender, &mut built[contender], turn.lengths);
                taken_ns += (self.neighbours_share()
                    + self.conditions.stolen_share / self.conditions.cpus as f64)
                    * slice.window_ns;
                if script.labels_distance {
                    slice.distance_ns = [distance_ns, Some(self.distance_ns(has_slept))];
                    distance_ns = slice.distance_ns[1];
                }
                slices.push(Slice { pass: turn.pass, is_long: turn.is_long, ..slice });
            }
            self.spent_by_pass.push((turn.pass, self.now_ns - before_ns));
            self.long_slices += if turn.is_long { slices.len() } else { 0 };
            round.turns.push(slices);
        }
        round.others_share =
            taken_ns / round.turns.iter().flatten().map(|slice| slice.window_ns).sum::<f64>();
        Ok(Ok(round))
    }

    fn elapsed_ns(&self) -> f64 {
        self.now_ns
    }
}
