//! Prints to standard output and standard error.

use contend_results::{Error, Result};
use std::io::{ErrorKind, Write};

/// Prints to standard output. A reader that has had enough, like `head`, is no error.
pub fn say(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Host(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    say(&serde_json::to_string_pretty(value).map_err(|error| Error::Host(error.to_string()))?)
}

/// Prints to standard error, where a failure has nowhere to be reported.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}
