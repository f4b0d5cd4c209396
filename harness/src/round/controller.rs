//! Everything that the contenders of a round have in common: workers, memory, meters.

use super::instance::Instance;
use super::workload::Setup;
use crate::error::Result;
use crate::host::arena::Arena;
use crate::host::counters::Meter;
use crate::host::pin;
use crate::host::threads::{Pending, PinnedThreads};
use crate::host::topology::reload;
use crate::host::work::Calibration;
use crate::measure::protocol::RoundSetup;
use crate::measure::schedule::subseed;
use crate::plan::catalog::Plugin;
use crate::results::Distance;
use crate::results::stats::median;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Pinned workers, and the controlling thread's view of them.
pub(crate) struct Controller {
    hwloc: Arc<hwlocality::Topology>,
    pub round_setup: Arc<RoundSetup>,
    /// Holds what the workers share.
    pub arena: Arena,
    pub pinned: PinnedThreads,
    pub meters: Vec<Meter>,
    /// One thread, if some contender needs a helper.
    helper: Option<PinnedThreads>,
    /// The first worker's.
    calibration: Calibration,
    built: Cell<usize>,
    /// The share of its last slice that the workers of each instance ran, by its address.
    pub busy: RefCell<BTreeMap<usize, f64>>,
}

impl Controller {
    pub fn new(round_setup: RoundSetup) -> Result<Self> {
        let round_setup = Arc::new(round_setup);
        let hwloc = Arc::new(reload(&round_setup.hwloc_xml)?);
        crate::host::counters::raise_descriptor_limit();
        let pinned = PinnedThreads::spawn(&hwloc, &round_setup.cpus)?;
        let helper =
            round_setup.helper_cpu.map(|cpu| PinnedThreads::spawn(&hwloc, &[cpu])).transpose()?;
        let shared = round_setup.clone();
        let opened = pinned.start(move |thread| {
            (Meter::for_this_thread(&shared.counters, thread.cpu.id), thread.calibration)
        });
        let (meters, calibrations): (Vec<_>, Vec<_>) = opened.wait().into_iter().unzip();
        let arena = Arena::new(hwloc.clone(), round_setup.memory_node);
        Ok(Controller {
            hwloc,
            round_setup,
            arena,
            pinned,
            meters,
            helper,
            calibration: calibrations[0],
            built: Cell::new(0),
            busy: RefCell::default(),
        })
    }

    /// Moves the calling thread to `cpus`. It sleeps through the windows, so where
    /// there are none, or this fails, it costs the workers only two wake-ups a slice.
    pub fn step_aside(&self, cpus: &[usize]) {
        if !cpus.is_empty() {
            pin::confine(&self.hwloc, cpus);
        }
    }

    /// Builds a contender's shared state, and then each worker's on its own thread.
    pub fn build(&self, build: fn(&Setup) -> Instance, plugin: Option<&Plugin>) -> Arc<Instance> {
        let round_setup = self.round_setup.clone();
        let gap = subseed(!round_setup.seed, self.built.replace(self.built.get() + 1));
        self.arena.scatter(gap);
        let instance = Arc::new(build(&Setup {
            plugin,
            ..setup(&round_setup, round_setup.seed, &self.arena, self.calibration)
        }));
        let shared = instance.clone();
        let seated = self.pinned.start(move |thread| {
            thread.arena.scatter(subseed(gap, thread.index));
            shared.0.build_worker(
                thread.index,
                &Setup {
                    worker: Some(thread.index),
                    ..setup(
                        &round_setup,
                        subseed(round_setup.seed, thread.index),
                        &thread.arena,
                        thread.calibration,
                    )
                },
            );
        });
        seated.wait();
        instance
    }

    /// Sets the helper to work for `instance`, if that has one.
    pub fn start_helper(&self, instance: &Arc<Instance>) -> Option<Pending<()>> {
        let (helper, instance) =
            (self.helper.as_ref().filter(|_| instance.0.has_helper())?, instance.clone());
        Some(helper.start(move |_| instance.0.help()))
    }

    /// One-way latency between the first worker's CPU and the last other one.
    pub fn core_distance(&self) -> Option<f64> {
        let cpus = &self.round_setup.cpus;
        let far = cpus.iter().rposition(|cpu| cpu.id != cpus[0].id)?;
        self.pinned.latency([0, far])
    }

    /// One-way latency at each distance that there is among the workers.
    pub fn latencies(&self) -> BTreeMap<Distance, f64> {
        let at = |distance: Distance| {
            let pair = distance.pair(&self.round_setup.cpus, |_, _| true)?;
            Some((distance, median((0..3).filter_map(|_| self.pinned.latency(pair)))?))
        };
        Distance::ALL.into_iter().filter_map(at).collect()
    }

    /// How long the work for parameter `name` takes on the median worker.
    pub fn time_work(&self, name: &str) -> Option<f64> {
        let ns = self.round_setup.params.number(name);
        median(self.pinned.start(move |thread| thread.calibration.work(ns).time()).wait())
    }
}

fn setup<'a>(
    round_setup: &'a RoundSetup,
    seed: u64,
    arena: &'a Arena,
    calibration: Calibration,
) -> Setup<'a> {
    Setup {
        params: &round_setup.params,
        cpus: &round_setup.cpus,
        seed,
        worker: None,
        plugin: None,
        arena: Some(arena),
        calibration,
    }
}
