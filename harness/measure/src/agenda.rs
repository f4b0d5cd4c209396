//! Decides which point of a plan is measured next, and for how long.
//!
//! Points come in order of worth. Where the run has no time for every point's whole budget, each gets
//! a brief first visit, so that the run has something to say whenever it stops. What time is left goes
//! to refining curves, and to further visits of the points that are not settled.
//!
//! If the budgets do not fit, each point first gets a brief visit of six rounds. A very short
//! deadline cuts that to three, so that every suite still has its first point. Time that is left
//! goes to further visits, which add to a point's rounds: first to those of orders 1 and 2, then to
//! those that have no advice, and then to any that are not settled. In the last fifth of a run,
//! such a visit to a leading point comes before any new point of a lower order.
//!
//! An unsettled point keeps its slices in memory for a further visit. They are not stored whole, so
//! a resumed run does not go back to it.

use super::point::{PointRun, Progress};
use super::refining::Curves;
use super::source::RoundSource;
use crate::plan::effort::Effort;
use crate::plan::{Plan, Point, Worth};
use contend_results::{Result, Run};
use std::collections::VecDeque;

/// An unsettled point may take so many times its default budget, from the time that others left.
const MOST_BUDGETS: f64 = 3.0;
/// After this share of the run, an urgent visit of a leading point comes before any new point that is worth less.
const LATE_SHARE: f64 = 0.8;
/// The slices of at most so many points are kept for a further visit. Each takes some megabytes.
const MOST_WAITING: usize = 256;

/// A point that could use more rounds.
struct Waiting<'a> {
    point: &'a Point<'a>,
    run: PointRun<'a>,
    progress: Progress,
    visits: usize,
}

impl Waiting<'_> {
    /// Who is visited again first: the points that an answer leads with once, then those that have no advice.
    fn urgency(&self) -> u8 {
        match self.progress {
            _ if self.point.worth <= Worth::Crossing && self.visits == 1 => 0,
            Progress::Open => 1,
            _ => 2,
        }
    }
}

/// A visit that is about to be made.
pub(super) struct Visit<'a> {
    pub point: &'a Point<'a>,
    effort: Effort,
    /// The point's earlier visits, if it has had any.
    earlier: Option<Waiting<'a>>,
}

impl Visit<'_> {
    /// Whether the point has been visited before.
    pub fn is_repeat(&self) -> bool {
        self.earlier.is_some()
    }
}

/// What a run has still to do.
pub(super) struct Agenda<'a> {
    plan: &'a Plan<'a>,
    /// The planned points that have had no visit, in order of worth.
    queue: VecDeque<&'a Point<'a>>,
    /// The time of their whole budgets.
    queued_ns: f64,
    /// That of all planned points, and of the refinements so far. Further visits end when it is spent.
    budgets_ns: f64,
    waiting: Vec<Waiting<'a>>,
    curves: Curves,
    /// Whether the queue has ever needed more time than there was.
    is_short: bool,
}

impl<'a> Agenda<'a> {
    /// What `plan` has beyond the results of `run`.
    pub fn new(plan: &'a Plan<'a>, run: &Run) -> Self {
        let queue: VecDeque<_> = plan.unmeasured(run).collect();
        let mut curves = Curves::default();
        run.points().for_each(|records| curves.add(records[0].point, records));
        let queued_ns = queue.iter().map(|point| point.effort.expected_ns).sum();
        let is_short = queued_ns > plan.span.end_ns * (1.0 + f64::EPSILON.sqrt());
        Agenda {
            plan,
            queue,
            queued_ns,
            budgets_ns: plan.span.budgets_ns,
            waiting: Vec::new(),
            curves,
            is_short,
        }
    }

    /// About the most time that the run will take after `now_ns`, if it is beginning `visit`.
    pub fn left_ns(&self, visit: &Visit, now_ns: f64) -> f64 {
        let waiting_ns: f64 = self.waiting.iter().map(|one| self.more_ns(one)).sum();
        let wanted_ns = visit.effort.expected_ns + self.queued_ns + waiting_ns;
        let last_ns = self.budgets_ns.min(self.plan.span.end_ns).max(self.plan.span.expected_ns);
        wanted_ns.min(last_ns - now_ns).max(0.0)
    }

    /// The visit to make at `now_ns`, unless the run is over.
    pub fn next(&mut self, now_ns: f64) -> Option<Visit<'a>> {
        let to_stop_ns = self.plan.span.stop_ns.map_or(f64::INFINITY, |ns| ns - now_ns);
        let to_end_ns = self.plan.span.end_ns - now_ns;
        self.is_short |= self.queued_ns > to_stop_ns;
        while self.queue.front().is_some_and(|point| point.effort.shortest_ns() > to_stop_ns) {
            self.take_queued();
        }
        let queued = self.queue.front().copied();
        let may_refine = queued.is_none_or(|point| point.worth > Worth::Refinement);
        let fits = |point: &&Point| point.effort.first_ns() + self.needed_ns() <= to_end_ns;
        let refinement = may_refine.then(|| self.refinements().into_iter().find(fits)).flatten();
        let new = refinement.or(queued);

