//! How a point was measured, and which of its figures to doubt.

use super::format::{counted, nanoseconds};
use contend_results::{Record, Throughput};

/// The rounds, their core distance, and what was set aside, for the `measured` contenders of a point.
pub fn of_rounds(measured: &[&Record]) -> Option<String> {
    let figures = &measured.first()?.throughput;
    if figures.rounds.is_empty() {
        return None;
    }
    let mut parts = vec![counted(figures.rounds.len(), "round")];
    parts.extend(distance(figures));
    let set_aside = || measured.iter().filter_map(|record| record.throughput.set_aside);
    let disturbed: usize = set_aside().map(|slices| slices.disturbed).sum();
    let moved: usize = set_aside().map(|slices| slices.other_distance).sum();
    for (count, cause) in [(disturbed, "as disturbed"), (moved, "because the CPUs had moved")] {
        if count > 0 {
            parts.push(format!("{} set aside {cause}", counted(count, "measurement")));
        }
    }
    Some(parts.join(", "))
}

fn distance(figures: &Throughput) -> Option<String> {
    match figures.distance_modes()[..] {
        [] => None,
        [(ns, _)] => Some(format!("core-to-core latency {}", nanoseconds(ns))),
        ref modes => {
            let modes = modes.iter().map(|&(ns, rounds)| {
                format!("{} in {}", nanoseconds(ns), counted(rounds, "round"))
            });
            Some(format!("core-to-core latency changed: {}", modes.collect::<Vec<_>>().join(", ")))
        }
    }
}

/// The fields that an observation can perturb, and what the tables call them.
const OBSERVED: [(&str, &str); 5] = [
    ("wait_ns", "waits"),
    ("wait_ns.max", "longest waits"),
    ("time_share", "times spent spinning"),
    ("handoffs_per_op", "hand-off counts"),
    ("handoff_ns", "hand-off times"),
];

/// A sentence for each kind of figure that does not mean quite what it usually does.
pub fn caveats(measured: &[&Record]) -> Vec<String> {
    let names = |applies: &dyn Fn(&Record) -> bool| {
        let names: Vec<_> =
            measured.iter().filter(|record| applies(record)).map(|record| record.name()).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let mut caveats = Vec::new();
    for (field, figures) in OBSERVED {
        if let Some(names) = names(&|record| record.is_perturbed(field)) {
            caveats.push(format!(
                "The {figures} of {names} may be off, since observing them was disturbed or changed its behaviour."
            ));
        }
    }
    caveats.extend(super::load::caveats(measured));
    let waits = || measured.iter().filter_map(|record| record.observed.wait_ns);
    if waits().any(|waits| waits.includes_release) {
        caveats
            .push("With so little think, each wait includes the thread's previous release.".into());
    }
    caveats
}
