//! The geometry of the charts. The template draws them.
//!
//! Hover text and dark mode need classes and titles on each mark, which plotting crates do not
//! write.

mod axis;

use self::axis::{BOTTOM, COUNTS, LEFT, RIGHT, Scale, TIMES, TOP, tick_label, vertical_axis};
use super::advice::Guide;
use super::format::{self, counted, quantity};
use super::goal;
use super::load::Curve;
use super::overview::Sweep;
use contend_results::adviser::LEAST_CURVE_POINTS;
use contend_results::{CONTROL_SUFFIX, Estimate, Goal, Record, Source, ThreadSeries};
use serde::Serialize;

/// Room between the outermost thread counts and the frame.
const INSET: f64 = 34.0;
/// Where every index of fairness is this or more, their chart would be one column of marks.
const FAIR: f64 = 0.95;

#[derive(Serialize)]
pub struct Chart {
    title: String,
    note: String,
    /// Of the horizontal axis, and of the vertical.
    labels: [String; 2],
    /// Whether the vertical axis is logarithmic, and its units.
    logarithmic: bool,
    units: [&'static str; 4],
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    /// Where there begin to be more threads than CPUs.
    crowded_from: Option<f64>,
    series: Vec<ChartSeries>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct ChartSeries {
    name: String,
    /// Chooses its colour and marker.
    style: usize,
    control: bool,
    /// Whether it starts hidden, in a crowd of more interesting ones.
    hidden: bool,
    marks: Vec<Mark>,
}

#[derive(Serialize)]
struct Mark {
    x: f64,
    y: f64,
    low: f64,
    high: f64,
    /// It is drawn on the frame and not joined to its line: its height would mean nothing.
    off_scale: bool,
    /// What `y`, `low` and `high` stand for, by which the page places it on another axis.
    values: [f64; 3],
    tip: String,
}

/// What a chart's vertical axis shows.
#[derive(Clone, Copy)]
enum Height {
    Throughput,
    /// The model's transfers.
    Transfers,
    /// The 99th percentile of latency, under an offered rate.
    Latency,
    Counted(&'static Count),
}

/// Something that counters or samples say of a result: its axis's label, and its figure.
struct Count(&'static str, fn(&Record) -> Option<f64>);

/// What is drawn against threads to show why throughput changes. Each is unknown unless it is trusted.
static COUNTED: [Count; 5] = [
    Count("cache-line transfers per operation", |one| one.observed.transfers_per_op),
    Count("transfers between sockets per operation", |one| {
        one.observed.cross_socket_transfers_per_op
    }),
    Count("cycles per operation", |one| {
        one.count_per_op("cycles").filter(|_| !one.observed.user_mode_only)
    }),
    Count("user cycles per operation", |one| {
        one.count_per_op("cycles").filter(|_| one.observed.user_mode_only)
    }),
    Count("% of CPU time spent spinning", |one| Some(100.0 * one.spin_share()?)),
];

impl Height {
    /// What is drawn at the point of `record`.
    fn at(record: &Record) -> Self {
        match record.source {
            Source::Model => Height::Transfers,
            Source::Measured if record.load.offered_per_sec.is_some() => Height::Latency,
            Source::Measured => Height::Throughput,
        }
    }

    /// The axis's label, and a note on the marks' intervals.
    fn words(self) -> (&'static str, &'static str) {
        const INTERVALS: &str = "with 95% intervals, where longer than a mark";
        match self {
            Height::Throughput => ("operations a second", INTERVALS),
            Height::Transfers => {
                ("modelled transfers per operation", "median and range of the model")
            }
            Height::Latency => ("99th percentile of latency", INTERVALS),
            Height::Counted(count) => (count.0, ""),
        }
    }

    fn is_time(self) -> bool {
        matches!(self, Height::Latency)
    }

    fn format(self, value: f64) -> String {
        if self.is_time() { format::nanoseconds(value) } else { quantity(value) }
    }
}

/// The word for why `record` has no height that means anything, and the edge that it is drawn on.
fn off_scale(record: &Record) -> Option<(&'static str, f64)> {
    match (record.throughput.collapsed, record.load.saturated) {
        (true, _) => Some(("collapsed", BOTTOM)),
        (_, true) => Some(("saturated", TOP)),
        _ => None,
    }
}

/// The figure of this `kind` that is drawn of `record`, with its interval.
fn height(kind: Height, record: &Record) -> Option<(f64, [Option<f64>; 2])> {
    match kind {
        _ if record.source == Source::Measured && record.id.ends_with(CONTROL_SUFFIX) => None,
        Height::Transfers => {
            let Estimate { median, low, high } = record.model.modelled?.transfers_per_op;
            Some((median, [low, high]))
        }
        Height::Throughput => {
            record.throughput.ops_per_sec.map(|rate| (rate.value(), rate.interval()))
        }
        Height::Counted(count) => Some((count.1(record)?, [None; 2])),
        Height::Latency if record.load.saturated => Some((0.0, [None; 2])),
        Height::Latency if record.standing.goal == Goal::P99 => goal::estimate(record),
        Height::Latency => Some((record.load.latency_ns?.p99? as f64, [None; 2])),
    }
}

/// What all charts of some points share, so that they can be compared by eye.
struct Frame<'a> {
    /// The suite's contenders. A place here is a colour and a marker throughout the report.
    names: &'a [&'a str],
    guide: &'a Guide<'a>,
    y: Scale,
    y_ticks: Vec<f64>,
    height: Height,
}

/// Latency against the offered rate.
pub fn load_chart(guide: &Guide, curve: &Curve, names: &[&str]) -> Chart {
    let frame = Frame::new(guide, &curve.points, names, Height::at(&curve.points[0][0]));
    let offered = |record: &Record| record.load.offered_per_sec.unwrap_or(1.0);
    let across = "offered requests a second (log scale)";
    Chart { crowded_from: None, ..frame.lines(curve.title.clone(), across, &curve.points, offered) }
}

/// The curves of `sweep`, or else its longest series; then throughput against the tail and against
/// fairness; then what was counted.
pub fn charts(guide: &Guide, sweep: &Sweep, names: &[&str]) -> Vec<Chart> {
    let frame = Frame::new(guide, &sweep.points, names, Height::at(&sweep.points[0][0]));
    let curves = |ThreadSeries { placement, points }| {
        let place = format::capitalised(&sweep.place(guide.run, placement, &points));
        frame.lines(place, "threads", &points, |record| record.threads as f64)
    };
    let mut series = sweep.series();
    series.truncate(series.partition_point(|one| one.points.len() >= LEAST_CURVE_POINTS).max(1));
    let mut charts: Vec<_> = series.into_iter().map(curves).collect();
    if frame.height.is_time() {
        return charts;
    }

    let busiest =
        Some(sweep.busiest()).filter(|point| point[0].threads > 1 && !point[0].is_crowded());
    let tail = |record: &Record| Some(record.observed.wait_ns?.p99?.max(1) as f64);
    charts.extend(busiest.and_then(|point| {
        frame.scatter(point, "99th percentile of waits (log scale)", true, tail)
    }));
    let is_unfair = |one: &Record| one.throughput.fairness.is_some_and(|index| index < FAIR);
    charts.extend(busiest.filter(|point| point.iter().any(is_unfair)).and_then(|point| {
        frame.scatter(point, "fairness", false, |record| record.throughput.fairness)
    }));
    charts.extend(counted_charts(guide, sweep, names));
    charts
}

/// What was counted along the longest curve of `sweep`, wherever something was.
fn counted_charts(guide: &Guide, sweep: &Sweep, names: &[&str]) -> Vec<Chart> {
    let ThreadSeries { placement, mut points } = sweep.series().swap_remove(0);
    // With more threads than CPUs, the counts of an operation are mostly of waiting for the scheduler.
    points.retain(|point| !point[0].is_crowded());
    let chart = |count: &'static Count| {
        let has_some = |point: &&&[Record]| point.iter().any(|one| count.1(one) > Some(0.0));
        (points.iter().filter(has_some).count() > 1).then(|| {
            let title = format!(
                "{}, {}",
                format::capitalised(count.0),
                sweep.place(guide.run, placement, &points)
            );
            let frame = Frame::new(guide, &points, names, Height::Counted(count));
            frame.lines(title, "threads", &points, |record| record.threads as f64)
        })
    };
    COUNTED.iter().filter_map(chart).collect()
}

impl<'a> Frame<'a> {
    fn new(guide: &'a Guide, points: &[&[Record]], names: &'a [&'a str], kind: Height) -> Self {
        let on_scale =
            points.iter().copied().flatten().filter(|record| off_scale(record).is_none());
        let figures: Vec<_> = on_scale
            .filter_map(|record| height(kind, record))
            .flat_map(|(value, [low, high])| [low, Some(value), high])
            .flatten()
            .collect();
        let (y, y_ticks) = vertical_axis(&figures);
        Frame { names, guide, y, y_ticks, height: kind }
    }

    /// `x` places a record, given the number of its series and how many there are. It also
    /// says in words what that place stands for.
    fn chart(
        &self,
        title: String,
        across: &str,
        x_ticks: Vec<Tick>,
        records: &[&Record],
        x: impl Fn(&Record, usize, usize) -> Option<(f64, String)>,
    ) -> Chart {
        /// More series than this are a tangle.
        const CROWD: usize = 12;
        let own = |name: &&str| -> Vec<_> {
            records
                .iter()
                .filter(|record| record.name() == *name && height(self.height, record).is_some())
                .collect()
        };
        let present: Vec<_> =
            self.names.iter().map(own).enumerate().filter(|(_, own)| !own.is_empty()).collect();
        let series = |(number, (style, own)): (usize, &(usize, Vec<&&Record>))| ChartSeries {
            name: format::label(own[0]),
            style: *style,
            control: own[0].control,
            hidden: number >= CROWD && !own.iter().any(|record| self.guide.stars(record)),
            marks: own
                .iter()
                .filter_map(|record| {
                    let (at, words) = x(record, number, present.len())?;
                    Mark::new(record, at.round(), &words, self)
                })
                .collect(),
        };
        let (up, note) = self.height.words();
        let series: Vec<_> = present.iter().enumerate().map(series).collect();
        let mut marks = series.iter().flat_map(|series| &series.marks);
        let intervals = marks.any(|mark| mark.low != mark.high).then(|| note.to_owned());
        let cross = records
            .iter()
            .find_map(|record| off_scale(record))
            .map(|(word, _)| format!("\u{d7} is {word}"));
        let units = if self.height.is_time() { TIMES } else { COUNTS };
        Chart {
            title,
            note: intervals.into_iter().chain(cross).collect::<Vec<_>>().join("; "),
            labels: [across.into(), up.into()],
            logarithmic: self.y.logarithmic,
            units,
            x_ticks,
            y_ticks: self
                .y_ticks
                .iter()
                .map(|&tick| Tick { at: self.y.at(tick), label: tick_label(tick, units) })
                .collect(),
            crowded_from: None,
            series,
        }
    }

    /// A line for each contender through `points`, which are in the order of their `position`.
    fn lines(
        &self,
        title: String,
        across: &str,
        points: &[&[Record]],
        position: fn(&Record) -> f64,
    ) -> Chart {
        let positions: Vec<_> = points.iter().map(|point| position(&point[0])).collect();
        let x = Scale {
            logarithmic: true,
            domain: (positions[0], positions[positions.len() - 1]),
            range: (LEFT + INSET, RIGHT - INSET),
        };
        let mut ticks: Vec<_> = positions
            .iter()
            .map(|&at| Tick {
                at: x.at(at),
                label: if at < 10_000.0 { at.to_string() } else { tick_label(at, COUNTS) },
            })
            .collect();
        ticks.dedup_by(|next, kept| {
            next.at - kept.at < 6.5 * (next.label.len() + kept.label.len()).max(5) as f64
        });
        // Side by side, so that no interval hides another.
        let spread = if positions.len() == 1 { 300.0 } else { 90.0 / positions.len() as f64 };
        let place = |record: &Record, number: usize, count: usize| {
            let offset =
                (number as f64 - (count - 1) as f64 / 2.0) * (spread / count as f64).min(40.0);
            let rate = record.load.offered_per_sec.map(|rate| format!(" at {}/s", quantity(rate)));
            let words = format::threads(self.guide.run, record) + &rate.unwrap_or_default();
            Some((x.at(position(record)) + offset, words))
        };
        let crowded_from =
            points.iter().position(|point| point[0].is_crowded()).map(|first| match first {
                0 => LEFT,
                _ => (x.at(positions[first - 1]) + x.at(positions[first])) / 2.0,
            });
        Chart {
            crowded_from,
            ..self.chart(
                title,
                across,
                ticks,
                &points.iter().flat_map(|point| point.iter()).collect::<Vec<_>>(),
                place,
            )
        }
    }

    fn scatter(
        &self,
        point: &[Record],
        across: &str,
        logarithmic: bool,
        value: impl Fn(&Record) -> Option<f64>,
    ) -> Option<Chart> {
        let [least, most] =
            [f64::min, f64::max].map(|pick| point.iter().filter_map(&value).reduce(pick));
        let powers = least?.log10().floor() as i32..=most?.log10().floor() as i32 + 1;
        let ticks: Vec<_> = if logarithmic {
            powers.map(|power| 10f64.powi(power)).collect()
        } else {
            vec![0.0, 0.25, 0.5, 0.75, 1.0]
        };
        let x = Scale {
            logarithmic,
            domain: (*ticks.first()?, *ticks.last()?),
            range: (LEFT + INSET, RIGHT - INSET),
        };
        let label =
            |tick: f64| if logarithmic { tick_label(tick, TIMES) } else { tick.to_string() };
        let every = ticks.len().div_ceil(6);
        let ticks = ticks
            .iter()
            .step_by(every)
            .map(|&tick| Tick { at: x.at(tick), label: label(tick) })
            .collect();
        let title = format!(
            "{}, {}",
            counted(point[0].threads, "thread"),
            format::placement(self.guide.run, &point[0].placement, &point[..1])
        );
        Some(self.chart(title, across, ticks, &point.iter().collect::<Vec<_>>(), |record, _, _| {
            let found = value(record)?;
            Some((
                x.at(found),
                if logarithmic {
                    format!("p99 {}", format::nanoseconds(found))
                } else {
                    format!("fairness {found:.2}")
                },
            ))
        }))
    }
}

impl Mark {
    fn new(record: &Record, x: f64, across: &str, frame: &Frame) -> Option<Self> {
        let (value, [low, high]) = height(frame.height, record)?;
        let y = |end: Option<f64>| {
            off_scale(record).map_or(frame.y.at(end.unwrap_or(value)), |(_, edge)| edge)
        };
        let in_units = |value| frame.height.format(value);
        let figure = match off_scale(record) {
            Some((word, _)) => word.into(),
            None if low.is_none() => in_units(value),
            None => format!("{} ({})", in_units(value), format::interval(low, high, in_units)),
        };
        let tip = format!("{}, {across}: {figure}", record.name());
        Some(Mark {
            x,
            y: y(None),
            low: y(low),
            high: y(high),
            off_scale: off_scale(record).is_some(),
            // Four digits are finer than a pixel.
            values: [Some(value), low, high]
                .map(|end| format!("{:.3e}", end.unwrap_or(value)).parse().unwrap_or(value)),
            tip,
        })
    }
}
