//! The scheduler: runs coroutines in the order of a simulated clock.

use super::coherence::{Access, LINE_BYTES, LineState, Rules};
use super::names::{self, LineTraffic};
use contend_locks::memory::placed::Names;
use contend_results::Cpu;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

// Rough nanoseconds. They decide only who gets where first.
const HIT_NS: u64 = 1;
pub(super) const PAUSE_NS: u64 = 20;
/// The time of a transfer at each distance. The first is also that of a fetch from memory.
const TRANSFER_NS: [u64; 4] = [20, 40, 80, 160];
/// How long a core keeps a line that others are waiting for.
const TENURE_NS: u64 = 3;
pub(super) const SYSTEM_CALL_NS: u64 = 500;
const WAKE_UP_NS: u64 = 5000;
/// This many events without a finished operation are a livelock.
const PATIENCE: u64 = 20_000_000;
/// A run is too short to warm more lines than this, or to finish operations that use them all.
const MOST_LINES: usize = 100_000;
const STACK_BYTES: usize = 256 << 10;

/// What a run counted.
pub struct TrafficCount {
    pub lines: Vec<LineTraffic>,
    /// The lines that were first used while traffic was counted. Each was a miss, and no transfer.
    pub cold_lines: usize,
    /// The kinds of update that any thread made.
    pub updates: BTreeSet<Update>,
}

/// A kind of atomic update, or a fence, that has instructions of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Update {
    Swap,
    CompareExchange,
    Add,
    Or,
    And,
    FullFence,
}

/// Why a run has no figures.
#[derive(Debug)]
pub enum ModelFault {
    /// The workload broke its invariant.
    Broken(String),
    /// The workload's threads never finished.
    Stuck(String),
    /// The workload is beyond the model, through no fault of its own.
    Unsupported(String),
    /// The run was told to stop before its end.
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Resume(usize),
    /// The line with this number can be given to the next in its queue.
    Free(usize),
}

struct Thread {
    cpu: Cpu,
    yielder: *const Yielder<(), ()>,
    last_wrote: bool,
    /// Whether the thread is spinning, and so is set aside until its line changes hands.
    parked: bool,
    first_wait: Option<u64>,
}

struct Machine {
    rules: Rules,
    rng: fastrand::Rng,
    now: u64,
    /// Counts scheduled events and calls of [`tick`].
    ticks: u64,
    last_progress: u64,
    events: BinaryHeap<Reverse<(u64, u64, Step)>>,
    threads: Vec<Thread>,
    current: usize,
    lines: FxHashMap<usize, LineState>,
    futexes: FxHashMap<usize, VecDeque<usize>>,
    counting: bool,
    updates: BTreeSet<Update>,
}

thread_local! {
    static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
}

/// Lets `act` use the machine. It does nothing outside [`run`], where workloads are built and
/// checked.
fn with<R>(act: impl FnOnce(&mut Machine) -> R) -> Option<R> {
    MACHINE.with_borrow_mut(|machine| machine.as_mut().map(act))
}

/// Acts, and then suspends the current thread if `act` says so.
fn step(act: impl FnOnce(&mut Machine) -> bool) {
    if let Some(Some(yielder)) =
        with(|machine| act(machine).then(|| machine.threads[machine.current].yielder))
    {
        // SAFETY: it is the running coroutine's own, which lives as long as that does.
        unsafe { (*yielder).suspend(()) };
    }
}

impl Machine {
    fn schedule(&mut self, after_ns: u64, event: Step) {
        self.ticks += 1;
        self.events.push(Reverse((self.now + after_ns, self.ticks, event)));
    }

    /// Varies `ns` at random by up to an eighth. Without jitter, threads fall into lockstep.
    fn jitter(&mut self, ns: u64) -> u64 {
        ns - ns / 8 + self.rng.u64(0..=ns / 4)
    }

    fn grant_next(&mut self, number: usize) {
        let line = self.lines.entry(number).or_default();
        let request = line.next_request(self.rules);
        line.busy = request.is_some();
        if let Some(access) = request {
            let distance = line.grant(access, self.rules, self.counting);
            let ns = self.jitter(TRANSFER_NS[distance.map_or(0, |distance| distance as usize)]);
            self.schedule(ns, Step::Resume(access.thread));
            self.schedule(ns + TENURE_NS, Step::Free(number));
        }
    }

