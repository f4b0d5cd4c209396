//! What a run that was cut short has left out.

use crate::format::{self, counted};
use contend_results::Run;
use contend_results::input::distinct;

/// The thread counts of at most so many suites are listed.
const MOST_SUITES: usize = 4;

/// Says so if `run` was cut short, with what it lacks and how to go on.
pub fn incomplete(run: &Run) -> Option<String> {
    if run.complete {
        return None;
    }
    let points = counted(run.points().count(), "point");
    let text = format!("The run is incomplete; it has results at {points}.");
    if run.left_out.is_empty() {
        return Some(text);
    }
    let suites = distinct(run.left_out.iter().map(|point| point.suite.as_str()));
    let (begun, absent): (Vec<_>, Vec<_>) =
        suites.into_iter().partition(|&suite| run.results.iter().any(|one| one.suite() == suite));
    let counts_of = |suites: &[&str]| {
        let own = run.left_out.iter().filter(|point| suites.contains(&point.suite.as_str()));
        format::thread_counts(own.map(|point| point.threads).collect())
    };
    let names = |suites: &[&str]| {
        format::listed(&suites.iter().map(|&name| name.into()).collect::<Vec<_>>())
    };
    let mut parts: Vec<_> =
        (!absent.is_empty()).then(|| format!("all of {}", names(&absent))).into_iter().collect();
    let together = if begun.len() > MOST_SUITES { begun.len() } else { 1 };
    let of_some = |suites: &[&str]| format!("some of {} at {}", names(suites), counts_of(suites));
    parts.extend(begun.chunks(together).map(of_some));
    Some(format!(
        "{text} It left out {} more: {}. `contend run --resume --out DIR` goes on.",
        run.left_out.len(),
        parts.join("; ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::{LeftOut, made_up};

    #[test]
    fn suites_that_have_nothing_come_first() {
        let mut run = made_up::run(vec![made_up::record("a", 8, made_up::rounds(1.0, 0.0))]);
        assert_eq!(incomplete(&run), None);
        let point = |(suite, threads): (&str, _)| LeftOut {
            point: 0,
            suite: suite.into(),
            threads,
            placement: "compact".into(),
        };
        (run.complete, run.left_out) =
            (false, [("toy", 2), ("pgss", 8), ("toy", 1)].map(point).into());
        assert_eq!(
            incomplete(&run).unwrap(),
            "The run is incomplete; it has results at 1 point. It left out 3 more: all of pgss; \
             some of toy at 1 and 2 threads. `contend run --resume --out DIR` goes on."
        );
    }
}
