//! Runs contenders in the coherence model, over seeds and rules, and sums up their traffic.
//!
//! A run warms up for 2,000 operations and then counts 10,000, of all threads together. Either
//! stage ends sooner after 600,000 of the model's events, or up to 3.2 million for `lockmgr`. The
//! suite's invariant is then checked. A contender that breaks it is `failed`; one with a deadlock,
//! a lost wake-up or a livelock is `stalled`.
//!
//! Two rules move the counts, and processors differ in them:
//!
//! | Rule | One way | The other |
//! |---|---|---|
//! | Who gets a line that several cores want | The first to ask | The nearest of the first four, and now and then the first |
//! | A read of a modified line | Shares it | Takes it away |
//!
//! Each of the four combinations runs with three seeds: `--seed` and the next two. A total is the
//! median of those twelve runs, and its range is their least and most. It is not a confidence
//! interval, and a real machine may lie outside it.
//!
//! - A contender is `unmodelled` where a run cannot warm its lines: if it uses more than 100,000,
//!   or most of its misses are a line's first use. Short of that, first uses make the count
//!   somewhat low.
//! - `lockmgr` is `unmodelled` where its threads finish fewer than four transactions each in a run.
//! - What happens less often than once a run may not be seen. A lock that is tuned to stay on one
//!   socket for longer than that shows no transfers between sockets.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod list;

pub use list::model_of;

use contend_measure::Plan;
use contend_model::simulate::{Scenario, Simulation, Simulator};
use contend_model::{LineTraffic, ModelFault, Rules, Traffic};
use contend_results::input::distinct;
use contend_results::{
    CacheLine, Cpu, Distance, Estimate, Modelled, Params, Record, Run, Status, Trust, median,
};
use contend_round::Tuning;
use contend_round::shape::Shapes;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

const SEEDS: usize = 3;
/// The runs of the model that make one result: each seed under each set of rules.
pub const RUNS: usize = SEEDS * Rules::ALL.len();
/// How often the caller is asked whether to go on.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Allocations that are the lock itself, whose lines are better known by their fields.
const NAMED_BY_FIELDS: [&str; 3] = ["lock", "protocol", "counter"];

/// The events after which a stage of a run ends, however few its operations.
const MOST_EVENTS: u64 = 600_000;
/// The suites whose threads each have thousands of accesses under way. Traffic is divided by the
/// operations that finish, so these are counted fairly only if each thread finishes several.
const LONG_OPERATIONS: [&str; 1] = ["lockmgr"];
/// The events that each thread of those is allowed, and the operations that it must finish in them.
const EACH_LONG: (u64, u64) = (25_000, 4);

/// The lines of one run, and its operations.
type RunTraffic = (Vec<LineTraffic>, f64);

/// The [`RUNS`] runs of one result, which several threads share out.
struct ModelRuns {
    simulate: Simulator,
    params: Params,
    shapes: Shapes,
    tuning: Tuning,
    cpus: Vec<Cpu>,
    host_cpus: usize,
    first_seed: u64,
    has_long_operations: bool,
    /// The number of the first run that no thread has taken.
    next: AtomicUsize,
    stop: AtomicBool,
}

impl ModelRuns {
    /// Takes runs until none is left, and sends the number and outcome of each.
    fn work(&self, outcomes: &Sender<(usize, Result<RunTraffic, ModelFault>)>) {
        loop {
            // Relaxed: the counter only shares out the runs.
            let index = self.next.fetch_add(1, Relaxed);
            if index >= RUNS {
                return;
            }
            let outcome = catch_unwind(AssertUnwindSafe(|| self.run(index)))
                .unwrap_or_else(|_| Err(ModelFault::Broken("it panicked".into())));
            if outcome.is_err() {
                // The first fault is the result, and every earlier run has been taken by now.
                // Relaxed: as for the increment above.
                self.next.store(RUNS, Relaxed);
            }
            if outcomes.send((index, outcome)).is_err() {
                return;
            }
        }
    }

