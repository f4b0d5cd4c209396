//! How much time a point may have, and how much it is expected to take.
//!
//! A point's default budget is the most of 10 s, 1.5 s for each contender, and 16 rounds. It
//! stretches until there are six rounds, and doubles if slices must be lengthened.
//!
//! **A `--budget` that you give is a bound.** One that cannot hold three rounds is refused, with a
//! budget that should. A round starts only if the last one's time still fits, and leaves out any
//! later turn that does not. The first round always runs, and one that a contender spoils by
//! failing is not charged.

use super::request::Request;
use super::timing::Timing;
use contend_results::looks::{FIRST_LOOK_ROUNDS, Look};
use contend_results::{Goal, LEAST_ROUNDS};

/// The share of a point's time so far that is spent on observing, once each pass has had a turn.
pub(crate) const OBSERVING_SHARE: f64 = 1.0 / 8.0;
/// The default budget is the most of this, so much for each contender, and so many rounds.
const DEFAULT_NS: f64 = 10e9;
const DEFAULT_EACH_NS: f64 = 1.5e9;
const DEFAULT_ROUNDS: f64 = 16.0;
/// A brief visit takes at most the more of this, and so many rounds.
const BRIEF_NS: f64 = 8e9;
const BRIEF_ROUNDS: f64 = 6.0;

/// The time of one point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// The number of rounds, if the user fixed it.
    pub rounds: Option<usize>,
    /// The most time for the point. With fixed rounds, it limits only the search for a steady state.
    pub budget_ns: f64,
    /// What that becomes if slices must be lengthened.
    pub lengthened_ns: f64,
    /// Whether the user gave the budget as the most time. Otherwise it stretches to give an answer.
    pub is_bound: bool,
    /// Whether it stops as soon as it has the rounds for an answer, to leave time for other points.
    pub is_brief: bool,
    /// How long those rounds should take, with their long slices and observations.
    pub answer_ns: f64,
    /// The time of a first visit in a run that is short of time.
    pub brief_ns: f64,
    /// The least budget that holds enough rounds for a verdict.
    pub least_ns: f64,
    /// How long the point should take; or at most, when the number of rounds is open.
    pub expected_ns: f64,
}

impl Effort {
    /// The effort that `request` asks for at a point of so many `contenders`.
    pub fn new(request: &Request, timing: Timing, contenders: usize) -> Self {
        let round_ns = timing.round_ns(contenders);
        let default_ns = (contenders as f64 * DEFAULT_EACH_NS).max(DEFAULT_ROUNDS * round_ns);
        let budget_ns = request.budget_ns.unwrap_or(default_ns.max(DEFAULT_NS));
        let whole_ns = |rounds: usize| {
            let long_ns = contenders as f64 * timing.slice_ns(timing.long());
            let counting_ns =
                rounds as f64 * round_ns + if rounds < LEAST_ROUNDS { 0.0 } else { long_ns };
            let observing_ns =
                (OBSERVING_SHARE * counting_ns).max(4.0 * round_ns / timing.turns as f64);
            counting_ns + if request.quick { 0.0 } else { observing_ns }
        };
        let rounds = request.rounds.map(|rounds| rounds as usize);
        let expected_ns = match rounds {
            Some(rounds) => whole_ns(rounds),
            // With nothing to compare, the first look finds nothing unclear.
            None if contenders == 1 && request.goal != Goal::P99 => {
                budget_ns.min(whole_ns(Look::first(timing.timed_ns()).rounds))
            }
            None => budget_ns,
        };
        let answer_ns = whole_ns(FIRST_LOOK_ROUNDS);
        Effort {
            rounds,
            is_brief: false,
            answer_ns,
            brief_ns: answer_ns.min(BRIEF_NS.max(BRIEF_ROUNDS * round_ns)).min(expected_ns),
            budget_ns,
            lengthened_ns: request.budget_ns.unwrap_or(2.0 * budget_ns),
            is_bound: request.budget_ns.is_some() && rounds.is_none(),
            // A round's time is only guessed, so this has a quarter to spare.
            least_ns: 1.25 * LEAST_ROUNDS as f64 * round_ns,
            expected_ns,
        }
    }

    /// This effort, within `budget_ns`.
    pub fn within(self, budget_ns: f64) -> Self {
        Effort { budget_ns, lengthened_ns: budget_ns, is_bound: true, ..self }
    }

    /// The time that a first visit needs in a run that is short of time.
    pub fn first_ns(&self) -> f64 {
        if self.rounds.is_some() { self.expected_ns } else { self.brief_ns }
    }

    /// The least time in which a first visit is of any use.
    pub fn shortest_ns(&self) -> f64 {
        if self.rounds.is_some() { self.expected_ns } else { self.least_ns }
    }
}
