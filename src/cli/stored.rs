//! Opens what is stored at a path, for a report.

use contend_programs::record::{FILE, Recording};
use contend_results::load::RESULTS;
use contend_results::{Error, Result, Run, files, limits, load, run_from};
use std::path::Path;

/// What a command has saved.
pub enum Stored {
    Run(Box<Run>),
    Recording(Box<Recording>),
}

impl Stored {
    /// Reads a folder or a file. Under a name of the user's, its contents say which of the two it is.
    pub fn open(path: &Path) -> Result<Self> {
        if path.join(FILE).exists() {
            return Ok(Stored::Recording(Recording::load(path)?.into()));
        } else if path.is_dir() || path.ends_with(RESULTS) {
            return Ok(Stored::Run(load(path)?.into()));
        }
        let of_json = |json: serde_json::Value| match json.get("locks") {
            Some(_) => Ok(Stored::Recording(Recording::from_json(json)?.into())),
            None => Ok(Stored::Run(run_from(json)?.into())),
        };
        (files::read_json(path, "contend's results", limits::STORED_BYTES).and_then(of_json))
            .map_err(|why: String| Error::Input(format!("'{}' {why}", path.display())))
    }
}