    fn begin_waiting(&mut self) {
        self.ticks += 1;
        self.threads[self.current].first_wait.get_or_insert(self.ticks);
    }

    fn stop_watching(&mut self, thread: usize, addresses: &[usize]) {
        for address in addresses {
            self.lines
                .entry(address / LINE_BYTES)
                .or_default()
                .watchers
                .retain(|watcher| watcher.0 != thread);
        }
    }
}

/// Lets about `ns` pass for the current thread.
pub(super) fn delay(ns: u64) {
    step(|machine| {
        let ns = machine.jitter(ns);
        let first =
            machine.events.peek().is_none_or(|Reverse((next, ..))| machine.now + ns < *next);
        // Even a thread that is alone returns to the scheduler now and then, to be watched.
        if first && machine.rng.u8(..) != 0 {
            machine.now += ns;
            return false;
        }
        machine.schedule(ns, Step::Resume(machine.current));
        true
    });
}

/// Returns when the current thread may use the word at `address`, which it must do at once.
pub(super) fn access(address: usize, write: bool) {
    let (number, offset) = (address / LINE_BYTES, address % LINE_BYTES);
    let access = |machine: &Machine| Access {
        thread: machine.current,
        cpu: machine.threads[machine.current].cpu,
        offset,
        write,
    };
    delay(HIT_NS);
    let mut missed = false;
    step(|machine| {
        let access = access(machine);
        let line = machine.lines.entry(number).or_default();
        missed = !line.allows(&access.cpu, write);
        if missed {
            line.queue.push(access);
            if !line.busy {
                machine.grant_next(number);
            }
        }
        missed
    });
    with(|machine| {
        let access = access(machine);
        machine.threads[access.thread].last_wrote = write;
        let line = machine.lines.entry(number).or_default();
        line.touch(access);
        // A spinner must go again if the line changed, or if it writes and has had to share.
        let woken: Vec<_> =
            line.watchers.extract_if(.., |&mut (_, writes)| write || (writes && missed)).collect();
        for (thread, _) in woken {
            // One that watches two lines may be on its way already.
            if std::mem::take(&mut machine.threads[thread].parked) {
                let ns = machine.jitter(PAUSE_NS);
                machine.schedule(ns, Step::Resume(thread));
            }
        }
    });
}

/// Notes the kind of an update, for the test that looks for it in the compiled code.
pub(super) fn note(update: Update) {
    with(|machine| machine.updates.insert(update));
}

/// Whether any thread has written to the line of `address`.
pub(super) fn is_written(address: usize) -> bool {
    with(|machine| machine.lines.get(&(address / LINE_BYTES)).is_some_and(|line| line.written))
        .unwrap_or(false)
}

/// Parks a spinner until another turn would touch the interconnect. `unchanged` says
/// whether the words at `addresses` are still as it saw them.
pub(super) fn spin(addresses: &[usize], unchanged: bool) {
    let mut parked = false;
    step(|machine| {
        machine.begin_waiting();
        let (thread, Thread { cpu, last_wrote, .. }) =
            (machine.current, &machine.threads[machine.current]);
        let cached = |address: &usize| {
            machine
                .lines
                .get(&(address / LINE_BYTES))
                .is_some_and(|line| line.allows(cpu, *last_wrote))
        };
        parked = unchanged && addresses.iter().all(cached);
        let watcher = (thread, *last_wrote && addresses.len() == 1);
        for address in addresses.iter().filter(|_| parked) {
            machine.lines.entry(address / LINE_BYTES).or_default().watchers.push(watcher);
        }
        machine.threads[thread].parked = parked;
        parked
    });
    if !parked {
        delay(PAUSE_NS);
    } else if addresses.len() > 1 {
        with(|machine| machine.stop_watching(machine.current, addresses));
    }
}

/// Notes that the current thread waits, though it neither spins on a word nor blocks.
pub(super) fn note_waiting() {
    with(Machine::begin_waiting);
}

/// Blocks until a [`wake`] of `address`.
pub(super) fn block(address: usize) {
    step(|machine| {
        machine.begin_waiting();
        machine.futexes.entry(address).or_default().push_back(machine.current);
        true
    });
}

