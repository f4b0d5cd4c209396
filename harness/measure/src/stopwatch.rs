//! Measures one contender in this process, for criterion.

use super::summary::per_op;
use crate::plan::select::Entrant;
use crate::plan::{Plan, Point};
use contend_results::{Error, Result};
use contend_round::controller::{Controller, Fault};
use contend_round::host::counters::CounterPlan;
use contend_round::orders::{Lengths, Pass, SliceOrders};
use contend_round::worker::Subject;
use contend_round::{Contender, CpuHabits};

/// A stopwatch's only contender.
const ALONE: Subject = Subject { index: 0, foreign: false };

/// Times one contender with a round's workers, loop and window, but in this process.
pub struct Stopwatch {
    controller: Controller,
    /// The shortest slice that the point allows.
    shortest: Lengths,
    /// The latest finding, which sizes the next window.
    ns_per_op: f64,
}

/// What some operations cost.
pub struct Spent {
    /// The time that all threads together took over them.
    pub nanoseconds: f64,
    /// The cycles of all threads, if they were asked for and the host counts them.
    pub cycles: Option<f64>,
}

impl Stopwatch {
    /// Pins the workers of `point`, and builds `entrant`.
    pub fn new(plan: &Plan, point: &Point, entrant: &Entrant, cycles: bool) -> Result<Self> {
        let counters = if cycles { CounterPlan::only_cycles() } else { CounterPlan::default() };
        let section = point.suite.section.clone().map(|section| section.source);
        let habits = std::thread::spawn(CpuHabits::watch).join().unwrap_or(CpuHabits::NONE);
        let controller =
            Controller::new(plan.round_setup(point, counters, habits, plan.seed)?, section)?;
        let Contender { build, plugin, tuning, .. } = entrant.contender;
        controller.build(ALONE, *build, plugin.as_ref(), tuning);
        let shortest = point.timing.lengths;
        Ok(Stopwatch { controller, shortest, ns_per_op: 0.0 })
    }

    /// The cost of `ops` operations, at the rate of one steady window of about their
    /// length. Counting out exactly `ops` would measure the start and the drain as well.
    pub fn measure(&mut self, ops: u64) -> Result<Spent> {
        let window_ns = self.shortest.window_ns.max(ops as f64 * self.ns_per_op);
        let lengths = Lengths { window_ns, ..self.shortest };
        let orders = SliceOrders { pass: Pass::Throughput, lengths, turn: 0 };
        let slice = self.controller.slice(ALONE, orders, || ());
        let slice = slice
            .map_err(|(Fault::Broken(reason) | Fault::Unpinned(reason))| Error::Host(reason))?;
        let ns_per_op = slice.window_ns / slice.total().ops.max(1) as f64;
        // One disturbed window must not make the next a thousand times too long.
        self.ns_per_op =
            if self.ns_per_op > 0.0 { ns_per_op.min(2.0 * self.ns_per_op) } else { ns_per_op };
        let cycles = per_op(&[&slice], &[])["cycles"].map(|each| each * ops as f64);
        Ok(Spent { nanoseconds: ns_per_op * ops as f64, cycles })
    }
}
