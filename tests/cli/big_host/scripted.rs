//! A host with two sockets, 256 CPUs and a PMU, which makes a whole run's rounds up in seconds.

use super::curves::Curves;
use contend_measure::{Failure, HostFacts, Point, Round, RoundSource, Script, Turn};
use contend_results::{Distance, Error, EventNotes, Method, Result, Trust};
use contend_round::Done;
use contend_round::metering::{ASLEEP_NS, CPU_NS, Metered};
use contend_round::orders::Pass;
use contend_round::slice::Slice;

pub const TOPOLOGY: &str = "pack:2 numa:1 l3:1 core:64 pu:2";
const MS: f64 = 1e6;
/// The standard deviation of a contender's luck in a round, and that of its noise in a slice.
const NOISE: f64 = 0.012;
const CYCLES_PER_NS: f64 = 3.0;

pub struct BigHost<'a> {
    pub curves: &'a Curves,
    pub events: Vec<EventNotes>,
    pub rng: fastrand::Rng,
    pub now_ns: f64,
    /// When its user presses Ctrl-C.
    pub cut_ns: f64,
}

/// The transfer events of its PMU.
pub fn events() -> Vec<EventNotes> {
    let trusted = |name: &str| EventNotes {
        name: name.into(),
        transfers: true,
        trust: Trust::Trusted,
        ..EventNotes::default()
    };
    ["load_hitm_local", "load_hitm_remote"].map(trusted).into()
}

impl BigHost<'_> {
    fn noise(&mut self) -> f64 {
        1.0 + NOISE * 2.0 * ((0..3).map(|_| self.rng.f64()).sum::<f64>() - 1.5)
    }

    fn slice(&mut self, point: &Point, contender: usize, turn: &Turn, luck: f64) -> Slice {
        let threads = if turn.pass.is_solo() { 1 } else { point.threads() };
        let true_ns = self.curves.ns_per_op(point, contender);
        let op_ns = if turn.pass.is_solo() { 40.0 } else { true_ns } * luck * self.noise();
        let window_ns = turn.lengths.window_ns;
        // Workers take time to start and stop, and each finishes the operation that it is in.
        self.now_ns +=
            turn.lengths.warm_ns + window_ns + 0.5 * MS + threads as f64 * (0.06 * MS + op_ns);

        let ops = (window_ns / op_ns) as u64;
        let share_of = |thread| ops / threads as u64 + u64::from(thread < ops % threads as u64);
        let done = (0..threads as u64).map(|thread| Done { ops: share_of(thread), writes: 0 });
        let (wall_ns, cpu_ns) = (threads as f64 * window_ns, threads.min(256) as f64 * window_ns);
        let is_shared = threads > 1 && !point.entrants[contender].contender.control;
        let transfers = if is_shared { ops as f64 * op_ns.min(2000.0) / 60.0 } else { 0.0 };
        let crosses = point.cpus().iter().any(|cpu| cpu.socket != point.cpus()[0].socket);
        let crossings = if crosses { 0.45 * transfers } else { 0.0 };
        let counts = [
            (CPU_NS, cpu_ns),
            (ASLEEP_NS, 0.0),
            ("context_switches", 0.0),
            ("cycles", CYCLES_PER_NS * cpu_ns),
            ("instructions", 0.2 * cpu_ns),
            ("cache_misses", crossings),
            ("load_hitm_local", transfers - crossings),
            ("load_hitm_remote", crossings),
        ];
        let counts = counts.into_iter().map(|(name, count)| (name.into(), Some(count))).collect();
        let metered =
            Metered { ops: ops as f64, wall_ns, counts, ticks: cpu_ns / MS, ..Metered::default() };
        let (pass, is_long) = (turn.pass, turn.is_long);
        let mut slice = Slice {
            contender,
            pass,
            is_long,
            window_ns,
            done: done.collect(),
            metered,
            ..Slice::default()
        };
        if pass == Pass::Sampling {
            let (all, working) = (cpu_ns / 250e3, (2.0 / threads as f64).min(1.0));
            let spinning = if is_shared { 1.0 - working } else { 0.0 };
            slice.observed.samples =
                [1.0 - spinning, 0.0, spinning, 0.0].map(|share| (all * share) as u64);
        } else if pass == Pass::Handoffs && is_shared {
            let handoffs = slice.observed.handoffs.insert([0; 4]);
            handoffs[Distance::CrossSocket as usize] = if crosses { ops / 2 } else { 0 };
            handoffs[Distance::SameCache as usize] = if crosses { ops / 2 } else { ops };
        }
        slice
    }
}

impl RoundSource for BigHost<'_> {
    fn facts(&self, _: &Point) -> HostFacts<'_> {
        HostFacts {
            events: &self.events,
            event_groups: 1,
            sampling: Some(Method::Cycles),
            ..HostFacts::default()
        }
    }

    fn run(&mut self, point: &Point, script: Script) -> Result<Result<Round, Failure>> {
        let started_ns = self.now_ns;
        let setup_ns = (point.suite.pace)(&point.params, point.threads()).setup_ns;
        self.now_ns += 20.0 * MS
            + point.threads() as f64 * 0.25 * MS
            + script.contenders.len() as f64 * setup_ns;
        // The whole host drifts from round to round.
        let drift = self.noise();
        let luck: Vec<_> = point.entrants.iter().map(|_| drift * self.noise()).collect();
        let mut round = Round::default();
        for (number, turn) in script.turns.iter().enumerate() {
            if !script.has_time_for(number, self.now_ns - started_ns) {
                break;
            }
            let slice = |&index: &usize| self.slice(point, index, turn, luck[index]);
            round.turns.push(turn.contenders.iter().map(slice).collect());
        }
        if self.now_ns > self.cut_ns { Err(Error::Interrupted) } else { Ok(Ok(round)) }
    }

    fn elapsed_ns(&self) -> f64 {
        self.now_ns
    }
}
