//! The life of a child process: read the orders, run them, report.

use super::protocol::{Message, Orders, Recipe, Round, Turn};
use contend_round::controller::{Controller, Fault};
use contend_round::orders::{Pass, SliceOrders};
use contend_round::slice::Slice;
use contend_round::worker::Subject;
use contend_round::workload::GaveUp;
use contend_round::{Kind, SectionSource, Suite};
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::panic::PanicHookInfo;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often a disturbed slice is taken in all. If none is better, the disturbance is a lasting one.
const ATTEMPTS: usize = 3;

/// The pipe to the parent.
#[derive(Clone)]
struct Outbox(Arc<Mutex<File>>);

impl Outbox {
    /// Takes over standard output, and sends anything a contender prints to standard error.
    fn open() -> io::Result<Self> {
        let pipe = io::stdout().as_fd().try_clone_to_owned()?;
        // SAFETY: both descriptors are open, and standard output stays open.
        if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Outbox(Arc::new(Mutex::new(pipe.into()))))
    }

    fn send(&self, event: &Message) {
        let line = serde_json::to_string(event).unwrap_or_default() + "\n";
        if self.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes()).is_err()
        {
            exit_now();
        }
    }
}

/// Ends the process without waiting for threads that may never stop.
fn exit_now() -> ! {
    // SAFETY: ends the process; nothing needs flushing.
    unsafe { libc::_exit(0) }
}

/// Why a contender fails that has caused this `panic`.
fn reason_for(panic: &PanicHookInfo) -> String {
    let payload = panic.payload();
    if let Some(GaveUp(reason)) = payload.downcast_ref() {
        return reason.clone();
    }
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref().copied()).unwrap_or("no message");
    let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
    format!("{} (panicked{place})", message.replace('\n', " "))
}

/// Runs the round that standard input describes, and exits.
pub fn serve_round(catalog: &[Suite]) -> ! {
    let Ok(outbox) = Outbox::open() else { exit_now() };
    let on_panic = outbox.clone();
    std::panic::set_hook(Box::new(move |panic| {
        on_panic.send(&Message::Broken(reason_for(panic)));
        exit_now();
    }));
    let (Ok(last) | Err(last)) = run(catalog, &outbox).map(|round| Message::Finished(round.into()));
    outbox.send(&last);
    exit_now()
}

/// Runs the round. The error is the event that explains why it could not be finished.
fn run(catalog: &[Suite], outbox: &Outbox) -> Result<Round, Message> {
    let fatal = |error: &dyn std::fmt::Display| Message::Fatal(error.to_string());
    let orders: Orders =
        serde_json::from_reader(io::stdin().lock()).map_err(|error| fatal(&error))?;
    let unknown = || fatal(&"the program lists other contenders when it is started again");
    let suite = catalog.iter().find(|suite| suite.name == orders.suite).ok_or_else(unknown)?;
    let linked = suite.section.clone().map(|section| section.source);
    let section = orders.section.map(SectionSource::Library).or(linked);
    // The process ends with the round, and a contender's destructor could hang or crash.
    let controller =
        ManuallyDrop::new(Controller::new(orders.setup, section).map_err(|error| fatal(&error))?);
    controller.step_aside(&orders.spare_cpus);
    let mut subjects = HashMap::new();
    for &Recipe { index, ref algorithm, ref plugin, ref tuning } in &orders.contenders {
        let listed = suite.contenders.iter().find(|contender| contender.name == *algorithm);
        let (build, foreign) = match plugin {
            Some(_) => (suite.load.ok_or_else(unknown)?, true),
            None => {
                listed.map(|contender| (contender.build, contender.foreign)).ok_or_else(unknown)?
            }
        };
        subjects.insert(index, Subject { index, foreign });
        outbox.send(&Message::Building(index));
        controller.build(subjects[&index], build, plugin.as_ref(), tuning);
    }

    outbox.send(&Message::Idle);
    let (ledger, distance_ns) = (controller.cpu_ledger(), controller.core_distance(None));
    let mut turns = Turns {
        controller,
        subjects,
        outbox,
        round: Round::default(),
        distance_ns,
        retaking: true,
    };
    orders.turns.iter().try_for_each(|turn| turns.take(turn))?;
    let Turns { controller, round, .. } = turns;

    outbox.send(&Message::Idle);
    let work = suite.parameters.iter().filter(|parameter| parameter.kind == Kind::Work);
    Ok(Round {
        disturbed: controller.cpu_ledger().disturbed_since(&ledger),
        achieved: work
            .map(|parameter| (parameter.name.into(), controller.time_work(parameter.name)))
            .collect(),
        busy_pace: controller.busy_pace(),
        work_stretch: controller.work_stretch(),
        memory_nodes: controller.arena.locate(),
        memory_misplaced: controller.has_misplaced_memory(),
        ..round
    })
}

/// The turns of a round, while they are being taken.
struct Turns<'a> {
    controller: ManuallyDrop<Controller>,
    subjects: HashMap<usize, Subject>,
    outbox: &'a Outbox,
    round: Round,
    /// The latest reading of the core distance.
    distance_ns: Option<f64>,
    /// Whether disturbed slices are still taken again at once.
    retaking: bool,
}

impl Turns<'_> {
    fn take(&mut self, Turn { pass, slices }: &Turn) -> Result<(), Message> {
        if *pass == Pass::EveryWait {
            self.round.latency_ns = self.controller.latencies();
        }
        let mut turn = Vec::new();
        for &(contender, lengths) in slices {
            let orders = SliceOrders { pass: *pass, lengths, turn: self.round.turns.len() };
            let mut slice = self.slice(contender, orders)?;
            // A pilot traces fresh state, which a second attempt would not have.
            if self.retaking && *pass != Pass::Pilot {
                for _ in 1..ATTEMPTS {
                    if !slice.disturbed {
                        break;
                    } else if *pass == Pass::Throughput {
                        self.round.retaken.push(contender);
                    }
                    slice = self.slice(contender, orders)?;
                }
                self.retaking = !slice.disturbed;
            }
            turn.push(slice);
        }
        self.round.turns.push(turn);
        Ok(())
    }

    fn slice(&mut self, contender: usize, orders: SliceOrders) -> Result<Slice, Message> {
        let lengths = orders.lengths;
        self.outbox.send(&Message::Running(contender, lengths.warm_ns + lengths.window_ns));
        let mut last_word = Instant::now();
        let alive = || {
            if last_word.elapsed() > Duration::from_millis(500) {
                self.outbox.send(&Message::Alive);
                last_word = Instant::now();
            }
        };
        let slice =
            self.controller.slice(self.subjects[&contender], orders, alive).map_err(|fault| {
                match fault {
                    Fault::Broken(reason) => Message::Broken(reason),
                    Fault::Unpinned(reason) => Message::Fatal(reason),
                }
            })?;
        let before_ns = self.distance_ns;
        self.distance_ns = self.controller.core_distance(before_ns);
        Ok(Slice { distance_ns: [before_ns, self.distance_ns], ..slice })
    }
}
