//! A table of text, before it is given a format.

use super::format::{UNKNOWN, printable};
use super::tone::Tone;
use serde::Serialize;

/// Columns and rows.
#[derive(Clone, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

/// A heading, and how to align what is under it.
#[derive(Clone, Serialize)]
pub struct Column {
    pub heading: String,
    pub numeric: bool,
}

/// One cell for each column.
#[derive(Clone, Serialize)]
pub struct Row {
    /// Whether it stands out, as the advice does.
    pub starred: bool,
    pub cells: Vec<String>,
    /// One for each cell.
    pub tones: Vec<Tone>,
    /// What a reader must know of the row's subject.
    pub note: Option<String>,
}

impl Column {
    /// Aligned left.
    pub fn words(heading: &str) -> Self {
        Column { heading: printable(heading), numeric: false }
    }

    /// Aligned right.
    pub fn figures(heading: &str) -> Self {
        Column { heading: printable(heading), numeric: true }
    }
}

impl Row {
    /// Gives the cell in column number `index` its `tone`.
    pub fn tone(&mut self, index: usize, tone: Tone) -> &mut Self {
        self.tones[index] = tone;
        self
    }

    /// Adds a `note` to any that the row has.
    pub fn annotate(&mut self, note: Option<String>) {
        let all = self.note.take().into_iter().chain(note.as_deref().map(printable));
        self.note = all.reduce(|first, second| format!("{first}; {second}"));
    }
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Table { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Adds a row, with blanks for any cells that it lacks.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) -> &mut Row {
        self.push_toned(cells.into_iter().map(|cell| (cell, Tone::Plain)))
    }

    /// Adds a row of cells with their tones, and blanks for any that it lacks.
    pub fn push_toned(&mut self, cells: impl IntoIterator<Item = (String, Tone)>) -> &mut Row {
        let cells = cells.into_iter().map(|(cell, tone)| (printable(&cell), tone));
        let blanks = std::iter::repeat((String::new(), Tone::Plain));
        let (cells, tones) = cells.chain(blanks).take(self.columns.len()).unzip();
        self.rows.push(Row { starred: false, cells, tones, note: None });
        self.rows.last_mut().expect("a row was just added")
    }

    /// This table, with its rows' notes in a last column if there are any.
    pub fn with_notes_as_column(&self) -> Table {
        let mut table = self.clone();
        if self.rows.iter().any(|row| row.note.is_some()) {
            table.columns.push(Column::words(""));
            for row in &mut table.rows {
                row.cells.push(row.note.take().unwrap_or_default());
                row.tones.push(Tone::Muted);
            }
        }
        table
    }

    /// The characters that column number `index` takes in plain text, with its padding.
    fn needs(&self, index: usize) -> usize {
        let cells =
            self.rows.iter().map(|row| &row.cells[index]).chain([&self.columns[index].heading]);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0) + 2
    }

    /// Tables of about `width` at most, and footnotes. One that is too wide has its
    /// notes as footnotes, and is cut into several, which each repeat the first column.
    pub fn fitted(&self, width: usize) -> (Vec<Table>, Vec<String>) {
        /// Notes go beside their rows only up to this width, since prose does not pass it either.
        const WIDEST_WITH_NOTES: usize = 100;
        let whole = self.with_notes_as_column();
        let has_notes = whole.columns.len() > self.columns.len();
        let needed = (0..whole.columns.len()).map(|index| whole.needs(index)).sum::<usize>();
        if needed <= width && (!has_notes || needed <= WIDEST_WITH_NOTES) {
            return (vec![whole], Vec::new());
        }
        let (mut parts, mut used) = (vec![vec![0]], self.needs(0));
        for index in 1..self.columns.len() {
            if used + self.needs(index) > width && index > 1 {
                parts.push(vec![0]);
                used = self.needs(0);
            }
            used += self.needs(index);
            parts.last_mut().into_iter().for_each(|part| part.push(index));
        }
        let part = |indexes: Vec<usize>| {
            let row = |row: &Row| Row {
                starred: row.starred,
                cells: indexes.iter().map(|&index| row.cells[index].clone()).collect(),
                tones: indexes.iter().map(|&index| row.tones[index]).collect(),
                note: None,
            };
            let columns = indexes.iter().map(|&index| self.columns[index].clone()).collect();
            Table { columns, rows: self.rows.iter().map(row).collect() }
        };
        let footnote = |row: &Row| Some(format!("({}) {}", row.cells[0], row.note.as_ref()?));
        (parts.into_iter().map(part).collect(), self.rows.iter().filter_map(footnote).collect())
    }

    pub fn has_figures(&self) -> bool {
        self.columns.len() > 1 && !self.rows.is_empty()
    }

    /// Without the columns that have nothing to say in any row.
    pub fn without_unknowns(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| ["", UNKNOWN].contains(&row.cells[index].as_str())) {
                self.columns.remove(index);
                self.rows
                    .iter_mut()
                    .for_each(|row| _ = (row.cells.remove(index), row.tones.remove(index)));
            }
        }
        self
    }
}
