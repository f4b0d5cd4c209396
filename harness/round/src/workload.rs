//! What the harness asks of the code it measures.

use super::allocations::Allocation;
use super::last_holder::LastHolder;
use super::plugin_file::PluginFile;
use super::section::SectionSource;
use super::seed::named_seed;
use super::tuning::Tuning;
use crate::host::arena::Arena;
use crate::host::draws::Draws;
use crate::host::work::{Calibration, Work};
use crate::shape::{Shape, Shapes};
use contend_results::{Cpu, Params, Value};
use std::alloc::Layout;
use std::ptr::NonNull;

/// The tally of time that workers spent blocked while they held the lock, as in a flush.
pub const HELD_ASLEEP_NS: &str = "held_asleep_ns";

/// The tally of time that workers spent in work of the suite's own while they held the lock, as in a
/// flush that spins.
pub const HELD_BUSY_NS: &str = "held_busy_ns";

/// A worker's own tally of time in system calls that the scheduler's tick would miss. A call that
/// sets a timer puts off the tick until it has returned, which is then counted as user time.
pub const KERNEL_NS: &str = "kernel_ns";

/// The payload of a panic by which a contender gives its reason for failing.
pub struct GaveUp(pub String);

/// Fails the contender that is being built or run, for a `reason` that the user can act on. It is no
/// bug of contend's, so the report names no place in the source.
pub fn give_up(reason: &str) -> ! {
    std::panic::panic_any(GaveUp(reason.into()))
}

/// The state that one contender's threads share for a round, and their operation.
pub trait Workload: Send + Sync + Sized + 'static {
    /// What each thread keeps to itself.
    type Worker: Send;

    /// What reports call the readers and the writers, where there are both.
    const ROLES: Option<[&'static str; 2]> = None;

    /// Whether it has a thread besides the workers, which runs [`Self::help`].
    const HELPER: bool = false;

    /// Builds the shared state. Not timed.
    fn new(setup: &Setup) -> Self;

    /// Estimates the memory that [`Self::new`] and [`Self::worker`] will take, beyond a few
    /// kilobytes for each thread.
    fn bytes(_params: &Params, _threads: usize) -> u64 {
        0
    }

    /// Builds the state of worker `index`, on that worker, once it is pinned.
    /// `setup` allocates on its node and calibrates work for its CPU. Not timed.
    fn worker(&self, index: usize, setup: &Setup) -> Self::Worker;

    /// Does one operation, with `hold` as the work in its critical section if the suite has that
    /// parameter. Mark it `#[inline(always)]`: it is the body of the measured loop.
    fn operate<P: Probe>(worker: &mut Self::Worker, hold: Work, probe: &mut P) -> Role;

    /// Whether this worker has no optional steps, so that with no hold and no think a loop
    /// compiled for [`Probe::BARE`] does the same. An uncontended lock takes ten cycles, and
    /// testing for the options would show in that.
    fn is_bare(_worker: &Self::Worker) -> bool {
        false
    }

    /// Checks the invariant while no thread is running, given all that has been
    /// `done` in the round. The error says what was broken.
    fn check(&self, workers: &[&Self::Worker], done: Done) -> Result<(), String>;

    /// Named counts that the threads share, and that grow only while the
    /// [window is open](crate::window_is_open). They are read while no thread is running.
    fn tallies(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// Named histograms, kept as [`Self::tallies`] are: a count of every value from 0 up.
    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)> {
        Vec::new()
    }

    /// Named amounts that rise and fall, read while no thread is running.
    fn levels(&self, _workers: &[&Self::Worker]) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// Called on each worker before its part in a slice, and after it. Timers must run only in between.
    fn switch(_worker: &mut Self::Worker, _on: bool) {}

    /// The helper thread's whole part in a slice. It returns once dismissed.
    fn help(&self) {}

    /// Has [`Self::help`] return. Called once a slice, after the workers have stopped.
    fn dismiss(&self) {}

    /// Named counts of one worker's own, which only grow. It reads them along with its counters.
    fn own_tallies(_worker: &Self::Worker) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}

/// Whether an operation changed the shared state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The operation only read.
    Reader = 0,
    /// The operation changed the shared state.
    Writer = 1,
}

/// Completed operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Done {
    /// All operations.
    pub ops: u64,
    /// The operations done as a [`Role::Writer`].
    pub writes: u64,
}

impl Done {
    /// A count of one operation, in this `role`.
    #[inline(always)]
    pub fn one(role: Role) -> Self {
        Done { ops: 1, writes: role as u64 }
    }
}