    fn run(&self, index: usize) -> Result<RunTraffic, ModelFault> {
        let (events, least_ops) = if self.has_long_operations { EACH_LONG } else { (0, 0) };
        let threads = self.cpus.len() as u64;
        let simulation = (self.simulate)(Scenario {
            params: &self.params,
            shapes: &self.shapes,
            tuning: &self.tuning,
            cpus: &self.cpus,
            host_cpus: self.host_cpus,
            rules: Rules::ALL[index / SEEDS],
            seed: self.first_seed.wrapping_add((index % SEEDS) as u64),
            warm_ops: 2000,
            counted_ops: 10_000,
            most_events: MOST_EVENTS.max(events * threads.min(128)),
            stop: &self.stop,
        })?;
        if simulation.counted_ops < least_ops * threads {
            let why =
                "its operations are so long that a run finishes too few of them on each thread";
            return Err(ModelFault::Unsupported(why.into()));
        }
        if_warm(simulation, &self.cpus)
    }
}

/// Every run of `record`, which is a result of `plan`. `going` is as for [`explain`].
fn runs(
    record: &Record,
    plan: &Plan,
    mut going: impl FnMut(usize) -> bool,
) -> Result<Vec<RunTraffic>, ModelFault> {
    if !going(0) {
        return Err(ModelFault::Stopped);
    }
    let point = &plan.points[record.point];
    let entrant = point.entrants.iter().find(|entrant| entrant.id == record.id);
    let contender = entrant.expect("the record is one of the plan's").contender;
    let Some(simulate) = model_of(&format!("{}/{}", point.suite.name, contender.algorithm()))
    else {
        return Err(ModelFault::Unsupported("its code does not run on the model's atomics".into()));
    };
    let job = Arc::new(ModelRuns {
        simulate,
        params: record.params.clone(),
        shapes: point.shapes.clone(),
        tuning: contender.tuning.clone(),
        cpus: point.cpus().to_vec(),
        host_cpus: plan.topology.cpus.len(),
        first_seed: plan.seed,
        has_long_operations: LONG_OPERATIONS.contains(&point.suite.name),
        next: AtomicUsize::new(0),
        stop: AtomicBool::new(false),
    });

    // The threads are not joined. One that is still building a workload of millions of locks
    // sees the stop only seconds later, and the caller should not wait for that.
    let (sender, receiver) = mpsc::channel();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(RUNS);
    for started in 0..threads {
        let (job, sender) = (Arc::clone(&job), sender.clone());
        match std::thread::Builder::new().spawn(move || job.work(&sender)) {
            Ok(_) => {}
            Err(_) if started > 0 => break,
            Err(error) => {
                return Err(ModelFault::Unsupported(format!("no thread to run it on: {error}")));
            }
        }
    }
    drop(sender);

    let mut outcomes = BTreeMap::new();
    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok((index, outcome)) => {
                outcomes.insert(index, outcome);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return outcomes.into_values().collect(),
        }
        if outcomes.len() < RUNS && !going(outcomes.len()) {
            // Relaxed: the flag carries no other data.
            job.stop.store(true, Relaxed);
            return Err(ModelFault::Stopped);
        }
    }
}

/// The outcome of a simulation, unless it was still meeting many new lines. A line's first use
/// is no transfer, so such a run counts too few.
fn if_warm(
    Simulation { counted, counted_ops, .. }: Simulation,
    cpus: &[Cpu],
) -> Result<RunTraffic, ModelFault> {
    let transfers: u64 = counted.lines.iter().flat_map(|line| line.traffic.transfers).sum();
    let several_cores = cpus.iter().any(|cpu| cpu.core != cpus[0].core);
    if several_cores && counted.cold_lines as u64 > transfers.max(counted_ops / 10) {
        return Err(ModelFault::Unsupported(
            "most of its misses are a line's first use: it has more lines than a run can warm"
                .into(),
        ));
    }
    Ok((counted.lines, counted_ops as f64))
}

fn totals(runs: &[RunTraffic]) -> Modelled {
    let estimate = |count: fn(&Traffic) -> u64| {
        let each = || {
            runs.iter().map(|(lines, ops)| {
                lines.iter().map(|line| count(&line.traffic)).sum::<u64>() as f64 / ops
            })
        };
        Estimate {
            median: median(each()).unwrap_or(0.0),
            low: each().reduce(f64::min),
            high: each().reduce(f64::max),
        }
    };
    Modelled {
        transfers_per_op: estimate(|traffic| traffic.transfers.iter().sum()),
        cross_socket_per_op: estimate(|traffic| traffic.transfers[Distance::CrossSocket as usize]),
    }
}

