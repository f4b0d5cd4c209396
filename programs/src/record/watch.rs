//! Learns from `/proc` what a command's threads did with their time, which needs no privilege.
//!
//! The scheduler counts how long a thread ran and waited for a CPU, so the rest of its life was spent
//! blocked. Samples of the system call that it is blocked in only say how that rest is shared out.

use super::blocking::{Cause, Causes};
use super::memory::{SharedMemory, now_ns};
use crate::inspect::processes::{children, cpu_ns, threads};
use std::collections::HashMap;
use std::time::Duration;

/// Looking at the threads takes at most this share of a CPU.
const MOST_EFFORT: f64 = 0.02;
/// New processes are looked for in one of so many sweeps.
const SWEEPS_A_SEARCH: u64 = 4;
/// A process is first checked for the recorder once it has had this much CPU time.
const FIRST_CHECK_NS: u64 = 20_000_000;

/// A thread that is often blocked, but briefly, is seldom found so where CPUs are few. It gets a glance
/// each millisecond, until it has been found blocked so many times, or has had so many glances.
const GLANCES: (f64, u32) = (10.0, 500);
/// The most threads that get a glance at a time.
const MOST_GLANCED_AT: usize = 4;

/// What the scheduler has counted of a thread. It does not change while the thread is blocked.
#[derive(Clone, Copy, PartialEq)]
pub struct Scheduled {
    ran_ns: u64,
    queued_ns: u64,
    /// How often it has got a CPU.
    pub turns: u64,
}

impl Scheduled {
    /// That of the thread that has this `folder`.
    pub fn of(folder: &str) -> Option<Self> {
        let text = std::fs::read_to_string(format!("{folder}/schedstat")).ok()?;
        let mut numbers = text.split_whitespace().map(|number| number.parse().ok());
        Some(Scheduled {
            ran_ns: numbers.next()??,
            queued_ns: numbers.next()??,
            turns: numbers.next()??,
        })
    }
}

struct WatchedThread {
    seen_ns: u64,
    scheduled: Scheduled,
    /// What it was blocked on then, if it was.
    cause: Option<Cause>,
    /// Its blocked time in the stretches in which it also ran, and the causes that it was seen with at their ends.
    mixed_ns: f64,
    sightings: HashMap<Cause, f64>,
    glances: u32,
}

impl WatchedThread {
    fn needs_glances(&self) -> bool {
        let is_often_blocked = self.mixed_ns > 0.01 * self.scheduled.ran_ns as f64;
        is_often_blocked
            && self.sightings.values().sum::<f64>() < GLANCES.0
            && self.glances < GLANCES.1
    }
}

#[derive(Default)]
struct WatchedProcess {
    threads: HashMap<u32, WatchedThread>,
    cpu_ns: u64,
    /// Its CPU time when it was last checked for the recorder.
    checked_ns: u64,
    /// Its name, if it then lacked that.
    unrecorded: Option<String>,
    /// Its threads that have ended.
    ended: Blocked,
}

/// What the threads of a command did with their time, in nanoseconds.
#[derive(Default)]
pub struct ThreadTime {
    pub cpu_ns: f64,
    /// Waiting for a CPU.
    pub queued_ns: f64,
    pub blocked_ns: HashMap<Cause, f64>,
    /// The CPU time of the processes that did not load the recorder, by their names.
    pub unrecorded_ns: HashMap<String, f64>,
}

/// Watches all descendants of this process.
#[derive(Default)]
pub struct Watch {
    processes: HashMap<u32, WatchedProcess>,
    pub causes: Causes,
    /// What is final.
    time: ThreadTime,
    sweeps: u64,
    next_sweep_ns: u64,
}

/// The time that some threads were blocked in the stretches in which they also ran, and waited for a CPU.
#[derive(Default)]
struct Blocked {
    by_cause_ns: HashMap<Cause, f64>,
    /// That of the threads which were never found blocked.
    unsighted_ns: f64,
    queued_ns: f64,
}

impl Blocked {
    fn add(&mut self, thread: WatchedThread) {
        let (sightings, ns) = (thread.sightings.values().sum::<f64>(), thread.mixed_ns.max(0.0));
        self.queued_ns += thread.scheduled.queued_ns as f64;
        self.unsighted_ns += if sightings == 0.0 { ns } else { 0.0 };
        for (cause, count) in thread.sightings {
            *self.by_cause_ns.entry(cause).or_default() += ns * count / sightings;
        }
    }
}

impl ThreadTime {
    /// The names of the processes that did not load the recorder, and were more than helpers.
    pub fn unrecorded(&self) -> Vec<String> {
        const LEAST_SHARE: f64 = 0.05;
        let busy = self.unrecorded_ns.iter().filter(|(_, ns)| **ns > LEAST_SHARE * self.cpu_ns);
        let mut names: Vec<_> = busy.map(|(name, _)| name.clone()).collect();
        names.sort();
        names
    }

    fn end_process(
        &mut self,
        WatchedProcess { threads, cpu_ns, unrecorded, mut ended, .. }: WatchedProcess,
    ) {
        self.cpu_ns += cpu_ns as f64;
        if let Some(name) = unrecorded {
            *self.unrecorded_ns.entry(name).or_default() += cpu_ns as f64;
        }
        threads.into_values().for_each(|thread| ended.add(thread));
        self.queued_ns += ended.queued_ns;
        // The thread whose CPU contend takes is never found blocked. It is taken to be like the others, within reason.
        let sighted_ns: f64 = ended.by_cause_ns.values().sum();
        let scale = 1.0 + (ended.unsighted_ns / sighted_ns.max(1.0)).min(2.0);
        for (cause, ns) in ended.by_cause_ns {
            *self.blocked_ns.entry(cause).or_default() += ns * scale;
        }
    }
}

