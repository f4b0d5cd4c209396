//! The life of a child process: read the orders, run them, report.

use super::protocol::{Message, Orders, ROUND_ARGUMENT, Recipe, Round};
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

/// If this process was started to run a round, runs it with the contenders of `catalog`, and exits.
pub fn serve_if_round(catalog: &[Suite]) {
    if std::env::args_os().nth(1).is_some_and(|word| word == ROUND_ARGUMENT) {
        serve_round(catalog)
    }
}

/// Runs the round that standard input describes, and exits.
fn serve_round(catalog: &[Suite]) -> ! {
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
    let started = Instant::now();
    let text = io::read_to_string(io::stdin()).map_err(|error| fatal(&error))?;
    let orders: Orders = serde_json::from_str(&text).map_err(|error| fatal(&error))?;
    let unknown = || fatal(&"the program lists other contenders when it is started again");
    let suite = catalog.iter().find(|suite| suite.name == orders.suite).ok_or_else(unknown)?;
    let linked = suite.section.clone().map(|section| section.source);
    let section = orders.section.map(SectionSource::Library).or(linked);
    // The process ends with the round, and a contender's destructor could hang or crash.
    let mut controller =
        ManuallyDrop::new(Controller::new(orders.setup, section).map_err(|error| fatal(&error))?);
    controller.step_aside(&orders.spare_cpus);
    let mut subjects = HashMap::new();
    let script = &orders.script;
    for (&index, Recipe { algorithm, plugin, tuning }) in
        script.contenders.iter().zip(&orders.recipes)
    {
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
    let mut round = Round { distance_ns: controller.core_distance(), ..Round::default() };
    let (ledger, mut distance_ns) = (controller.cpu_ledger(), round.distance_ns);
    for (number, turn) in script.turns.iter().enumerate() {
        if !script.has_time_for(number, started.elapsed().as_nanos() as f64) {
            break;
        } else if turn.pass == Pass::EveryWait {
            round.latency_ns = controller.latencies();
        }
        let mut slices = Vec::new();
        let orders = SliceOrders { pass: turn.pass, lengths: turn.lengths, turn: number };
        for &contender in &turn.contenders {
            let mut slice = take_slice(&mut controller, subjects[&contender], orders, outbox)?;
            if script.labels_distance {
                slice.distance_ns = [distance_ns, controller.core_distance()];
                distance_ns = slice.distance_ns[1];
            }
            slices.push(Slice { is_long: turn.is_long, ..slice });
        }
        round.turns.push(slices);
    }

    outbox.send(&Message::Idle);
    let work = suite.parameters.iter().filter(|parameter| parameter.kind == Kind::Work);
    Ok(Round {
        others_share: controller.cpu_ledger().others_share_since(&ledger),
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

/// Takes a slice of `subject`, and keeps the parent's watchdog informed.
fn take_slice(
    controller: &mut Controller,
    subject: Subject,
    orders: SliceOrders,
    outbox: &Outbox,
) -> Result<Slice, Message> {
    outbox
        .send(&Message::Running(subject.index, orders.lengths.warm_ns + orders.lengths.window_ns));
    let mut last_word = Instant::now();
    let alive = || {
        if last_word.elapsed() > Duration::from_millis(500) {
            outbox.send(&Message::Alive);
            last_word = Instant::now();
        }
    };
    controller.slice(subject, orders, alive).map_err(|fault| match fault {
        Fault::Broken(reason) => Message::Broken(reason),
        Fault::Unpinned(reason) => Message::Fatal(reason),
    })
}
