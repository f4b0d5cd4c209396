//! Times one contender at a time, for criterion and other benchmarks.

use super::counted::Counted;
use super::protocol::{Script, Turn};
use super::source::{Processes, RoundSource};
use super::summary::per_op;
use crate::plan::{Plan, Point};
use contend_results::{Error, Result};
use contend_round::CpuHabits;
use contend_round::host::counters::CounterPlan;
use contend_round::orders::Pass;
use contend_round::seed::subseed;

/// Takes rounds as a run does, but of one contender each. Every round is a fresh process with new
/// addresses, so laps differ by as much luck as a run's rounds do.
pub struct Stopwatch<'a> {
    source: Box<dyn RoundSource + 'a>,
    laps: usize,
}

/// What one round measured.
#[derive(Clone, Copy)]
pub struct Lap {
    /// The time that all threads together took over one operation.
    pub ns_per_op: f64,
    /// The cycles of all threads for one operation, if they were asked for and the host counts them.
    pub cycles_per_op: Option<f64>,
    /// The core distance, where there are several CPUs.
    pub distance_ns: Option<f64>,
}

impl<'a> Stopwatch<'a> {
    /// One for the points of `plan` on this host, which may count `cycles` too. The program must
    /// call [`serve_if_round`](crate::serve_if_round).
    pub fn new(plan: &'a Plan<'a>, cycles: bool) -> Self {
        Self::on(Processes {
            plan,
            counters: if cycles { CounterPlan::only_cycles() } else { CounterPlan::default() },
            habits: std::thread::spawn(CpuHabits::watch).join().unwrap_or(CpuHabits::NONE),
            is_guest: false,
            events: Vec::new(),
            progress: &|| (),
            interrupted: &|| false,
            stretches: Default::default(),
            uncharged: Default::default(),
        })
    }

    /// One that takes its rounds from `source`.
    pub fn on(source: impl RoundSource + 'a) -> Self {
        Stopwatch { source: Box::new(source), laps: 0 }
    }

    /// A guess at the whole time of a lap at `point`, in seconds.
    pub fn lap_seconds(point: &Point) -> f64 {
        (point.timing.round_ns(1) + point.timing.slice_ns(point.timing.lengths)) / 1e9
    }

    /// Takes a round of the entrant at this `index` of `point`.
    pub fn lap(&mut self, point: &Point, index: usize) -> Result<Lap> {
        let (lengths, contenders) = (point.timing.lengths, vec![index]);
        let turn = Turn { pass: Pass::Throughput, lengths, contenders, is_long: false };
        self.laps += 1;
        let script = Script {
            seed: subseed(point.seed, self.laps),
            contenders: vec![index],
            // In a run, few slices are the first of their process. Here the first only warms up.
            turns: vec![turn; 1 + point.timing.turns],
            labels_distance: false,
            time_left_ns: None,
        };
        let mut rounds = [self.source.run(point, script)?.map_err(|failure| {
            Error::Host(format!("{}: {}", point.entrants[index].id, failure.reason))
        })?];
        rounds[0].turns.remove(0);
        let counted = Counted::of(&rounds, point.timing.crowded);
        let slices = &counted.rounds[0].1;
        let ops: u64 = slices.iter().map(|slice| slice.total().ops).sum();
        Ok(Lap {
            ns_per_op: slices.iter().map(|slice| slice.window_ns).sum::<f64>() / ops.max(1) as f64,
            cycles_per_op: per_op(slices, &[])["cycles"],
            distance_ns: rounds[0].distance_ns,
        })
    }
}
