//! Events that count one thread, and are on the PMU together or not at all.

use super::event::Event;
use crate::host::timer::checked;
use perf_event::{Counter, Group};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// A group's reading starts with its size, its time enabled and its time running, and then has a value
/// and an id for each event, in the order in which they were opened. The first event is the crate's own leader.
const HEADER_WORDS: usize = 5;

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

/// The members' counts in a group's `reading`.
fn counts_in(reading: &[u8]) -> Option<Vec<Count>> {
    let words: Vec<_> = reading.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    let (&[_, enabled_ns, running_ns, ..], members) = words.split_first_chunk::<HEADER_WORDS>()?;
    let missed_ns = enabled_ns.saturating_sub(running_ns);
    Some(members.iter().step_by(2).map(|&value| Count { value, missed_ns }).collect())
}

/// An open group, which starts switched off.
pub(super) struct EventGroup {
    group: Group,
    members: Vec<Counter>,
}

impl EventGroup {
    /// For the calling thread, which is pinned to `cpu`. A group that lacks a member is
    /// dropped whole.
    pub fn open(events: &[Event], cpu: usize, kernel: bool) -> io::Result<Self> {
        let mut group = Group::new()?;
        let members =
            events.iter().map(|event| event.builder(cpu, kernel)?.group(&mut group).build());
        Ok(EventGroup { members: members.collect::<io::Result<_>>()?, group })
    }

    /// Switches only the group's leader, which its members follow at once. The crate would switch
    /// each in turn, and a member of another PMU then stays off until the next context switch.
    pub fn switch(&self, on: bool) -> io::Result<()> {
        // `PERF_EVENT_IOC_ENABLE` and `PERF_EVENT_IOC_DISABLE`, from `linux/perf_event.h`.
        let request = libc::_IO(b'$'.into(), if on { 0 } else { 1 });
        // SAFETY: the descriptor is open, and these requests take no pointer.
        checked(unsafe { libc::ioctl(self.group.as_raw_fd(), request, 0) })
    }

    /// A count for each member. The crate's own reading panics if the kernel says that a group ran
    /// for longer than it was enabled, which some do now and then.
    pub fn read(&self) -> Option<Vec<Count>> {
        let mut bytes = vec![0; size_of::<u64>() * (HEADER_WORDS + 2 * self.members.len())];
        // SAFETY: the descriptor is open for as long as the group is.
        let group = unsafe { BorrowedFd::borrow_raw(self.group.as_raw_fd()) };
        (rustix::io::read(group, &mut bytes[..]) == Ok(bytes.len())).then(|| counts_in(&bytes))?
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
    fn a_group_that_ran_for_longer_than_it_was_enabled_is_read_all_the_same() {
        let read = |enabled_ns: u64, running_ns: u64| {
            let words = [3, enabled_ns, running_ns, 0, 70, 500, 71, 600, 72];
            let counts = counts_in(words.map(u64::to_ne_bytes).as_flattened()).unwrap();
            counts.iter().map(|count| (count.value, count.missed_ns)).collect::<Vec<_>>()
        };
        assert_eq!(read(1000, 1001), [(500, 0), (600, 0)]);
        assert_eq!(read(1000, 990), [(500, 10), (600, 10)]);
    }

    #[test]
    fn a_counter_that_left_the_pmu_has_no_growth() {
        let count = |value, missed_ns| Some(Count { value, missed_ns });
        assert_eq!(Count::growth(count(5, 3), count(1005, 3)), Some(1000));
        assert_eq!(Count::growth(count(5, 3), count(1005, 4)), None);
    }
}
