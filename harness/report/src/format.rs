//! The values in results, as text.

mod placement;

use contend_results::input::format_duration;
use contend_results::{CONTROL_SUFFIX, Record, Run, Source, Status, Value, Verdict};
use std::collections::BTreeSet;

pub use contend_results::name_of;
pub use contend_results::units::{nanoseconds, percent, quantity, ratio, whole_nanoseconds};
pub use placement::{Span, placement};

/// What stands for a figure that could not be measured.
pub const UNKNOWN: &str = "n/a";

/// `value` by `format`, or [`UNKNOWN`].
pub fn known<T>(value: Option<T>, format: impl Fn(T) -> String) -> String {
    value.map_or(UNKNOWN.into(), format)
}

/// `low-high`.
pub fn interval(low: Option<f64>, high: Option<f64>, format: impl Fn(f64) -> String) -> String {
    known(low.zip(high), |(low, high)| format!("{}-{}", format(low), format(high)))
}

/// A span of a person's time: `45 s`, `3 min 20 s`, `2 h 5 min`.
pub fn seconds(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        s @ ..120 => format!("{s} s"),
        s @ ..3600 => format!("{} min {} s", s / 60, s % 60),
        s => format!("{} h {} min", s / 3600, s % 3600 / 60),
    }
}

/// `1 thread`, `2 threads`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

/// `text`, as it would start a sentence.
pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// `60±12ns`, with no more digits than the margin leaves meaningful.
pub fn with_margin(ns: f64, margin_ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| ns.max(margin_ns) >= scale).unwrap_or((1.0, "ns"));
    let (value, margin) = (ns / scale, margin_ns / scale);
    let decimals = [3.0, 0.3].iter().filter(|&&limit| margin < limit).count();
    let margin = margin.max(0.01);
    format!("{value:.decimals$}±{margin:.decimals$}{unit}")
}

/// Whether `record` is the control that takes no lock at all.
pub fn is_unlocked(record: &Record) -> bool {
    record.control && !record.id.ends_with(CONTROL_SUFFIX) && !record.is_remedy()
}

/// The name of `record`, with a word of warning if it is not like the others of its suite.
pub fn label(record: &Record) -> String {
    match record.name() {
        name if is_unlocked(record) => format!("{name} (no lock)"),
        name if record.weaker_contract.is_some() => format!("{name} (weaker)"),
        name => name.into(),
    }
}

/// What a reader must know of `record` before setting it against the others of its `point`.
pub fn note(run: &Run, record: &Record, point: &[Record]) -> Option<String> {
    if is_unlocked(record) {
        Some("no lock and nothing shared: a yardstick, not a choice".into())
    } else if let Some(caveat) = record.weaker_contract.as_ref() {
        Some(format!("weaker: {caveat}"))
    } else if record.id == point[0].id && record.source == Source::Measured {
        Some(format!(
            "baseline: {}",
            run.suites.get(record.suite())?.contenders.get(record.name())?
        ))
    } else {
        None
    }
}

/// The longest of `waits`, after a `>` if the end of its slice cut it short.
pub fn longest_wait(waits: Option<contend_results::Percentiles>) -> String {
    known(waits, |waits| {
        format!("{}{}", if waits.max_cut_short { ">" } else { "" }, whole_nanoseconds(waits.max))
    })
}

/// The threads or clients of `record`: `2 threads`, `8 threads on 2 CPUs`.
pub fn threads(run: &Run, record: &Record) -> String {
    if run.suites.get(record.suite()).is_some_and(|notes| notes.real_server) {
        counted(record.threads, "client")
    } else if record.is_crowded() {
        format!("{} threads on {}", record.threads, counted(record.cpu_count(), "CPU"))
    } else {
        counted(record.threads, "thread")
    }
}

/// `1 thread`, `2, 4 and 8 threads`.
pub fn thread_counts(counts: BTreeSet<usize>) -> String {
    let counts: Vec<_> = counts.iter().map(usize::to_string).collect();
    format!("{} thread{}", listed(&counts), if counts == ["1"] { "" } else { "s" })
}

/// The NUMA node that holds the shared state of `record`: its number, or `all`.
pub fn memory_node(record: &Record) -> String {
    match record.params.is_interleaved() {
        true => "all".into(),
        false => known(record.memory_node, |node| node.to_string()),
    }
}

/// `memory on node 1`, unless over half of `all` have the node of `record`.
pub fn unusual_node<'a>(record: &Record, all: impl Iterator<Item = &'a Record>) -> Option<String> {
    let (same, other): (Vec<_>, Vec<_>) =
        all.partition(|one| one.memory_node == record.memory_node);
    (same.len() <= other.len()).then(|| format!("memory on node {}", memory_node(record)))
}

/// `mutex/x stalled: why`, if `record` has no figures.
pub fn failure(record: &Record) -> Option<String> {
    Some(format!("{} {}: {}", record.id, status(record), record.reason.as_ref()?))
}

pub fn status(record: &Record) -> &'static str {
    match record.status {
        Status::Ok => "ok",
        Status::Failed => "failed",
        Status::Stalled => "stalled",
        Status::Planned => "planned",
        Status::Unmodelled => "cannot be modelled",
    }
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Faster => "faster",
        Verdict::Slower => "slower",
        Verdict::Same => "same",
        Verdict::Unclear => "unclear",
    }
}

/// Each parameter's name, and its value as it would be typed.
pub fn params<'a>(run: &Run, record: &'a Record) -> Vec<(&'a str, String)> {
    let unit = |name: &str| run.suites.get(record.suite())?.units.get(name).map(String::as_str);
    let text = |name: &str, value: &Value| match (value, unit(name)) {
        _ if record.shapes.contains_key(name) => record.shapes[name].clone(),
        (Value::Number(ns), Some("ns")) => format_duration(*ns),
        (Value::Number(number), unit) => format!("{number}{}", unit.unwrap_or_default()),
        (Value::Word(word), _) => word.clone(),
    };
    record.params.0.iter().map(|(name, value)| (name.as_str(), text(name, value))).collect()
}

/// `hold 50ns, think 200ns`.
pub fn workload(run: &Run, record: &Record) -> String {
    params(run, record)
        .iter()
        .map(|(name, value)| format!("{name} {value}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Whether `c` would move the cursor, or change the look or the order of the text around it.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with each control character spelled out, as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { spelled.extend(c.escape_default()) } else { spelled.push(c) }
    }
    spelled
}

/// A command line that a shell will split back into `words`.
pub fn shell_words(words: &[String]) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=/.,:%@".contains(c);
    let quote = |word: &String| {
        if !word.is_empty() && word.chars().all(plain) {
            word.clone()
        } else if word.contains(is_unprintable) {
            format!("$'{}'", word.as_bytes().escape_ascii())
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_margin_decides_how_many_digits_are_shown() {
        let pairs = [(60.4, 12.2), (28.51, 0.52), (1783.0, 3011.0), (2.92e6, 53e3)];
        assert_eq!(
            pairs.map(|(ns, margin)| with_margin(ns, margin)),
            ["60±12ns", "28.5±0.5ns", "2±3us", "2.92±0.05ms"]
        );
    }

    #[test]
    fn commands_are_quoted_for_the_shell() {
        let words =
            ["contend", "mutex/*", "1, 2", "it's", "$(x)", "", "a\n\x1b'"].map(String::from);
        assert_eq!(
            shell_words(&words),
            r"contend 'mutex/*' '1, 2' 'it'\''s' '$(x)' '' $'a\n\x1b\''"
        );
    }
}
