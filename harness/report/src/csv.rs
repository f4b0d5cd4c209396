//! One row for each result, with a column for each of its figures.

use super::format::printable;
use contend_results::Run;
use contend_results::input::format_cpus;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// These come first; the rest follow in the order of their names.
const LEADING: [&str; 9] =
    ["run", "host", "id", "threads", "placement", "cpus", "memory_node", "source", "status"];

/// Puts each scalar under its path, such as `ops_per_sec.median`. Lists are left to the JSON.
fn flatten(path: &str, value: Value, into: &mut BTreeMap<String, String>) {
    let cell = match value {
        Value::Object(fields) if path != "histograms" => {
            return fields.into_iter().for_each(|(key, value)| {
                flatten(format!("{path}.{key}").trim_start_matches('.'), value, into)
            });
        }
        Value::Null | Value::Array(_) | Value::Object(_) => return,
        // A spreadsheet would run these as formulas.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{}", printable(&text))
        }
        Value::String(text) => printable(&text),
        other => other.to_string(),
    };
    into.insert(path.into(), cell);
}

/// What was not measured is empty.
pub fn render(runs: &[Run]) -> std::io::Result<String> {
    let mut rows = Vec::new();
    for (run, number) in runs.iter().zip(1..) {
        for record in &run.results {
            let mut row = BTreeMap::new();
            flatten("", serde_json::to_value(record)?, &mut row);
            flatten(
                "",
                serde_json::json!({ "run": number, "host": run.host.name, "cpus": format_cpus(&record.cpus) }),
                &mut row,
            );
            rows.push(row);
        }
    }
    let others: BTreeSet<_> = rows
        .iter()
        .flat_map(BTreeMap::keys)
        .map(String::as_str)
        .filter(|key| !LEADING.contains(key))
        .collect();
    let columns: Vec<_> = LEADING.into_iter().chain(others).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&columns)?;
    for row in &rows {
        writer.write_record(
            columns.iter().map(|&column| row.get(column).map_or("", String::as_str)),
        )?;
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().map_err(|error| error.into_error())?)
        .trim_end_matches('\n')
        .into())
}
