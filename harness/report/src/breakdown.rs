//! The tables that say why: where the time went, hand-offs, and counters.

use super::format::{self, known, nanoseconds, percent, quantity, whole_nanoseconds};
use super::table::{Column, Table};
use contend_results::input::distinct;
use contend_results::{Distance, Figures, Part, Record};

/// The standard counters in the order they are shown: key, then heading.
const COUNTERS: [(&str, &str); 7] = [
    ("cycles", "cycles"),
    ("instructions", "instr"),
    ("cache_misses", "misses"),
    ("task_clock_ns", "task clock"),
    ("user_ns", "user"),
    ("system_ns", "system"),
    ("context_switches", "switches"),
];

/// The figure called `name`, if it was measured.
fn share(figures: &Option<Figures>, name: &str) -> Option<f64> {
    *figures.as_ref()?.get(name)?
}

/// A row for each of `records`, of its name and its `cells`, unless they are all blank.
fn table<'a>(
    title: &str,
    headings: impl IntoIterator<Item = &'a str>,
    records: &[&Record],
    cells: impl Fn(&Record) -> Vec<String>,
) -> Table {
    let mut table = Table::new(
        [Column::words(title)].into_iter().chain(headings.into_iter().map(Column::figures)),
    );
    for record in records {
        let cells = cells(record);
        if cells.iter().any(|cell| !cell.is_empty()) {
            table.push([record.name().to_owned()].into_iter().chain(cells));
        }
    }
    table
}

/// The tables that have figures, for the `measured` contenders of a point.
pub fn tables(measured: &[&Record]) -> impl Iterator<Item = Table> {
    let tables = [
        parts(measured),
        handoffs(measured).without_unknowns(),
        counters(measured),
        metrics(measured),
        histograms(measured),
    ];
    tables.into_iter().filter(Table::has_figures)
}

/// What PostgreSQL's hackers read from `perf` and `top`, and from `pg_stat_activity`.
pub fn server(measured: &[&Record]) -> impl Iterator<Item = Table> {
    let cpu = table("CPU", ["s_lock", "LWLock", "user", "system", "idle"], measured, |record| {
        let inside = ["spin", "lwlock"].map(|name| {
            known(share(&record.observed.cpu_share, name), |share| format!("{:.1}%", 100.0 * share))
        });
        inside
            .into_iter()
            .chain(
                ["user", "system", "idle"]
                    .map(|name| known(share(&record.observed.cpu_use, name), percent)),
            )
            .collect()
    });
    let mut events: Vec<_> =
        measured.iter().flat_map(|record| &record.observed.wait_events).collect();
    events.sort_by(|a, b| b.1.total_cmp(a.1));
    let top: Vec<_> =
        distinct(events.iter().map(|(name, _)| name.as_str())).into_iter().take(5).collect();
    let waits = table("wait events", top.clone(), measured, |record| {
        let cell =
            |&name: &&str| percent(record.observed.wait_events.get(name).copied().unwrap_or(0.0));
        top.iter().filter(|_| !record.observed.wait_events.is_empty()).map(cell).collect()
    });
    [cpu.without_unknowns(), waits].into_iter().filter(Table::has_figures)
}

/// Where the time of an operation went, without the parts that are next to nothing for everybody.
pub fn parts(measured: &[&Record]) -> Table {
    /// A part that is under this share of every operation has no column.
    const LEAST_SHARE: f64 = 0.0005;
    let is_some = |record: &Record, part| {
        let least_ns = record.thread_ns_per_op().map(|ns| LEAST_SHARE * ns);
        record.observed.ns_per_op.is_some()
            && record.part_ns(part).is_none_or(|ns| Some(ns) > least_ns)
    };
    let occurs = |&part: &Part| measured.iter().any(|record| is_some(record, part));
    let shown: Vec<_> = Part::ALL.into_iter().filter(occurs).collect();
    let is_open = measured.iter().any(|record| record.load.offered_per_sec.is_some());
    let name =
        |&part: &Part| if is_open && part == Part::Think { "think or idle" } else { part.name() };
    let headings = ["in all"].into_iter().chain(shown.iter().map(name));
    let headings = headings.chain(["the rest", "spin of CPU", "transfers", "bounce for each"]);
    let table = table("time per op", headings, measured, |record| {
        let observed = &record.observed;
        let cell = |&part: &Part| {
            let margin =
                observed.ns_per_op_margin.as_ref().and_then(|margins| *margins.get(&part)?);
            match (record.part_ns(part), margin) {
                (Some(0.0), Some(margin)) if Some(50.0 * margin) < record.thread_ns_per_op() => {
                    "0".into()
                }
                (Some(ns), Some(margin)) if !matches!(part, Part::Think | Part::Hold) => {
                    format::with_margin(ns, margin)
                }
                (ns, _) => known(ns, nanoseconds),
            }
        };
        let told = Part::ALL.map(|part| record.part_ns(part));
        let rest_ns = record.thread_ns_per_op().filter(|_| told.contains(&None));
        let counted = [
            known(rest_ns, |ns| nanoseconds((ns - told.iter().flatten().sum::<f64>()).max(0.0))),
            known(
                share(&observed.cpu_share, "spin").filter(|_| shown.contains(&Part::Spin)),
                percent,
            ),
            known(observed.transfers_per_op, quantity),
            known(observed.ns_per_transfer, nanoseconds),
        ];
        let all = [known(record.thread_ns_per_op(), nanoseconds)]
            .into_iter()
            .chain(shown.iter().map(cell));
        all.chain(counted).filter(|_| observed.ns_per_op.is_some()).collect()
    });
    if table.rows.is_empty() { table } else { table.without_unknowns() }
}

