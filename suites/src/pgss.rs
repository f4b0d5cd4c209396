//! The `pgss` suite: each operation is a `SELECT 1` that `pg_stat_statements` tracks, or a
//! read of its view.

use super::common::{ReadMix, reads, think};
use super::data::no_lost_updates;
use super::entry::Entry;
use super::wait_stats::{self, DELAYS, SLEEPS, SPINS};
use crate::plugin::PluginEntries;
use crate::postgres::statements::{Client, CounterLayout, Statements, Timed};
use contend_locks::about::About;
use contend_locks::memory::Context;
use contend_results::Params;
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_round::{
    Contender, Done, Experiment, Kind, Knob, Pace, Parameter, Probe, Role, Setup, Suite, Work,
    Workload, instantiate,
};

const PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "queries",
        kind: Kind::Count(1, 1_000_000),
        default: "1",
        help: "distinct queries, each with its entry",
    },
    Parameter {
        name: "planning",
        kind: Kind::Choice(&["off", "on"]),
        default: "off",
        help: "track_planning",
    },
    reads("0"),
    think("exp:1us"),
];

const EXPERIMENT: Experiment = Experiment {
    cases: &[
        &[],
        &[("planning", "on")],
        &[("queries", "1000"), ("planning", "on"), ("reads", "0.1")],
    ],
    threads: &[Exactly(2), Exactly(32), PerCpu(1)],
    source: "pgsql-hackers, 2020: SELECT 1 from 128 clients on 32 CPUs",
    figures: &[
        &["entry lock", "planning", "tps", "s_lock", "CPU"],
        &["spinlock", "off", "810,509", "0.17%", "98.8%"],
        &["spinlock", "on", "732,823", "1.94%", "95.1%"],
        &["LWLock", "off", "371,035", "none", "65.2%"],
        &["LWLock", "on", "193,965", "none", "41.8%"],
    ],
};

pub fn suite(contenders: Vec<Contender>) -> Suite {
    Suite {
        name: "pgss",
        summary: "Backends record SELECT 1 in pg_stat_statements; now and then one reads the view.",
        parameters: PARAMETERS,
        metrics: &[SPINS, DELAYS, SLEEPS],
        contenders,
        vet: |_, _| Ok(Vec::new()),
        pace: |params, threads| Pace {
            serial_ns: 200.0,
            parallel_ns: params.number("think")
                + params.number("reads") * params.number("queries") * threads as f64,
            setup_ns: 1500.0 * params.number("queries"),
        },
        load: Some(instantiate::<PgssWorkload<PluginEntries>>),
        section: None,
        experiment: Some(EXPERIMENT),
    }
}

/// The table.
pub struct PgssWorkload<D: CounterLayout> {
    table: &'static Statements<D>,
    planning: bool,
}

pub struct PgssWorker<D: CounterLayout> {
    load: PgssWorkload<D>,
    queries: u64,
    mix: ReadMix,
    torn: bool,
    client: Client<D::Memory>,
}

impl<D: CounterLayout> Entry for PgssWorkload<D> {
    const ABOUT: About = D::ABOUT;

    fn knobs() -> Vec<Knob> {
        D::knobs()
    }
}

impl<D: CounterLayout> Workload for PgssWorkload<D> {
    type Worker = PgssWorker<D>;

    const ROLES: Option<[&'static str; 2]> = Some(["view", "statement"]);

    fn new(setup: &Setup) -> Self {
        let context = Context::new(setup);
        let table =
            context.place("table", Statements::new(&context, setup.params.count("queries")));
        PgssWorkload { table, planning: setup.params.is("planning", "on") }
    }

    fn bytes(params: &Params, threads: usize) -> u64 {
        Statements::<D>::bytes(params.count("queries"), threads) as u64
    }

    fn worker(&self, index: usize, setup: &Setup) -> PgssWorker<D> {
        PgssWorker {
            load: PgssWorkload { ..*self },
            queries: setup.params.count("queries") as u64,
            mix: ReadMix::new(setup),
            torn: false,
            client: Client::new(&Context::new(setup), index),
        }
    }

    #[inline(always)]
    fn operate<P: Probe>(worker: &mut PgssWorker<D>, _: Work, probe: &mut P) -> Role {
        let (PgssWorkload { table, planning }, client) = (&worker.load, &mut worker.client);
        let role = if worker.mix.next_is_read() { Role::Reader } else { Role::Writer };
        let (query, time) = (worker.mix.rng.u64(..worker.queries), worker.mix.rng.f64());
        probe.request();
        if role == Role::Reader {
            worker.torn |= !table.scan(client, P::SAMPLED).whole;
        } else {
            table.store(client, query, None, probe);
            if *planning {
                table.store(client, query, Some((Timed::Planning, time)), probe);
            }
            table.store(client, query, Some((Timed::Execution, time)), probe);
        }
        probe.granted();
        probe.released();
        role
    }

    fn own_tallies(worker: &PgssWorker<D>) -> Vec<(&'static str, u64)> {
        wait_stats::tallies(D::COUNTS_WAITS.then_some(worker.client.backend.spinner.stats))
    }

    fn check(&self, workers: &[&PgssWorker<D>], done: Done) -> Result<(), String> {
        let total = self.table.total();
        no_lost_updates(
            total.calls[0] + total.calls[1],
            done.writes * (1 + u64::from(self.planning)),
        )?;
        match total.whole && workers.iter().all(|worker| !worker.torn) {
            true => Ok(()),
            false => Err("torn counters: an entry's sums disagreed with its calls".into()),
        }
    }
}
