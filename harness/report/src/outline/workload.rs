//! One workload's answer, as blocks.

use crate::advice::Guide;
use crate::answer::Answer;
use crate::document::{Block, Paragraph};
use crate::overview::Sweep;
use crate::table::Table;
use crate::tone::Tone;

/// The advice, figures, main cause and warnings of one workload, with no blank line among them.
pub fn answer(
    guide: &Guide,
    sweep: &Sweep,
    said: Answer,
    describes_suite: bool,
    figures: Option<Table>,
) -> Block {
    let Answer { places, crossing, causes, warnings } = said;
    let summary = guide.run.suites.get(sweep.suite).filter(|_| describes_suite);
    let titles = match summary {
        Some(notes) => vec![
            Paragraph::new(format!("{}: {}", sweep.suite, notes.summary), Tone::Title),
            Paragraph::new(sweep.workload.clone(), Tone::Muted),
        ],
        None => vec![Paragraph::new(format!("{}: {}", sweep.suite, sweep.workload), Tone::Title)],
    };
    let mut blocks = vec![Block::Lines(titles)];
    for place in places {
        let title = place.place.map(|words| Paragraph::new(words + ":", Tone::Muted));
        blocks.push(Block::Lines(title.into_iter().chain(place.advice).collect()));
        blocks.push(Block::Table(figures.clone().unwrap_or(place.grid)));
    }
    // What a real server's backends waited for is much of its answer.
    let measured: Vec<_> =
        sweep.busiest().iter().filter(|one| !one.observed.wait_events.is_empty()).collect();
    if !measured.is_empty() {
        let clients = crate::format::threads(guide.run, measured[0]);
        blocks.push(Block::Lines(vec![Paragraph::new(format!("With {clients}:"), Tone::Muted)]));
        blocks.extend(crate::breakdown::server(&measured).map(Block::Table));
    }
    blocks.push(Block::Lines(crossing.into_iter().chain(causes).chain(warnings).collect()));
    Block::Group(blocks)
}
