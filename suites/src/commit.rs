//! The `commit` suite: think, then commit and wait until it is durable.

use super::common::think;
use super::entry::Entry;
use super::log::{CheckedLog, Device, Probed};
use super::log_file::{LogFile, trial};
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::plugin::CommitPlugin;
use contend_locks::about::About;
use contend_locks::commit::{Log, Protocol, Settings};
use contend_locks::memory::Context;
use contend_results::{Params, Result};
use contend_round::{
    Contender, Done, HELD_ASLEEP_NS, HELD_BUSY_NS, Kind, Knob, Metric, Pace, Parameter, Per, Probe,
    Role, Setup, Suite, Work, Workload, give_up, instantiate,
};
use std::time::Duration;

const FDATASYNC: &str = "fdatasync";

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "flush",
        kind: Kind::WorkOr(FDATASYNC),
        default: "200us",
        help: "how long a simulated flush takes, or a real one",
    },
    Parameter {
        name: "log_dir",
        kind: Kind::Folder("flush", FDATASYNC),
        default: ".",
        help: "where a real log is kept",
    },
    Parameter {
        name: "flusher",
        kind: Kind::Choice(&["sleep", "spin"]),
        default: "sleep",
        help: "what the flusher does during a simulated flush",
    },
    think("exp:10us"),
    Parameter {
        name: "commit_delay",
        kind: Kind::Duration,
        default: "0",
        help: "pg-wal's wait for more commits before a flush",
    },
    Parameter {
        name: "commit_siblings",
        kind: Kind::Count(0, 100_000),
        default: "5",
        help: "other threads that pg-wal needs before it waits",
    },
];

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "commit",
        summary: "Threads think, then commit to a log and wait for its flush.",
        parameters: PARAMETERS,
        metrics: &[
            Metric { name: "batch_size", tally: "records", per: Per::Tally("flushes") },
            Metric { name: "flushes_per_sec", tally: "flushes", per: Per::Second },
            Metric { name: "flush", tally: "flush_ns", per: Per::Tally("flushes") },
            SPINS,
            DELAYS,
            SLEEPS,
        ],
        contenders,
        pace,
        vet,
        load: Some(instantiate::<CommitWorkload<CommitPlugin>>),
        section: None,
        experiment: None,
    }
}

fn duration(params: &Params, name: &str) -> Duration {
    Duration::from_nanos(params.number(name) as u64)
}

fn settings(params: &Params) -> Settings {
    Settings {
        commit_delay: duration(params, "commit_delay"),
        commit_siblings: params.count("commit_siblings"),
    }
}

fn pace(params: &Params, threads: usize) -> Pace {
    /// Waking up, after a sleep.
    const OVERSHOOT_NS: f64 = 50e3;
    let slept = |ns: f64| if ns > 0.0 { ns + OVERSHOOT_NS } else { 0.0 };
    let flush = match params.word("log_dir") {
        Some(folder) => trial(folder).map_or(0.0, |trial| trial.flush_ns),
        None if params.is("flusher", "sleep") => slept(params.number("flush")),
        None => params.number("flush"),
    };
    let linger = settings(params).linger(threads).unwrap_or_default();
    Pace {
        serial_ns: flush + slept(linger.as_nanos() as f64),
        parallel_ns: params.number("think"),
        setup_ns: 0.0,
    }
}

fn vet(params: &Params, threads: usize) -> Result<Vec<String>> {
    let settings = settings(params);
    let of_folder = params.word("log_dir").map(trial).transpose()?.and_then(|trial| trial.warning);
    let of_delay =
        (!settings.commit_delay.is_zero() && settings.linger(threads).is_none()).then(|| {
            format!(
                "As in PostgreSQL, commit_delay does nothing with {} threads or fewer. \
             `--set commit_siblings=0` makes it apply always.",
                settings.commit_siblings
            )
        });
    Ok(of_folder.into_iter().chain(of_delay).collect())
}

