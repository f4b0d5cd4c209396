//! The picture of where each contender's nanoseconds go or, under an offered rate, of its latency.
//! The template draws it.

use super::advice::Guide;
use super::cause;
use super::format::{self, nanoseconds};
use super::overview::Sweep;
use contend_results::{CONTROL_SUFFIX, Part, Record, Status};
use serde::Serialize;

/// A stacked bar for each contender of a point.
#[derive(Serialize)]
pub struct Bars {
    point: usize,
    /// What is drawn, and at which threads.
    title: String,
    /// The class and the meaning of each part that is drawn.
    key: Vec<(&'static str, &'static str)>,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    starred: bool,
    /// The time that it stands for, or why there is no bar.
    total: String,
    segments: Vec<Segment>,
}

#[derive(Serialize)]
struct Segment {
    class: &'static str,
    /// Its length, as a percentage of the longest bar.
    width: f64,
    /// Its time, and what that was spent on.
    time: String,
    words: &'static str,
}

/// What stands for time that a result does not divide any further.
const UNDIVIDED: (&str, &str) = ("other", "not divided further");

/// The two parts of a bar of latency.
const LATENCY: [(&str, &str); 2] =
    [("hold", "to the median"), ("bounce", "more to the 99th percentile")];

/// A bar's nanoseconds, and the class, the meaning and the nanoseconds of each of its parts.
type Lengths = (f64, Vec<((&'static str, &'static str), f64)>);

/// The parts of an operation of `record`.
fn parts(record: &Record) -> Option<Lengths> {
    let total_ns = record.thread_ns_per_op().filter(|_| !record.throughput.collapsed)?;
    let of_part = |part: Part| Some(((part.name(), cause::of_part(part)), record.part_ns(part)?));
    let mut parts: Vec<_> = Part::ALL.into_iter().filter_map(of_part).collect();
    parts.push((UNDIVIDED, total_ns - parts.iter().map(|(_, ns)| ns).sum::<f64>()));
    parts.retain(|&(_, ns)| ns > 0.002 * total_ns);
    Some((total_ns, parts))
}

/// The latency of `record`. Its threads' time is mostly a wait for requests, and so says nothing.
fn latency(record: &Record) -> Option<Lengths> {
    let all = record.load.latency_ns?;
    let (p50, p99) = (all.p50? as f64, all.p99? as f64);
    Some((p99, vec![(LATENCY[0], p50), (LATENCY[1], p99 - p50)]))
}

impl Bars {
    /// The picture of `point`, if some contender there has a bar.
    pub fn new(guide: &Guide, sweep: &Sweep, point: &[Record]) -> Option<Self> {
        let (subject, lengths): (_, fn(&Record) -> _) = match point[0].load.offered_per_sec {
            Some(_) => ("A request's latency, to the 99th percentile", latency),
            None => ("Where an operation's time goes", parts),
        };
        let records = point.iter().filter(|record| !record.id.ends_with(CONTROL_SUFFIX));
        let all: Vec<_> = records.map(|record| (record, lengths(record))).collect();
        let longest_ns =
            all.iter().filter_map(|(_, bar)| Some(bar.as_ref()?.0)).reduce(f64::max)?;
        let segment = |&((class, words), ns): &(_, f64)| Segment {
            class,
            width: (1e4 * ns / longest_ns).floor() / 100.0,
            time: nanoseconds(ns),
            words,
        };
        let bars: Vec<_> = all
            .iter()
            .map(|(record, lengths)| Bar {
                label: format::label(record),
                starred: guide.stars(record),
                total: match lengths {
                    Some((ns, _)) => nanoseconds(*ns),
                    None if record.throughput.collapsed => "collapsed".into(),
                    None if record.load.saturated => "saturated".into(),
                    None if record.status == Status::Ok => format::UNKNOWN.into(),
                    None => format::status(record).into(),
                },
                segments: lengths.iter().flat_map(|(_, parts)| parts).map(segment).collect(),
            })
            .collect();
        let is_drawn = |(_, words): &(&str, &str)| {
            bars.iter().flat_map(|bar| &bar.segments).any(|segment| segment.words == *words)
        };
        let key = Part::ALL
            .map(|part| (part.name(), cause::of_part(part)))
            .into_iter()
            .chain([UNDIVIDED])
            .chain(LATENCY);
        let title = format!("{subject}, with {}", sweep.setting(guide.run, &point[0]));
        Some(Bars { point: point[0].point, title, key: key.filter(is_drawn).collect(), bars })
    }
}
