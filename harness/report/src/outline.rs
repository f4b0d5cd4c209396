//! What a report says, and in what order, whatever its format.

mod abridged;
mod workload;

use super::advice::Guide;
use super::answer::{self, Answer};
use super::document::{Block, Paragraph};
use super::format::{self, shell_words};
use super::merged::{self, NamedRun};
use super::overview::{self, Sweep};
use super::point::{self, PointView};
use super::table::Table;
use super::tone::Tone;
use super::{breakdown, glossary, grid, load, risk};
use contend_results::input::distinct;
use contend_results::{Record, Run, Source, Status};

/// The answer for each workload. If it is `for_screen`, a run of one point has its main table in
/// place of its grid, and a run of several suites does not describe them. `legends` are those that
/// the report has given already.
fn answers(guide: &Guide, for_screen: bool, legends: &mut Vec<String>) -> Vec<Block> {
    let run = guide.run;
    let sweeps = overview::sweeps(run);
    let only = only_point(run).filter(|_| for_screen);
    let is_terse = for_screen && sweeps.iter().any(|sweep| sweep.suite != sweeps[0].suite);
    let of_sweep = |(index, sweep): (usize, &Sweep)| {
        let is_first = index == 0 || sweeps[index - 1].suite != sweep.suite;
        let figures = only.map(|records| point::comparison(guide, records));
        workload::answer(
            guide,
            sweep,
            Answer::new(guide, sweep, for_screen),
            is_first && !is_terse,
            figures,
        )
    };
    let mut blocks: Vec<_> = sweeps.iter().enumerate().map(of_sweep).collect();
    if let Some(records) = only {
        let measured: Vec<_> =
            records.iter().filter(|record| record.status == Status::Ok).collect();
        let tables = load::latencies(&measured).into_iter().chain([breakdown::parts(&measured)]);
        blocks.extend(tables.filter(Table::has_figures).map(Block::Table));
    }
    for curve in load::curves(run) {
        let title = Paragraph::new(format!("Latency against load: {}", curve.title), Tone::Title);
        blocks
            .push(Block::Group(vec![Block::Lines(vec![title]), Block::Table(curve.table(guide))]));
    }
    let legend =
        grid::legend(run.points()).filter(|legend| only.is_none() && !legends.contains(legend));
    legends.extend(legend.clone());
    let notes = legend.into_iter().chain(answer::noise_floor(run));
    blocks.push(Block::Lines(notes.map(|note| Paragraph::new(note, Tone::Muted)).collect()));
    blocks
}

fn only_point(run: &Run) -> Option<&[Record]> {
    let mut points = run.points();
    points.next().filter(|first| first[0].source == Source::Measured && points.next().is_none())
}

/// What a run ends with on a terminal.
pub fn screen(guide: &Guide) -> Vec<Block> {
    let mut blocks = answers(guide, true, &mut Vec::new());
    let notes = blocks.pop().into_iter().chain([Block::Lines(answer::general_warnings(guide.run))]);
    blocks.push(Block::Group(notes.collect()));
    abridged::fit(guide, blocks)
}

/// What a run ends with under `--verbose`: every table, and then the answer.
pub fn verbose_screen(guide: &Guide) -> Vec<Block> {
    [points(guide), evidence(guide.run), closing(guide.run), answers(guide, false, &mut Vec::new())]
        .into_iter()
        .flatten()
        .collect()
}

/// What the model's run ends with, after its points.
pub fn model_screen(guide: &Guide) -> Vec<Block> {
    answers(guide, false, &mut Vec::new()).into_iter().chain(closing(guide.run)).collect()
}

/// What fits in a mail: each run's host, command, warnings and answer.
pub fn brief(runs: &[NamedRun]) -> Vec<Block> {
    let (mut blocks, mut legends) = (merged::agreement(runs), Vec::new());
    for NamedRun { name, guide } in runs {
        blocks.extend((runs.len() > 1).then(|| Block::Heading(name.clone())));
        blocks.push(introduction(guide.run));
        blocks.extend(answers(guide, false, &mut legends));
    }
    blocks
}

/// The host, the command, and the warnings that bear on every answer.
pub(super) fn introduction(run: &Run) -> Block {
    let facts = overview::host(run).into_iter().chain([format!("$ {}", shell_words(&run.command))]);
    let facts = facts.map(|fact| Paragraph::new(fact, Tone::Plain).verbatim());
    Block::Lines(facts.chain(answer::general_warnings(run)).collect())
}

/// The whole of each run. Several begin with where they agree, and end side by side.
pub fn everything(runs: &[NamedRun]) -> Vec<Block> {
    let (mut blocks, mut legends) = (merged::agreement(runs), Vec::new());
    for NamedRun { name, guide } in runs {
        let (run, several) = (guide.run, runs.len() > 1);
        let mut own = vec![introduction(run)];
        own.extend(
            [answers(guide, false, &mut legends), evidence(run), points(guide)]
                .into_iter()
                .flatten(),
        );
        own.extend(
            run.latency.iter().map(|latency| Block::Table(super::latency::classes(latency))),
        );
        own.extend(closing(run));
        for block in own.iter_mut().filter(|_| several) {
            if let Block::Heading(title) = block {
                *title = format!("{name}: {title}");
            }
        }
        blocks.push(Block::Heading(if several { name.clone() } else { "contend".into() }));
        blocks.extend(own);
    }
    blocks.extend(merged::side_by_side(runs));
    blocks
}

/// Each contender's worst case in `sweep`, and what others have published of it.
pub fn sweep_evidence(run: &Run, sweep: &Sweep) -> Vec<Block> {
    let worst =
        (!sweep.modelled() && sweep.points.len() > 1).then(|| risk::worst_cases(run, sweep));
    let published = sweep.published.and_then(overview::published).into_iter();
    (worst.filter(|table| table.rows.len() > 1).map(Block::Table).into_iter())
        .chain(published.flat_map(|(label, table)| [Block::Text(label), Block::Table(table)]))
        .collect()
}

fn evidence(run: &Run) -> Vec<Block> {
    let of_sweep = |sweep: Sweep| {
        let blocks = sweep_evidence(run, &sweep);
        let title = format!("{} ({})", sweep.suite, sweep.workload);
        (!blocks.is_empty()).then_some(Block::Heading(title)).into_iter().chain(blocks)
    };
    overview::sweeps(run).into_iter().flat_map(of_sweep).collect()
}

/// Every table of one point.
pub fn point(guide: &Guide, records: &[Record]) -> Vec<Block> {
    let view = PointView::new(guide, records);
    let sentences = [view.causes, view.caveats, view.failures].concat();
    [Block::Heading(view.title), Block::List(view.conditions)]
        .into_iter()
        .chain(view.tables.into_iter().map(Block::Table))
        .chain([Block::List(sentences)])
        .collect()
}

fn points(guide: &Guide) -> Vec<Block> {
    guide.run.points().flat_map(|records| point(guide, records)).collect()
}

/// Every failure and every warning, with its remedy.
pub fn cautions(run: &Run) -> Vec<String> {
    let failures = distinct(run.results.iter().filter_map(format::failure));
    answer::incomplete(run).into_iter().chain(failures).chain(run.warnings.clone()).collect()
}

/// The events, the glossary and all warnings.
fn closing(run: &Run) -> Vec<Block> {
    let events = Some(overview::events(run)).filter(Table::has_figures).map(Block::Table);
    let lists = [("Terms", glossary::of(run)), ("Warnings", cautions(run))];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    let lists = lists.flat_map(|(title, items)| [Block::Heading(title.into()), Block::List(items)]);
    events.into_iter().chain(lists).collect()
}
