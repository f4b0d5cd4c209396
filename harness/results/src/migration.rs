//! Brings what earlier releases stored up to today's fields. No other code knows what those were.
//!
//! Fields have only ever been added, so each step fills in one that is absent. Today's results pass
//! through unchanged.

use super::parts::Part;
use serde_json::{Map, Value, json};

/// The contenders that promised less than others of their suite before results said so.
const WEAKER_CONTRACTS: [(&str, &str); 4] = [
    ("rwlock/seqlock", "its readers do not keep writers out, so they retry or read a copy"),
    ("rwlock/epoch", "its readers do not keep writers out, so they retry or read a copy"),
    ("counter/batched", "its reads miss recent increments"),
    ("relbuffers/lookup", "a server can use it only in recovery, where it knows a relation's size"),
];

/// Migrates the JSON of a whole `run`. What is damaged is left for its reader to refuse.
pub fn migrate(run: &mut Value) {
    fill(run, "until_settled", false);
    fill(run, "advice", json!([]));
    for advice in items(run, "advice") {
        let ties = advice["ties"].as_array().into_iter().flatten();
        let listed: Vec<_> =
            [&advice["use"]].into_iter().chain(ties).filter(|id| id.is_string()).cloned().collect();
        fill(advice, "shortlist", listed);
    }
    for (name, suite) in run.get_mut("suites").and_then(Value::as_object_mut).into_iter().flatten()
    {
        fill(suite, "contenders", json!({}));
        fill(suite, "real_server", name == "pgbench");
    }
    for event in items(run, "events") {
        fill(event, "transfers", event["meaning"].is_string());
    }
    items(run, "results").for_each(migrate_result);
    // Warnings that count points were stored among the others, and only their first words tell them.
    let counts_points = |warning: &Value| {
        let words: Vec<_> = warning.as_str().unwrap_or_default().split(' ').collect();
        matches!(words[..], ["At", _, "of", _, "points", ..])
    };
    if let (None, Some(warnings)) =
        (run.get("point_warnings").cloned(), run.get_mut("warnings").and_then(Value::as_array_mut))
    {
        warnings.sort_by_key(counts_points);
        let count = warnings.iter().filter(|warning| counts_points(warning)).count();
        run["point_warnings"] = count.into();
    }
}

fn migrate_result(result: &mut Value) {
    let id = result["id"].as_str().unwrap_or_default().to_owned();
    let weaker = WEAKER_CONTRACTS.iter().find(|(known, _)| id.split('+').next() == Some(known));
    fill(result, "weaker_contract", weaker.map(|&(_, clause)| clause));
    if let (Some(("mutex" | "rwlock", _)), Some(params)) =
        (id.split_once('/'), result.get_mut("params"))
        // A real program has its own layout.
        && params.get("program").is_none()
    {
        fill(params, "layout", "apart");
    }
    for waits in ["/wait_ns", "/roles/read/wait_ns", "/roles/write/wait_ns"] {
        if let Some(waits) = result.pointer_mut(waits) {
            fill(waits, "one_in", 1);
            fill(waits, "includes_release", false);
        }
    }
    // The first release gave the median of short slices that each started cold. With fewer than six
    // rounds its "interval" was only their range.
    if result["ops_per_sec"].is_object() && result["ops_per_sec"].get("mean").is_none() {
        fill(result, "cold_start", !id.starts_with("pgbench/"));
        if items(result, "rounds").count() < 6 {
            result["ops_per_sec"]["low"].take();
            result["ops_per_sec"]["high"].take();
        }
    }
    if let Some((parts, margins)) = parts_from_shares(result) {
        fill(result, "ns_per_op", parts);
        fill(result, "ns_per_op_margin", margins);
    }
}

