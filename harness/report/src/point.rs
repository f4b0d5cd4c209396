//! The tables of one point, which every format shows.

use super::advice::Guide;
use super::format::{self, UNKNOWN, known, nanoseconds, quantity, status, whole_nanoseconds};
use super::table::{Column, Table};
use super::tone::Tone;
use super::{conditions, goal, warnings};
use contend_results::input::format_cpus;
use contend_results::{Goal, Percentiles, Record, Run, Source, Status};
use serde::Serialize;

/// One point, in words and tables.
#[derive(Serialize)]
pub struct PointView {
    /// Its number in the run.
    pub number: usize,
    /// The suite, the threads and their place, and whatever else was swept.
    pub title: String,
    /// The parameters, the CPUs, and the core-to-core latency.
    pub conditions: Vec<String>,
    /// The comparison comes first.
    pub tables: Vec<Table>,
    /// The model's traffic between sockets.
    pub socket_maps: Option<super::traffic::SocketMaps>,
    /// Why the losers lost.
    pub causes: Vec<String>,
    /// Why some contenders have no figures.
    pub failures: Vec<String>,
    /// Which figures to doubt.
    pub caveats: Vec<String>,
}

impl PointView {
    /// `records` is one of [`Run::points`].
    pub fn new(guide: &Guide, records: &[Record]) -> Self {
        let run = guide.run;
        let measured: Vec<_> =
            records.iter().filter(|record| record.status == Status::Ok).collect();
        let modelled = records[0].source == Source::Model;
        let mut tables = if modelled {
            super::traffic::tables(records)
        } else {
            vec![comparison(guide, records)]
        };
        if !modelled && !measured.is_empty() {
            tables.extend(super::load::latencies(&measured));
            tables.extend(other_distances(&measured));
            tables.extend(roles(&measured));
            if of_postgres(run, records[0].suite()) {
                tables.extend(super::breakdown::server(&measured));
            }
            tables.extend(super::breakdown::tables(&measured));
        }
        let mut conditions = vec![parameters(run, &records[0], &measured)];
        conditions.extend((!modelled && is_placed(run, &records[0])).then(|| cpus(&records[0])));
        conditions.extend(goal::note(&records[0]));
        conditions.extend(conditions::of_rounds(&measured));
        conditions.extend(records.iter().filter_map(|record| {
            let cpu = record.helper_cpu?;
            let sharing = if record.cpus.contains(&cpu) { ", beside a worker" } else { "" };
            Some(format!("{} has a helper thread on CPU {cpu}{sharing}", record.name()))
        }));
        PointView {
            number: records[0].point,
            title: title(guide, &records[0]),
            conditions,
            tables,
            socket_maps: super::traffic::socket_maps(records),
            causes: records.iter().filter_map(|record| record.standing.cause.clone()).collect(),
            failures: records.iter().filter_map(format::failure).collect(),
            caveats: [warnings::about_answer(records, run), conditions::caveats(&measured)]
                .concat(),
        }
    }
}

/// Whether `suite` is about PostgreSQL, whose hackers have their own way to read results.
fn of_postgres(run: &Run, suite: &str) -> bool {
    run.suites.get(suite).is_some_and(|notes| notes.real_server || notes.published.is_some())
}

/// What tells the point of `record` from every other of its run.
fn title(guide: &Guide, record: &Record) -> String {
    let run = guide.run;
    let mut parts = vec![record.suite().to_owned(), format::threads(run, record)];
    parts.extend(
        is_placed(run, record).then(|| format::placement(run, &record.placement, [record])),
    );
    parts.extend(guide.swept(record));
    parts.extend((record.source == Source::Model).then(|| "modelled".into()));
    parts.join(", ")
}

/// Whether contend chose the CPUs of `record`, which it does not for a real server.
fn is_placed(run: &Run, record: &Record) -> bool {
    !run.suites.get(record.suite()).is_some_and(|notes| notes.real_server)
}

