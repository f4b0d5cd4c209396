//! The perf-counter report: what each contender counted for each operation, and how far to believe it.

mod events;
mod tables;
#[cfg(test)]
mod tests;

use super::document::{Block, Paragraph};
use super::format;
use super::overview::{self, Sweep};
use super::tone::Tone;
use contend_results::input::format_cpus;
use contend_results::{Record, Result, Run, Source, Status, refuse};

/// The report's title.
pub const TITLE: &str = "Perf counters";
/// With more points than this, each workload's busiest comes first.
const FEW_POINTS: usize = 3;

/// The report of `run`, unless that is of a kind that counts nothing.
pub fn outline(run: &Run) -> Result<Vec<Block>> {
    if run.results.iter().any(|record| record.source == Source::Model) {
        refuse!("a modelled run has no counters; leave out --counters to see its traffic");
    } else if run.suites.values().any(|suite| suite.real_server) {
        refuse!(
            "a run of a real server has no counters; leave out --counters to see its s_lock share"
        );
    } else if run.is_trial() {
        refuse!(
            "a trial of a real program has no counters; leave out --counters to see its CPU time"
        );
    } else if run.results.iter().all(|record| record.status == Status::Planned) {
        refuse!("this run has measured no contender, so it has no counters");
    }
    let mut blocks = vec![Block::Heading(TITLE.into()), super::outline::introduction(run)];
    blocks.extend(events::describe(run));
    blocks.extend([Block::Heading("Columns".into()), Block::List(tables::legend(run))]);
    let sweeps = overview::sweeps(run);
    let name = |sweep: &Sweep| format!("{}: {}", sweep.suite, sweep.workload);
    if run.points().count() > FEW_POINTS {
        blocks.push(Block::Heading("Each workload at its most threads".into()));
        blocks.extend(sweeps.iter().flat_map(|sweep| summary(run, &name(sweep), sweep.busiest())));
    }
    for sweep in &sweeps {
        blocks.push(Block::Heading(name(sweep)));
        blocks.extend(sweep.points.iter().flat_map(|point| details(run, point)));
    }
    Ok(blocks)
}

/// `64 threads, 2 sockets (spread)`.
fn setting(run: &Run, record: &Record) -> String {
    let sockets = format::counted(run.sockets_of(record), "socket");
    format!("{}, {sockets} ({})", format::threads(run, record), record.placement)
}

fn title(text: String) -> Block {
    Block::Lines(vec![Paragraph::new(text, Tone::Title)])
}

/// The leading figures of one `point`, and the first cause: the baseline's, if that lost.
fn summary(run: &Run, workload: &str, point: &[Record]) -> [Block; 3] {
    let causes = point.iter().filter_map(|record| record.standing.cause.clone());
    [
        title(format!("{workload}; {}", setting(run, &point[0]))),
        Block::Table(tables::leading(point)),
        Block::List(causes.take(1).chain(tables::doubts(run, point)).collect()),
    ]
}

/// Every count and every cause of one `point`.
fn details(run: &Run, point: &[Record]) -> Vec<Block> {
    let first = &point[0];
    let (cpus, node) = (format_cpus(&first.cpus), format::memory_node(first));
    let place =
        format!("{}, {}: CPUs {cpus}, memory on node {node}", first.suite(), setting(run, first));
    let causes = point.iter().filter_map(|record| record.standing.cause.clone());
    let notes: Vec<_> = causes.chain(tables::doubts(run, point)).collect();
    let tables = tables::all(run, point).into_iter().map(Block::Table);
    [title(place)]
        .into_iter()
        .chain(tables)
        .chain((!notes.is_empty()).then_some(Block::List(notes)))
        .collect()
}