fn lines(runs: &[RunTraffic]) -> Vec<CacheLine> {
    let name = |line: &LineTraffic| match NAMED_BY_FIELDS.contains(&line.name)
        && !line.fields.is_empty()
    {
        true => line.fields.join(", "),
        false => line.name.to_owned(),
    };
    let all = || runs.iter().flat_map(|(lines, _)| lines);
    let summarise = |wanted: String| {
        let of_run = |(lines, ops): &RunTraffic| {
            let mut sum = Traffic::default();
            lines
                .iter()
                .filter(|line| name(line) == wanted)
                .for_each(|line| sum.add(&line.traffic));
            (sum, *ops)
        };
        let each: Vec<_> = runs.iter().map(of_run).collect();
        let rates = |count: &dyn Fn(&Traffic) -> u64| -> Vec<_> {
            each.iter().map(|(traffic, ops)| count(traffic) as f64 / ops).collect()
        };
        let mean =
            |count: &dyn Fn(&Traffic) -> u64| rates(count).iter().sum::<f64>() / runs.len() as f64;
        let total = |traffic: &Traffic| traffic.transfers.iter().sum();
        let crossing = |traffic: &Traffic| traffic.transfers[Distance::CrossSocket as usize];
        let local = |traffic: &Traffic| total(traffic) - crossing(traffic);
        // Medians, like the contender's totals, so that one stormy run cannot lift a line above those.
        let typical = median(rates(&total)).unwrap_or(0.0);
        let across = median(rates(&crossing)).unwrap_or(0.0);
        // Transfers across sockets, and those within one, are each divided by their mean shares.
        let part = |crosses: bool, count: &dyn Fn(&Traffic) -> u64| {
            let (whole, all) =
                if crosses { (across, mean(&crossing)) } else { (typical - across, mean(&local)) };
            if all > 0.0 { whole * (mean(count) / all) } else { 0.0 }
        };
        let at = |distance: Distance| {
            part(distance == Distance::CrossSocket, &|traffic| traffic.transfers[distance as usize])
        };
        let false_share = mean(&|traffic| traffic.needless) / mean(&total);
        let routes: std::collections::BTreeSet<_> =
            each.iter().flat_map(|(traffic, _)| traffic.between_sockets.keys().copied()).collect();
        CacheLine {
            fields: distinct(
                all()
                    .filter(|line| name(line) == wanted)
                    .flat_map(|line| &line.fields)
                    .map(|field| field.to_string()),
            ),
            transfers_per_op: typical,
            low: rates(&total).into_iter().fold(f64::MAX, f64::min),
            high: rates(&total).into_iter().fold(0.0, f64::max),
            cross_socket_per_op: across,
            by_distance: Distance::ALL.map(|distance| (distance, at(distance))).into(),
            sharing: match false_share {
                ..0.25 => "true",
                0.75.. => "false",
                _ => "mixed",
            }
            .into(),
            false_share,
            between_sockets: routes
                .into_iter()
                .map(|route| {
                    (
                        route.0,
                        route.1,
                        part(route.0 != route.1, &|traffic| {
                            traffic.between_sockets.get(&route).copied().unwrap_or(0)
                        }),
                    )
                })
                .collect(),
            name: wanted,
        }
    };
    let mut lines: Vec<_> = distinct(all().map(name)).into_iter().map(summarise).collect();
    lines.sort_by(|a, b| b.transfers_per_op.total_cmp(&a.transfers_per_op));
    lines
}

/// A `record` of `plan` with the model's figures, or `None` if it was stopped first.
///
/// `going` is called at the start and then many times a second, with how many of the [`RUNS`]
/// have finished. Once it returns false, this returns at once.
pub fn explain(record: &Record, plan: &Plan, going: impl FnMut(usize) -> bool) -> Option<Record> {
    let mut record = record.clone();
    (record.status, record.reason) = match runs(&record, plan, going) {
        Err(ModelFault::Stopped) => return None,
        Err(ModelFault::Broken(reason)) => (Status::Failed, Some(reason)),
        Err(ModelFault::Stuck(reason)) => (Status::Stalled, Some(reason)),
        Err(ModelFault::Unsupported(reason)) => (Status::Unmodelled, Some(reason)),
        Ok(runs) => {
            (record.model.modelled, record.model.lines) = (Some(totals(&runs)), lines(&runs));
            (Status::Ok, None)
        }
    };
    Some(record)
}

