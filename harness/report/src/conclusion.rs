//! The sentences that results store: causes, doubts and warnings.

use super::format::listed;
use super::{cause, warnings};
use contend_results::adviser::{MoreRounds, NoChoice, advise};
use contend_results::input::format_budget;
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
        let length = match (run.is_trial(), run.until_settled) {
            (true, _) => Length::Load,
            (_, true) => Length::Budget,
            _ => Length::Rounds,
        };
        let worded = |(advice, reason): (Advice, Option<_>)| Advice {
            doubt: reason.map(|reason| doubt(reason, name_of(&advice.baseline), length)),
            ..advice
        };
        run.advice = advise(run).into_iter().map(worded).collect();
    }
}

/// What decided how long a run went on.
#[derive(Clone, Copy)]
enum Length {
    Budget,
    Rounds,
    /// How long a real program was busy.
    Load,
}

/// Why there is no choice, and what would give one.
fn doubt(reason: NoChoice, baseline: &str, length: Length) -> String {
    let option = |more: MoreRounds| match (length, more.budget_ns) {
        (Length::Budget, Some(ns)) => format!("--budget {}", format_budget(ns)),
        (Length::Load, Some(ns)) => format!("{} of load", format_budget(ns)),
        (Length::Load, None) => "a longer load".into(),
        _ => format!("--rounds {}", more.rounds),
    };
    match reason {
        NoChoice::NoFigures => "No contender has figures.".into(),
        NoChoice::Disturbed(share) => {
            let taken = share.map_or("much".into(), |share| format!("up to {:.0}%", 100.0 * share));
            format!(
                "In too many rounds the workers together lost {taken} of one CPU's time; stop other programs, or choose idle CPUs with --cpus."
            )
        }
        NoChoice::FewRounds(more) => {
            format!(
                "There were fewer than {LEAST_ROUNDS} rounds; {} would give enough for a verdict.",
                option(more)
            )
        }
        NoChoice::AllCollapsed => {
            "Every contender collapsed; add one that sleeps while it waits.".into()
        }
        NoChoice::NoneKeptUp => "No contender kept up; offer a lower --rate.".into(),
        NoChoice::Unsteady(names) => format!("The figures of {} never settled.", listed(&names)),
        NoChoice::Imprecise(names) => {
            format!("Too few operations of {} were timed for an interval.", listed(&names))
        }
        NoChoice::CloseRace { more, stands } => {
            let keep = format!("Nothing is shown to beat {baseline}, so keep it for now. ");
            let remedy = match more {
                Some(more) => format!("A run with {} would probably settle it.", option(more)),
                None => "The intervals are too wide to say how many rounds would settle it.".into(),
            };
            if stands { keep + &remedy } else { remedy }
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
        let more = MoreRounds { rounds: 40, budget_ns: Some(8.31e9) };
        let race =
            |length| doubt(NoChoice::CloseRace { more: Some(more), stands: false }, "a", length);
        assert_eq!(race(Length::Budget), "A run with --budget 8.4s would probably settle it.");
        assert!(race(Length::Load).contains("with 8.4s of load would"));
        assert!(race(Length::Rounds).contains("--rounds 40 would"));
        assert!(
            doubt(NoChoice::Disturbed(Some(0.47)), "a", Length::Budget)
                .contains("together lost up to 47% of")
        );
    }

    #[test]
    fn a_run_is_concluded_once_and_its_line_has_the_shortlist() {
        let contenders = [("a", 1.0, 0.0), ("b", 1.2, 0.0), ("c", 1.15, 0.1)];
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
        let lines =
            crate::advice::Guide::new(&run).lines(&[&run.results], "", &mut Default::default());
        assert_eq!(
            lines[0].text,
            "2 threads: b leads, but c may be as good or better. Choosing b loses at most 9%. a is ruled out. \
 A run with --rounds 80 would probably settle it."
        );
    }
}
