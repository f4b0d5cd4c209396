//! The `contend` command, as a user meets it. Nothing here depends on speed.
//!
//! A test that needs a figure gives `--time` of 100 ms or more: on a busy machine a worker can be
//! off its CPU for the whole of a shorter window, and the figure is then rightly n/a.

mod answer;
mod attribution;
mod big_host;
mod c2c;
mod costs;
mod explain;
mod gate;
mod input;
mod page;
mod plugins;
mod postgres;
mod profile;
mod record;
mod replay;
mod report;
mod run;
mod saving;
mod section;
mod signals;
mod stock_server;
mod trial;
mod unharmed;
mod validate;
mod workloads;

use serde_json::Value;
use std::path::Path;
use std::process::{Command, Output};

/// The first release wrote this file. Every later release must open it, so it is never changed.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.json");

/// `contend` with `words`, split at spaces, to be run in `dir`.
fn contend(dir: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_contend"));
    command.current_dir(dir).args(words.split_whitespace());
    command
}

/// The same under `ulimit` with these `flags`. A file that grows too large is then as on a full disk.
fn limited(dir: &Path, flags: &str, words: &str) -> Command {
    let mut command = Command::new("sh");
    let script = format!("trap '' XFSZ; ulimit {flags}; exec \"$0\" {words}");
    command.current_dir(dir).args(["-c", &script, env!("CARGO_BIN_EXE_contend")]);
    command
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs `command`, which must succeed.
fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
    output
}

/// What `command` prints with `--json`.
fn json(command: &mut Command) -> Value {
    serde_json::from_slice(&succeed(command.arg("--json")).stdout).unwrap()
}

/// The message with which `contend` refuses `words` as bad input.
fn refusal(dir: &Path, words: &str) -> String {
    let output = contend(dir, words).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{words}: {}", text(&output.stderr));
    text(&output.stderr)
}

fn saved(dir: &Path) -> Option<Value> {
    Some(serde_json::from_slice(&std::fs::read(dir.join("results.json")).ok()?).unwrap())
}

/// The results in [`FORMAT_1`].
fn format_1() -> Value {
    serde_json::from_str(&std::fs::read_to_string(FORMAT_1).unwrap()).unwrap()
}

fn results(run: &Value) -> &[Value] {
    run["results"].as_array().unwrap()
}

fn scratch() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}
