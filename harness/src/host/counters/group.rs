//! Events that count one thread, and are on the PMU together or not at all.

use super::event::Event;
use perf_event::{Counter, Group};
use std::cell::RefCell;
use std::io;

/// A running total, and for how long in all it has not been counting.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub value: u64,
    pub missed_ns: u64,
}

impl Count {
    /// The growth from `before`. A counter that was off the PMU for a while has none;
    /// it is never scaled.
    pub fn growth(before: Option<Count>, after: Option<Count>) -> Option<u64> {
        let (before, after) = before.zip(after)?;
        (before.missed_ns == after.missed_ns).then(|| after.value.saturating_sub(before.value))
    }
}

/// An open group, which starts switched off.
pub(super) struct EventGroup {
    group: RefCell<Group>,
    members: Vec<Counter>,
}

impl EventGroup {
    /// For the calling thread, which is pinned to `cpu`. A group that lacks a member is
    /// dropped whole, since `Group::read` would panic.
    pub fn open(events: &[Event], cpu: usize, kernel: bool) -> io::Result<Self> {
        let mut group = Group::new()?;
        let members =
            events.iter().map(|event| event.builder(cpu, kernel)?.group(&mut group).build());
        Ok(EventGroup { members: members.collect::<io::Result<_>>()?, group: RefCell::new(group) })
    }

    pub fn switch(&self, on: bool) -> io::Result<()> {
        let mut group = self.group.borrow_mut();
        if on { group.enable() } else { group.disable() }
    }

    /// A count for each member.
    pub fn read(&self) -> Option<Vec<Count>> {
        let counts = self.group.borrow_mut().read().ok()?;
        let missed_ns = counts.time_enabled().saturating_sub(counts.time_running());
        self.members
            .iter()
            .map(|member| Some(Count { value: *counts.get(member)?, missed_ns }))
            .collect()
    }

    /// How much each member counts during `work`, if the group stays on the PMU.
    pub fn count(&self, work: impl FnOnce()) -> Option<Vec<u64>> {
        self.switch(true).ok()?;
        let before = self.read();
        work();
        let after = self.read();
        self.switch(false).ok()?;
        before?
            .into_iter()
            .zip(after?)
            .map(|(before, after)| Count::growth(Some(before), Some(after)))
            .collect()
    }
}
