//! A report as a list of blocks, and its plain text and Markdown.

use super::table::Table;
use super::text_table;
use serde::Serialize;

/// A part of a report.
#[derive(Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Block {
    Heading(String),
    Text(String),
    List(Vec<String>),
    Table(Table),
}

/// No line is longer than `width`: a table that would be is cut into several.
pub fn text(blocks: &[Block], width: usize) -> String {
    let fill = |text: &str, first, rest| {
        textwrap::fill(
            text,
            textwrap::Options::new(width.min(text_table::WIDTH))
                .initial_indent(first)
                .subsequent_indent(rest),
        )
    };
    let render = |block: &Block| match block {
        Block::Heading(title) => {
            let title = fill(title, "", "");
            format!(
                "{title}\n{}",
                "-".repeat(title.lines().map(|line| line.chars().count()).max().unwrap_or(0))
            )
        }
        Block::Text(text) => fill(text, "", ""),
        Block::List(items) => {
            items.iter().map(|item| fill(item, "- ", "  ")).collect::<Vec<_>>().join("\n")
        }
        Block::Table(table) => table
            .split(width)
            .iter()
            .map(|part| text_table::table_within(part, Some(width)))
            .collect::<Vec<_>>()
            .join("\n\n"),
    };
    join(blocks.iter().map(render))
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Keeps `text` from being read as Markdown or HTML. An underscore inside a word is neither.
fn escape(text: &str) -> String {
    let (mut escaped, characters) = (String::new(), text.chars().collect::<Vec<_>>());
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
            '\n' | '\r' => escaped.push(' '),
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
        Block::Text(text) => escape(text),
        Block::List(items) => {
            items.iter().map(|item| format!("- {}", escape(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Table(Table { columns, rows }) => {
            let headings = columns.iter().map(|column| escape(&column.heading)).collect();
            let rules = columns
                .iter()
                .map(|column| if column.numeric { "--:" } else { "---" }.into())
                .collect();
            let body = rows.iter().map(|row| {
                let mut cells: Vec<_> = row.cells.iter().map(|cell| escape(cell)).collect();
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
    join(blocks.iter().map(render))
}
