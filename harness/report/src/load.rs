//! Latency under an offered rate: at one point, and against load.

use super::advice::Guide;
use super::document::Paragraph;
use super::format::{self, counted, known, nanoseconds, quantity, whole_nanoseconds};
use super::overview::Sweep;
use super::table::{Column, Table};
use super::tone::Tone;
use contend_results::input::distinct;
use contend_results::{RATE, Record, Run, Source, Status, ThreadSeries};

/// What the requests of a point met with, if they came at an offered rate.
pub fn latencies(measured: &[&Record]) -> Option<Table> {
    measured.first()?.load.offered_per_sec?;
    let headings =
        ["offered/s", "achieved", "mean", "p50", "p99", "p99.9", "max", "pacer late p50", "p99"];
    let mut table =
        Table::new([Column::words("latency")].into_iter().chain(headings.map(Column::figures)));
    for record @ Record { load, throughput, .. } in measured {
        let mut cells = vec![
            record.name().into(),
            known(load.offered_per_sec, quantity),
            known(throughput.ops_per_sec, |rate| quantity(rate.value())),
        ];
        if let Some(all) = load.latency_ns {
            let late = load.pacer_late_ns.map_or([None; 2], |late| [late.p50, late.p99]);
            let figures = [all.p50, all.p99, all.p999, Some(all.max), late[0], late[1]];
            cells.push(nanoseconds(all.mean));
            cells.extend(figures.map(|ns| known(ns, whole_nanoseconds)));
        } else {
            cells.push(if load.saturated { "saturated" } else { format::UNKNOWN }.into());
        }
        table.push(cells);
    }
    Some(table)
}

/// Who could not keep up in `sweep`, and what they did serve. Of neighbouring points at which those
/// are the same, only the one with the most threads has its figures given.
pub fn saturation(run: &Run, sweep: &Sweep) -> Vec<Paragraph> {
    fn saturated(point: &[Record]) -> impl Iterator<Item = &Record> {
        point.iter().filter(|record| record.load.saturated && !record.control)
    }
    let names = |point: &[Record]| -> Vec<_> {
        saturated(point).map(|one| one.name().to_owned()).collect()
    };
    let line = |alike: &[&[Record]]| {
        let (point, others) = alike.split_last()?;
        let rates = saturated(point).filter_map(|record| record.throughput.ops_per_sec);
        let most = quantity(rates.map(|rate| rate.value()).reduce(f64::max)?);
        let who = match &names(point)[..] {
            [name] => format!("{name} is saturated: it serves"),
            _ if point.iter().all(|one| one.load.saturated || one.control) => {
                "every contender is saturated: the fastest serves".into()
            }
            names => format!("{} are saturated: the fastest serves", format::listed(names)),
        };
        let also = others
            .first()
            .map(|first| format!(" That begins at {}.", counted(first[0].threads, "thread")));
        let (setting, offered) = (sweep.setting(run, &point[0]), quantity(offered(point)));
        let text = format!("With {setting}, {who} {most}/s of the {offered}/s offered.");
        Some(Paragraph::new(text + &also.unwrap_or_default(), Tone::Bad).at(point[0].point))
    };
    let of_series = |series: &ThreadSeries| -> Vec<_> {
        series.points.chunk_by(|a, b| names(a) == names(b)).filter_map(line).collect()
    };
    sweep.series().iter().flat_map(of_series).collect()
}

/// Says what, besides the contenders, is a large part of the latencies at a point.
pub fn caveats(measured: &[&Record]) -> impl Iterator<Item = String> {
    let much_think = measured.iter().any(|record| {
        let think = record.observed.achieved.get("think").copied().flatten();
        think.zip(record.load.latency_ns).is_some_and(|(think, all)| think > 0.1 * all.mean)
    });
    let think = much_think.then(|| {
        "Latency includes each request's think; `--think 0` leaves the operation alone.".into()
    });
    think.into_iter().chain(lateness(measured))
}

