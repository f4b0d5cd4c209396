//! Finds the figures whose observation changed what it observed.
//!
//! A pass may still run unlike the throughput slices: at a rate that is a fifth off and beyond nine
//! in ten of theirs, or with twice or half the hand-offs. Or all its slices may have been
//! disturbed. Its figures are then listed in `perturbed`, with a note under the tables.

use super::series::Series;
use contend_results::Observations;

/// A pass differs clearly when its rate is off by this factor, and beyond nine throughput slices in ten.
const RATE_FACTOR: f64 = 1.2;
/// Its hand-offs differ clearly when they are so many times as frequent, or as rare.
const HANDOFF_FACTOR: f64 = 2.0;
/// Fewer hand-offs than this in a window may be the work of its edges alone.
const LEAST_HANDOFFS_IN_WINDOW: f64 = 10.0;

/// One contender's slices of each pass.
pub(super) struct Passes<'a> {
    pub throughput: Series<'a>,
    pub latency: Series<'a>,
    pub handoffs: Series<'a>,
    pub every_wait: Series<'a>,
    pub sampling: Series<'a>,
    pub solo: Series<'a>,
    pub open_solo: Series<'a>,
}

fn rate(series: &Series) -> f64 {
    series.ops() * 1e9 / series.timed_ns()
}

/// The hand-offs for each operation, and the most that the windows' edges could account for.
fn handoff_rate(series: &Series) -> Option<(f64, f64)> {
    let counted = series.observed().handoffs?.iter().sum::<u64>() as f64;
    let (by_edges, ops) =
        (LEAST_HANDOFFS_IN_WINDOW * series.all().count() as f64, series.ops().max(1.0));
    Some((counted / ops, by_edges / ops))
}

impl Passes<'_> {
    fn differs(&self, pass: &Series) -> bool {
        let (observed, usual) = (rate(pass), rate(&self.throughput));
        let below = self.throughput.all().filter(|slice| slice.ops_per_sec() < observed).count();
        let below = below as f64 / self.throughput.all().count() as f64;
        let rate_differs = (below > 0.9 && observed > usual * RATE_FACTOR)
            || (below < 0.1 && observed < usual / RATE_FACTOR);
        rate_differs || self.changes_hands_differently(pass)
    }

    /// Whether `pass` is unfit even to say who waited longest.
    fn changes_hands_differently(&self, pass: &Series) -> bool {
        let rates = handoff_rate(pass).zip(handoff_rate(&self.handoffs));
        let differ = |((a, a_edges), (b, b_edges)): ((f64, f64), (f64, f64))| {
            a.max(b) > HANDOFF_FACTOR * a.min(b).max(a_edges).max(b_edges)
        };
        pass.makeshift || rates.is_some_and(differ)
    }

    /// The fields of `observed` that come from a pass which is unlike the throughput pass.
    pub fn perturbed(&self, observed: &Observations) -> Vec<String> {
        let waits = observed.wait_ns.is_some();
        let is_sampled = self.sampling.observed().samples != [0; 4];
        let fields = [
            ("wait_ns", waits && self.differs(&self.latency)),
            ("wait_ns.max", waits && self.changes_hands_differently(&self.every_wait)),
            ("time_share", is_sampled && self.differs(&self.sampling)),
            ("handoffs_per_op", observed.handoffs_per_op.is_some() && self.differs(&self.handoffs)),
            ("handoff_ns", !observed.handoff_ns.is_empty() && self.differs(&self.every_wait)),
        ];
        fields
            .into_iter()
            .filter(|&(_, perturbed)| perturbed)
            .map(|(field, _)| field.into())
            .collect()
    }
}