        let is_late = self.is_short && now_ns > LATE_SHARE * self.plan.span.end_ns;
        let comes_first = |&(index, _): &(usize, f64)| {
            let one = &self.waiting[index];
            new.is_none_or(|new| one.urgency() < 2 && one.point.worth < new.worth.min(Worth::Asked))
        };
        let spare_ns = to_end_ns.min(self.budgets_ns - now_ns);
        let again = (new.is_none() || is_late).then(|| self.next_repeat(spare_ns)).flatten();
        if let Some((index, more_ns)) = again.filter(comes_first) {
            let earlier = self.waiting.swap_remove(index);
            let effort = earlier.point.effort.within(earlier.run.spent_ns() + more_ns);
            return Some(Visit { point: earlier.point, effort, earlier: Some(earlier) });
        }
        let point = new?;
        let effort =
            self.first_effort(point, if point.is_planned { to_stop_ns } else { to_end_ns });
        if point.is_planned {
            self.take_queued();
        } else {
            self.budgets_ns += point.effort.expected_ns;
        }
        Some(Visit { point, effort, earlier: None })
    }

    fn take_queued(&mut self) {
        self.queued_ns -= self.queue.pop_front().map_or(0.0, |point| point.effort.expected_ns);
    }

    /// The least time that the queue needs.
    fn needed_ns(&self) -> f64 {
        self.queue.iter().map(|point| point.effort.first_ns()).sum()
    }

    /// The points that the curves need now, those of each suite's first workload first.
    fn refinements(&self) -> Vec<&'a Point<'a>> {
        let points = &self.plan.points;
        let due = self.curves.refinements(points).into_iter().map(|number| &points[number]);
        let mut due: Vec<_> = due.collect();
        let is_further = |point: &&Point| {
            let first = points.iter().find(|other| other.suite.name == point.suite.name);
            first.is_some_and(|first| first.workload != point.workload)
        };
        due.sort_by_cached_key(is_further);
        due
    }

    /// The effort for a first visit of `point`, which may take `left_ns` at most.
    fn first_effort(&self, point: &Point, left_ns: f64) -> Effort {
        let effort = point.effort;
        if effort.rounds.is_some() || (!self.is_short && effort.budget_ns <= left_ns) {
            return Effort { lengthened_ns: effort.lengthened_ns.min(left_ns), ..effort };
        }
        // Every suite must have its telling point, however little time that leaves each.
        let telling = self.queue.iter().take_while(|other| other.worth == Worth::Telling);
        let (least_ns, brief_ns) =
            telling.fold((0.0, 0.0), |(least, brief), Point { effort, .. }| {
                (least + effort.least_ns, brief + effort.brief_ns)
            });
        let share = ((left_ns - least_ns) / (brief_ns - least_ns).max(1.0)).clamp(0.0, 1.0);
        let visit_ns = effort.least_ns + share * (effort.brief_ns - effort.least_ns).max(0.0);
        if effort.is_bound || visit_ns + 1.0 < effort.answer_ns || 1.5 * visit_ns > left_ns {
            effort.within(visit_ns.min(left_ns))
        } else {
            Effort { is_brief: true, lengthened_ns: effort.budget_ns.min(left_ns), ..effort }
        }
    }

    /// The most time that further visits of a `waiting` point may have.
    fn more_ns(&self, waiting: &Waiting) -> f64 {
        let most_ns = self.plan.budget_ns.unwrap_or(MOST_BUDGETS * waiting.point.effort.budget_ns);
        most_ns - waiting.run.spent_ns()
    }

    /// The place of the waiting point to visit within `left_ns`, and the time for that visit.
    fn next_repeat(&self, left_ns: f64) -> Option<(usize, f64)> {
        let turn = |one: &Waiting| (one.urgency(), one.visits);
        // Each look costs some of the error rate, so a visit must add enough rounds to pay for it.
        let is_of_use = |(_, one): &(usize, &Waiting)| {
            self.more_ns(one).min(left_ns)
                >= (one.run.spent_ns() / 2.0).max(one.point.effort.least_ns)
        };
        let useful = || self.waiting.iter().enumerate().filter(is_of_use);
        let (index, next) =
            useful().min_by_key(|(_, one)| (turn(one), one.point.worth, one.point.number))?;
        let is_peer =
            |one: &Waiting| one.urgency() <= next.urgency().max(1) && one.visits <= next.visits;
        let fair_ns = left_ns / useful().filter(|(_, one)| is_peer(one)).count() as f64;
        Some((index, fair_ns.max(next.run.spent_ns()).min(self.more_ns(next)).min(left_ns)))
    }

    /// Makes `visit` with the rounds of `source`, and gives `run` the point's results.
    pub fn make(
        &mut self,
        Visit { point, effort, earlier }: Visit<'a>,
        source: &mut dyn RoundSource,
        run: &mut Run,
    ) -> Result<()> {
        let mut waiting = earlier.unwrap_or_else(|| Waiting {
            point,
            run: PointRun::new(point, &source.facts(point)),
            progress: Progress::Open,
            visits: 0,
        });
        let records;
        (records, waiting.progress) = waiting.run.visit(source, effort)?;
        waiting.visits += 1;
        self.curves.add(point.number, &records);
        run.add_point(records);
        let has_room = self.waiting.len() < MOST_WAITING && self.more_ns(&waiting) > 0.0;
        self.waiting.extend((waiting.progress != Progress::Done && has_room).then_some(waiting));
        Ok(())
    }
}