fn lateness(measured: &[&Record]) -> Option<String> {
    let mostly_pacer = |record: &&&Record| {
        let both = record.load.latency_ns.zip(record.load.pacer_late_ns);
        both.is_some_and(|(all, late)| {
            late.mean * late.samples as f64 > 0.2 * all.mean * all.samples as f64
                || late.p99.zip(all.p99).is_some_and(|(late, all)| 4 * late > all)
        })
    };
    let names: Vec<_> = measured.iter().filter(mostly_pacer).map(|record| record.name()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Much of the latency of {} is lateness of the pacer: an idle thread had to wake, or \
             to wait for its CPU.",
            names.join(", ")
        )
    })
}

/// Points that differ only in their offered rate.
pub struct Curve<'a> {
    /// The suite, the threads and the workload.
    pub title: String,
    /// The points, from the lowest rate to the highest.
    pub points: Vec<&'a [Record]>,
}

/// The rate that is offered at `point`.
pub fn offered(point: &[Record]) -> f64 {
    point[0].load.offered_per_sec.unwrap_or(0.0)
}

/// The run's curves that have more than one rate.
pub fn curves(run: &Run) -> Vec<Curve<'_>> {
    let title = |record: &Record| {
        let params = format::params(run, record).into_iter().filter(|&(name, _)| name != RATE);
        let params: Vec<_> = params.map(|(name, value)| format!("{name} {value}")).collect();
        let (threads, node) = (counted(record.threads, "thread"), format::memory_node(record));
        format!(
            "{}, {threads}, {}, node {node} ({})",
            record.suite(),
            format::placement(run, &record.placement, [record]),
            params.join(", ")
        )
    };
    let mut curves: Vec<Curve> = Vec::new();
    for point in
        run.points().filter(|point| offered(point) > 0.0 && point[0].source == Source::Measured)
    {
        let title = title(&point[0]);
        match curves.iter_mut().find(|curve| curve.title == title) {
            Some(curve) => curve.points.push(point),
            None => curves.push(Curve { title, points: vec![point] }),
        }
    }
    curves.retain(|curve| curve.points.len() > 1);
    curves
        .iter_mut()
        .for_each(|curve| curve.points.sort_by(|a, b| offered(a).total_cmp(&offered(b))));
    curves
}

impl Curve<'_> {
    /// Each contender's p99 at each rate and where it saturates.
    pub fn table(&self, guide: &Guide) -> Table {
        let rates = self
            .points
            .iter()
            .map(|point| Column::figures(&format!("{}/s", quantity(offered(point)))));
        let columns = [Column::words("latency p99 at")].into_iter().chain(rates);
        let mut table = Table::new(columns.chain([Column::figures("saturates at")]));
        let all = || self.points.iter().flat_map(|point| point.iter());
        for name in distinct(all().map(Record::name)) {
            let cell = |point: &&[Record]| match point.iter().find(|record| record.name() == name) {
                Some(record) if record.status != Status::Ok => format::status(record).into(),
                Some(record) if record.load.saturated => "saturated".into(),
                Some(record) => {
                    let star = if guide.stars(record) { "* " } else { "" };
                    let p99 =
                        known(record.load.latency_ns.and_then(|all| all.p99), whole_nanoseconds);
                    format!("{star}{p99}{}", if record.throughput.is_sound() { "" } else { "?" })
                }
                None => String::new(),
            };
            let own =
                || all().filter(|record| record.name() == name && record.status == Status::Ok);
            // What it achieves when it has no time to spare is its limit.
            let limit = match own().rfind(|record| record.load.saturated) {
                Some(record) => known(record.throughput.ops_per_sec, |rate| {
                    format!("{}/s", quantity(rate.value()))
                }),
                None => known(
                    own().filter_map(|record| record.load.offered_per_sec).next_back(),
                    |rate| format!(">{}/s", quantity(rate)),
                ),
            };
            table.push(
                [name.to_owned()].into_iter().chain(self.points.iter().map(cell)).chain([limit]),
            );
        }
        table
    }
}
