//! Samples a process tree with perf, and says how much of its threads' time goes to locks.

mod database;
mod events;
mod kinds;
mod libpq;
mod records;
mod ring;
mod summary;
mod text;
mod timeline;
mod wait_events;

pub use crate::inspect::processes::{live_threads, parents};
pub use database::{Sampler, forget_arguments};
pub use summary::Profile;
pub use wait_events::WaitEvents;

use crate::inspect::processes;
use crate::inspect::symbols::{AddressSpace, Images};
use contend_results::{Error, Result};
use contend_round::explain_refusal;
use events::{Events, PERIOD_NS, Target, now_ns};
use records::{PerfRecord, Sample, ThreadEvent};
use std::collections::HashMap;
use std::time::Duration;
use summary::{Coverage, Tally};
use timeline::{State, Timeline};

/// How often [`Profiler::collect`] must be called, so that no ring overflows.
pub const COLLECT_EVERY: Duration = Duration::from_millis(10);

/// What a profile is to see.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Only time on a CPU.
    Cpu,
    /// Also what blocked threads wait for, if the kernel allows. That adds to each context switch.
    CpuAndBlocked,
}

/// Samples some processes, and all that they start from now on.
pub struct Profiler {
    events: Events,
    /// Whether the events are of running processes. Other programs' records may then be among them.
    attached: bool,
    /// Records that are too new to take in: an earlier one may have reached another ring since.
    pending: Vec<PerfRecord>,
    images: Images,
    spaces: HashMap<u32, AddressSpace>,
    tallies: HashMap<u32, Tally>,
    timeline: Timeline,
    /// Where each thread that is leaving its CPU was.
    leaving: HashMap<u32, Sample>,
    /// What each stack of each process waits for, since naming one is slow.
    waits: HashMap<(u32, Vec<u64>), timeline::Wait>,
    lost: u64,
}

fn refusal(error: &std::io::Error) -> Error {
    if error.kind() == std::io::ErrorKind::OutOfMemory {
        return Error::Host("cannot sample: too little memory may be locked. End any other profiler, or raise `ulimit -l` or kernel.perf_event_mlock_kb.".into());
    }
    Error::Host(format!("cannot sample. {}", explain_refusal(error)))
}

impl Profiler {
    /// Samples `pid` and its descendants.
    pub fn attach(pid: u32, scope: Scope) -> Result<Self> {
        // Children first: one that is born meanwhile must not be sampled both itself and by inheritance.
        let family = processes::family(pid).into_iter().rev();
        let threads: Vec<_> =
            family.flat_map(|pid| live_threads(pid).map(move |thread| (pid, thread))).collect();
        let targets: Vec<_> = threads.iter().map(|&(_, thread)| Target::Thread(thread)).collect();
        let events = Events::open(&targets, scope == Scope::CpuAndBlocked).map_err(|error| {
            match error.raw_os_error() {
                Some(libc::EMFILE) => Error::Host(format!(
                    "cannot sample {} threads: each needs a descriptor or two on each CPU, which is more than \
                     `ulimit -Hn` allows. Raise that, or run as root, who needs none for each thread.",
                    threads.len()
                )),
                Some(libc::EACCES | libc::EPERM) if processes::is_foreign(pid) => Error::Host(format!(
                    "cannot sample process {pid}, which belongs to another user. Run as that user, or as root."
                )),
                _ => refusal(&error),
            }
        })?;
        let mut profiler = Self::new(events, true);
        // Files are read first, since the rings would fill meanwhile.
        for &(pid, thread) in &threads {
            profiler
                .spaces
                .entry(pid)
                .or_insert_with(|| AddressSpace::of(&mut profiler.images, thread));
        }
        profiler.images.prepare();
        let began_ns = now_ns();
        threads.iter().for_each(|&(pid, thread)| {
            profiler.timeline.start(pid, thread, State::Unknown, began_ns)
        });
        profiler.events.enable().map_err(|error| refusal(&error))?;
        Ok(profiler)
    }

    /// Samples the programs that the calling thread starts from now on.
    pub fn of_children() -> Result<Self> {
        Ok(Self::new(
            Events::open(&[Target::Children], true).map_err(|error| refusal(&error))?,
            false,
        ))
    }

