//! `--fail-on-regression`, which `run` and `compare` both have.

use super::print::note;
use contend_report::changes;
use contend_results::compare::{Changes, Gate};
use contend_results::{CONTROL_SUFFIX, Error, Result, Run, refuse};
use contend_round::Suite;
use std::process::ExitCode;

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    number.filter(|number| (0.0..100.0).contains(number)).ok_or("it must be from 0 to under 100")
}

/// Whether `id` is that of a user's own code: a contender of a suite in `catalog` that is not built in.
fn is_users(catalog: &[Suite], id: &str) -> bool {
    let (suite, name) = id.split_once('/').unwrap_or_default();
    let algorithm = name.split(':').next().unwrap_or(name);
    let is_built_in =
        |suite: &Suite| suite.contenders.iter().any(|one| !one.foreign && one.name == algorithm);
    !id.ends_with(CONTROL_SUFFIX)
        && catalog.iter().any(|one| one.name == suite && !is_built_in(one))
}

/// Keeps only the user's own contenders in `found`, if it has any. A built-in one cannot have been changed.
pub fn keep_users(found: &mut Changes, catalog: &[Suite], new: &Run) {
    if !new.is_trial() && found.ids().iter().any(|id| is_users(catalog, id)) {
        found.keep(|id| is_users(catalog, id));
    }
}

/// Says whether what was `found` in the `new` run, or `within` it, passes a `limit` in percent.
pub fn judge(found: &Changes, limit: f64, new: &Run, within: bool) -> Result<ExitCode> {
    let failure = match found.gate(limit) {
        Gate::Passed if found.results.is_empty() => {
            refuse!("nothing could be judged: the old run lacks {}", found.ids().join(", "))
        }
        Gate::Passed => return Ok(ExitCode::SUCCESS),
        Gate::Missing(ids) => changes::missing(&ids),
        Gate::Regressed(results) => changes::regressed(&results, new),
        Gate::Unsettled(results) => {
            return Err(Error::Input(changes::unsettled(&results, limit, new, within)));
        }
        Gate::CutShort => {
            refuse!("the new run was cut short, so it cannot pass; finish it with --resume")
        }
    };
    let lines: Vec<_> = failure.split('\n').map(contend_report::format::printable).collect();
    note(&format!("contend: {}", lines.join("\n")));
    Ok(ExitCode::FAILURE)
}
