//! perf's sampling events.

use super::records::{PerfRecord, REGISTERS, SAMPLE_FORMAT, STACK_BYTES, ThreadEvent};
use super::ring::Ring;
use perf_event::{Builder, Clock, Counter, events::Software};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// The time between samples: close to a millisecond, but in step with no timer.
pub const PERIOD_NS: u64 = 997_009;
/// `PERF_EVENT_IOC_SET_OUTPUT`.
const SET_OUTPUT: libc::Ioctl = libc::_IO(b'$' as u32, 5);
/// With more pairs of a thread and a CPU than this, whole CPUs are watched where that is allowed.
const MOST_PAIRS: usize = 400;
/// The most and the least memory for one CPU's ring of records, and the most for all CPUs'.
const RING_BYTES: [usize; 2] = [4 << 20, 64 << 10];
const ALL_RINGS_BYTES: usize = 128 << 20;
/// The most memory for all rings of stacks, which bounds the work of one collection.
const ALL_STACKS_BYTES: usize = 1 << 20;

/// Whose events are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// A running thread, and those that it starts from now on.
    Thread(u32),
    /// The programs that the calling thread starts from now on.
    Children,
    /// Whatever runs.
    Everything,
}

/// Events for each target on each CPU, since only those can be both inherited and mapped.
pub struct Events {
    clocks: Vec<Counter>,
    /// The events that sample a thread as it leaves its CPU.
    switches: Vec<Counter>,
    rings: Vec<Ring>,
    /// The stacks of context switches have rings of their own. When those are full the kernel skips
    /// the stacks, and what fits is a sample of them. No other record is then lost for their sake.
    stack_rings: Vec<Ring>,
    kernel: bool,
}

/// What an event reports.
#[derive(Clone, Copy, PartialEq)]
enum SampleSource {
    /// Samples of CPU time, and changes to threads and their code.
    Clock,
    /// The same, and a short record of every context switch.
    ClockAndSwitches,
    /// A sample at every context switch.
    Switches,
}

fn open(target: Target, cpu: usize, kernel: bool, source: SampleSource) -> io::Result<Counter> {
    let builder = match target {
        Target::Thread(thread) => Builder::new().observe_pid(thread as i32),
        Target::Children => Builder::new().observe_self(),
        Target::Everything => Builder::new().any_pid(),
    };
    let of_switches = source == SampleSource::Switches;
    let kind = if of_switches { Software::CONTEXT_SWITCHES } else { Software::CPU_CLOCK };
    let mut builder = builder.kind(kind).one_cpu(cpu);
    builder.inherit(target != Target::Everything).enable_on_exec(target == Target::Children);
    builder
        .exclude_kernel(!kernel)
        .exclude_idle(true)
        .clockid(Clock::MONOTONIC)
        .sample_id_all(true);
    builder.sample_period(if of_switches { 1 } else { PERIOD_NS });
    if !of_switches {
        builder
            .mmap(true)
            .comm(true)
            .comm_exec(true)
            .task(true)
            .context_switch(source == SampleSource::ClockAndSwitches);
        builder.attrs_mut().set_mmap2(1);
    }
    builder.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
    builder.attrs_mut().sample_type = SAMPLE_FORMAT.bits();
    builder.build()
}

/// What an event has counted. The crate's own reading panics if the kernel says that the event ran
/// for longer than it was enabled, which some do now and then.
fn count(counter: &Counter) -> io::Result<u64> {
    // The count comes first, and then the times for which the event was enabled and running.
    let mut words = [[0; size_of::<u64>()]; 3];
    // SAFETY: the descriptor is open for as long as the counter is borrowed.
    let event = unsafe { BorrowedFd::borrow_raw(counter.as_raw_fd()) };
    rustix::io::read(event, words.as_flattened_mut())?;
    Ok(u64::from_ne_bytes(words[0]))
}

/// The time by the clock that records have.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call fills the live `timespec`, and cannot fail for this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Has `map` make a ring of records and one of stacks for each of so many `cpus`, as large as they can all be.
/// A user may lock 516 KiB for each CPU, and `ulimit -l` besides, which the first CPUs must not use up.
fn largest_rings<R>(
    cpus: usize,
    mut map: impl FnMut([usize; 2]) -> io::Result<R>,
) -> io::Result<R> {
    let [most, least] = RING_BYTES;
    let share = |all: usize| 1 << (all / cpus).max(least).ilog2();
    let mut bytes = most.min(share(ALL_RINGS_BYTES));
    loop {
        match map([bytes, (bytes / 2).min(share(ALL_STACKS_BYTES))]) {
            Err(_) if bytes > least => bytes /= 2,
            Err(_) => return Err(io::ErrorKind::OutOfMemory.into()),
            mapped => return mapped,
        }
    }
}

