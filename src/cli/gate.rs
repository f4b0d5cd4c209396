//! `--fail-on-regression`, which `run` and `compare` both have.

use super::print::note;
use contend_measure::Plan;
use contend_report::changes;
use contend_report::format::{listed, printable};
use contend_results::compare::{Changes, Gate};
use contend_results::input::distinct;
use contend_results::{CONTROL_SUFFIX, Error, Record, Result, Run, Status, refuse};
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

/// Refuses a `plan` in which the gate would have nothing to judge, or nothing of the user's own code.
pub fn check(plan: &Plan, catalog: &[Suite]) -> Result<()> {
    let rivals =
        || plan.points.iter().flat_map(|point| &point.entrants[1..]).filter(|one| !one.control);
    let has_own_baseline = plan.points.iter().any(|point| is_users(catalog, &point.entrants[0].id));
    if !rivals().any(|one| !has_own_baseline || is_users(catalog, &one.id)) {
        refuse!(
            "--fail-on-regression needs a contender to judge besides the baseline, such as a second --plugin"
        );
    }
    Ok(())
}

/// Keeps only the user's own contenders in `found`, if it has any. A built-in one cannot have been changed.
pub fn keep_users(found: &mut Changes, catalog: &[Suite], new: &Run) {
    if !new.is_trial() && found.ids().iter().any(|id| is_users(catalog, id)) {
        found.keep(|id| is_users(catalog, id));
    }
}

/// Says whether what was `found` in the `new` run, or `within` it, passes a `limit` in percent.
pub fn judge(found: &Changes, limit: f64, new: &Run, within: bool) -> Result<ExitCode> {
    let ids = found.ids();
    let broken = |record: &&Record| matches!(record.status, Status::Failed | Status::Stalled);
    let why = |one: &Record| {
        format!("{} is broken: {}", one.id, one.reason.as_deref().unwrap_or("it failed"))
    };
    // That is certain even if the old run lacks it, or the new one was cut short.
    let judged_is_broken = new.results.iter().filter(broken).find(|one| ids.contains(&one.id));
    if let Some(record) = judged_is_broken {
        return Ok(fail(&why(record)));
    }
    let baselines: Vec<_> = new.points().map(|point| &point[0]).filter(|_| within).collect();
    if let Some(baseline) = baselines.iter().copied().find(broken) {
        refuse!("nothing could be judged, since the baseline {}", why(baseline));
    }
    let failure = match found.gate(limit) {
        Gate::Passed if found.results.is_empty() => {
            refuse!("nothing could be judged: the old run lacks {}", ids.join(", "))
        }
        Gate::Passed => {
            let judged = distinct(found.results.iter().map(|one| one.identity.id.clone()));
            let against = match within {
                true => listed(&distinct(baselines.iter().map(|one| one.id.clone()))),
                false => "the old run".into(),
            };
            note(&printable(&format!("The gate passed {}, against {against}.", listed(&judged))));
            return Ok(ExitCode::SUCCESS);
        }
        Gate::Missing(ids) => changes::missing(&ids),
        Gate::Regressed(results) => changes::regressed(&results, new),
        Gate::Unsettled(results) => {
            return Err(Error::Input(changes::unsettled(&results, limit, new, within)));
        }
        Gate::CutShort => {
            refuse!("the new run was cut short, so it cannot pass; finish it with --resume")
        }
    };
    Ok(fail(&failure))
}

fn fail(reason: &str) -> ExitCode {
    let lines: Vec<_> = reason.split('\n').map(printable).collect();
    note(&format!("contend: {}", lines.join("\n")));
    ExitCode::FAILURE
}