/// The parts of an operation and their margins, as far as a result's shares of time tell them.
fn parts_from_shares(result: &Value) -> Option<(Value, Value)> {
    let rate = result["ops_per_sec"]["median"].as_f64().filter(|&rate| rate > 0.0)?;
    let total_ns = 1e9 * result["threads"].as_f64()? / rate;
    let (shares, margin) =
        (result["time_share"].as_object()?, &result["attribution"]["time_margin"]);
    let (mut parts, mut margins) = (Map::new(), Map::new());
    for part in Part::ALL {
        let ns = part.share_name().and_then(|name| Some(total_ns * shares.get(name)?.as_f64()?));
        // The shares of work had its cache misses in them, so a difference there is no cause.
        let is_comparable = !matches!(part, Part::Think | Part::Hold) && ns.is_some();
        let margin_ns = margin.as_f64().filter(|_| is_comparable).map(|share| share * total_ns);
        parts.insert(part.name().into(), ns.into());
        margins.insert(part.name().into(), margin_ns.into());
    }
    Some((parts.into(), margins.into()))
}

/// Gives `object` the field `key`, unless it has it.
fn fill(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.entry(key).or_insert(value.into());
    }
}

fn items<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Run, run_from};

    fn first_release() -> Value {
        serde_json::from_str(include_str!("../../../tests/fixtures/format-1.json")).unwrap()
    }

    /// Checks that `now` has every value of `stored`, at the same place.
    fn assert_keeps(stored: &Value, now: &Value, path: &str) {
        match stored {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, value)| assert_keeps(value, &now[key], &format!("{path}.{key}"))),
            Value::Array(items) => {
                assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
                (0..items.len()).for_each(|at| assert_keeps(&items[at], &now[at], path));
            }
            _ => assert_eq!(stored, now, "{path}"),
        }
    }

    #[test]
    fn every_stored_value_survives_and_a_second_migration_changes_nothing() {
        let reopened = |json| serde_json::to_value(run_from(json).unwrap()).unwrap();
        let once = reopened(first_release());
        assert_keeps(&first_release(), &once, "");
        assert_eq!(reopened(once.clone()), once);
    }

    #[test]
    fn shares_become_the_parts_that_they_can_tell() {
        let Run { results, .. } = run_from(first_release()).unwrap();
        // It did 3,916,251 operations a second, and was outside the lock for 80.5% of its time.
        let ns = Part::ALL.map(|part| results[1].part_ns(part).map(f64::round));
        let expected = [Some(206.0), Some(45.0), None, None, Some(0.0), Some(0.0), Some(0.0), None];
        assert_eq!(ns, expected);
        assert!(results[1].throughput.cold_start && results[1].params.is("layout", "apart"));
    }

    #[test]
    fn a_result_without_a_layout_pairs_with_one_whose_data_is_apart() {
        let paired = |layout: &str| {
            let mut new = first_release();
            new["results"][0]["params"]["layout"] = layout.into();
            let [old, new] = [first_release(), new].map(|json| run_from(json).unwrap());
            crate::compare::Changes::between(&old, &new).results.len()
        };
        assert_eq!((paired("apart"), paired("inline")), (18, 17));
    }

    #[test]
    fn warnings_about_points_are_told_from_the_others() {
        let mut stored = first_release();
        let [counting, general] = ["At 1 of 2 points it rained.", "At such a rate, beware."];
        stored["warnings"] = json!([counting, general]);
        let run = run_from(stored).unwrap();
        assert!(run.general_warnings() == [general] && run.warnings == [general, counting]);
    }

    #[test]
    fn advice_without_a_shortlist_has_its_choice_and_ties_as_one() {
        let mut stored = first_release();
        stored["advice"] = json!([{"use": "toy/a", "ties": ["toy/b"]}, {"use": null, "ties": []}]);
        let Run { advice, .. } = run_from(stored).unwrap();
        assert!(advice[0].shortlist == ["toy/a", "toy/b"] && advice[1].shortlist.is_empty());
    }

    #[test]
    fn a_range_of_few_rounds_is_not_called_an_interval() {
        let mut result = first_release()["results"][0].take();
        result["rounds"].as_array_mut().unwrap().truncate(5);
        migrate_result(&mut result);
        assert!(result["ops_per_sec"]["low"].is_null() && result["ops_per_sec"]["median"].is_f64());
    }
}
