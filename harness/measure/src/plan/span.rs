//! The time of a whole run, and which points it has room for.
//!
//! A run ends by its `--deadline`, and in any case takes at most the sum of its points' budgets,
//! refinements included. A default sweep aims at 20 minutes, unless you give it rounds or a budget.
//! It plans the points from order 4 on only as far as they fit in that time, or in a longer
//! deadline, and no point of order 6 that would take over 3% of it. Thread counts that you name are
//! all planned. Only a deadline leaves out a point that was planned. A refinement that does not fit
//! is not counted as left out.

use super::point::Point;
use super::request::Request;
use super::sweep::Worth;

/// The time that a run aims at if the planner chooses its thread counts, and no deadline is given.
const DEFAULT_NS: f64 = 20.0 * 60e9;
/// The share of that time which first visits are planned to take at most. The rest is for
/// refinements and unsettled points.
const FIRST_VISITS_SHARE: f64 = 0.75;
/// A special case is not worth more than this share of it.
const ASIDE_SHARE: f64 = 0.03;

/// The time of a run, from its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    /// When it must have stopped measuring, if it has a deadline.
    pub stop_ns: Option<f64>,
    /// When it begins no more refinements or further visits.
    pub end_ns: f64,
    /// The time of its planned points' whole budgets. What some leave of that, others may have.
    pub budgets_ns: f64,
    /// How long it should take at most, unless curves need refining.
    pub expected_ns: f64,
}

/// What is left of `ns` for measuring, once there is time to write the report.
fn less_the_report(ns: f64) -> f64 {
    ns - (0.02 * ns).clamp(0.2e9, 15e9)
}

/// The numbers of the planned ones among `points`, in the order to measure them.
pub(super) fn by_worth(points: &[Point]) -> Vec<usize> {
    let planned = points.iter().filter(|point| point.is_planned);
    let mut numbers: Vec<_> = planned.map(|point| point.number).collect();
    numbers.sort_by_key(|&number| points[number].worth);
    numbers
}

impl Span {
    /// The time for `points`, of which those that it has no room for are no longer planned.
    pub(super) fn fit(points: &mut [Point], request: &Request) -> Self {
        // A short deadline changes no plan, so that the run can be resumed and compared with a whole one.
        let room_ns = FIRST_VISITS_SHARE * request.deadline_ns.unwrap_or(0.0).max(DEFAULT_NS);
        let is_sweep = request.threads.is_empty() && request.cpus.is_empty();
        let (mut brief_ns, mut first_ns, mut budgets_ns) = (0.0, 0.0, 0.0);
        for number in by_worth(points) {
            let Point { worth, effort, is_planned, .. } = &mut points[number];
            let is_too_dear = *worth == Worth::Aside && effort.brief_ns > ASIDE_SHARE * room_ns;
            *is_planned = !is_sweep
                || *worth <= Worth::Asked
                || (brief_ns + effort.brief_ns <= room_ns && !is_too_dear);
            if *is_planned {
                brief_ns += effort.brief_ns;
                first_ns += effort.first_ns();
                budgets_ns += effort.expected_ns;
            }
        }
        let (stop_ns, aim_ns) =
            (request.deadline_ns.map(less_the_report), less_the_report(DEFAULT_NS));
        let is_planners = is_sweep && request.rounds.is_none() && request.budget_ns.is_none();
        let end_ns = stop_ns.unwrap_or(if is_planners { aim_ns } else { aim_ns.max(budgets_ns) });
        let expected_ns =
            end_ns.min(budgets_ns).max(if stop_ns.is_some() { 0.0 } else { first_ns });
        Span { stop_ns, end_ns, budgets_ns, expected_ns }
    }
}