impl std::ops::AddAssign for Done {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.ops += other.ops;
        self.writes += other.writes;
    }
}

/// Hears of the stages of each operation. Each pass has its own; in the throughput
/// pass every method is empty and compiles to nothing.
pub trait Probe: Send {
    /// Whether there is known to be no hold, no think and no optional step.
    const BARE: bool = false;
    /// Whether samples are being taken, so that waiting must be marked.
    const SAMPLED: bool = false;
    /// Whether [`Self::hold`] does anything.
    const HOLDS: bool = Self::SAMPLED;
    /// Whether the workload may keep counts that would slow it, for its metrics.
    const AUDITS: bool = false;

    /// Does `work`, unless it is known to be none.
    #[inline(always)]
    fn run(work: Work) {
        if !Self::BARE {
            work.run();
        }
    }
    /// The thread is about to ask for the lock, the commit or the counter.
    #[inline(always)]
    fn request(&mut self) {}

    /// The thread has what it asked for.
    #[inline(always)]
    fn granted(&mut self) {}

    /// Runs a critical section. An exclusive one gives its lock's `last_holder`.
    #[inline(always)]
    fn hold<R>(&mut self, _baton: Option<&LastHolder>, section: impl FnOnce() -> R) -> R {
        section()
    }

    /// The thread is done with the lock, the commit or the counter.
    #[inline(always)]
    fn released(&mut self) {}
}

/// The probe that observes nothing.
pub struct Unobserved<const BARE: bool>;

impl<const BARE: bool> Probe for Unobserved<BARE> {
    const BARE: bool = BARE;
}

/// What a workload is built from.
pub struct Setup<'a> {
    /// The point's parameters.
    pub params: &'a Params,
    /// The shapes of those parameters that are not constant.
    pub shapes: &'a Shapes,
    /// The knobs that were set for the contender.
    pub tuning: &'a Tuning,
    /// The CPU of each worker.
    pub cpus: &'a [Cpu],
    /// How many usable CPUs the host has, by which some algorithms size themselves.
    pub host_cpus: usize,
    /// Differs for each round and worker; the same for every contender.
    pub seed: u64,
    /// The worker that is being built, if one is.
    pub worker: Option<usize>,
    /// The library whose shared state is being built, if one is.
    pub plugin: Option<&'a PluginFile>,
    /// The user's critical section, if there is one and shared state is being built.
    pub section: Option<&'a SectionSource>,
    pub(crate) arena: Option<&'a Arena>,
    pub(crate) calibration: Calibration,
}

impl<'a> Setup<'a> {
    /// A set-up for running a workload outside a round, as its tests do. Memory
    /// comes from the heap, work is a step a nanosecond, and the host has a CPU for each worker.
    pub fn detached(params: &'a Params, cpus: &'a [Cpu], seed: u64) -> Self {
        Setup {
            params,
            shapes: const { &Shapes::new() },
            tuning: Tuning::NONE,
            cpus,
            host_cpus: cpus.len(),
            seed,
            worker: None,
            plugin: None,
            section: None,
            arena: None,
            calibration: Calibration::NOMINAL,
        }
    }

    /// Memory on cache lines of its own, which is never freed: on `node`, or else on the
    /// one for shared state or for this worker.
    pub fn allocate(&self, name: &str, layout: Layout, node: Option<usize>) -> NonNull<u8> {
        let Some(arena) = self.arena else { return Arena::allocate_on_heap(layout) };
        let memory =
            node.map_or_else(|| arena.allocate(layout), |node| arena.allocate_on(node, layout));
        let (start, bytes) = (memory.addr().get(), layout.size());
        Allocation::log(|| Allocation { name: name.into(), worker: self.worker, start, bytes });
        memory
    }

    /// The shape of the work parameter `name`. One that the suite lacks takes no time.
    pub fn shape(&self, name: &str) -> Shape {
        match (self.tuning.reshaped(self.shapes).get(name), self.params.0.get(name)) {
            (Some(shape), _) => shape.clone(),
            (None, Some(&Value::Number(ns))) => Shape::constant(ns),
            (None, _) => Shape::constant(0.0),
        }
    }

    /// Draws of the work parameter `name`.
    pub fn draws(&self, name: &str) -> Draws {
        self.draws_of(&self.shape(name), name)
    }

    /// Draws from `shape`, which are independent of those under any other `name`.
    pub fn draws_of(&self, shape: &Shape, name: &str) -> Draws {
        Draws::new(shape, named_seed(self.seed, name), self.calibration)
    }
}
