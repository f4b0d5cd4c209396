//! Figures as text: three significant digits, in scaled units.

use contend_harness::Value;
use contend_harness::input::format_duration;
use contend_harness::results::{Record, Run, Status, Verdict};

/// What stands for a figure that could not be measured.
pub const UNKNOWN: &str = "n/a";

/// `value` by `format`, or [`UNKNOWN`].
pub fn known<T>(value: Option<T>, format: impl Fn(T) -> String) -> String {
    value.map_or(UNKNOWN.into(), format)
}

/// Three significant digits, so that a small value never reads as zero.
fn significant(value: f64) -> String {
    let rounded = round(value);
    let decimals = if rounded == 0.0 { 0.0 } else { 2.0 - rounded.abs().log10().floor() };
    format!("{rounded:.*}", decimals.max(0.0) as usize)
}

fn round(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

/// In the largest of `units`, each a thousand times the last, that leaves at least 1.
fn scaled(value: f64, units: &[&str]) -> String {
    let fits = |&step: &usize| round(value) >= 1000f64.powi(step as i32);
    let step = (1..units.len()).take_while(fits).last().unwrap_or(0);
    format!("{}{}", significant(value / 1000f64.powi(step as i32)), units[step])
}

/// A count or a rate: `12.3M`, `0.0412`, `3.1e-6`.
pub fn quantity(value: f64) -> String {
    if value > 0.0 && value < 0.001 {
        format!("{value:.1e}")
    } else {
        scaled(value, &["", "k", "M", "G", "T"])
    }
}

/// Nanoseconds: `51.2ns`, `1.20ms`.
pub fn nanoseconds(ns: f64) -> String {
    scaled(ns, &["ns", "us", "ms", "s"])
}

/// Whole nanoseconds, which have no decimals to show.
pub fn whole_nanoseconds(ns: u64) -> String {
    if ns < 1000 { format!("{ns}ns") } else { nanoseconds(ns as f64) }
}

/// A ratio, with a further digit just above 1, where verdicts are decided.
pub fn ratio(value: f64) -> String {
    match value {
        ..0.0001 => "<0.0001".into(),
        0.9995..1.0995 => format!("{value:.3}"),
        10_000.0.. => ">10000".into(),
        _ => significant(value),
    }
}

/// A share: `61%`.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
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

/// A command line that a shell will split back into `words`.
pub fn shell_words(words: &[String]) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+=/.,:%@".contains(c);
    let quote = |word: &String| match !word.is_empty() && word.chars().all(plain) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let values = [0.0, 0.000_003_1, 0.0412, 9.996, 999.4, 999.6, 12_345_678.0];
        assert_eq!(
            values.map(quantity),
            ["0", "3.1e-6", "0.0412", "10.0", "999", "1.00k", "12.3M"]
        );
        assert_eq!([51.23, 999_999.0, 5e12].map(nanoseconds), ["51.2ns", "1.00ms", "5000s"]);
        assert_eq!([0.987, 0.9999, 1.012, 1.25].map(ratio), ["0.987", "1.000", "1.012", "1.25"]);
        assert_eq!(interval(Some(1e-23), Some(1e19), ratio), "<0.0001->10000");
    }

    #[test]
    fn commands_are_quoted_for_the_shell() {
        let words = ["contend", "mutex/*", "1, 2", "it's", "$(x)", ""].map(String::from);
        assert_eq!(shell_words(&words), r"contend 'mutex/*' '1, 2' 'it'\''s' '$(x)' ''");
    }
}