impl WatchedProcess {
    /// Looks for the recording's memory in it, each time that its CPU time has doubled, since it may exec.
    fn check(&mut self, pid: u32, causes: &mut Causes) {
        if self.cpu_ns < FIRST_CHECK_NS.max(2 * self.checked_ns) {
            return;
        }
        self.checked_ns = self.cpu_ns;
        causes.forget_process(pid);
        let read = |name| {
            Some(
                String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).ok()?)
                    .into_owned(),
            )
        };
        // One that is ending has no mappings.
        if let Some(maps) = read("maps").filter(|maps| !maps.is_empty()) {
            let name = read("comm").map(|name| name.trim_end().into());
            self.unrecorded = name.filter(|_| !maps.contains("/memfd:contend"));
        }
    }
}

impl Watch {
    fn search(&mut self) {
        let mut found = children(std::process::id());
        while let Some(pid) = found.pop() {
            self.processes.entry(pid).or_default();
            found.extend(children(pid));
        }
    }

    fn look_at(&mut self, pid: u32, memory: &SharedMemory) {
        let Watch { processes, causes, time, .. } = self;
        let (Some(process), Some(cpu_ns)) = (processes.get_mut(&pid), cpu_ns(pid)) else {
            causes.forget_process(pid);
            return processes
                .remove(&pid)
                .into_iter()
                .for_each(|process| time.end_process(process));
        };
        process.cpu_ns = cpu_ns;
        process.check(pid, causes);
        let mut before = std::mem::take(&mut process.threads);
        for id in threads(pid) {
            let folder = format!("/proc/{pid}/task/{id}");
            let (Some(scheduled), seen_ns) = (Scheduled::of(&folder), now_ns()) else { continue };
            let new = || WatchedThread {
                seen_ns,
                scheduled,
                cause: None,
                mixed_ns: 0.0,
                sightings: HashMap::new(),
                glances: 0,
            };
            let mut thread = before.remove(&id).unwrap_or_else(new);
            let passed_ns = (seen_ns - thread.seen_ns) as f64;
            if let Some(cause) = thread.cause.filter(|_| scheduled == thread.scheduled) {
                *time.blocked_ns.entry(cause).or_default() += passed_ns;
            } else {
                let active_ns = |counts: Scheduled| (counts.ran_ns + counts.queued_ns) as f64;
                thread.mixed_ns += passed_ns - (active_ns(scheduled) - active_ns(thread.scheduled));
                thread.cause = causes.of_thread(pid, &folder, scheduled, memory);
                thread.cause.inspect(|&cause| *thread.sightings.entry(cause).or_default() += 1.0);
            }
            process.threads.insert(id, WatchedThread { seen_ns, scheduled, ..thread });
        }
        before.into_values().for_each(|thread| process.ended.add(thread));
    }

    /// Looks at every thread, if that is due. Call it about every 10 ms.
    pub fn keep_up(&mut self, memory: &SharedMemory) {
        let began_ns = now_ns();
        if began_ns < self.next_sweep_ns {
            return;
        }
        if self.sweeps.is_multiple_of(SWEEPS_A_SEARCH) || self.sweeps < SWEEPS_A_SEARCH {
            self.search();
        }
        self.sweeps += 1;
        self.causes.reading = Duration::ZERO;
        let effort = own_cpu_time();
        let pids: Vec<_> = self.processes.keys().copied().collect();
        pids.into_iter().for_each(|pid| self.look_at(pid, memory));
        let effort = (own_cpu_time() - effort).saturating_sub(self.causes.reading);
        self.next_sweep_ns = began_ns + effort.div_f64(MOST_EFFORT).as_nanos() as u64;
    }

    /// Sleeps for about so `long`, and meanwhile glances at the threads that need that.
    pub fn rest(&mut self, long: Duration, memory: &SharedMemory) {
        let all = self.processes.iter_mut().flat_map(|(&pid, process)| {
            process.threads.iter_mut().map(move |(&id, thread)| (pid, id, thread))
        });
        let needy = all.filter(|(.., thread)| thread.needs_glances()).take(MOST_GLANCED_AT);
        let mut needy: Vec<_> = needy
            .map(|(pid, id, thread)| (pid, format!("/proc/{pid}/task/{id}"), thread))
            .collect();
        if needy.is_empty() {
            return std::thread::sleep(long);
        }
        for _ in 0..long.as_millis() {
            std::thread::sleep(Duration::from_millis(1));
            for (pid, folder, thread) in &mut needy {
                thread.glances += 1;
                let cause = Scheduled::of(folder)
                    .and_then(|now| self.causes.of_thread(*pid, folder, now, memory));
                cause.inspect(|&cause| *thread.sightings.entry(cause).or_default() += 1.0);
            }
        }
    }

    /// Ends the watch.
    pub fn finish(&mut self) -> ThreadTime {
        let mut time = std::mem::take(&mut self.time);
        for (pid, process) in self.processes.drain() {
            time.end_process(WatchedProcess {
                cpu_ns: cpu_ns(pid).unwrap_or(process.cpu_ns),
                ..process
            });
        }
        // Those that lived between two sweeps are only in what the kernel has summed of ended children.
        // SAFETY: zeros are a `rusage`, and the call only writes to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        let ns = |time: libc::timeval| 1e9 * time.tv_sec as f64 + 1e3 * time.tv_usec as f64;
        ThreadTime { cpu_ns: time.cpu_ns.max(ns(usage.ru_utime) + ns(usage.ru_stime)), ..time }
    }
}

/// The CPU time of the calling thread.
pub fn own_cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
