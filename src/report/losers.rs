//! One plain sentence for each clear loser, built from what sets it apart from its rival.

use super::breakdown::share;
use super::format::{percent, quantity};
use super::goal;
use contend_harness::Distance;
use contend_harness::results::{EventNotes, Goal, Record, Verdict};

/// A share must exceed the rival's by this, and by its own margin, to be named as a cause.
const LEAST_EXCESS: f64 = 0.03;

const WAYS_TO_LOSE_TIME: [(&str, &str); 4] = [
    ("spin", "spinning"),
    ("asleep", "asleep"),
    ("kernel", "in the kernel"),
    ("other", "in its own code, fetching lines or preempted"),
];

/// For each contender that is slower than the baseline, or else than the best.
pub fn sentences(point: &[Record], events: &[EventNotes]) -> Vec<String> {
    let explain = |loser: &Record| {
        let versus = [&loser.standing.vs_baseline, &loser.standing.vs_best]
            .into_iter()
            .flatten()
            .find(|versus| versus.verdict == Verdict::Slower)?;
        Some(sentence(
            loser,
            point.iter().find(|rival| rival.id == versus.id)?,
            versus.ratio,
            events,
        ))
    };
    point.iter().filter(|record| !record.control).filter_map(explain).collect()
}

fn sentence(loser: &Record, rival: &Record, ratio: Option<f64>, events: &[EventNotes]) -> String {
    let (name, other) = (loser.name(), rival.name());
    if loser.standing.goal != Goal::Throughput {
        // The causes below explain throughput, and need not be those of a tail or of CPU time.
        let [ours, theirs] = [loser, rival].map(goal::figure);
        return match ratio {
            Some(_) => {
                format!("{name} has a {} of {ours}, and {other} of {theirs}.", goal::heading(loser))
            }
            None => format!("{name} {ours}, and {other} did not."),
        };
    }
    let loss = match ratio {
        Some(ratio @ 0.1..) => format!("{name} is {} slower than {other}", percent(1.0 - ratio)),
        Some(ratio) => format!("{name} is {} times slower than {other}", quantity(ratio.recip())),
        None => format!("{name} collapsed, and {other} did not"),
    };
    let causes = [batches, time, handoffs]
        .into_iter()
        .filter_map(|cause| cause(loser, rival))
        .chain(transfers(loser, rival, events));
    match causes.take(2).collect::<Vec<_>>() {
        causes if causes.is_empty() => format!("{loss}."),
        causes => format!("{loss}: {}.", causes.join(", and ")),
    }
}

fn batches(loser: &Record, rival: &Record) -> Option<String> {
    let size = |record: &Record| *record.observed.metrics.get("batch_size")?;
    let (ours, theirs) = (size(loser)?, size(rival)?);
    (theirs > 1.05 * ours)
        .then(|| format!("its batches hold {} against {}", quantity(ours), quantity(theirs)))
}

fn time(loser: &Record, rival: &Record) -> Option<String> {
    let excess = |(key, words)| {
        let (ours, theirs) =
            (share(&loser.observed.time_share, key)?, share(&rival.observed.time_share, key)?);
        Some((ours, theirs, words))
    };
    let (ours, theirs, words) = WAYS_TO_LOSE_TIME
        .into_iter()
        .filter_map(excess)
        .max_by(|a, b| (a.0 - a.1).total_cmp(&(b.0 - b.1)))?;
    (ours - theirs > LEAST_EXCESS.max(loser.observed.attribution?.time_margin))
        .then(|| format!("{} of its time {words} against {}", percent(ours), percent(theirs)))
}

fn handoffs(loser: &Record, rival: &Record) -> Option<String> {
    [
        ("socket", Distance::CrossSocket),
        ("cache", Distance::SameSocket),
        ("core", Distance::SameCache),
    ]
    .into_iter()
    .find_map(|(what, least)| {
        let changes = |record: &Record| {
            Some(
                record
                    .observed
                    .handoffs_per_op
                    .as_ref()?
                    .range(least..)
                    .map(|(_, each)| each)
                    .sum::<f64>(),
            )
        };
        let (ours, theirs) = (changes(loser)?, changes(rival));
        let against =
            theirs.map(|theirs| format!(" against {}", percent(theirs))).unwrap_or_default();
        (ours - theirs.unwrap_or(0.0) > 0.2)
            .then(|| format!("the lock changes {what} on {} of operations{against}", percent(ours)))
    })
}

fn transfers(loser: &Record, rival: &Record, events: &[EventNotes]) -> Option<String> {
    let counts = |key: &String| {
        Some((
            (*loser.observed.counters_per_op.get(key)?)?,
            (*rival.observed.counters_per_op.get(key)?)?,
        ))
    };
    let all = events
        .iter()
        .filter(|event| event.transfers)
        .filter_map(|event| Some((&event.name, counts(&event.name)?)));
    let (key, (ours, theirs)) = all.max_by(|(_, a), (_, b)| (a.0 - a.1).total_cmp(&(b.0 - b.1)))?;
    (ours > 1.5 * theirs + 0.1)
        .then(|| format!("{} {key} an operation against {}", quantity(ours), quantity(theirs)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_harness::results::{Attribution, Comparison, Method};
    use contend_harness::results::{Observations, Standing};

    fn record(name: &str, ratio: f64, verdict: Verdict, spin: f64, crossings: f64) -> Record {
        let versus = Comparison {
            id: "mutex/s_lock".into(),
            ratio: Some(ratio),
            low: None,
            high: None,
            verdict,
        };
        Record {
            id: format!("mutex/{name}"),
            standing: Standing {
                vs_baseline: (ratio != 1.0).then_some(versus),
                ..Default::default()
            },
            observed: Observations {
                time_share: Some([("spin".into(), Some(spin))].into()),
                attribution: Some(Attribution {
                    method: Method::Timer,
                    samples: 1,
                    time_margin: 0.05,
                    cpu_margin: 0.05,
                }),
                handoffs_per_op: Some([(Distance::CrossSocket, crossings)].into()),
                ..Default::default()
            },

            ..Record::default()
        }
    }

    #[test]
    fn only_clear_losers_and_measured_causes_are_named() {
        let mut point = [
            record("s_lock", 1.0, Verdict::Same, 0.2, 0.1),
            record("ticket", 0.62, Verdict::Slower, 0.61, 0.9),
            record("mcs", 0.7, Verdict::Unclear, 0.9, 0.9),
            record("tas", 1.25, Verdict::Faster, 0.16, 0.1),
        ];
        point[0].standing.vs_best = Some(Comparison {
            id: "mutex/tas".into(),
            ratio: Some(0.8),
            low: None,
            high: None,
            verdict: Verdict::Slower,
        });
        let ticket = "ticket is 38% slower than s_lock: 61% of its time spinning against 20%, \
                      and the lock changes socket on 90% of operations against 10%.";
        assert_eq!(sentences(&point, &[]), ["s_lock is 20% slower than tas.", ticket]);
    }
}