    fn new(events: Events, attached: bool) -> Self {
        // The rings must be emptied on time, though the program may have many threads to each CPU.
        if attached {
            contend_round::ask_for_prompt_wake_ups();
        }
        Profiler {
            events,
            attached,
            pending: Vec::new(),
            images: Images::default(),
            spaces: HashMap::new(),
            tallies: HashMap::new(),
            timeline: Timeline::default(),
            leaving: HashMap::new(),
            waits: HashMap::new(),
            lost: 0,
        }
    }

    /// Takes in the records that have arrived.
    pub fn collect(&mut self) {
        let until_ns = now_ns();
        self.events.drain(&mut self.pending);
        self.pending.sort_by_key(|record| record.time_ns);
        let later =
            self.pending.split_off(self.pending.partition_point(|one| one.time_ns <= until_ns));
        std::mem::replace(&mut self.pending, later)
            .into_iter()
            .for_each(|record| self.take(record));
    }

    fn take(&mut self, PerfRecord { time_ns, pid, thread, event }: PerfRecord) {
        let is_ours = match event {
            ThreadEvent::Lost(_) => true,
            ThreadEvent::Started { parent } => self.timeline.follows(parent),
            ThreadEvent::Exec => !self.attached || self.timeline.follows(pid),
            _ => self.timeline.follows(pid),
        };
        match event {
            _ if !is_ours => {}
            ThreadEvent::Lost(count) => {
                self.lost += count;
                self.timeline.forget_waits();
            }
            ThreadEvent::Started { parent } => {
                if parent != pid {
                    self.spaces.insert(pid, self.spaces.get(&parent).cloned().unwrap_or_default());
                }
                self.timeline.start(pid, thread, State::Preempted, time_ns);
            }
            ThreadEvent::Exec => {
                self.spaces.remove(&pid);
                // Whichever thread called it takes the first one's number, and its own has no exit.
                self.timeline.end_process(pid, time_ns);
                self.timeline.start(pid, thread, State::Running, time_ns);
            }
            ThreadEvent::Exit => {
                self.timeline.end(thread, time_ns);
                self.leaving.remove(&thread);
                if !self.timeline.follows(pid) {
                    self.spaces.remove(&pid);
                    self.waits.retain(|(owner, _), _| *owner != pid);
                }
            }
            ThreadEvent::Map(mapping) => {
                self.spaces.entry(pid).or_default().map(&mut self.images, thread, mapping)
            }
            ThreadEvent::Tick(sample) => {
                self.timeline.saw_running(thread);
                let space = self.spaces.entry(pid).or_default();
                self.tallies.entry(pid).or_default().add(space, &mut self.images, &sample, time_ns);
            }
            ThreadEvent::Leaving(sample) => _ = self.leaving.insert(thread, sample),
            ThreadEvent::Blocked => {
                let stack = self.leaving.remove(&thread).zip(self.spaces.get(&pid));
                let wait = stack.map(|(sample, space)| {
                    let addresses =
                        space.unwind(&mut self.images, &sample.registers, &sample.stack);
                    let name = |(_, addresses): &(u32, Vec<u64>)| {
                        kinds::of_blocked(
                            &addresses
                                .iter()
                                .map(|&address| space.place(address))
                                .collect::<Vec<_>>(),
                        )
                    };
                    self.waits.entry((pid, addresses)).or_insert_with_key(name).clone()
                });
                self.timeline.change(thread, State::Blocked(wait), time_ns);
            }
            ThreadEvent::Preempted => {
                self.leaving.remove(&thread);
                self.timeline.change(thread, State::Preempted, time_ns);
            }
            ThreadEvent::Resumed => self.timeline.change(thread, State::Running, time_ns),
        }
    }

    /// Stops, and sums up. The samples of the process `ignored` are left out.
    pub fn finish(mut self, ignored: Option<u32>) -> Profile {
        let (periods, ended_ns) = (self.events.stop(), now_ns());
        self.collect();
        let taken: u64 = self.tallies.values().map(Tally::samples).sum();
        let coverage = Coverage {
            inferred: periods.map(|periods| periods.saturating_sub(taken)),
            sees_blocked: self.events.sees_blocked(),
            lost: self.lost,
            period_ns: PERIOD_NS,
        };
        let kept = self.tallies.into_iter().filter(|&(pid, _)| Some(pid) != ignored);
        let tally = kept.map(|(_, tally)| tally).fold(Tally::default(), Tally::merge);
        Profile::new(tally, self.timeline.finish(ended_ns), coverage, &self.images)
    }
}
