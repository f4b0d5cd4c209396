//! Events that count one thread, and are on the PMU together or not at all.

use super::event::Event;
use crate::host::timer::checked;
use perf_event::{Counter, Group};
use std::cell::RefCell;
use std::io;
use std::os::fd::AsRawFd;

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

    /// Switches only the group's leader, which its members follow at once. The crate would switch
    /// each in turn, and a member of another PMU then stays off until the next context switch.
    pub fn switch(&self, on: bool) -> io::Result<()> {
        // `PERF_EVENT_IOC_ENABLE` and `PERF_EVENT_IOC_DISABLE`, from `linux/perf_event.h`.
        let request = libc::_IO(b'$'.into(), if on { 0 } else { 1 });
        // SAFETY: the descriptor is open, and these requests take no pointer.
        checked(unsafe { libc::ioctl(self.group.borrow().as_raw_fd(), request, 0) })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_left_the_pmu_has_no_growth() {
        let count = |value, missed_ns| Some(Count { value, missed_ns });
        assert_eq!(Count::growth(count(5, 3), count(1005, 3)), Some(1000));
        assert_eq!(Count::growth(count(5, 3), count(1005, 4)), None);
    }
}
