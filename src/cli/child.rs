//! What the commands that run a user's program have in common.

use contend_results::Error;
use std::ffi::OsStr;
use std::time::Duration;

/// How often the program and its new locks are looked at.
pub const POLL_EVERY: Duration = Duration::from_millis(10);

/// The refusal of a `program` that could not be started.
pub fn cannot_run(program: &OsStr, error: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot run '{}': {error}", program.display()))
}

/// The failure to learn whether the program is still running.
pub fn lost(error: std::io::Error) -> Error {
    Error::Host(format!("cannot follow the command: {error}"))
}

/// The warning about a program that a `signal` of its own making has ended.
pub fn crashed(signal: &str) -> String {
    format!("The command crashed with {signal}, so this covers only what it did before that.")
}
