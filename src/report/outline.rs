//! What a report says, and in what order, whatever its format.

use super::document::Block;
use super::format::{self, counted, known, shell_words};
use super::overview::{self, LEGEND};
use super::point::{PointView, failure, of_postgres};
use super::table::{Column, Table};
use super::{answer, goal, load, traffic};
use contend_harness::input::distinct;
use contend_harness::results::{Record, Run, Source};

/// For each sweep: what to use, and what that risks.
pub fn answers(run: &Run) -> Vec<Block> {
    let mut blocks = Vec::new();
    for sweep in overview::sweeps(run) {
        blocks.push(Block::Heading(format!("{} ({})", sweep.suite, sweep.workload)));
        if !sweep.modelled() {
            blocks.push(Block::Table(answer::advice(&sweep)));
        }
        if sweep.modelled() || of_postgres(run, sweep.suite) {
            blocks.push(Block::Table(sweep.percentages()));
        } else if sweep.points.len() > 1 {
            blocks.extend(
                Some(answer::worst_cases(&sweep)).filter(Table::has_figures).map(Block::Table),
            );
        }
        blocks.extend(
            sweep
                .published
                .and_then(overview::published)
                .into_iter()
                .flat_map(|(label, table)| [Block::Text(label), Block::Table(table)]),
        );
    }
    for curve in load::curves(run) {
        blocks.extend([
            Block::Heading(format!("Latency against load: {}", curve.title)),
            Block::Table(curve.table()),
            Block::Text(load::CURVE_LEGEND.into()),
        ]);
    }
    blocks.extend(has(run, Source::Measured).then(|| Block::Text(answer::noise_floor(run))));
    blocks
}

fn has(run: &Run, source: Source) -> bool {
    run.results.iter().any(|record| record.source == source)
}

/// How to read the tables.
pub fn legends(run: &Run) -> impl Iterator<Item = &'static str> {
    [(Source::Measured, LEGEND), (Source::Model, traffic::LEGEND)]
        .into_iter()
        .filter(|&(source, _)| has(run, source))
        .map(|(_, legend)| legend)
}

/// What must be known before trusting the figures.
pub fn cautions(run: &Run) -> Vec<String> {
    let incomplete = (!run.complete).then(|| {
        format!(
            "The run is incomplete; it has results at {}.",
            counted(run.points().count(), "point")
        )
    });
    incomplete
        .into_iter()
        .chain(distinct(run.results.iter().filter_map(failure)))
        .chain(run.warnings.clone())
        .collect()
}

/// Events, legends and warnings.
pub fn closing(run: &Run) -> Vec<Block> {
    let mut blocks: Vec<_> = Some(overview::events(run))
        .filter(Table::has_figures)
        .map(Block::Table)
        .into_iter()
        .collect();
    blocks.extend(legends(run).map(|legend| Block::Text(legend.into())));
    blocks.extend(
        Some(cautions(run))
            .filter(|all| !all.is_empty())
            .into_iter()
            .flat_map(|all| [Block::Heading("Warnings".into()), Block::List(all)]),
    );
    blocks
}

/// The whole of each run, after the hosts side by side if there are several.
pub fn everything(runs: &[Run]) -> Vec<Block> {
    let mut blocks = side_by_side(runs);
    for (run, number) in runs.iter().zip(1..) {
        blocks.push(Block::Heading(if runs.len() > 1 {
            format!("Run {number}")
        } else {
            "contend".into()
        }));
        blocks.push(Block::List([overview::host(run), vec![shell_words(&run.command)]].concat()));
        blocks.extend(answers(run));
        for view in run.points().map(|records| PointView::new(run, records)) {
            blocks.extend([Block::Heading(view.title), Block::List(view.conditions)]);
            blocks.extend(
                view.tables
                    .into_iter()
                    .map(Block::Table)
                    .chain([Block::List([view.losers, view.caveats].concat())]),
            );
        }
        blocks.extend(
            run.latency.iter().map(|latency| Block::Table(super::latency::classes(latency))),
        );
        blocks.extend(closing(run));
    }
    blocks
}

/// For each measured point, a column of throughput and one of ratios for each run that has it.
pub fn side_by_side(runs: &[Run]) -> Vec<Block> {
    if runs.len() < 2 {
        return Vec::new();
    }
    let host = |(run, number): (&Run, usize)| {
        format!(
            "Run {number}: {}, {}",
            known(run.host.name.clone(), |name| name),
            overview::host(run)[0]
        )
    };
    let mut blocks = vec![
        Block::Heading("Side by side".into()),
        Block::List(runs.iter().zip(1..).map(host).collect()),
    ];
    let (mut titles, mut points) =
        (Vec::new(), std::collections::HashMap::<_, Vec<(usize, &[Record])>>::new());
    for (run, number) in runs.iter().zip(1..) {
        for point in run.points().filter(|point| point[0].source == Source::Measured) {
            let first = &point[0];
            let (threads, node) = (
                counted(first.threads, "thread"),
                known(first.memory_node, |node| node.to_string()),
            );
            let title = format!(
                "{}, {threads}, {}, node {node} ({})",
                first.suite(),
                first.placement,
                format::workload(run, first)
            );
            titles.extend((!points.contains_key(&title)).then(|| title.clone()));
            points.entry(title).or_default().push((number, point));
        }
    }
    for title in titles {
        let headings = points[&title].iter().flat_map(|(number, point)| {
            [format!("run {number} {}", goal::heading(&point[0])), "ratio".into()]
        });
        let mut table = Table::new(
            [Column::words("contender")]
                .into_iter()
                .chain(headings.map(|heading| Column::figures(&heading))),
        );
        for name in
            distinct(points[&title].iter().flat_map(|(_, point)| point.iter().map(Record::name)))
        {
            let cells = |(_, point): &(usize, &[Record])| {
                let Some(record) = point.iter().find(|record| record.name() == name) else {
                    return Default::default();
                };
                let rate = goal::figure(record);
                let [ratio, _, verdict] = super::point::versus(record, record.id == point[0].id);
                [
                    format!("{}{rate}", if record.standing.winner { "* " } else { "" }),
                    format!("{ratio} {verdict}").trim().into(),
                ]
            };
            table.push(
                false,
                [name.to_owned()].into_iter().chain(points[&title].iter().flat_map(cells)),
            );
        }
        blocks.extend([Block::Text(title), Block::Table(table)]);
    }
    blocks
}