impl Events {
    /// Samples the `targets`. With `wants_blocked`, it also samples their context switches if it may.
    pub fn open(targets: &[Target], wants_blocked: bool) -> io::Result<Self> {
        contend_round::raise_descriptor_limit();
        let online = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
        let cpus = contend_results::input::parse_cpus(&online).map_err(io::Error::other)?;
        let may_open = |target| open(target, cpus[0], true, SampleSource::Clock).is_ok();
        let whole_cpus = targets.len() > 1
            && targets.len() * cpus.len() > MOST_PAIRS
            && may_open(Target::Everything);
        let targets = if whole_cpus { &[Target::Everything] } else { targets };
        let kernel = may_open(Target::Children);
        let sees_blocked = wants_blocked && kernel;
        let open_all = |source| -> io::Result<Vec<Vec<Counter>>> {
            let is_alive = |opened: &io::Result<_>| {
                opened.as_ref().err().is_none_or(|error| error.raw_os_error() != Some(libc::ESRCH))
            };
            let on = |&cpu| {
                targets
                    .iter()
                    .map(|&target| open(target, cpu, kernel, source))
                    .filter(is_alive)
                    .collect()
            };
            cpus.iter().map(on).collect()
        };
        let clocks = open_all(if wants_blocked {
            SampleSource::ClockAndSwitches
        } else {
            SampleSource::Clock
        })?;
        let switches = if sees_blocked { open_all(SampleSource::Switches)? } else { Vec::new() };
        let map = |all: &[Vec<Counter>], bytes| -> io::Result<Vec<_>> {
            all.iter()
                .filter_map(|own| own.first())
                .map(|first| Ring::map(first.as_raw_fd(), bytes))
                .collect()
        };
        let (rings, stack_rings) = largest_rings(cpus.len(), |[records, stacks]| {
            Ok((map(&clocks, records)?, map(&switches, stacks)?))
        })?;
        for (first, others) in clocks.iter().chain(&switches).filter_map(|own| own.split_first()) {
            // SAFETY: both descriptors are open.
            if others.iter().any(|other| unsafe { libc::ioctl(other.as_raw_fd(), SET_OUTPUT, first.as_raw_fd()) } < 0) {
                return Err(io::Error::last_os_error());
            }
        }
        let [clocks, switches] = [clocks, switches].map(|all| all.into_iter().flatten().collect());
        Ok(Events { clocks, switches, rings, stack_rings, kernel })
    }

    /// Starts the events of running threads. Those of children start by themselves.
    pub fn enable(&mut self) -> io::Result<()> {
        self.switches.iter_mut().chain(&mut self.clocks).try_for_each(Counter::enable)
    }

    /// Whether a thread's stack is sampled when it blocks.
    pub fn sees_blocked(&self) -> bool {
        !self.switches.is_empty()
    }

    /// Adds every record that has arrived to `records`.
    pub fn drain(&self, records: &mut Vec<PerfRecord>) {
        let is_stack = |record: &PerfRecord| matches!(record.event, ThreadEvent::Leaving(_));
        self.rings
            .iter()
            .for_each(|ring| ring.drain(|bytes| records.extend(PerfRecord::parse(bytes))));
        self.stack_rings.iter().for_each(|ring| {
            ring.drain(|bytes| records.extend(PerfRecord::parse(bytes).filter(is_stack)))
        });
    }

    /// Stops sampling. If the kernel could not be sampled, gives the periods that have passed in
    /// all, since the clock runs there too.
    pub fn stop(&mut self) -> Option<u64> {
        let ran = |clock: &mut Counter| clock.disable().and_then(|()| count(clock)).unwrap_or(0);
        let ns: u64 = self.clocks.iter_mut().map(ran).sum();
        self.switches.iter_mut().for_each(|counter| _ = counter.disable());
        (!self.kernel).then_some(ns / PERIOD_NS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cpu_gets_rings_within_an_ordinary_users_locked_memory() {
        for cpus in [1, 2, 16, 128, 255, 1024] {
            let allowed = cpus * (516 << 10) + (64 << 10);
            let fits = |[records, stacks]: [usize; 2]| match cpus * (records + stacks + 2 * 4096)
                <= allowed
            {
                true => Ok(records),
                false => Err(io::ErrorKind::PermissionDenied.into()),
            };
            assert!(largest_rings(cpus, fits).unwrap() >= 128 << 10, "{cpus}");
        }
    }
}
