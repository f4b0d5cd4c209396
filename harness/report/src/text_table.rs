//! Tables as plain, aligned text.

use super::table::{Row, Table};
use comfy_table::{CellAlignment, presets};

/// Prose is wrapped at this width.
pub const WIDTH: usize = 100;
/// Where a table is cut even for a terminal.
pub const WIDEST_TABLE: usize = 160;

/// Lays out `table`, with a star before each starred row.
pub fn table(table: &Table) -> String {
    table_within(table, None, false)
}

/// Lays out `table` as [`table()`] does, wrapping cells if it would pass `width`.
pub fn table_within(table: &Table, width: Option<usize>, colour: bool) -> String {
    let mut laid_out = comfy_table::Table::new();
    if let Some(width) = width {
        // The last column's padding is trimmed.
        laid_out
            .set_content_arrangement(comfy_table::ContentArrangement::Dynamic)
            .set_width(width as u16 + 2);
    }
    laid_out.load_style(presets::NOTHING);
    let headings = table.columns.iter().map(|column| column.heading.as_str());
    laid_out.add_row([""].into_iter().chain(headings));
    for row in &table.rows {
        let star = if row.starred { "*" } else { " " }.to_owned();
        laid_out.add_row([star].into_iter().chain(row.cells.iter().cloned()));
    }
    for (index, column) in laid_out.column_iter_mut().enumerate() {
        column.set_padding((0, if index == 0 { 1 } else { 2 }));
        if table.columns.get(index.wrapping_sub(1)).is_some_and(|column| column.numeric) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let mut text = laid_out.trim_fmt();
    // Colour comes last, since its codes take no width. A table with wrapped cells goes without.
    if colour && text.lines().count() == table.rows.len() + 1 {
        let (heading, rows) = text.split_once('\n').unwrap_or((&text, ""));
        let rows = rows.lines().zip(&table.rows).map(|(line, row)| painted(line, row));
        text = [heading.to_owned()].into_iter().chain(rows).collect::<Vec<_>>().join("\n");
    }
    text
}

/// The laid-out `line` of `row`, with each cell in its tone.
fn painted(mut line: &str, row: &Row) -> String {
    let mut done = String::new();
    for (cell, tone) in row.cells.iter().map(|cell| cell.trim()).zip(&row.tones) {
        if let Some((before, after)) = line.split_once(cell) {
            done += &(before.to_owned() + &tone.paint(cell, true));
            line = after;
        }
    }
    done + line
}
