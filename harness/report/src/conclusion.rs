//! The sentences that results store: causes, doubts and warnings.

use super::{cause, warnings};
use contend_results::adviser::{NoChoice, Threat, advise};
use contend_results::{Advice, LEAST_ROUNDS, Run, is_same_point, name_of};

/// Gives `run` whatever it lacks of its advice, its losers' causes and the warnings about its points.
/// What it already has stays as it was stored.
pub fn conclude(run: &mut Run) {
    if run.point_warnings.is_none() {
        let counted = warnings::counted(run);
        run.point_warnings = Some(counted.len());
        run.warnings.extend(counted);
    }
    if !run.is_concluded() {
        run.results.chunk_by_mut(is_same_point).for_each(cause::explain_losers);
        let more = if run.until_settled { "--budget" } else { "--rounds" };
        let worded = |(advice, reason): (Advice, Option<_>)| Advice {
            doubt: reason.map(|reason| doubt(reason, name_of(&advice.baseline), more)),
            ..advice
        };
        run.advice = advise(run).into_iter().map(worded).collect();
    }
}

/// Why there is no choice, and what would give one. `more` is the option that gives more rounds.
fn doubt(reason: NoChoice, baseline: &str, more: &str) -> String {
    match reason {
        NoChoice::NoFigures => "No contender has figures.".into(),
        NoChoice::Disturbed => {
            "Other programs kept using the CPUs; stop them, or choose idle ones with --cpus.".into()
        }
        NoChoice::FewRounds => {
            format!("There were fewer than {LEAST_ROUNDS} rounds; raise {more}.")
        }
        NoChoice::AllCollapsed => {
            "Every contender collapsed; add one that sleeps while it waits.".into()
        }
        NoChoice::NoneKeptUp => "No contender kept up; offer a lower --rate.".into(),
        NoChoice::NonePrecise => {
            format!("No contender had a steady and precise figure; raise {more}.")
        }
        NoChoice::CloseRace { leader, threat, stands: false } => race(&leader, threat, more),
        NoChoice::CloseRace { leader, threat, stands: true } => format!(
            "Nothing is shown to beat {baseline}, so keep it for now. {}",
            race(&leader, threat, more)
        ),
    }
}

fn race(leader: &str, threat: Threat, more: &str) -> String {
    match threat {
        Threat::UnprovenGain => {
            format!("{leader} leads, and may be more than 3% better; raise {more}.")
        }
        Threat::UnsteadyRival(name) => format!(
            "{leader} is the best that settled, but {name} never did and may be better; raise --budget."
        ),
        Threat::ImpreciseRival(name) => {
            format!("{leader} leads, but {name} has no precise figure; raise {more}.")
        }
        Threat::Rival { name, percent, factor } => {
            let lead = percent.map_or("far".into(), |percent| format!("up to {percent}%"));
            let remedy = match factor {
                Some(factor) => format!("about {factor} times the rounds should tell ({more})"),
                None => format!("raise {more}, or use a quieter host"),
            };
            format!("{leader} leads, but {name} may be {lead} better; {remedy}.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::judge;
    use contend_results::made_up::{self, record, rounds};

    #[test]
    fn a_doubt_gives_its_cause_and_its_remedy() {
        let words = |reason| doubt(reason, "a", "--rounds");
        assert!(words(NoChoice::FewRounds).ends_with("fewer than 5 rounds; raise --rounds."));
        let threat = Threat::UnsteadyRival("a".into());
        let race = NoChoice::CloseRace { leader: "b".into(), threat, stands: false };
        assert!(words(race).contains("a never did and may be better"));
    }

    #[test]
    fn a_run_is_concluded_once_and_its_doubt_names_the_rival() {
        let contenders = [("a", 1.0, 0.0), ("b", 1.2, 0.0), ("c", 1.15, 0.15)];
        let mut point = contenders.map(|(name, rate, noise)| record(name, 2, rounds(rate, noise)));
        judge(&mut point);
        let mut run = made_up::run(point.into());
        run.warnings.push("The host is busy.".into());
        conclude(&mut run);
        conclude(&mut run);
        assert_eq!(run.general_warnings(), ["The host is busy."]);
        assert!(
            run.warnings.len() == 2 && run.warnings[1].starts_with("At 1 of 1 points the shared")
        );
        let doubt = run.advice[0].doubt.as_deref().unwrap();
        assert!(
            doubt.starts_with("b leads, but c may be up to") && doubt.ends_with("tell (--rounds).")
        );
    }
}
