//! Everything that the contenders of a round have in common: workers, memory, meters.

use super::instance::Instance;
use super::workload::Setup;
use crate::error::Result;
use crate::host::arena::Arena;
use crate::host::counters::Meter;
use crate::host::pin;
use crate::host::threads::{Crew, Pending};
use crate::host::topology::{Distance, reload};
use crate::host::work::Calibration;
use crate::measure::protocol::Venue;
use crate::measure::schedule::subseed;
use crate::plan::catalog::Plugin;
use crate::results::stats::median;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Pinned workers, and the controlling thread's view of them.
pub(crate) struct Stage {
    hwloc: Arc<hwlocality::Topology>,
    pub venue: Arc<Venue>,
    /// Holds what the workers share.
    pub arena: Arena,
    pub crew: Crew,
    pub meters: Vec<Meter>,
    /// One thread, if some contender needs a helper.
    helper: Option<Crew>,
    /// The first worker's.
    calibration: Calibration,
    built: Cell<usize>,
    /// The share of its last slice that the workers of each instance ran, by its address.
    pub busy: RefCell<BTreeMap<usize, f64>>,
}

impl Stage {
    pub fn new(venue: Venue) -> Result<Self> {
        let venue = Arc::new(venue);
        let hwloc = Arc::new(reload(&venue.hwloc_xml)?);
        crate::host::counters::raise_descriptor_limit();
        let crew = Crew::assemble(&hwloc, &venue.cpus)?;
        let helper = venue.helper_cpu.map(|cpu| Crew::assemble(&hwloc, &[cpu])).transpose()?;
        let shared = venue.clone();
        let opened = crew.start(move |seat| {
            (Meter::for_this_thread(&shared.counters, seat.cpu.id), seat.calibration)
        });
        let (meters, calibrations): (Vec<_>, Vec<_>) = opened.wait().into_iter().unzip();
        let arena = Arena::new(hwloc.clone(), venue.memory_node);
        Ok(Stage {
            hwloc,
            venue,
            arena,
            crew,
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
        let venue = self.venue.clone();
        let gap = subseed(!venue.seed, self.built.replace(self.built.get() + 1));
        self.arena.scatter(gap);
        let instance = Arc::new(build(&Setup {
            plugin,
            ..setup(&venue, venue.seed, &self.arena, self.calibration)
        }));
        let shared = instance.clone();
        let seated = self.crew.start(move |seat| {
            seat.arena.scatter(subseed(gap, seat.index));
            shared.0.seat(
                seat.index,
                &Setup {
                    worker: Some(seat.index),
                    ..setup(&venue, subseed(venue.seed, seat.index), &seat.arena, seat.calibration)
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
        let cpus = &self.venue.cpus;
        let far = cpus.iter().rposition(|cpu| cpu.id != cpus[0].id)?;
        self.crew.latency([0, far])
    }

    /// One-way latency at each distance that there is among the workers.
    pub fn latencies(&self) -> BTreeMap<Distance, f64> {
        let at = |distance: Distance| {
            let pair = distance.pair(&self.venue.cpus, |_, _| true)?;
            Some((distance, median((0..3).filter_map(|_| self.crew.latency(pair)))?))
        };
        Distance::ALL.into_iter().filter_map(at).collect()
    }

    /// How long the work for parameter `name` takes on the median worker.
    pub fn time_work(&self, name: &str) -> Option<f64> {
        let ns = self.venue.params.number(name);
        median(self.crew.start(move |seat| seat.calibration.work(ns).time()).wait())
    }
}

fn setup<'a>(venue: &'a Venue, seed: u64, arena: &'a Arena, calibration: Calibration) -> Setup<'a> {
    Setup {
        params: &venue.params,
        cpus: &venue.cpus,
        seed,
        worker: None,
        plugin: None,
        arena: Some(arena),
        calibration,
    }
}
