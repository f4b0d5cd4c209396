//! How reports name and show what contenders are ranked by.

use super::format::{self, known, nanoseconds, quantity};
use super::tone::Tone;
use contend_results::{Goal, Record, Status};

/// The heading of the column that holds [`figure`].
pub fn heading(record: &Record) -> &'static str {
    match record.standing.goal {
        Goal::Throughput => "ops/s",
        Goal::P99 if record.load.offered_per_sec.is_some() => "latency p99",
        Goal::P99 => "wait p99",
        Goal::Cpu => "CPU/op",
    }
}

/// The figure that `record` is ranked by, and the ends of its 95% interval.
pub fn estimate(record: &Record) -> Option<(f64, [Option<f64>; 2])> {
    match record.standing.goal {
        Goal::Throughput => {
            record.throughput.ops_per_sec.map(|rate| (rate.value(), rate.interval()))
        }
        _ => record.standing.goal_ns.map(|cost| (cost.value, [cost.low, cost.high])),
    }
}

fn in_units(record: &Record) -> fn(f64) -> String {
    if record.standing.goal == Goal::Throughput { quantity } else { nanoseconds }
}

/// The figure that `record` is ranked by, or the word for why it has none.
pub fn figure(record: &Record) -> String {
    if record.throughput.collapsed {
        "collapsed".into()
    } else if record.is_overwhelmed() {
        "saturated".into()
    } else {
        known(estimate(record), |(value, _)| in_units(record)(value))
    }
}

/// The tone of [`figure`], or of the status of a `record` that has none.
pub fn tone(record: &Record) -> Tone {
    if record.status != Status::Ok || record.is_overwhelmed() { Tone::Bad } else { Tone::Plain }
}

/// What a contender with a high ratio is, as in "twice as fast".
pub fn adjective(record: &Record) -> &'static str {
    match record.standing.goal {
        Goal::Throughput => "fast",
        Goal::P99 => "good in p99",
        Goal::Cpu => "frugal of CPU",
    }
}

/// What befell a contender that has no ratio, as a verb.
pub fn downfall(record: &Record) -> &'static str {
    match record.status {
        Status::Ok if record.throughput.collapsed => "collapses",
        Status::Ok => "cannot keep up",
        _ => "stalls",
    }
}

/// The 95% interval of [`figure`]. A contender that collapsed has no figure, and so no interval.
pub fn interval(record: &Record) -> String {
    known(estimate(record).filter(|_| !record.throughput.collapsed), |(_, [low, high])| {
        format::interval(low, high, in_units(record))
    })
}

/// What ratios mean at the point of `record`, unless they are of throughput.
pub fn note(record: &Record) -> Option<String> {
    (record.standing.goal != Goal::Throughput).then(|| {
        format!("ranked by {}; a ratio is the baseline's over the contender's", heading(record))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_contender_that_collapsed_has_no_interval() {
        use contend_results::made_up::{record, rounds};
        let mut result = record("a", 8, rounds(2.5, 0.1));
        assert_ne!(super::interval(&result), "n/a");
        result.throughput.collapsed = true;
        assert_eq!(super::interval(&result), "n/a");
    }
}