fn cpus(record: &Record) -> String {
    let plural = if record.cpu_count() == 1 { "" } else { "s" };
    format!(
        "CPU{plural} {}, memory on node {}",
        format_cpus(&record.cpus),
        format::memory_node(record)
    )
}

/// Each parameter, and what it really took.
fn parameters(run: &Run, record: &Record, measured: &[&Record]) -> String {
    let describe = |(name, value): (&str, String)| {
        let took = || {
            measured
                .iter()
                .filter(|record| !record.is_remedy())
                .filter_map(|record| *record.observed.achieved.get(name)?)
                .filter(|&ns| ns > 0.0)
        };
        match (took().reduce(f64::min).map(nanoseconds), took().reduce(f64::max).map(nanoseconds)) {
            (Some(least), Some(most)) if least == most => format!("{name} {value} (took {least})"),
            (Some(least), Some(most)) => format!("{name} {value} (took {least}-{most})"),
            _ => format!("{name} {value}"),
        }
    };
    format::params(run, record).into_iter().map(describe).collect::<Vec<_>>().join(", ")
}

/// The rates and ratios at each further core distance that gathered enough rounds.
fn other_distances(measured: &[&Record]) -> Option<Table> {
    let mut columns = vec![Column::words("with the cores nearer or further")];
    columns
        .extend(["core-to-core", "rounds", "ops/s", "ratio", "99% interval"].map(Column::figures));
    let mut table = Table::new(columns);
    for record in measured {
        for other in &record.throughput.other_distances {
            let ratio = other.vs_baseline.iter().flat_map(|versus| {
                [
                    known(versus.ratio, format::ratio),
                    format::interval(versus.low, versus.high, format::ratio),
                ]
            });
            let cells = [
                record.name().into(),
                nanoseconds(other.core_distance_ns),
                other.rounds.to_string(),
                quantity(other.ops_per_sec),
            ];
            table.push(cells.into_iter().chain(ratio));
        }
    }
    table.has_figures().then_some(table)
}

/// The main table of a point. The verdict comes early, where a narrow screen still shows it.
pub fn comparison(guide: &Guide, records: &[Record]) -> Table {
    let heading = goal::heading(&records[0]);
    let spread = format!("{heading} 95%");
    let mut columns = vec![Column::words("contender")];
    columns.extend([heading, "ratio"].map(Column::figures));
    columns.push(Column::words("verdict"));
    columns.extend(["ratio 99%", &spread].map(Column::figures));
    let by_cost = records[0].standing.goal != Goal::Throughput;
    columns.extend(by_cost.then(|| Column::figures("ops/s")));
    // A real program's time cannot be divided into parts, so its CPU time stands here.
    let cpu_ns =
        |record: &Record| record.count_per_op("task_clock_ns").filter(|_| guide.run.is_trial());
    let shows_cpu = records.iter().any(|record| cpu_ns(record).is_some());
    columns.extend(shows_cpu.then(|| Column::figures("CPU/op")));
    let shows_fairness = records[0].load.offered_per_sec.is_none()
        && records.iter().any(|record| record.throughput.ops_by_thread.is_some());
    columns.extend(shows_fairness.then(|| Column::figures("fairness")));
    if records.iter().any(|record| record.observed.wait_ns.is_some()) {
        columns.extend(["wait p50", "p99", "p99.9", "max"].map(Column::figures));
    }
    let mut table = Table::new(columns);
    for (index, record) in records.iter().enumerate() {
        let mut cells = vec![record.name().to_owned()];
        if let Some(rate) = record.throughput.ops_per_sec {
            cells.push(goal::figure(record));
            cells.extend(versus(record, index == 0));
            cells.push(goal::interval(record));
            cells.extend(by_cost.then(|| quantity(rate.value())));
            cells.extend(shows_cpu.then(|| known(cpu_ns(record), format::nanoseconds)));
            cells.extend(
                shows_fairness
                    .then(|| known(record.throughput.fairness, |index| format!("{index:.2}"))),
            );
            cells.extend(waits(record.observed.wait_ns));
        } else {
            cells.push(status(record).into());
        }
        let row = table.push(cells);
        row.starred = guide.stars(record);
        row.tone(0, if row.starred { Tone::Good } else { Tone::Plain }).tone(1, goal::tone(record));
        if let Some(versus) =
            record.standing.vs_baseline.as_ref().filter(|_| !format::is_unlocked(record))
        {
            row.tone(3, versus.verdict.into());
        }
        row.annotate(format::note(guide.run, record, records));
        row.annotate(discrepancy(record, &records[0]));
    }
    table
}

