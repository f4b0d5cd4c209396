//! Plain, aligned text that survives being pasted into a mail.

use super::breakdown::PARTS;
use super::format::{self, counted};
use super::latency;
use super::point::PointView;
use super::table::{Column, Table};
use super::{document, outline, overview};
use comfy_table::{CellAlignment, presets};
use contend_harness::input::format_cpus;
use contend_harness::results::{CoreLatency, Record, Run};

/// Prose is wrapped at this width.
pub const WIDTH: usize = 100;
/// Where a table is cut even for a terminal.
pub const WIDEST_TABLE: usize = 160;

/// Lays out `table`, with a star before each starred row.
pub fn table(table: &Table) -> String {
    table_within(table, None)
}

/// Lays out `table` as [`table()`] does, wrapping cells if it would pass `width`.
pub fn table_within(table: &Table, width: Option<usize>) -> String {
    let mut laid_out = comfy_table::Table::new();
    if let Some(width) = width {
        // The last column's padding is trimmed.
        laid_out
            .set_content_arrangement(comfy_table::ContentArrangement::Dynamic)
            .set_width(width as u16 + 2);
    }
    laid_out.load_style(presets::NOTHING);
    let key = PARTS.map(|(name, mark)| format!("{mark}={name}")).join(" ");
    let key = table.rows.iter().any(|row| row.bar.is_some()).then_some(key);
    let headings = table.columns.iter().map(|column| column.heading.as_str());
    laid_out.add_row([""].into_iter().chain(headings));
    for row in &table.rows {
        let star = if row.starred { "*" } else { " " }.to_owned();
        laid_out
            .add_row([star].into_iter().chain(row.cells.iter().cloned()).chain(row.bar.map(bar)));
    }
    for (index, column) in laid_out.column_iter_mut().enumerate() {
        column.set_padding((0, if index == 0 { 1 } else { 2 }));
        if table.columns.get(index.wrapping_sub(1)).is_some_and(|column| column.numeric) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    laid_out.trim_fmt() + &key.map(|key| format!("\n  ({key})")).unwrap_or_default()
}

/// Each character stands for the part that covers its middle.
fn bar(shares: [f64; 6]) -> String {
    const LENGTH: u32 = 25;
    let mark_at = |position: u32| {
        let mut rest = (f64::from(position) + 0.5) / f64::from(LENGTH);
        let covering = shares.iter().position(|share| {
            rest -= share;
            rest < 0.0
        });
        covering.map_or(' ', |part| PARTS[part].1)
    };
    format!("|{}|", (0..LENGTH).map(mark_at).collect::<String>())
}

/// `text` after `label`, wrapped.
pub fn paragraph(label: &str, text: &str) -> String {
    let indent = " ".repeat(label.len().min(2));
    textwrap::fill(
        &format!("{label}{text}"),
        textwrap::Options::new(WIDTH).subsequent_indent(&indent).break_words(false),
    )
}

/// What is printed before the first point.
pub fn heading(run: &Run) -> String {
    overview::host(run).join("\n") + "\n"
}

/// The tables of one point.
pub fn point(run: &Run, records: &[Record]) -> String {
    let view = PointView::new(run, records);
    let mut parts = vec![format!("{}\n{}", view.title, view.conditions.join("\n"))];
    parts.extend(view.tables.iter().map(table));
    let losers: Vec<_> = view.losers.iter().map(|sentence| paragraph("- ", sentence)).collect();
    parts.extend((!losers.is_empty()).then(|| losers.join("\n")));
    parts.extend(view.caveats.iter().map(|caveat| paragraph("Note: ", caveat)));
    parts.extend(view.failures.iter().map(|failure| paragraph("! ", failure)));
    parts.join("\n\n") + "\n"
}

/// What is printed after the last point: the answer, failures and warnings.
pub fn conclusion(run: &Run) -> String {
    document::text(
        &[outline::answers(run), outline::closing(run)].into_iter().flatten().collect::<Vec<_>>(),
        WIDEST_TABLE,
    ) + "\n"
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
    let mut parts = vec![overview::host(run).swap_remove(0)];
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
            let node = format::known(record.memory_node, |node| node.to_string());
            points.push(
                false,
                [
                    record.threads.to_string(),
                    placements.join(" = "),
                    node,
                    format_cpus(&record.cpus),
                ],
            );
        }
        let names: Vec<_> = sweep.points[0].iter().map(Record::name).collect();
        let heading =
            paragraph("", &format!("{} ({}): {}", sweep.suite, sweep.workload, names.join(", ")));
        parts.push(format!("{heading}\n{}", table(&points)));
    }
    parts.extend(warnings(run));
    let (points, time) =
        (counted(run.points().count(), "point"), format::seconds(run.estimated_seconds));
    parts.push(match run.until_settled {
        true => format!("{points}, each until its verdicts are clear: up to about {time}."),
        false => format!("{points} of {}: about {time}.", counted(run.rounds, "round")),
    });
    parts.join("\n\n")
}
