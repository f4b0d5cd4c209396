//! The picture of where each contender's nanoseconds go. The template draws it.

use super::advice::Guide;
use super::cause;
use super::format::{self, nanoseconds};
use super::goal;
use super::overview::Sweep;
use contend_results::{CONTROL_SUFFIX, Part, Record, Status};
use serde::Serialize;

/// A stacked bar for each contender of a point.
#[derive(Serialize)]
pub struct Bars {
    point: usize,
    /// The number of threads, and the placement if there are several, in words.
    setting: String,
    /// The class and the meaning of each part that is drawn.
    key: Vec<(&'static str, &'static str)>,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    starred: bool,
    /// The time of an operation, or why there is no bar.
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

/// The class, the meaning and the nanoseconds of each part of an operation of `record`.
fn parts(record: &Record) -> Option<Vec<((&'static str, &'static str), f64)>> {
    let total_ns = record.thread_ns_per_op().filter(|_| !record.throughput.collapsed)?;
    let of_part = |part: Part| Some(((part.name(), cause::of_part(part)), record.part_ns(part)?));
    let mut parts: Vec<_> = Part::ALL.into_iter().filter_map(of_part).collect();
    parts.push((UNDIVIDED, total_ns - parts.iter().map(|(_, ns)| ns).sum::<f64>()));
    parts.retain(|&(_, ns)| ns > 0.002 * total_ns);
    Some(parts)
}

impl Bars {
    /// The picture of `point`, if some contender there has a time for its operations.
    pub fn new(guide: &Guide, sweep: &Sweep, point: &[Record]) -> Option<Self> {
        let records = point.iter().filter(|record| !record.id.ends_with(CONTROL_SUFFIX));
        let all: Vec<_> = records.map(|record| (record, parts(record))).collect();
        let totals =
            all.iter().filter_map(|(record, parts)| parts.as_ref().and(record.thread_ns_per_op()));
        let longest_ns = totals.reduce(f64::max)?;
        let segment = |&((class, words), ns): &(_, f64)| Segment {
            class,
            width: (1e4 * ns / longest_ns).floor() / 100.0,
            time: nanoseconds(ns),
            words,
        };
        let bars: Vec<_> = all
            .iter()
            .map(|(record, parts)| Bar {
                label: format::label(record),
                starred: guide.stars(record),
                total: match parts.as_ref().and(record.thread_ns_per_op()) {
                    Some(ns) => nanoseconds(ns),
                    None if record.status == Status::Ok => goal::figure(record),
                    None => format::status(record).into(),
                },
                segments: parts.iter().flatten().map(segment).collect(),
            })
            .collect();
        let is_drawn = |(class, _): &(&str, &str)| {
            bars.iter().flat_map(|bar| &bar.segments).any(|segment| segment.class == *class)
        };
        let key = Part::ALL
            .map(|part| (part.name(), cause::of_part(part)))
            .into_iter()
            .chain([UNDIVIDED]);
        let setting = sweep.setting(guide.run, &point[0]);
        Some(Bars { point: point[0].point, setting, key: key.filter(is_drawn).collect(), bars })
    }
}
