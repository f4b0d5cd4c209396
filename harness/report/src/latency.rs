//! The core-to-core matrix, as tables and as a heat map.

use super::format::{known, nanoseconds};
use super::table::{Column, Table};
use contend_results::CoreLatency;
use contend_results::input::format_cpus;
use serde::Serialize;

/// A row for each distance.
pub fn classes(latency: &CoreLatency) -> Table {
    let mut table = Table::new(
        [Column::words("one way")]
            .into_iter()
            .chain(["median", "least", "most", "pairs"].map(Column::figures)),
    );
    for (distance, class) in &latency.classes {
        let [median, min, max] = [class.median, class.min, class.max].map(nanoseconds);
        table.push([distance.words().into(), median, min, max, class.pairs.to_string()]);
    }
    table
}

/// Whole nanoseconds. A column is headed by the first CPU of its group.
pub fn matrix(latency: &CoreLatency) -> Table {
    let headings = latency
        .groups
        .iter()
        .map(|group| Column::figures(&format_cpus(&group[..group.len().min(1)])));
    let mut table = Table::new([Column::words("ns, CPUs")].into_iter().chain(headings));
    for (group, row) in latency.groups.iter().zip(&latency.matrix) {
        let cells = row.iter().map(|ns| ns.map_or("-".into(), |ns| format!("{ns:.0}")));
        table.push([format_cpus(group)].into_iter().chain(cells));
    }
    table
}

/// What the template draws.
#[derive(Serialize)]
pub struct HeatMap {
    classes: Table,
    /// The first CPU of each row and column.
    labels: Vec<String>,
    /// For each cell that was measured: its row, its column, its shade from 0 to 1, and what it says.
    cells: Vec<(usize, usize, f64, String)>,
    /// The latencies that the shades 0, a half and 1 stand for.
    scale: [String; 3],
}

impl HeatMap {
    pub fn new(latency: &CoreLatency) -> Self {
        let values = || latency.matrix.iter().flatten().flatten().copied();
        let most = values().reduce(f64::max);
        let mut cells = Vec::new();
        for (row, values) in latency.matrix.iter().enumerate() {
            for (column, ns) in
                values.iter().enumerate().filter_map(|(column, ns)| Some((column, (*ns)?)))
            {
                // From zero, so that a uniform machine does not look chequered.
                let shade = (100.0 * ns / most.unwrap_or(ns)).round() / 100.0;
                let [from, to] = [row, column].map(|index| format_cpus(&latency.groups[index]));
                cells.push((
                    row,
                    column,
                    shade,
                    format!("CPU {from} to {to}: {}", nanoseconds(ns)),
                ));
            }
        }
        HeatMap {
            classes: classes(latency),
            labels: latency
                .groups
                .iter()
                .map(|group| format_cpus(&group[..group.len().min(1)]))
                .collect(),
            cells,
            scale: [0.0, 0.5, 1.0].map(|shade| known(most, |ns| nanoseconds(shade * ns))),
        }
    }
}