/// Whether the model can run the point of `record`: it has no scheduler and no disk, and cannot
/// see into a user's section.
pub fn within_the_model(record: &Record) -> bool {
    distinct(&record.cpus).len() == record.threads
        && ["log_dir", "section"].iter().all(|name| record.params.word(name).is_none())
}

/// If `run` counted trusted transfer events, sets the model's totals beside them, and says so.
/// It stops, even within a result, once `going` returns false. That is asked many times a second.
pub fn set_beside_counters(run: &mut Run, plan: &Plan, mut going: impl FnMut() -> bool) -> bool {
    let trusted = run.events.iter().any(|event| event.trust == Trust::Trusted && event.transfers);
    let wanted = |record: &&mut Record| {
        trusted
            && record.status == Status::Ok
            && record.threads > 1
            && record.model.modelled.is_none()
    };
    let records = run.results.iter_mut().filter(wanted).filter(|record| within_the_model(record));
    for record in records {
        match runs(record, plan, |_| going()) {
            Ok(runs) => record.model.modelled = Some(totals(&runs)),
            Err(ModelFault::Stopped) => break,
            // The counters of a result that has no model stand alone.
            Err(_) => {}
        }
    }
    trusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_measure::Request;
    use contend_results::{Build, EventNotes};
    use contend_round::Topology;

    #[test]
    fn a_stormy_run_lifts_no_line_above_its_contenders_cross_socket_traffic() {
        let run = |within, across| {
            let between_sockets = [((0, 0), within), ((0, 1), across)].into();
            let traffic =
                Traffic { transfers: [0, 0, within, across], needless: 0, between_sockets };
            (vec![LineTraffic { name: "word", fields: Vec::new(), traffic }], 1.0)
        };
        let runs = [run(40, 10), run(44, 6), run(10, 80)];
        let line = &lines(&runs)[0];
        assert_eq!(totals(&runs).cross_socket_per_op.median, 10.0);
        assert_eq!((line.transfers_per_op, line.cross_socket_per_op), (50.0, 10.0));
        assert_eq!(
            Distance::ALL.map(|distance| line.by_distance[&distance]),
            [0.0, 0.0, 40.0, 10.0]
        );
        assert_eq!(line.between_sockets, [(0, 0, 40.0), (0, 1, 10.0)]);
    }

    #[test]
    fn the_model_stands_beside_trusted_counters_only() {
        let (catalog, topology) =
            (contend_suites::catalog(), Topology::described("pack:2 pu:1".as_ref()).unwrap());
        let request = Request {
            selectors: vec!["mutex/mcs,mutex/std".into()],
            cpus: vec![0, 1],
            ..Request::default()
        };
        let plan = Plan::new(&catalog, &topology, &request).unwrap();
        let mut run = Run { results: plan.planned(), ..plan.begin(Vec::new(), Build::default()) };
        run.results.iter_mut().for_each(|record| record.status = Status::Ok);
        run.events.push(EventNotes {
            name: "hitm".into(),
            transfers: true,
            trust: Trust::Untrusted,
            ..EventNotes::default()
        });
        assert!(
            !set_beside_counters(&mut run, &plan, || true)
                && run.results[0].model.modelled.is_none()
        );
        run.events[0].trust = Trust::Trusted;
        assert!(
            set_beside_counters(&mut run, &plan, || false)
                && run.results[0].model.modelled.is_none()
        );
        // A stop that comes after the first result has begun leaves that one without figures.
        let mut answers = [true].into_iter();
        assert!(set_beside_counters(&mut run, &plan, || answers.next().is_some()));
        assert!(run.results[0].model.modelled.is_none());
        assert!(
            set_beside_counters(&mut run, &plan, || true)
                && run.results[1].model.modelled.is_none()
        );
        assert!(run.results[0].model.modelled.unwrap().cross_socket_per_op.median > 1.0);
    }
}
