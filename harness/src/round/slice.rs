//! Conducts one slice: start, warm-up, window, drain, invariant.

use super::controller::Controller;
use super::instance::Instance;
use super::observed::Observed;
use super::window::{Phase, Window};
use crate::host::counters::{Meter, Rates, Usage};
use crate::host::pin;
use crate::host::sampler::Sampler;
use crate::measure::protocol::Slice;
use crate::plan::timing::{Pass, Timing};
use std::sync::Arc;
use std::time::Duration;

/// The end of the warm-up, left for the workers to recover from the counters being read.
const SETTLE_NS: f64 = 2e6;
/// Tries at a window whose length is certain. The last is taken as it is.
const ATTEMPTS: usize = 3;

/// Why a slice has no figures.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The contender broke its invariant.
    Broken(String),
    /// A worker was moved off its CPU.
    Unpinned(String),
}

fn sleep_ns(ns: f64) {
    std::thread::sleep(Duration::from_nanos(ns as u64));
}

impl Controller {
    /// Measures one slice. `alive` is called whenever it has visibly got further.
    pub fn slice(
        &self,
        instance: &Arc<Instance>,
        pass: Pass,
        timing: Timing,
        mut alive: impl FnMut(),
    ) -> Result<Slice, Fault> {
        let mut attempts = 1;
        loop {
            let (slice, doubt_ns) = self.attempt(instance, pass, timing, &mut alive)?;
            // Only the controller's own timing is judged here, never the throughput.
            let suspended = slice.window_ns > 3.0 * timing.window_of(pass) + 1e9;
            if attempts == ATTEMPTS || !(suspended || doubt_ns > 0.005 * slice.window_ns) {
                return Ok(slice);
            }
            attempts += 1;
        }
    }

    /// The slice, and how far off its window's length may be.
    fn attempt(
        &self,
        instance: &Arc<Instance>,
        pass: Pass,
        timing: Timing,
        alive: impl FnMut(),
    ) -> Result<(Slice, f64), Fault> {
        let group = match pass {
            Pass::Throughput => Some(0),
            Pass::Events(group) => Some(group),
            _ => None,
        };
        self.meters.iter().for_each(|meter| meter.select(group));
        let meters = if group.is_some() { &self.meters[..] } else { &[] };
        let read_meters = || meters.iter().map(Meter::read).collect::<Vec<_>>();
        let identity = Arc::as_ptr(instance).addr();
        let helper = self.start_helper(instance);
        let window = Arc::new(Window::new(timing.threads));
        let pending = {
            let (instance, window, round_setup) =
                (instance.clone(), window.clone(), self.round_setup.clone());
            let busy = self.busy.borrow().get(&identity).copied().unwrap_or(1.0);
            let method = round_setup.counters.sampling.filter(|_| pass == Pass::Sampling);
            self.pinned.start(move |thread| {
                // A worker that cannot be sampled is left out of the samples.
                let start = |method| {
                    Sampler::start(
                        method,
                        thread.cpu.id,
                        Sampler::period_ns(method, timing.threads, busy),
                    )
                    .ok()
                };
                let sampler = method.and_then(start);
                let mut report = instance.0.work(thread.index, &window, pass, &round_setup.cpus);
                report.observed.samples = sampler.map(Sampler::finish).unwrap_or_default();
                pin::verify(thread.cpu.id).map(|()| report)
            })
        };

        window.await_start();
        // Reading a counter interrupts its thread, so that is done outside the window,
        // but with the workers running: a starved one never gets to read its own.
        sleep_ns((timing.warm_ns - SETTLE_NS).max(0.0));
        let first_readings = read_meters();
        sleep_ns(timing.warm_ns.min(SETTLE_NS));
        let (first_tallies, first_histograms) = (instance.0.tallies(), instance.0.histograms());
        let opened = window.enter(Phase::Open);
        sleep_ns(timing.window_of(pass));
        let closed = window.enter(Phase::Closed);
        let (last_tallies, last_histograms) = (instance.0.tallies(), instance.0.histograms());
        let last_readings = read_meters();
        let stopped = window.enter(Phase::Stopped);
        let outcomes = pending.wait_with(alive);
        let drain_ns = stopped.at.elapsed().as_nanos() as f64;
        if let Some(helper) = helper {
            instance.0.dismiss();
            helper.wait();
        }

        let reports: Vec<_> =
            outcomes.into_iter().collect::<Result<_, _>>().map_err(Fault::Unpinned)?;
        let levels = instance.0.check().map_err(Fault::Broken)?;
        let mut observed = Observed::sum(reports.iter().map(|report| &report.observed));
        observed.add_growth(&first_tallies, &last_tallies);
        observed.set_histograms(&first_histograms, &last_histograms);
        let slice = Slice {
            pass,
            window_ns: (closed.at - opened.at).as_nanos() as f64,
            done: reports.iter().map(|report| report.in_window).collect(),
            counters: Rates::between(&first_readings, &last_readings),
            observed,
            levels: levels.into_iter().map(|(name, level)| (name.into(), level)).collect(),
            roles: instance.0.roles().map(|roles| roles.map(String::from)),
            drain_ns,
        };
        self.busy.borrow_mut().extend(Usage::of(&[&slice]).map(|usage| (identity, usage.cpu)));
        Ok((slice, opened.doubt_ns + closed.doubt_ns))
    }
}