pub(super) fn wake(address: usize, count: u32) {
    with(|machine| {
        let sleepers = machine.futexes.entry(address).or_default();
        let woken: Vec<_> = sleepers.drain(..sleepers.len().min(count as usize)).collect();
        for thread in woken {
            let ns = machine.jitter(WAKE_UP_NS);
            machine.schedule(ns, Step::Resume(thread));
        }
    });
    delay(SYSTEM_CALL_NS);
}

pub(super) fn now() -> u64 {
    with(|machine| machine.now).unwrap_or(0)
}

pub(super) fn current_cpu() -> usize {
    with(|machine| machine.threads[machine.current].cpu.id).unwrap_or(0)
}

/// A number that is greater than any before it, for putting events in order.
pub fn tick() -> u64 {
    with(|machine| {
        machine.ticks += 1;
        machine.ticks
    })
    .unwrap_or(0)
}

/// The [`tick`] at which `thread` first spun or blocked since this was last asked.
pub fn first_wait(thread: usize) -> Option<u64> {
    with(|machine| machine.threads[thread].first_wait.take())?
}

/// Says that an operation has finished.
pub fn progress() {
    with(|machine| machine.last_progress = machine.ticks);
}

/// Starts or stops counting transfers.
pub fn count_traffic(on: bool) {
    with(|machine| machine.counting = on);
}

/// Runs each of `bodies` on its one of `cpus`, to the end or until `stop` is set.
pub fn run(
    names: Names,
    cpus: &[Cpu],
    rules: Rules,
    seed: u64,
    stop: &AtomicBool,
    bodies: Vec<Box<dyn FnOnce()>>,
) -> Result<TrafficCount, ModelFault> {
    let thread = |&cpu| Thread {
        cpu,
        yielder: std::ptr::null(),
        last_wrote: false,
        parked: false,
        first_wait: None,
    };
    let mut machine = Machine {
        rules,
        rng: fastrand::Rng::with_seed(seed),
        now: 0,
        ticks: 0,
        last_progress: 0,
        events: BinaryHeap::new(),
        threads: cpus.iter().map(thread).collect(),
        current: 0,
        lines: FxHashMap::default(),
        futexes: FxHashMap::default(),
        counting: false,
        updates: BTreeSet::new(),
    };
    let mut coroutines = Vec::new();
    for (index, body) in bodies.into_iter().enumerate() {
        let stack = DefaultStack::new(STACK_BYTES).map_err(|error| {
            ModelFault::Unsupported(format!("no memory for a thread's stack: {error}"))
        })?;
        coroutines.push(Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            with(|machine| machine.threads[index].yielder = yielder);
            body();
        }));
        let start = machine.rng.u64(0..1000);
        machine.schedule(start, Step::Resume(index));
    }
    MACHINE.set(Some(machine));

    let mut unfinished = coroutines.len();
    while let Some(thread) = with(Machine::next_thread).flatten() {
        // Relaxed: the flag carries no other data.
        if stop.load(Relaxed) {
            MACHINE.set(None);
            return Err(ModelFault::Stopped);
        }
        unfinished -=
            usize::from(matches!(coroutines[thread].resume(()), CoroutineResult::Return(())));
    }
    let machine = MACHINE.take().expect("it was set above");
    match unfinished {
        _ if machine.lines.len() > MOST_LINES => Err(ModelFault::Unsupported(format!(
            "it uses more than {MOST_LINES} cache lines, which is more than a run can warm"
        ))),
        0 => Ok(TrafficCount {
            lines: names::traffic(&names, &machine.lines),
            cold_lines: machine.lines.values().filter(|line| line.cold).count(),
            updates: machine.updates,
        }),
        _ if machine.events.is_empty() => Err(ModelFault::Stuck(format!(
            "{unfinished} threads wait for ever: a deadlock or a lost wake-up"
        ))),
        _ => {
            Err(ModelFault::Stuck("threads run without finishing an operation: a livelock".into()))
        }
    }
}

impl Machine {
    fn next_thread(&mut self) -> Option<usize> {
        while self.ticks - self.last_progress < PATIENCE && self.lines.len() <= MOST_LINES {
            let Reverse((time, _, event)) = self.events.pop()?;
            self.now = time;
            match event {
                Step::Free(line) => self.grant_next(line),
                Step::Resume(thread) => {
                    self.current = thread;
                    return Some(thread);
                }
            }
        }
        None
    }
}