/// Only the distances at which the lock did change hands.
fn handoffs(measured: &[&Record]) -> Table {
    let count = |record: &Record, distance| {
        record.observed.handoffs_per_op.as_ref()?.get(&distance).copied()
    };
    let occurs = |&distance: &Distance| {
        measured.iter().any(|record| count(record, distance).is_some_and(|each| each > 0.0))
    };
    let distances: Vec<_> = Distance::ALL.into_iter().filter(occurs).collect();
    let headings =
        distances.iter().flat_map(|distance| [distance.words(), "time each", "CPU latency"]);
    table("hand-offs per op", headings, measured, |record| {
        let cells = |&distance: &Distance| {
            let time = record.observed.handoff_ns.get(&distance);
            [
                count(record, distance).map(quantity),
                time.map(|time| whole_nanoseconds(time.achieved)),
                time.and_then(|time| time.floor).map(nanoseconds),
            ]
        };
        distances.iter().flat_map(cells).map(Option::unwrap_or_default).collect()
    })
}

fn counters(measured: &[&Record]) -> Table {
    let all = measured
        .iter()
        .flat_map(|record| record.observed.counters_per_op.keys().map(String::as_str));
    let others = all.filter(|key| COUNTERS.iter().all(|(standard, _)| standard != key));
    let columns: Vec<_> =
        COUNTERS.into_iter().chain(distinct(others).into_iter().map(|key| (key, key))).collect();
    let shown = |&(key, _): &(&str, &str)| {
        measured.iter().any(|record| record.observed.counters_per_op.contains_key(key))
    };
    let columns: Vec<_> = columns.into_iter().filter(shown).collect();
    let modelled = measured.iter().any(|record| record.model.modelled.is_some());
    let beside = ["modelled transfers", "modelled cross-socket"].into_iter().filter(|_| modelled);
    table(
        "per operation",
        columns.iter().map(|&(_, heading)| heading).chain(beside),
        measured,
        |record| {
            let cell = |&(key, _): &(&str, &str)| match record
                .observed
                .untrusted
                .iter()
                .any(|name| name == key)
            {
                true => "untrusted".into(),
                false => figure(key, record.observed.counters_per_op.get(key)),
            };
            let model = record
                .model
                .modelled
                .iter()
                .flat_map(|model| [model.transfers_per_op, model.cross_socket_per_op]);
            columns
                .iter()
                .map(cell)
                .chain(model.map(|each| format::interval(each.low, each.high, quantity)))
                .collect()
        },
    )
}

/// The suite's own figures, and what a duration took if that differs between contenders.
fn metrics(measured: &[&Record]) -> Table {
    let keys = distinct(
        measured.iter().flat_map(|record| record.observed.metrics.keys().map(String::as_str)),
    );
    let differs = |key: &&String| {
        measured.iter().any(|record| {
            record.observed.achieved.get(*key) != measured[0].observed.achieved.get(*key)
        })
    };
    let durations: Vec<_> = measured[0].observed.achieved.keys().filter(differs).collect();
    let took: Vec<_> = durations.iter().map(|key| format!("{key} took")).collect();
    table(
        "metrics",
        keys.iter().copied().chain(took.iter().map(String::as_str)),
        measured,
        |record| {
            let own = keys.iter().map(|&key| figure(key, record.observed.metrics.get(key)));
            own.chain(durations.iter().map(|&key| figure("_ns", record.observed.achieved.get(key))))
                .collect()
        },
    )
    .without_unknowns()
}

/// Some percentiles of each of the suite's distributions.
fn histograms(measured: &[&Record]) -> Table {
    const PERCENTILES: [(&str, f64); 5] =
        [("least", 0.0), ("p10", 0.1), ("p50", 0.5), ("p90", 0.9), ("most", 1.0)];
    let keys = distinct(measured.iter().flat_map(|record| record.observed.histograms.keys()));
    let title = keys.iter().map(|key| key.as_str()).collect::<Vec<_>>().join(", ");
    table(
        &title,
        keys.iter().flat_map(|_| PERCENTILES.map(|(heading, _)| heading)),
        measured,
        |record| {
            let at = |key: &String, quantile: f64| {
                let counts = record.observed.histograms.get(key)?;
                let (rank, mut seen) = (quantile * counts.values().sum::<u64>() as f64, 0);
                counts.iter().find_map(|(value, count)| {
                    seen += count;
                    (seen as f64 >= rank).then(|| value.to_string())
                })
            };
            keys.iter()
                .flat_map(|key| {
                    PERCENTILES.map(|(_, quantile)| at(key, quantile).unwrap_or_default())
                })
                .collect()
        },
    )
}

/// A figure that the contender does not have at all is blank; its key gives its unit.
fn figure(key: &str, value: Option<&Option<f64>>) -> String {
    let format = if key.ends_with("_ns") { nanoseconds } else { quantity };
    value.map(|&value| known(value, format)).unwrap_or_default()
}
