//! perf's sampling events.

use super::records::{PerfRecord, REGISTERS, SAMPLE_FORMAT, STACK_BYTES};
use super::ring::Ring;
use perf_event::{Builder, Clock, Counter, events::Software};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

/// The time between samples: close to a millisecond, but in step with no timer.
pub const PERIOD_NS: u64 = 997_009;
/// `PERF_EVENT_IOC_SET_OUTPUT`.
const SET_OUTPUT: libc::Ioctl = libc::_IO(b'$' as u32, 5);
/// With more pairs of a thread and a CPU than this, whole CPUs are watched where that is allowed.
const MOST_PAIRS: usize = 400;
/// The memory for the rings of all CPUs, and for that of one, when every context switch is sampled.
const ALL_RINGS_BYTES: usize = 128 << 20;
const RING_BYTES: usize = 8 << 20;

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
        let ring_bytes =
            if sees_blocked { RING_BYTES.min(ALL_RINGS_BYTES / cpus.len()) } else { 0 };
        let mut events =
            Events { clocks: Vec::new(), switches: Vec::new(), rings: Vec::new(), kernel };
        for cpu in cpus {
            let mut output: Option<RawFd> = None;
            let clock =
                if wants_blocked { SampleSource::ClockAndSwitches } else { SampleSource::Clock };
            let kinds = [clock].into_iter().chain(sees_blocked.then_some(SampleSource::Switches));
            for (&target, source) in
                kinds.flat_map(|kind| targets.iter().map(move |one| (one, kind)))
            {
                let counter = match open(target, cpu, kernel, source) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                    opened => opened?,
                };
                if let Some(output) = output {
                    // SAFETY: both descriptors are open.
                    if unsafe { libc::ioctl(counter.as_raw_fd(), SET_OUTPUT, output) } < 0 {
                        return Err(io::Error::last_os_error());
                    }
                } else {
                    events.rings.push(Ring::map(counter.as_raw_fd(), ring_bytes)?);
                    output = Some(counter.as_raw_fd());
                }
                if source == SampleSource::Switches {
                    &mut events.switches
                } else {
                    &mut events.clocks
                }
                .push(counter);
            }
        }
        Ok(events)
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
        self.rings
            .iter()
            .for_each(|ring| ring.drain(|bytes| records.extend(PerfRecord::parse(bytes))));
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
