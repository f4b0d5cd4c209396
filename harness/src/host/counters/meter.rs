//! One worker's counters. They are opened by the worker and read by the controller.

use super::event::Event;
use super::group::{Count, EventGroup};
use super::plan::CounterPlan;
use super::scheduler::{SchedulerClocks, SchedulerTotals};
use std::cell::Cell;
use std::time::Instant;

/// Events by name, and their group unless it would not open.
struct Named(Vec<String>, Option<EventGroup>);

pub(crate) struct Meter {
    software: Named,
    /// Only one is on at a time.
    hardware: Vec<Named>,
    selected: Cell<Option<usize>>,
    accounts: SchedulerClocks,
}

/// A meter's values at one moment.
pub(crate) struct Reading {
    pub(super) at: Instant,
    pub(super) counts: Vec<(String, Option<Count>)>,
    pub(super) totals: Option<SchedulerTotals>,
}

impl Meter {
    pub fn for_this_thread(plan: &CounterPlan, cpu: usize) -> Self {
        let open = |events: &Vec<Event>| {
            let group =
                (!events.is_empty()).then(|| EventGroup::open(events, cpu, plan.kernel).ok());
            Named(events.iter().map(|event| event.name.clone()).collect(), group.flatten())
        };
        Meter {
            software: open(&plan.software),
            hardware: plan.groups.iter().map(open).collect(),
            selected: Cell::new(None),
            accounts: SchedulerClocks::of_this_thread(),
        }
    }

    fn active(&self) -> impl Iterator<Item = &Named> {
        let selected = self.selected.get();
        let hardware = selected.and_then(|group| self.hardware.get(group));
        hardware.into_iter().chain(selected.map(|_| &self.software))
    }

    /// Counts with this group of hardware events, or not at all.
    pub fn select(&self, group: Option<usize>) {
        // Switching an open group cannot fail.
        let switch =
            |on| self.active().flat_map(|named| &named.1).for_each(|group| _ = group.switch(on));
        if group != self.selected.get() {
            switch(false);
            self.selected.set(group);
            switch(true);
        }
    }

    pub fn read(&self) -> Reading {
        let totals = self.accounts.totals();
        let mut counts = Vec::new();
        for Named(names, group) in self.active() {
            let read = group.as_ref().and_then(EventGroup::read);
            let count = |index: usize| Some(read.as_ref()?[index]);
            counts
                .extend(names.iter().enumerate().map(|(index, name)| (name.clone(), count(index))));
        }
        Reading { at: Instant::now(), counts, totals }
    }
}