/// A protocol and its log.
pub struct CommitWorkload<P: Protocol> {
    protocol: &'static P,
    log: &'static CheckedLog<P::Memory>,
}

pub struct CommitWorker<P: Protocol> {
    load: CommitWorkload<P>,
    /// The sum of the positions it was given.
    positions: u128,
    acknowledged_early: bool,
    handle: P::Handle,
}

impl<P: Protocol> Entry for CommitWorkload<P> {
    const ABOUT: About = P::ABOUT;

    fn knobs() -> Vec<Knob> {
        P::knobs()
    }
}

impl<P: Protocol> Workload for CommitWorkload<P> {
    type Worker = CommitWorker<P>;

    const HELPER: bool = P::HELPER;

    fn new(setup: &Setup) -> Self {
        let device = match setup.params.word("log_dir") {
            Some(folder) => Device::File(
                LogFile::create(folder)
                    .unwrap_or_else(|error| give_up(&format!("cannot create the log: {error}"))),
            ),
            None => {
                let shape = setup.shape("flush");
                let shape = if setup.params.is("flusher", "spin") { shape } else { shape.asleep() };
                let flushes = setup.draws_of(&shape, "flush");
                Device::Simulated { flushes, blocks: shape.asleep_share() > 0.0 }
            }
        };
        let context = &Context::new(setup);
        CommitWorkload {
            protocol: context.place("protocol", P::new(context, settings(setup.params))),
            log: context.place("log", CheckedLog::new(context, device)),
        }
    }

    fn worker(&self, index: usize, setup: &Setup) -> CommitWorker<P> {
        CommitWorker {
            load: CommitWorkload { ..*self },
            positions: 0,
            acknowledged_early: false,
            handle: P::handle(&Context::new(setup), index),
        }
    }

    #[inline(always)]
    fn operate<O: Probe>(worker: &mut CommitWorker<P>, _: Work, probe: &mut O) -> Role {
        let CommitWorkload { protocol, log } = worker.load;
        probe.request();
        let lsn = protocol.commit(&mut worker.handle, &Probed(log, (&mut *probe).into()));
        probe.granted();
        probe.released();
        worker.acknowledged_early |= log.durable() < lsn;
        worker.positions += u128::from(lsn);
        Role::Writer
    }

    fn own_tallies(worker: &CommitWorker<P>) -> Vec<(&'static str, u64)> {
        wait_stats::tallies(P::stats(&worker.handle))
    }

    fn check(&self, workers: &[&CommitWorker<P>], done: Done) -> Result<(), String> {
        let (commits, records) = (u128::from(done.ops), self.log.end());
        let positions: u128 = workers.iter().map(|worker| worker.positions).sum();
        // Overlapping flushes come first, since they can make an acknowledgement look early too.
        if !self.log.flushes_were_serial() {
            Err("two threads flushed at once".into())
        } else if workers.iter().any(|worker| worker.acknowledged_early) {
            Err("a commit was acknowledged before its flush".into())
        } else if records != done.ops || positions != commits * (commits + 1) / 2 {
            Err(format!(
                "{commits} commits did not each get their own of the log's {records} records"
            ))
        } else {
            self.log.verify()
        }
    }

    fn help(&self) {
        self.protocol.serve(self.log);
    }

    fn dismiss(&self) {
        self.protocol.dismiss();
    }

    fn histograms(&self) -> Vec<(&'static str, Vec<u64>)> {
        vec![("batch_size", self.log.batch_sizes())]
    }

    fn tallies(&self) -> Vec<(&'static str, u64)> {
        let (flushes, records, flush_ns) = self.log.totals();
        let held = if self.log.blocks() { HELD_ASLEEP_NS } else { HELD_BUSY_NS };
        vec![
            ("flushes", flushes),
            ("records", records),
            ("flush_ns", flush_ns),
            (held, if P::HELPER { 0 } else { flush_ns }),
        ]
    }
}
