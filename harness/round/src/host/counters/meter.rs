//! One thread's counters, which that thread opens, switches and reads itself.

use super::event::Event;
use super::group::{Count, EventGroup};
use super::plan::CounterPlan;
use crate::host::scheduler::SchedulerTotals;
use std::time::Instant;

/// The name of the event that counts a thread's time on a CPU, stolen time included.
pub const TASK_CLOCK_NS: &str = "task_clock_ns";

/// Events that are counted together.
struct NamedGroup {
    names: Vec<String>,
    /// `None` if the group would not open.
    group: Option<EventGroup>,
    /// The totals when the group was last switched off.
    totals: Option<Vec<Count>>,
}

impl NamedGroup {
    fn switch(&self, on: bool) {
        // Switching an open group cannot fail.
        self.group.iter().for_each(|group| _ = group.switch(on));
    }

    /// What each event has counted since this was last asked.
    fn growth(&mut self) -> impl Iterator<Item = (String, Option<f64>)> {
        let now = self.group.as_ref().and_then(EventGroup::read);
        let before = std::mem::replace(&mut self.totals, now.clone());
        self.names.iter().enumerate().map(move |(index, name)| {
            let [before, now] = [&before, &now].map(|totals| Some(totals.as_ref()?[index]));
            (name.clone(), Count::growth(before, now).map(|count| count as f64))
        })
    }
}

/// Counts what the calling thread does between [`Meter::start`] and [`Meter::stop`]. Events are
/// read only while they are switched off, so a slow reading adds nothing to them.
pub struct Meter {
    software: NamedGroup,
    /// Only one of these is on the PMU at a time.
    hardware: Vec<NamedGroup>,
    /// The hardware group that counts. With `None`, no event does.
    selected: Option<usize>,
    started: Option<(Instant, Option<SchedulerTotals>)>,
    user_mode_only: bool,
}

/// What a thread did in one unbroken stretch.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub wall_ns: f64,
    /// Each event's count, or `None` if it was not counted throughout.
    pub events: Vec<(String, Option<f64>)>,
    /// Whether hardware events left out the kernel.
    pub user_mode_only: bool,
    /// How much the scheduler's accounts of the thread grew.
    pub scheduler: Option<SchedulerTotals>,
}

impl Meter {
    pub fn for_this_thread(plan: &CounterPlan, cpu: usize) -> Self {
        let open = |events: &Vec<Event>| {
            let group = match events.is_empty() {
                true => None,
                false => EventGroup::open(events, cpu, plan.kernel).ok(),
            };
            NamedGroup {
                names: events.iter().map(|event| event.name.clone()).collect(),
                totals: group.as_ref().and_then(EventGroup::read),
                group,
            }
        };
        Meter {
            software: open(&plan.software),
            hardware: plan.groups.iter().map(open).collect(),
            selected: None,
            started: None,
            user_mode_only: !plan.kernel && !plan.groups.is_empty(),
        }
    }

    fn active(&mut self) -> impl Iterator<Item = &mut NamedGroup> {
        let software = self.selected.map(|_| &mut self.software);
        self.selected.and_then(|group| self.hardware.get_mut(group)).into_iter().chain(software)
    }

    /// Starts counting, with this `group` of hardware events or with no events.
    pub fn start(&mut self, group: Option<usize>) {
        self.selected = group;
        let totals = SchedulerTotals::before_stretch();
        let at = Instant::now();
        self.active().for_each(|group| group.switch(true));
        self.started = Some((at, totals));
    }

    /// Stops counting, and gives the counts unless the meter was already stopped.
    pub fn stop(&mut self) -> Option<Counts> {
        let (at, before) = self.started.take()?;
        self.active().for_each(|group| group.switch(false));
        let wall_ns = at.elapsed().as_nanos() as f64;
        let scheduler = before.zip(SchedulerTotals::after_stretch());
        Some(Counts {
            wall_ns,
            user_mode_only: self.user_mode_only,
            scheduler: scheduler.map(|(before, after)| after.since(before)),
            events: self.active().flat_map(NamedGroup::growth).collect(),
        })
    }
}

impl Counts {
    /// The time that a hypervisor took while the thread was on its CPU, if that is known.
    pub fn stolen_ns(&self) -> Option<f64> {
        let (_, task_ns) = self.events.iter().find(|(name, _)| name == TASK_CLOCK_NS)?;
        Some(((*task_ns)? - self.scheduler?.cpu_ns).max(0.0))
    }
}
