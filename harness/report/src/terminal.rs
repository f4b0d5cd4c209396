//! Plain, aligned text that survives being pasted into a mail.

use super::advice::Guide;
use super::document::{Block, TextLayout};
use super::format::{self, counted};
use super::latency;
use super::table::{Column, Table};
use super::text_table::{WIDEST_TABLE, WIDTH, table};
use super::{document, outline, overview};
use contend_results::input::format_cpus;
use contend_results::{CoreLatency, Record, Run};

/// `text` after `label`, wrapped.
pub fn paragraph(label: &str, text: &str) -> String {
    let indent = " ".repeat(label.len().min(2));
    textwrap::fill(
        &format!("{label}{}", format::printable(text)),
        textwrap::Options::new(WIDTH).subsequent_indent(&indent).break_words(false),
    )
}

/// The machine and the build, which a command prints first.
pub fn heading(run: &Run) -> String {
    overview::host(run).join("\n") + "\n"
}

/// `blocks` as standard output shows them: in colour if it is a terminal, and `NO_COLOR` is not set.
pub fn show(blocks: &[Block]) -> String {
    show_on(&std::io::stdout(), blocks)
}

/// `blocks` as `stream` shows them.
pub fn show_on(stream: &impl anstream::stream::RawStream, blocks: &[Block]) -> String {
    let colour = anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never;
    document::text(blocks, TextLayout { width: WIDEST_TABLE, colour })
}

/// The tables of one point of the model, which are printed as it goes.
pub fn modelled_point(run: &Run, records: &[Record]) -> String {
    show(&outline::point(&Guide::new(run), records)) + "\n"
}

/// What is printed after the model's last point.
pub fn modelled_conclusion(run: &Run) -> String {
    show(&outline::model_screen(&Guide::new(run))) + "\n"
}

/// What is printed after the last point: the answer, after every table if it is to be `verbose`.
pub fn conclusion(run: &Run, verbose: bool) -> String {
    let outline = if verbose { outline::verbose_screen } else { outline::screen };
    show(&outline(&Guide::new(run)))
}

/// The answer of `run`, as standard error shows it.
pub fn conclusion_on_stderr(run: &Run) -> String {
    show_on(&std::io::stderr(), &outline::screen(&Guide::new(run)))
}

fn warnings(run: &Run) -> impl Iterator<Item = String> {
    run.warnings.iter().map(|warning| paragraph("Warning: ", warning))
}

/// The core-to-core matrix.
pub fn core_latency(measured: &CoreLatency) -> String {
    let node = format::known(measured.memory_node, |node| node.to_string());
    format!(
        "The lines are in memory on node {node}.\n\n{}\n\n{}\n",
        table(&latency::classes(measured)),
        table(&latency::matrix(measured))
    )
}

/// A dry run.
pub fn plan(run: &Run) -> String {
    let mut parts = vec![overview::machine(run)];
    for sweep in overview::sweeps(run) {
        let mut points = Table::new([
            Column::figures("threads"),
            Column::words("placement"),
            Column::figures("node"),
            Column::words("CPUs"),
        ]);
        for record in sweep.points.iter().map(|point| &point[0]) {
            let placements =
                [std::slice::from_ref(&record.placement), &record.same_placements].concat();
            let node = format::memory_node(record);
            points.push([
                record.threads.to_string(),
                placements.join(" = "),
                node,
                format_cpus(&record.cpus),
            ]);
        }
        let names: Vec<_> = sweep.points[0].iter().map(Record::name).collect();
        let heading =
            paragraph("", &format!("{} ({}): {}", sweep.suite, sweep.workload, names.join(", ")));
        parts.push(format!("{heading}\n{}", table(&points)));
    }
    parts.extend(warnings(run));
    if !run.left_out.is_empty() {
        parts.push(format!(
            "The deadline will probably leave out {} more.",
            counted(run.left_out.len(), "point")
        ));
    }
    let (points, time) =
        (counted(run.points().count(), "point"), format::seconds(run.estimated_seconds));
    parts.push(match run.until_settled {
        true => format!("{points}, each until it is settled: up to about {time}."),
        false => format!("{points} of {}: about {time}.", counted(run.rounds, "round")),
    });
    parts.join("\n\n")
}
