//! Finds why the figures of a point support no advice.

use crate::field::{Field, NEAR_BEST};
use crate::stats::LEAST_ROUNDS;
use crate::{Record, Throughput};

/// The most that it is worth suggesting to multiply the rounds by.
const MOST_FACTOR: f64 = 50.0;

/// Why nobody can be chosen at a point.
#[derive(PartialEq)]
pub enum NoChoice {
    NoFigures,
    Disturbed,
    FewRounds,
    AllCollapsed,
    NoneKeptUp,
    NonePrecise,
    /// The contender with this name leads. Nothing is shown to beat the baseline, if it `stands`.
    CloseRace {
        leader: String,
        threat: Threat,
        stands: bool,
    },
}

/// What keeps a leader from being advised. A rival is given by its name.
#[derive(PartialEq)]
pub enum Threat {
    /// Its own gain over the baseline is not shown.
    UnprovenGain,
    UnsteadyRival(String),
    ImpreciseRival(String),
    /// A rival may be up to so many percent better, if that is under 100. The rounds times the
    /// `factor` should tell, if a reasonable one would.
    Rival {
        name: String,
        percent: Option<f64>,
        factor: Option<f64>,
    },
}

/// The reason for a `field` in which nobody can be chosen.
pub(super) fn of(field: &Field) -> NoChoice {
    let members = field.members();
    let any = |holds: fn(&Throughput) -> bool| members.iter().any(|one| holds(&one.throughput));
    match field.leader() {
        Some(leader) => {
            let baseline = &field.point[0];
            let is_beaten =
                members.iter().any(|rival| rival.id != baseline.id && field.loses(baseline, rival));
            let stands = members[0].id == baseline.id && !is_beaten;
            NoChoice::CloseRace {
                leader: leader.name().into(),
                threat: threat(field, leader),
                stands,
            }
        }
        None if members.is_empty() => NoChoice::NoFigures,
        None if any(|figures| figures.disturbed) => NoChoice::Disturbed,
        None if any(|figures| figures.rounds.len() < LEAST_ROUNDS) => NoChoice::FewRounds,
        None if members.iter().all(|record| record.throughput.collapsed) => NoChoice::AllCollapsed,
        None if members.iter().all(|record| record.is_overwhelmed()) => NoChoice::NoneKeptUp,
        None => NoChoice::NonePrecise,
    }
}

fn threat(field: &Field, leader: &Record) -> Threat {
    let threats = field.rivals_of(leader).map(|rival| (rival, field.versus(leader, rival)));
    let worst = threats.min_by(|a, b| a.1.low.unwrap_or(0.0).total_cmp(&b.1.low.unwrap_or(0.0)));
    let Some((rival, versus)) = worst.filter(|(_, versus)| versus.low < Some(NEAR_BEST)) else {
        return Threat::UnprovenGain;
    };
    let name = rival.name().into();
    if rival.throughput.steady == Some(false) {
        return Threat::UnsteadyRival(name);
    }
    let (Some(ratio), Some(low)) = (versus.ratio, versus.low) else {
        return Threat::ImpreciseRival(name);
    };
    // An interval narrows with the root of the number of rounds.
    let factor = ((ratio / low).ln() / (ratio / NEAR_BEST).ln()).powi(2).ceil().max(2.0);
    Threat::Rival {
        name,
        percent: (low > 0.5).then(|| (100.0 / low - 100.0).round()),
        factor: (ratio > NEAR_BEST && factor <= MOST_FACTOR).then_some(factor),
    }
}
