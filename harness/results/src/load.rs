//! Opens stored results, and says what is wrong with those that it cannot.

use super::migration::migrate;
use super::record::{Record, Source, Status};
use super::run::{FORMAT, Run};
use super::stats::median;
use super::{CoreLatency, Rate, Throughput};
use crate::{Error, Result, files, journal, limits};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;

/// The name of the results file in a run's folder.
pub const RESULTS: &str = "results.json";

/// Reads a run's folder, or its results file.
pub fn load(path: &Path) -> Result<Run> {
    let file = if path.is_dir() { path.join(RESULTS) } else { path.into() };
    let mut run = (files::read_json(&file, "contend's results", limits::STORED_BYTES))
        .and_then(run_from)
        .map_err(|why| Error::Input(format!("'{}' {why}", file.display())))?;
    if let Some(folder) = file.parent().filter(|_| file.ends_with(RESULTS) && !run.complete) {
        journal::replay(folder, &mut run);
    }
    Ok(run)
}

/// Reads the `json` of a file that should hold `what` in `known_format`. An error follows the file's name.
pub fn from_stored<T: DeserializeOwned>(
    json: Value,
    what: &str,
    known_format: u64,
) -> Result<T, String> {
    match json["format"].as_u64() {
        None => Err(format!("is not {what}, or has been edited: it states no format")),
        Some(format) if format != known_format => Err(format!(
            "has format {format}, and this contend reads format {known_format}; a newer format needs a newer contend"
        )),
        Some(_) => serde_path_to_error::deserialize(json)
            .map_err(|error| format!("has been edited: {error}")),
    }
}

/// Reads the `json` of a results file. An error follows the file's name.
pub fn run_from(mut json: Value) -> Result<Run, String> {
    if json.get("locks").is_some() {
        return Err("is a recording, and not a run's results".into());
    }
    migrate(&mut json);
    let mut run: Run = from_stored(json, "contend's results", FORMAT.into())?;
    for (record, number) in run.results.iter_mut().zip(1..) {
        if let Some(flaw) = flaw(record) {
            return Err(format!("has been edited: result {number} ({}) {flaw}", record.id));
        }
        // A mean follows from its rounds, and so cannot be made to disagree with them.
        let Throughput { ops_per_sec, rounds, .. } = &mut record.throughput;
        if ops_per_sec.is_some_and(|rate| rate.mean.is_some()) && !rounds.is_empty() {
            *ops_per_sec = Rate::of(rounds);
        }
    }
    if let Some(CoreLatency { groups, matrix, .. }) = &run.latency
        && (matrix.len() != groups.len() || matrix.iter().any(|row| row.len() != groups.len()))
    {
        return Err("has been edited: the latency matrix does not match its groups".into());
    }
    Ok(run)
}

/// What no run would have written.
fn flaw(record: &Record) -> Option<&'static str> {
    let rates = record
        .throughput
        .rounds
        .iter()
        .map(|round| round.ops_per_sec)
        .chain(record.throughput.ops_per_sec.map(|rate| rate.median));
    let timed = record.throughput.rounds.iter().filter(|round| !round.slices.is_empty());
    let flaws = [
        (!record.id.contains('/'), "has no id"),
        (record.threads == 0 || record.cpus.is_empty(), "has no threads or no CPUs"),
        (
            (record.status, record.source) == (Status::Ok, Source::Measured)
                && record.throughput.ops_per_sec.is_none(),
            "is ok, but has no ops_per_sec",
        ),
        (
            record
                .throughput
                .rounds
                .iter()
                .any(|round| round.timed_ns.is_some_and(|ns| !(1.0..1e18).contains(&ns))),
            "has a round of an impossible length",
        ),
        (rates.clone().any(|rate| !(0.0..1e15).contains(&rate)), "has an impossible rate"),
        (
            record
                .throughput
                .ops_per_sec
                .zip(median(timed.map(|round| round.ops_per_sec)))
                .is_some_and(|(stated, found)| (stated.median - found).abs() > 1e-6 * found),
            "has an ops_per_sec that is not the median of its rounds",
        ),
    ];
    flaws.into_iter().find_map(|(found, flaw)| found.then_some(flaw))
}

/// A short digest that tells contents apart (64-bit FNV-1a). It resists no attacker.
pub fn fingerprint(bytes: &[u8]) -> String {
    let hash = bytes.iter().fold(0xCBF2_9CE4_8422_2325u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    });
    format!("{hash:016x}")
}
