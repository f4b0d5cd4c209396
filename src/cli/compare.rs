//! `contend compare`: what changed between two runs.

use super::gate::{judge, keep_users, percent};
use super::print::{say, say_json};
use contend_report::{changes, terminal};
use contend_results::compare::Changes;
use contend_results::input::same_name;
use contend_results::{Result, load, name_of, refuse};
use contend_round::Suite;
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

    /// Show and judge only these contenders: `mutex/mine`, `mine`, `mutex` or `mutex/my*` [default: the gate
    /// judges your own contenders, or all if there are none]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    only: Vec<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Whether `text` fits `pattern`, in which a star stands for anything.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return same_name(pattern, text) };
    let rest = text.split_at_checked(head.len()).filter(|(start, _)| same_name(start, head));
    rest.is_some_and(|(_, rest)| {
        (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|end| fits(tail, end))
    })
}

/// Whether `pattern` means the contender that has this `id`: by that, by its name, or by its suite.
fn means(pattern: &str, id: &str) -> bool {
    [id, name_of(id), id.split('/').next().unwrap_or(id)]
        .iter()
        .any(|text| fits(pattern.trim(), text))
}

pub fn main(catalog: &[Suite], arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { only, fail_on_regression, .. } = arguments;
    let (old, new) = (load(&arguments.old)?, load(&arguments.new)?);
    let mut found = Changes::between(&old, &new);
    let (ids, has_common) = (found.ids(), !found.results.is_empty());
    if let Some(pattern) = only.iter().find(|pattern| !ids.iter().any(|id| means(pattern, id))) {
        refuse!("--only: neither run has '{pattern}'; they have {}", ids.join(", "));
    }
    found.keep(|id| only.is_empty() || only.iter().any(|pattern| means(pattern, id)));
    match arguments.json {
        true => say_json(&changes::json(&found, &old, &new))?,
        false => say(&terminal::show(&changes::blocks(&found, &old, &new)))?,
    }
    if !has_common {
        refuse!("the runs have no measured result in common");
    } else if only.is_empty() {
        keep_users(&mut found, catalog, &new);
    }
    fail_on_regression.map_or(Ok(ExitCode::SUCCESS), |limit| judge(&found, limit, &new, false))
}
