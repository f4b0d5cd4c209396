//! Keeps the terminal's answer for a run of many suites short enough to read.

use crate::advice::Guide;
use crate::answer::{self, Answer};
use crate::document::{self, Block, Paragraph, TextLayout};
use crate::grid;
use crate::overview::{self, Sweep};
use crate::text_table::WIDEST_TABLE;
use crate::tone::Tone;
use contend_results::Run;

/// With the host above it and the paths of the reports below, this makes 150 lines.
const MOST_LINES: usize = 140;

/// How much is said of a workload. Each has what the one before has.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    /// The advice at the most threads, and every warning.
    Advice,
    /// The advice along its curve, and the cost of crossing sockets.
    Curve,
    /// The main cause.
    Cause,
    /// The table of its first placement, with all that placement's advice and every cause.
    Table,
}

/// The order in which details are added while there is room: each for suites' first workloads, or for the others.
const ORDER: [(Detail, bool); 6] = [
    (Detail::Curve, true),
    (Detail::Cause, true),
    (Detail::Table, true),
    (Detail::Curve, false),
    (Detail::Cause, false),
    (Detail::Table, false),
];

fn lines(block: &Block) -> usize {
    let layout = TextLayout { width: WIDEST_TABLE, colour: false };
    document::text(std::slice::from_ref(block), layout).lines().count() + 1
}

fn workload(guide: &Guide, sweep: &Sweep, detail: Detail) -> Block {
    let mut said = Answer::new(guide, sweep, true);
    said.places.truncate(1);
    if detail == Detail::Table {
        return super::workload::answer(guide, sweep, said, false, None);
    }
    let (series, busiest) = (&sweep.series()[0], sweep.busiest());
    let title = Paragraph::new(format!("{}: {}", sweep.suite, sweep.workload), Tone::Title);
    let advice =
        guide.lines(&[busiest], &busiest[0].placement, &mut Default::default()).into_iter().take(1);
    let curve = guide.along(&series.points, series.placement).into_iter().chain(said.crossing);
    let cause = said.causes.into_iter().take(1).filter(|_| detail >= Detail::Cause);
    let all = [title].into_iter().chain(advice).chain(curve.filter(|_| detail >= Detail::Curve));
    Block::Lines(all.chain(cause).chain(said.warnings).collect())
}

/// What ends an abridged answer, which explains its tables if it `has_tables`.
fn notes(run: &Run, has_tables: bool) -> Block {
    let abridged = "This is abridged, and a name with ? only leads. The report and --verbose have every table.";
    let legend = grid::legend(run.points()).filter(|_| has_tables);
    let notes = [abridged.into()].into_iter().chain(legend).chain(answer::noise_floor(run));
    let notes = notes.map(|note| Paragraph::new(note, Tone::Muted));
    Block::Lines(notes.chain(answer::general_warnings(run)).collect())
}

/// `blocks`, which begin with one for each workload and end with the notes, with less detail if they are of several suites and too long.
pub fn fit(guide: &Guide, mut blocks: Vec<Block>) -> Vec<Block> {
    let sweeps = overview::sweeps(guide.run);
    let length = |blocks: &[Block]| blocks.iter().map(lines).sum::<usize>();
    if sweeps.iter().all(|sweep| sweep.suite == sweeps[0].suite) || length(&blocks) <= MOST_LINES {
        return blocks;
    }
    blocks.pop();
    blocks.push(notes(guide.run, true));
    for (block, sweep) in blocks.iter_mut().zip(&sweeps) {
        *block = workload(guide, sweep, Detail::Advice);
    }
    let mut room = MOST_LINES.saturating_sub(length(&blocks));
    for (detail, of_first) in ORDER {
        let is_first = |index: usize| index == 0 || sweeps[index - 1].suite != sweeps[index].suite;
        for index in (0..sweeps.len()).filter(|&index| is_first(index) == of_first) {
            let fuller = workload(guide, &sweeps[index], detail);
            let Some(left) = (room + lines(&blocks[index])).checked_sub(lines(&fuller)) else {
                break;
            };
            (blocks[index], room) = (fuller, left);
        }
    }
    let has_tables = blocks[..sweeps.len()].iter().any(|block| matches!(block, Block::Group(_)));
    blocks.pop();
    blocks.push(notes(guide.run, has_tables));
    blocks
}
