//! How much time a point may have, and how much it is expected to take.

use super::request::Request;
use super::timing::{Schedule, Timing};
use contend_results::looks::{FIRST_LOOK_ROUNDS, early_looks};
use contend_results::{Goal, LEAST_ROUNDS};
use contend_round::orders::Lengths;

/// The default budget is at least this, and grows with the number of contenders.
const LEAST_BUDGET_NS: f64 = 15e9;
/// The default budget for each contender, up to [`FEW_THREADS`] and beyond. More threads take longer
/// to each have their turns.
const EACH_NS: [f64; 2] = [3e9, 4e9];
const FEW_THREADS: usize = 8;
/// No window is shorter than this where there may be a verdict, whatever `--time` says.
const LEAST_WINDOW_NS: f64 = 5e6;
/// A pilot's first trace is at least this long.
const LEAST_TRACE_NS: f64 = 128e6;

/// The time of one point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// The lengths of a slice, unless the pilot finds that they must be longer.
    pub least: Lengths,
    /// The most time for the point, when the number of rounds is open.
    pub budget_ns: f64,
    /// The length of the pilot's first trace and of its longest, if there is a pilot.
    pub traces_ns: Option<(f64, f64)>,
    /// How long the point should take; or at most, when the number of rounds is open.
    pub expected_ns: f64,
}

impl Effort {
    /// The effort that `request` asks for at a point of so many `contenders`.
    pub fn new(request: &Request, timing: Timing, contenders: usize) -> Self {
        // Rounds too few for a verdict are a quick trial, and a pilot would be most of it.
        let trial = request.rounds.is_some_and(|rounds| (rounds as usize) < LEAST_ROUNDS);
        let least = Lengths {
            window_ns: timing.least.window_ns.max(if trial { 0.0 } else { LEAST_WINDOW_NS }),
            ..timing.least
        };
        let schedule = Schedule::new(timing, &vec![least; contenders], request.quick);
        let first_ns = LEAST_TRACE_NS.max(2.0 * timing.closed_ns);
        let trace = Lengths { warm_ns: 0.0, window_ns: first_ns };
        let pilot_ns = timing.start_ns(contenders) + contenders as f64 * timing.slice_ns(trace);
        let budget_ns = request.budget_ns.unwrap_or_else(|| {
            let shared_ns = contenders as f64 * EACH_NS[usize::from(timing.threads > FEW_THREADS)];
            LEAST_BUDGET_NS.max(shared_ns).max(pilot_ns + schedule.rounds_ns(FIRST_LOOK_ROUNDS))
        });
        let piloted = !trial && pilot_ns <= budget_ns / 2.0;
        let longest_ns = first_ns.max(budget_ns / contenders as f64 / 4.0);
        let trace_ns = first_ns.max(longest_ns / 4.0);
        let pilot_ns =
            if piloted { pilot_ns + contenders as f64 * (trace_ns - first_ns) } else { 0.0 };
        let expected_ns = match (request.rounds, early_looks(schedule.least_round_ns()).next()) {
            (Some(rounds), _) => pilot_ns + schedule.rounds_ns(rounds as usize),
            // With nothing to compare, the first look finds nothing unclear.
            (None, Some((rounds, _))) if contenders == 1 && request.goal != Goal::P99 => {
                budget_ns.min(pilot_ns + schedule.rounds_ns(rounds))
            }
            (None, _) => budget_ns,
        };
        Effort {
            least,
            budget_ns,
            traces_ns: piloted.then_some((trace_ns, longest_ns)),
            expected_ns: expected_ns.max(schedule.rounds_ns(1)),
        }
    }
}
