//! What crossing sockets costs the contenders that matter.

use crate::advice::Guide;
use crate::document::Paragraph;
use crate::format::{self, name_of};
use crate::goal;
use crate::overview::Sweep;
use crate::tone::Tone;
use contend_results::input::distinct;
use contend_results::{Crossing, Goal};

/// A line about the pair of points in `sweep` that have the same threads on one socket and on more.
/// It names their leaders, the leader at the most threads, and the baseline.
pub fn line(guide: &Guide, sweep: &Sweep) -> Option<Paragraph> {
    let crossing = Crossing::of(guide.run, &sweep.points)?;
    let first = &crossing.far[0];
    let leaders = [sweep.busiest(), crossing.far, crossing.near];
    let leaders = leaders.into_iter().filter_map(|point| guide.field(point).leader());
    let is_rate = first.standing.goal == Goal::Throughput;
    let cost = |id: &str| {
        let ratio = crossing.ratio(id)?;
        let (low, high) = ratio.interval?;
        let share = if is_rate { 1.0 - ratio.estimate } else { ratio.estimate - 1.0 };
        let margin = (high - ratio.estimate).max(ratio.estimate - low);
        let [share, margin] =
            [(100.0 * share).round(), (100.0 * margin).ceil()].map(|it| it as i64);
        Some(format!("{} {share}\u{b1}{margin}%", name_of(id)))
    };
    let ids = distinct(leaders.chain([first]).map(|record| record.id.as_str()));
    let costs: Vec<_> = ids.into_iter().filter_map(cost).collect();
    let text = format!(
        "With {}, {} sockets in place of one cost {} {}.",
        format::threads(guide.run, first),
        crossing.sockets,
        format::listed(&costs),
        if is_rate { "in speed".into() } else { format!("more {}", goal::heading(first)) }
    );
    (!costs.is_empty()).then(|| Paragraph::new(text, Tone::Plain).at(first.point))
}
