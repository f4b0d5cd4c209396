//! Finds why the figures of a point support no single choice, and how many rounds would.

use crate::field::{Field, NEAR_BEST};
use crate::looks::FIRST_LOOK_ROUNDS;
use crate::stats::{LEAST_ROUNDS, critical};
use crate::{Record, Throughput, limits};

/// What it is worth suggesting to multiply the rounds by.
const FACTORS: [usize; 10] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48];

/// Why nobody can be chosen at a point.
#[derive(Debug, PartialEq)]
pub enum NoChoice {
    NoFigures,
    /// Something else took up to so much of a CPU's time from the workers, if that was stored.
    Disturbed(Option<f64>),
    FewRounds(MoreRounds),
    AllCollapsed,
    NoneKeptUp,
    /// The contenders with these names may be best, and never settled.
    Unsteady(Vec<String>),
    /// The contenders with these names may be best, and have too few durations for a percentile's interval.
    Imprecise(Vec<String>),
    /// The intervals are too wide. `more` rounds should tell, if a reasonable number would.
    /// Nothing is shown to beat the baseline, if it `stands`.
    CloseRace {
        more: Option<MoreRounds>,
        stands: bool,
    },
}

/// A number of rounds, and the time that they would take if the point's own is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MoreRounds {
    pub rounds: usize,
    pub budget_ns: Option<f64>,
}

impl MoreRounds {
    fn times(figures: &Throughput, factor: usize) -> Self {
        let budget_ns = figures.point_ns.map(|ns| ns * factor as f64);
        MoreRounds { rounds: figures.rounds.len() * factor, budget_ns }
    }
}

/// The reason for a `field` in which nobody can be chosen.
pub(super) fn of(field: &Field) -> NoChoice {
    let (members, shortlist) = (field.members(), field.shortlist());
    let Some(first) = members.first().map(|record| &record.throughput) else {
        return NoChoice::NoFigures;
    };
    let names = |applies: fn(&Record) -> bool| -> Vec<String> {
        shortlist.iter().filter(|one| applies(one)).map(|one| one.name().into()).collect()
    };
    let unsteady = names(|one| one.throughput.steady == Some(false));
    let imprecise = names(|one| crate::verdicts::merit(one).is_none());
    // This comes first, since no number of rounds would give them a latency.
    if shortlist.is_empty() && members.iter().any(|record| record.load.saturated) {
        NoChoice::NoneKeptUp
    } else if first.disturbed {
        NoChoice::Disturbed(
            members.iter().filter_map(|one| one.throughput.lost_share).reduce(f64::max),
        )
    } else if shortlist.is_empty() {
        NoChoice::AllCollapsed
    } else if first.rounds.len() < LEAST_ROUNDS {
        NoChoice::FewRounds(MoreRounds::times(first, FIRST_LOOK_ROUNDS / first.rounds.len().max(1)))
    } else if !unsteady.is_empty() {
        NoChoice::Unsteady(unsteady)
    } else if !imprecise.is_empty() {
        NoChoice::Imprecise(imprecise)
    } else {
        let baseline = &field.point[0];
        let is_beaten =
            members.iter().any(|rival| rival.id != baseline.id && field.loses(baseline, rival));
        let stands = shortlist.iter().any(|one| one.id == baseline.id) && !is_beaten;
        NoChoice::CloseRace { more: rounds_to_tell(field, &shortlist), stands }
    }
}

/// The fewest rounds after which the leader of `shortlist`, or another, would probably be advised.
fn rounds_to_tell(field: &Field, shortlist: &[&Record]) -> Option<MoreRounds> {
    /// A lead is itself unsure, so an interval must be narrower than it by this factor.
    const CAUTION: f64 = 0.5;
    let (leader, margin) = (shortlist[0], -NEAR_BEST.ln());
    let too_wide_by = |rival: &&Record| {
        let versus = field.versus(leader, rival);
        let (lead, reach) = (versus.ratio?.ln(), (versus.ratio? / versus.low?).ln());
        // The baseline must be shown to be behind, or to be near. Any other may stay in between.
        let room = if rival.id == field.point[0].id { lead.max(margin) } else { lead + margin };
        Some(reach / (CAUTION * room))
    };
    let too_wide_by = shortlist[1..].iter().filter_map(too_wide_by).fold(0.0, f64::max);
    let rounds = leader.throughput.rounds.len();
    let reach = |rounds: usize| {
        Some(critical(rounds as f64 - 1.0, field.point.len().pow(2))? / (rounds as f64).sqrt())
    };
    let would_do =
        |&factor: &usize| reach(rounds * factor).map(|then| then * too_wide_by) <= reach(rounds);
    let more = MoreRounds::times(&leader.throughput, FACTORS.into_iter().find(would_do)?);
    (more.rounds as u64 <= limits::ROUNDS && more.budget_ns <= Some(limits::BUDGET_NS))
        .then_some(more)
}