/// Why the ratio of `record` is not its rate over that of its `baseline`, if both are medians and it is not.
pub fn discrepancy(record: &Record, baseline: &Record) -> Option<String> {
    /// Less than this could be the rounding of two rates and a ratio.
    const ROUNDING: f64 = 0.01;
    let median =
        |one: &Record| Some(one.throughput.ops_per_sec.filter(|rate| rate.mean.is_none())?.median);
    let (of_rates, ratio) =
        (median(record)? / median(baseline)?, record.standing.vs_baseline.as_ref()?.ratio?);
    ((of_rates / ratio - 1.0).abs() > ROUNDING).then(|| {
        format!(
            "the rates, being medians of rounds, give {}; the ratio is of paired slices",
            format::ratio(of_rates)
        )
    })
}

/// The ratio to the baseline, the verdict, and the ratio's interval.
pub fn versus(record: &Record, is_baseline: bool) -> [String; 3] {
    match &record.standing.vs_baseline {
        Some(versus) => [
            known(versus.ratio, format::ratio),
            if format::is_unlocked(record) {
                "no lock"
            } else if record.throughput.steady == Some(false) {
                "unsteady"
            } else {
                format::verdict(versus.verdict)
            }
            .into(),
            format::interval(versus.low, versus.high, format::ratio),
        ],
        None if is_baseline => ["", "baseline", ""].map(String::from),
        None => [UNKNOWN; 3].map(String::from),
    }
}

fn waits(waits: Option<Percentiles>) -> [String; 4] {
    let figures = waits.map_or([None; 3], |waits| [waits.p50, waits.p99, waits.p999]);
    let [p50, p99, p999] = figures.map(|ns| known(ns, whole_nanoseconds));
    [p50, p99, p999, format::longest_wait(waits)]
}

/// Readers and writers apart, where both ran.
fn roles(measured: &[&Record]) -> Option<Table> {
    let ran = |name: &&String| {
        measured.iter().any(|record| {
            record
                .observed
                .roles
                .get(*name)
                .and_then(|role| role.ops_per_sec)
                .is_some_and(|rate| rate.value() > 0.0)
        })
    };
    let names: Vec<_> = measured[0].observed.roles.keys().filter(ran).collect();
    let timed = measured.iter().any(|record| record.observed.wait_ns.is_some());
    let each = if timed { 5 } else { 1 };
    let headings = |name: &&String| {
        [format!("{name}s/s"), "wait p50".into(), "p99".into(), "p99.9".into(), "max".into()]
            .into_iter()
            .take(each)
    };
    let columns = names.iter().flat_map(headings).map(|heading| Column::figures(&heading));
    let mut table = Table::new([Column::words("by role")].into_iter().chain(columns));
    for record in measured {
        let cells = |name: &&String| {
            let role = record.observed.roles.get(*name);
            let rate = known(role.and_then(|role| role.ops_per_sec), |rate| quantity(rate.value()));
            [rate].into_iter().chain(waits(role.and_then(|role| role.wait_ns))).take(each)
        };
        table.push([record.name().to_owned()].into_iter().chain(names.iter().flat_map(cells)));
    }
    (names.len() > 1).then_some(table)
}
