//! Sets the changes to a replayed program beside the best other algorithm.

use crate::advice::Guide;
use crate::document::Paragraph;
use crate::format::{self, counted, listed, percent};
use crate::overview::Sweep;
use crate::tone::Tone;
use contend_results::{Record, Verdict};

/// What the remedy that `record` measured would have a programmer do.
fn change(record: &Record, baseline: &Record) -> String {
    let mut parts = record.name().split(':');
    let algorithm =
        parts.next().filter(|name| *name != baseline.name()).map(|name| format!("under {name}"));
    let step = |setting: &str| match setting.split_once('=') {
        Some(("shards", count)) => format!("splitting the lock {count} ways"),
        Some(("hold", "0.5")) => "halving its holds".into(),
        Some(("hold", share)) => {
            format!("cutting its holds to {}", percent(share.parse().unwrap_or(1.0)))
        }
        _ => format!("setting {setting}"),
    };
    [listed(&parts.map(step).collect::<Vec<_>>())]
        .into_iter()
        .chain(algorithm)
        .collect::<Vec<_>>()
        .join(" ")
}

/// What each remedy gives at the most threads, the best first, if any was measured.
pub fn line(guide: &Guide, sweep: &Sweep) -> Option<Paragraph> {
    let point = sweep.busiest();
    let baseline = point.iter().any(Record::is_remedy).then_some(&point[0])?;
    let ratio = |record: &Record| record.standing.vs_baseline.as_ref()?.ratio;
    let by_ratio = |a: &&Record, b: &&Record| {
        ratio(a).partial_cmp(&ratio(b)).unwrap_or(std::cmp::Ordering::Equal)
    };
    let others = guide.field(point).members().to_vec();
    let best = others.iter().copied().filter(|one| one.id != baseline.id).max_by(by_ratio);
    let adaptive = others
        .iter()
        .copied()
        .find(|one| one.name() == "pthread-adaptive" && best.is_some_and(|best| best.id != one.id));
    let mut weighed: Vec<_> =
        point.iter().filter(|one| one.is_remedy()).chain(best).chain(adaptive).collect();
    weighed.sort_by(|a, b| by_ratio(b, a));
    let worded = |record: &Record| {
        let versus = record.standing.vs_baseline.as_ref()?;
        let what = match record.name() {
            _ if record.is_remedy() => change(record, baseline),
            name if best.is_some_and(|best| best.id == record.id) => {
                format!("the best other algorithm ({name})")
            }
            _ => "glibc's adaptive mutex".into(),
        };
        let doubt = if versus.verdict == Verdict::Unclear { " (unclear)" } else { "" };
        Some(format!("{what} gives {}{doubt}", format::ratio(versus.ratio?)))
    };
    let each: Vec<_> = weighed.into_iter().filter_map(worded).collect();
    let is_split = point.iter().any(|one| one.is_remedy() && one.id.contains(":shards="));
    let text = format!(
        "Over {} with {}, {}.{}",
        baseline.name(),
        counted(baseline.threads, "thread"),
        listed(&each),
        if is_split { " Splitting assumes that the keys are spread evenly." } else { "" }
    );
    (!each.is_empty()).then(|| Paragraph::new(text, Tone::Plain).at(baseline.point))
}
