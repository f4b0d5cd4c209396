//! Says why the figures of a point support no advice, and what would.

use crate::field::{Field, NEAR_BEST};
use crate::stats::LEAST_ROUNDS;
use crate::units::percent;
use crate::{Record, Throughput};

/// The most that it is worth suggesting to multiply the rounds by.
const MOST_FACTOR: f64 = 50.0;

/// Whole sentences, for a `field` in which nobody can be chosen. `more` is the option that gives more rounds.
pub(super) fn of(field: &Field, more: &str) -> String {
    let members = field.members();
    let any = |holds: fn(&Throughput) -> bool| members.iter().any(|one| holds(&one.throughput));
    match field.leader() {
        Some(leader) => {
            let baseline = &field.point[0];
            let is_beaten =
                members.iter().any(|rival| rival.id != baseline.id && field.loses(baseline, rival));
            let stands = members[0].id == baseline.id && !is_beaten;
            let meanwhile =
                format!("Nothing is shown to beat {}, so keep it for now. ", baseline.name());
            (if stands { meanwhile } else { String::new() }) + &of_close_race(field, leader, more)
        }
        None if members.is_empty() => "No contender has figures.".into(),
        None if any(|figures| figures.disturbed) => {
            "Other programs kept using the CPUs; stop them, or choose idle ones with --cpus.".into()
        }
        None if any(|figures| figures.rounds.len() < LEAST_ROUNDS) => {
            format!("There were fewer than {LEAST_ROUNDS} rounds; raise {more}.")
        }
        None if members.iter().all(|record| record.throughput.collapsed) => {
            "Every contender collapsed; add one that sleeps while it waits.".into()
        }
        None if members.iter().all(|record| record.is_overwhelmed()) => {
            "No contender kept up; offer a lower --rate.".into()
        }
        None => format!("No contender had a steady and precise figure; raise {more}."),
    }
}

fn of_close_race(field: &Field, leader: &Record, more: &str) -> String {
    let name = leader.name();
    let threats = field.rivals_of(leader).map(|rival| (rival, field.versus(leader, rival)));
    let worst = threats.min_by(|a, b| a.1.low.unwrap_or(0.0).total_cmp(&b.1.low.unwrap_or(0.0)));
    let Some((rival, versus)) = worst.filter(|(_, versus)| versus.low < Some(NEAR_BEST)) else {
        return format!("{name} leads, and may be more than 3% better; raise {more}.");
    };
    let other = rival.name();
    if rival.throughput.steady == Some(false) {
        return format!(
            "{name} is the best that settled, but {other} never did and may be better; raise --budget."
        );
    }
    let (Some(ratio), Some(low)) = (versus.ratio, versus.low) else {
        return format!("{name} leads, but {other} has no precise figure; raise {more}.");
    };
    // An interval narrows with the root of the number of rounds.
    let factor = ((ratio / low).ln() / (ratio / NEAR_BEST).ln()).powi(2).ceil().max(2.0);
    let remedy = match ratio > NEAR_BEST && factor <= MOST_FACTOR {
        true => format!("about {factor} times the rounds should tell ({more})"),
        false => format!("raise {more}, or use a quieter host"),
    };
    let lead = if low > 0.5 { format!("up to {}", percent(1.0 / low - 1.0)) } else { "far".into() };
    format!("{name} leads, but {other} may be {lead} better; {remedy}.")
}
