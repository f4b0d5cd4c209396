//! The finished points that a run's `results.json` does not have yet. Each is a line of JSON: the
//! number of results before it, and its own.

use super::record::Record;
use super::run::Run;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::Path;

/// Its name in a run's folder.
pub const JOURNAL: &str = "more-results.jsonl";

/// Adds the last `added` results of `run` to the journal in `folder`.
pub fn append(folder: &Path, run: &Run, added: usize) -> io::Result<()> {
    let before = run.results.len() - added;
    let line = serde_json::to_string(&(before, &run.results[before..]))? + "\n";
    let mut file = File::options().append(true).create(true).open(folder.join(JOURNAL))?;
    file.write_all(line.as_bytes())?;
    file.sync_data()
}

/// Gives `run` the points that follow its own in the journal in `folder`, if there is one. A line
/// that a crash cut short is of a point that was not finished.
pub fn replay(folder: &Path, run: &mut Run) {
    let Ok(file) = File::open(folder.join(JOURNAL)) else { return };
    let lines = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    for (before, records) in lines.map_while(Result::<(usize, Vec<Record>), _>::ok) {
        if before == run.results.len() {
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
