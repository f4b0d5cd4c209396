//! The life of a child process: read the orders, run them, report.

use super::protocol::{Conditions, Event, Orders};
use crate::plan::catalog::Suite;
use crate::plan::params::Kind;
use crate::plan::timing::Pass;
use crate::results::stats::median;
use crate::round::controller::Controller;
use crate::round::slice::Fault;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The sole argument with which a program is started again to run a round. It must
/// then call [`serve_round`], with the catalog that the plan was made from.
pub const ROUND_ARGUMENT: &str = "__round";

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

    fn send(&self, event: &Event) {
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

/// Runs the round that standard input describes, and exits.
pub fn serve_round(catalog: &[Suite]) -> ! {
    let Ok(outbox) = Outbox::open() else { exit_now() };
    let on_panic = outbox.clone();
    std::panic::set_hook(Box::new(move |panic| {
        on_panic.send(&Event::Broken(panic.to_string().replace('\n', " ")));
        exit_now();
    }));
    let (Ok(last) | Err(last)) = run(catalog, &outbox).map(Event::Finished);
    outbox.send(&last);
    exit_now()
}

/// The error is the event that explains it.
fn run(catalog: &[Suite], outbox: &Outbox) -> Result<Conditions, Event> {
    let fatal = |error: &dyn std::fmt::Display| Event::Fatal(error.to_string());
    let orders: Orders =
        serde_json::from_reader(io::stdin().lock()).map_err(|error| fatal(&error))?;
    let unknown = || fatal(&"the program lists other contenders when it is started again");
    let suite = catalog.iter().find(|suite| suite.name == orders.suite).ok_or_else(unknown)?;
    let controller = Controller::new(orders.round_setup).map_err(|error| fatal(&error))?;
    controller.step_aside(&orders.spare_cpus);

    let mut instances = HashMap::new();
    for (index, name, plugin) in &orders.contenders {
        let built_in =
            || Some(suite.contenders.iter().find(|contender| contender.name == *name)?.build);
        let build = if plugin.is_some() { suite.load } else { built_in() };
        outbox.send(&Event::Building(*index));
        instances.insert(*index, controller.build(build.ok_or_else(unknown)?, plugin.as_ref()));
    }

    let (mut distances, mut latency_ns) = (Vec::new(), Default::default());
    for (pass, order) in &orders.passes {
        outbox.send(&Event::Idle);
        distances.extend(controller.core_distance());
        if *pass == Pass::Gaps {
            latency_ns = controller.latencies();
        }
        for index in order {
            outbox.send(&Event::Running(*index));
            let mut last_word = Instant::now();
            let alive = || {
                if last_word.elapsed() > Duration::from_millis(500) {
                    outbox.send(&Event::Alive);
                    last_word = Instant::now();
                }
            };
            match controller.slice(&instances[index], *pass, orders.timing, alive) {
                Ok(slice) => outbox.send(&Event::Measured(slice.into())),
                Err(Fault::Broken(reason)) => return Err(Event::Broken(reason)),
                Err(Fault::Unpinned(reason)) => return Err(Event::Fatal(reason)),
            }
        }
    }

    outbox.send(&Event::Idle);
    let work = suite.parameters.iter().filter(|parameter| parameter.kind == Kind::Work);
    let conditions = Conditions {
        core_distance_ns: median(distances),
        latency_ns,
        achieved: work
            .map(|parameter| (parameter.name.into(), controller.time_work(parameter.name)))
            .collect(),
        memory_nodes: controller.arena.locate(),
    };
    // The process is about to end, and a contender's destructor could hang or crash.
    std::mem::forget(instances);
    Ok(conditions)
}
