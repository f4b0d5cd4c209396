//! A report as a list of blocks, and its plain text and Markdown.

use super::format::printable;
use super::table::Table;
use super::text_table;
use super::tone::Tone;
use serde::Serialize;

/// A part of a report.
#[derive(Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Block {
    Heading(String),
    Text(String),
    /// Short paragraphs, with no blank line between them.
    Lines(Vec<Paragraph>),
    List(Vec<String>),
    Table(Table),
    /// Blocks that belong together, with no blank line between them.
    Group(Vec<Block>),
}

/// A short paragraph.
#[derive(Serialize)]
pub struct Paragraph {
    pub text: String,
    tone: Tone,
    /// The number of the point that has its evidence.
    point: Option<usize>,
    /// Whether its backticks are the user's own, and mark no code.
    verbatim: bool,
}

impl Paragraph {
    pub fn new(text: String, tone: Tone) -> Self {
        Paragraph { text, tone, point: None, verbatim: tone == Tone::Title }
    }

    /// This line, whose backticks are the user's own, as those of a title are.
    pub fn verbatim(self) -> Self {
        Paragraph { verbatim: true, ..self }
    }

    /// This line, with its evidence at `point`.
    pub fn at(self, point: usize) -> Self {
        Paragraph { point: Some(point), ..self }
    }
}

/// The limits of plain text.
#[derive(Clone, Copy)]
pub struct TextLayout {
    /// No line is longer than this: a table that would be is cut into several.
    pub width: usize,
    /// Whether to use a terminal's colours.
    pub colour: bool,
}

/// `blocks` as plain text.
pub fn text(blocks: &[Block], layout: TextLayout) -> String {
    join(blocks.iter().map(|block| block_text(block, layout)), "\n\n")
}

fn block_text(block: &Block, layout: TextLayout) -> String {
    let fill = |text: &str, first, rest| {
        let options = textwrap::Options::new(layout.width.min(text_table::WIDTH))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&printable(text), options.initial_indent(first).subsequent_indent(rest))
    };
    let line =
        |Paragraph { text, tone, .. }: &Paragraph| tone.paint(&fill(text, "", "  "), layout.colour);
    match block {
        Block::Heading(title) => {
            let title = fill(title, "", "");
            let rule =
                "-".repeat(title.lines().map(|line| line.chars().count()).max().unwrap_or(0));
            format!("{}\n{rule}", Tone::Title.paint(&title, layout.colour))
        }
        Block::Text(text) => fill(text, "", ""),
        Block::Lines(lines) => join(lines.iter().map(line), "\n"),
        Block::List(items) => join(items.iter().map(|item| fill(item, "- ", "  ")), "\n"),
        Block::Table(table) => {
            let (parts, footnotes) = table.fitted(layout.width);
            let laid_out = |part| text_table::table_within(part, Some(layout.width), layout.colour);
            let footnote =
                |note: &String| Tone::Muted.paint(&fill(note, "  ", "    "), layout.colour);
            let parts = join(parts.iter().map(laid_out), "\n\n");
            join([parts].into_iter().chain(footnotes.iter().map(footnote)), "\n")
        }
        Block::Group(blocks) => join(blocks.iter().map(|block| block_text(block, layout)), "\n"),
    }
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// `text` cut at its backticks, so that every second piece is code. It stays whole unless they pair up.
pub(crate) fn code_spans(text: &str) -> Vec<&str> {
    let pieces: Vec<_> = text.split('`').collect();
    if pieces.len() % 2 == 1 && !text.contains("``") { pieces } else { vec![text] }
}

/// `text` as Markdown, with its code as code.
fn prose(text: &str) -> String {
    let piece = |(index, piece)| {
        if index % 2 == 0 { escape(piece) } else { format!("`{}`", printable(piece)) }
    };
    code_spans(text).into_iter().enumerate().map(piece).collect()
}

/// Keeps `text` from being read as Markdown or HTML. An underscore inside a word is neither.
fn escape(text: &str) -> String {
    let (mut escaped, characters) = (String::new(), printable(text).chars().collect::<Vec<_>>());
    for (index, &c) in characters.iter().enumerate() {
        let in_word = || {
            [index.wrapping_sub(1), index + 1]
                .iter()
                .all(|&at| characters.get(at).is_some_and(|c| c.is_alphanumeric()))
        };
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '_' if in_word() => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// GitHub's Markdown.
pub fn markdown(blocks: &[Block]) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let render = |block: &Block| match block {
        Block::Heading(title) => format!("### {}", escape(title)),
        Block::Text(text) => prose(text),
        Block::Lines(lines) => {
            let heading = |line: &Paragraph| if line.tone == Tone::Title { "### " } else { "" };
            let text = |line: &Paragraph| {
                if line.verbatim { escape(&line.text) } else { prose(&line.text) }
            };
            join(lines.iter().map(|line| heading(line).to_owned() + &text(line)), "\n\n")
        }
        Block::Group(blocks) => markdown(blocks),
        Block::List(items) => {
            items.iter().map(|item| format!("- {}", prose(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Table(table) => {
            let Table { columns, rows } = table.with_notes_as_column();
            let headings = columns.iter().map(|column| escape(column.heading.trim())).collect();
            let rules = columns
                .iter()
                .map(|column| if column.numeric { "--:" } else { "---" }.into())
                .collect();
            let body = rows.iter().map(|row| {
                let mut cells: Vec<_> = row.cells.iter().map(|cell| escape(cell.trim())).collect();
                cells
                    .first_mut()
                    .filter(|_| row.starred)
                    .into_iter()
                    .for_each(|name| *name += " \\*");
                cells
            });
            [headings, rules].into_iter().chain(body).map(line).collect::<Vec<_>>().join("\n")
        }
    };
    join(blocks.iter().map(render), "\n\n")
}
