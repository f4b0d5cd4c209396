//! The comparison of two runs, in words and tables.

use super::document::Block;
use super::format::{self, known, quantity};
use super::table::{Column, Table};
use contend_results::compare::{
    ALLOWANCE, Change, Changes, Doubt, Health, Identity, LEAST_OTHERS, Note,
};
use contend_results::input::distinct;
use contend_results::{Goal, LEAST_ROUNDS, Record, Run, Source};
use serde_json::{Value, json};

/// A message from the gate names at most this many results in one list.
const MOST_NAMED: usize = 10;

fn change(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

fn workload(run: &Run, identity: &Identity) -> String {
    let (id, params, shapes) =
        (identity.id.clone(), identity.params.clone(), identity.shapes.clone());
    format::workload(run, &Record { id, params, shapes, ..Record::default() })
}

/// Names one result of `run` by its contender and its point.
fn name(run: &Run, one: &Identity) -> String {
    let threads = format::counted(one.threads, "thread");
    format!("{}, {threads}, {}; {}", one.id, one.placement, workload(run, one))
}

fn note(change: &Change) -> Option<String> {
    let health = |health: &Health| match health {
        Health::Failed => "failed",
        Health::Collapsed => "collapsed",
        Health::Ok => "ok",
    };
    let shape = |(name, shapes): &(String, [Option<String>; 2])| match shapes
        .each_ref()
        .map(|shape| shape.as_deref().unwrap_or("constant"))
    {
        [was, is] if was == is => format!("{name} is {is}, which has changed"),
        [was, is] => format!("{name} was {was}, is {is}"),
    };
    Some(match change.note.as_ref()? {
        Note::Health(_) if change.doubt == Some(Doubt::Saturated) => "both are saturated".into(),
        Note::Health([was, is]) => format!("was {}, is {}", health(was), health(is)),
        Note::Broken => "failed".into(),
        Note::OtherGoal => "the runs have different goals".into(),
        Note::Shapes(all) => all.iter().map(shape).collect::<Vec<_>>().join("; "),
        Note::CoresMoved([was, is]) => format!("core distance went from {was:.0} to {is:.0} ns"),
        Note::OfferedRate => "--rate set its throughput".into(),
        Note::Disturbed => "a run was disturbed".into(),
        Note::Unsteady => "its rate was unsteady".into(),
        Note::ColdStart => "one run timed cold starts".into(),
    })
}

/// The limits of the comparison of `old` with `new`.
fn warnings(found: &Changes, old: &Run, new: &Run) -> Vec<String> {
    let absolute =
        found.results.iter().filter(|one| one.ratio.is_some() && one.shift.is_none()).count();
    let few_others = format!(
        "{absolute} results had fewer than {LEAST_OTHERS} others at their point, so they are absolute \
         figures, with {} allowed for drift. Measure more contenders in both runs, or both versions in one.",
        format::percent(ALLOWANCE - 1.0)
    );
    let few_rounds = found.results.iter().any(|one| one.doubt == Some(Doubt::FewRounds));
    let by_cost = found.results.iter().any(|one| one.goal != Goal::Throughput);
    let modelled = old.results.iter().chain(&new.results).any(|one| one.source == Source::Model);
    let all = [
        (absolute > 0, &*few_others),
        (!old.complete || !new.complete, "A run was cut short; finish it with --resume."),
        (few_rounds, &format!("With fewer than {LEAST_ROUNDS} rounds, no change can be shown.")),
        (by_cost, "The runs' goal is a time, so a change of -50% means that it doubled."),
        (modelled, "Modelled results are never compared."),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words.into()).collect()
}

/// The comparison of `old` with `new` as `compare --json` prints it, with its sentences.
pub fn json(found: &Changes, old: &Run, new: &Run) -> Value {
    let mut json = json!(found);
    json["warnings"] = warnings(found, old, new).into();
    for (index, change) in found.results.iter().enumerate() {
        json["results"][index]["note"] = note(change).into();
    }
    json
}

/// Lists `results` with their changes, each on a new line.
fn listed(new: &Run, results: &[&Change]) -> String {
    let mut text = String::new();
    for one in results.iter().take(MOST_NAMED) {
        let facts: Vec<_> = one.ratio.map(change).into_iter().chain(note(one)).collect();
        text += &format!("\n  {}: {}", name(new, &one.identity), facts.join(", "));
    }
    if results.len() > MOST_NAMED {
        text += &format!("\n  and {} more", results.len() - MOST_NAMED);
    }
    text
}

/// Says which `results` are shown to have lost more than the limit.
pub fn regressed(results: &[&Change], new: &Run) -> String {
    format!("regressions beyond the limit: {}{}", results.len(), listed(new, results))
}

/// Says which contenders the new run lacks.
pub fn missing(ids: &[&str]) -> String {
    let ids: Vec<_> = ids.iter().map(|&id| id.into()).collect();
    format!(
        "the new run has no result to set beside the old one's for {}; measure both alike, or name what is judged with --only",
        format::listed(&ids)
    )
}

/// Says which `results` may have lost more than `percent`, and what would settle each. They are
/// `within` the new run, or are changes from an old one.
pub fn unsettled(results: &[(&Change, Doubt)], percent: f64, new: &Run, within: bool) -> String {
    let mut text = format!(
        "a loss of more than {percent}% is neither confirmed nor excluded for {}, so the new run cannot pass.",
        format::counted(results.len(), "result")
    );
    for doubt in distinct(results.iter().map(|&(_, doubt)| doubt)) {
        let affected: Vec<_> =
            results.iter().filter(|(_, own)| *own == doubt).map(|&(one, _)| one).collect();
        text += &format!("\n{}{}", remedy(doubt, within), listed(new, &affected));
    }
    text
}

fn remedy(doubt: Doubt, within: bool) -> String {
    match doubt {
        Doubt::FewRounds | Doubt::Noise if within => "Give the run a larger --budget or more --rounds, or use a quieter host.".into(),
        Doubt::OfferedRate if within => "With --rate, throughput is what was offered, and hides a loss. Use --goal p99.".into(),
        Doubt::OtherGoal => "Give both runs the same --goal.".into(),
        Doubt::Saturated => "Neither side kept up, so neither has a latency. Lower --rate, or use --goal throughput.".into(),
        Doubt::NoFigure => "One side has no figure for the goal. See whether it failed, or raise --time.".into(),
        Doubt::FewRounds => format!(
            "No loss can be shown with fewer than {LEAST_ROUNDS} rounds. Give both runs --rounds 10."
        ),
        Doubt::CoresMoved => {
            "The distance between the cores changed, which can cause a loss or hide one. \
            Run again, pin the virtual machine's CPUs, or measure both versions in one run."
                .into()
        }
        Doubt::Noise => "The rate varies too much from round to round. \
            Give both runs more --rounds, or use a quieter host."
            .into(),
        Doubt::Drift => "The loss may be drift between the runs. \
            Measure more unchanged contenders in both runs, or both versions in one run."
            .into(),
        Doubt::Disturbed => {
            "Something else kept using the workers' CPUs. Run again on a quiet host.".into()
        }
        Doubt::Unsteady => {
            "The rate was still moving after its warm-up. Time both runs for as long as your program would run, with --time.".into()
        }
        Doubt::OtherMethod => {
            "One run is by a release that timed cold starts. Measure it again with this one.".into()
        }
        Doubt::OtherShapes => {
            "The runs drew their work from other distributions. Give both the same, \
            as `--think 200ns` does for a constant one, or measure the old run again."
                .into()
        }
        Doubt::OfferedRate => "With --rate, throughput is what was offered, and hides a loss. \
            Compare runs without it, or measure both versions in one run."
            .into(),
        Doubt::NoRatio => "The contender now makes too little progress to give a ratio. \
            Raise --time, or measure both versions in one run."
            .into(),
    }
}

/// Lays out the whole comparison of `old` with `new`.
pub fn blocks(found: &Changes, old: &Run, new: &Run) -> Vec<Block> {
    let workloads = distinct(found.results.iter().map(|one| workload(new, &one.identity)));
    let mut columns = vec![
        Column::words("contender"),
        Column::figures("threads"),
        Column::words("placement"),
        Column::words("load"),
    ];
    columns.extend(["old", "new", "others", "change", "99% interval"].map(Column::figures));
    columns.push(Column::words("verdict"));
    let mut table = Table::new(columns);
    for one in &found.results {
        let Identity { id, threads, placement, .. } = &one.identity;
        let load =
            workloads.iter().position(|known| *known == workload(new, &one.identity)).unwrap_or(0)
                + 1;
        let interval = known(one.low.zip(one.high), |(low, high)| {
            format!("{} to {}", change(low), change(high))
        });
        let note = note(one).map(|note| format!(": {note}")).unwrap_or_default();
        let verdict = format::verdict(one.verdict).to_owned() + &note;
        let figures = [
            one.old_ns.map_or_else(|| known(one.old, quantity), format::nanoseconds),
            one.new_ns.map_or_else(|| known(one.new, quantity), format::nanoseconds),
            known(one.shift, change),
            known(one.ratio, change),
        ];
        table
            .push(
                [id.clone(), threads.to_string(), placement.clone(), format!("[{load}]")]
                    .into_iter()
                    .chain(figures)
                    .chain([interval, verdict]),
            )
            .tone(9, one.verdict.into());
    }
    let mut blocks = vec![Block::Table(table)];
    blocks.push(Block::List(
        workloads.iter().zip(1..).map(|(load, number)| format!("[{number}] {load}")).collect(),
    ));
    blocks.push(Block::Text(format!(
        "Common shift: {}. It is taken for drift, and would hide a change that hit every contender alike. \
         Each change is relative to the others at its point.",
        known(found.common_shift, change)
    )));
    let only = |run, identities: &[Identity]| identities.iter().map(|one| name(run, one)).collect();
    let lists: [(_, Vec<_>); 4] = [
        ("Only in the old run", only(old, &found.only_old)),
        ("Only in the new run", only(new, &found.only_new)),
        ("The hosts differ", found.host_differences.clone()),
        ("Warnings", warnings(found, old, new)),
    ];
    blocks.extend(
        lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .flat_map(|(title, items)| [Block::Heading(title.into()), Block::List(items)]),
    );
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::made_up::{self, record, rounds};

    /// A run of one result, whose think has this `shape` and, if that names a file, this `digest`.
    fn with_think(shape: Option<&str>, digest: Option<&str>) -> Run {
        let mut one = record("a", 1, rounds(1.0, 0.0));
        one.params.0.insert("think".into(), contend_results::Value::Number(200.0));
        one.shapes.extend(shape.map(|shape| ("think".into(), shape.into())));
        one.shape_digests.extend(digest.map(|digest| ("think".into(), digest.into())));
        made_up::run(vec![one])
    }

    #[test]
    fn the_json_has_each_note_and_the_allowance_for_drift_in_words() {
        let printed = |old: Run, new: Run| json(&Changes::between(&old, &new), &old, &new);
        let drawn = printed(with_think(None, None), with_think(Some("exp:200ns"), None));
        assert_eq!(drawn["results"][0]["note"], "think was constant, is exp:200ns");
        assert!(drawn["warnings"][0].as_str().unwrap().contains("20%"));
        let edited = printed(with_think(Some("@a"), Some("1")), with_think(Some("@a"), Some("2")));
        assert_eq!(edited["results"][0]["note"], "think is @a, which has changed");
    }
}
