//! `contend compare`: what changed between two runs.

use super::print::{note, say, say_json};
use contend_report::{changes, terminal};
use contend_results::compare::{Changes, Gate};
use contend_results::{Error, Result, load, refuse};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier run: its folder, or its results file
    old: PathBuf,

    /// The later run: its folder, or its results file
    new: PathBuf,

    /// Exit with 1 if a contender is shown to be slower by more than this, and with 2 if one may be
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true)]
    fail_on_regression: Option<f64>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    number.filter(|number| (0.0..100.0).contains(number)).ok_or("it must be from 0 to under 100")
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (old, new) = (load(&arguments.old)?, load(&arguments.new)?);
    let found = Changes::between(&old, &new);
    match arguments.json {
        true => say_json(&changes::json(&found, &old, &new))?,
        false => say(&terminal::show(&changes::blocks(&found, &old, &new)))?,
    }
    if found.results.is_empty() {
        refuse!("the runs have no measured result in common");
    }
    let Some(limit) = arguments.fail_on_regression else { return Ok(ExitCode::SUCCESS) };
    match found.gate(limit) {
        Gate::Passed => Ok(ExitCode::SUCCESS),
        Gate::Regressed(results) => {
            note(&format!("contend: {}", changes::regressed(&results, &new)));
            Ok(ExitCode::FAILURE)
        }
        Gate::Unsettled(results) => Err(Error::Input(changes::unsettled(&results, limit, &new))),
        Gate::CutShort => Err(Error::Input(
            "the new run was cut short, so it cannot pass; finish it with --resume".into(),
        )),
    }
}
