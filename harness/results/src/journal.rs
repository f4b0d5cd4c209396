//! The finished points that a run's `results.json` does not have yet. Each is a line of JSON with its results.

use super::record::Record;
use super::run::Run;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;

/// Its name in a run's folder.
pub const JOURNAL: &str = "more-results.jsonl";

/// Adds the `records` of a point to the journal in `folder`.
pub fn append(folder: &Path, records: &[Record]) -> io::Result<()> {
    let line = serde_json::to_string(records)? + "\n";
    let mut file = File::options().append(true).create(true).open(folder.join(JOURNAL))?;
    file.write_all(line.as_bytes())?;
    file.sync_data()
}

/// Gives `run` the points in the journal in `folder` that it lacks, or has spent less time on. A
/// line that a crash cut short is of a point that was not finished.
pub fn replay(folder: &Path, run: &mut Run) {
    let Ok(file) = File::open(folder.join(JOURNAL)) else { return };
    let lines = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    let spent_ns = |records: &[Record]| {
        records.iter().map(|record| record.throughput.point_ns.unwrap_or(0.0)).reduce(f64::max)
    };
    for records in lines.map_while(Result::<Vec<Record>, _>::ok) {
        if records.first().is_some_and(|one| spent_ns(run.point(one.point)) < spent_ns(&records)) {
            run.add_point(records);
        }
    }
}

/// Removes the journal in `folder`, if there is one.
pub fn remove(folder: &Path) -> io::Result<()> {
    match std::fs::remove_file(folder.join(JOURNAL)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
