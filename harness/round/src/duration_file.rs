//! Reads a file of durations, one a line.
//!
//! A bare number needs its unit. Give it after the path, as in `@holds.txt:us`, which overrides the
//! file; or in the header; or on each line, as in `120ns`. The header is the last line of text
//! above the numbers. A comment, which begins with `# `, is the header only if there is no other
//! text. Its unit counts only in brackets or at its end, as in `wait (ms)`, `hold_us` and `time in
//! us`.
//!
//! The text is UTF-8, or UTF-16 with a byte-order mark. A spreadsheet may save `µs` in another
//! encoding, and the unit must then follow the path. Title lines, comments, blank lines, quotes,
//! CRLF, and the rules and row count that `psql` prints are all accepted. A second column, a
//! decimal comma or a value such as `NaN` is refused, with its line.

use contend_results::input::{format_duration, parse_duration, unit_ns};
use contend_results::{Error, Result, files, limits, refuse};

/// What a spreadsheet or a script leaves around a value.
fn is_packaging(c: char) -> bool {
    c.is_whitespace() || "\"';,|".contains(c)
}

/// The durations, in nanoseconds, of the file that `reference` names as `PATH` or `PATH:UNIT`.
pub(super) fn read(reference: &str) -> Result<Vec<f64>> {
    let (path, unit) = match reference.rsplit_once(':') {
        Some((path, unit)) if unit_ns(unit).is_some() => (path, Some(unit)),
        _ => (reference, None),
    };
    let refusal = |why: String| Error::Input(format!("'{path}' {why}"));
    let text = files::read_text(path.as_ref(), limits::DURATION_FILE_BYTES).map_err(refusal)?;
    parse(&String::from_utf8_lossy(&text), unit).map_err(|error| refusal(error.to_string()))
}

/// The unit that a `header` states beyond doubt: in brackets, as in `wait (ms)`, or at its end, as
/// in `hold_us`, `hold us` and `time in us`. A title's word is none, so `MS SQL waits` has no unit.
fn unit_in(header: &str) -> Option<&str> {
    // What is left of a character that an encoding lacks belongs to its word: `?s` is not `s`.
    let is_in_word =
        |c: char| c.is_alphanumeric() || c == '?' || !c.is_ascii() && !c.is_whitespace();
    let words: Vec<_> = (header.split(|c| !is_in_word(c) && !"'/".contains(c)))
        .filter(|word| !word.is_empty())
        .collect();
    let mut units = words.iter().filter(|word| unit_ns(word).is_some());
    let unit = *units.next().filter(|_| units.next().is_none())?;
    let is_bracketed =
        [format!("({unit})"), format!("[{unit}]")].iter().any(|form| header.contains(form));
    let is_suffix = match words[..] {
        [.., last] if last != unit => false,
        [.., before, _] if before == "per" || before.parse::<f64>().is_ok() => false,
        [_] | [.., "in", _] => true,
        [_, _] if unit != unit.to_uppercase() => true,
        _ => header.ends_with(&format!("_{unit}")),
    };
    (is_bracketed || is_suffix).then_some(unit)
}

/// Whether `line` is what a database's client draws around a table: a rule, or `(2 rows)`.
fn is_frame(line: &str) -> bool {
    let is_rule = line.len() > 2 && line.chars().all(|c| "-+=:".contains(c));
    let counted = line.strip_prefix('(').and_then(|rest| rest.split_once(" row"));
    is_rule || counted.is_some_and(|(count, _)| count.parse::<u64>().is_ok())
}

/// Whether a line before the first duration is a title or a header, and not a damaged value such as
/// a spreadsheet's `#DIV/0!`.
fn is_heading(line: &str) -> bool {
    let bare = line.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_value = line.starts_with(|c: char| "+-.0123456789".contains(c))
        || bare.parse::<f64>().is_ok()
        || parse_duration(bare).is_ok()
        || ["n/a", "na", "null"].contains(&bare.to_lowercase().as_str())
        || line.starts_with('#') && line.ends_with(['!', '?']);
    !is_value
}

/// The durations in `text`. Bare numbers are in the `stated` unit, or else in that of the header,
/// which is the last heading above them or, with no heading, the last comment.
fn parse(text: &str, stated: Option<&str>) -> Result<Vec<f64>> {
    let (mut durations, mut header_unit, mut has_heading) = (Vec::new(), None, false);
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let value = line.trim_matches(is_packaging);
        if value.is_empty() || is_frame(value) {
            continue;
        } else if let Some(comment) = value.strip_prefix("# ") {
            // numpy writes its header as a comment.
            if durations.is_empty() && !has_heading {
                header_unit = unit_in(comment);
            }
            continue;
        } else if durations.is_empty() && is_heading(value) {
            (header_unit, has_heading) = (unit_in(value), true);
            continue;
        }
        let ns = duration(value, stated.or(header_unit)).map_err(|error| {
            let error: String = error.to_string().chars().take(300).collect();
            Error::Input(format!("line {number}: {error}"))
        })?;
        durations.push(ns);
    }
    if durations.is_empty() {
        refuse!("has no durations; it should have one a line, such as 120ns");
    }
    Ok(durations)
}

fn duration(value: &str, unit: Option<&str>) -> Result<f64> {
    if value.contains([',', ';', '\t']) {
        refuse!(
            "'{value}' should be one duration: one column, with a decimal point and no thousands separator"
        );
    }
    let ns = match (value.parse::<f64>(), unit.and_then(unit_ns)) {
        (Ok(number), Some(scale)) if number >= 0.0 => number * scale,
        (Ok(number), None) if number > 0.0 => {
            refuse!(
                "'{value}' has no unit that is beyond doubt: state it after the path, as in \
                 @FILE:us, or in a plain header such as hold_us"
            )
        }
        _ => parse_duration(value)?,
    };
    if ns > limits::DURATION_NS {
        refuse!("'{value}' is over the limit of {}", format_duration(limits::DURATION_NS));
    }
    Ok(ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_people_save_them() {
        for (text, unit) in [
            ("100ns\n1.5us\n", None),
            ("hold\r\n\r\n100 ns\r\n1.5 µs\r\n", None),
            ("Bob's trace\n# of Tuesday\n\"hold (us)\";\n\"0.1\";\n1.5;", None),
            ("hold_ns\r100\r1.5us\r", None),
            ("Microseconds\n0.1\n1.5E+00", Some("us")),
            ("100\n1500", Some("ns")),
            ("hold_ms\n100\n1500", Some("ns")),
            ("hold (\u{fffd}s)\r\n0.1\r\n1.5\r\n", Some("us")),
            ("Holds in a 10 s run\nhold_us\n0.1\n1.5\n", None),
            ("Waits (ms)\ntime in us\n# of Tuesday\n0.1\n1.5\n", None),
            ("hold_us\n# converted from timestamps in ns\n0.1\n1.5\n", None),
            ("# bucket width (us)\nhold_ns\n# bucket width (us)\n100\n1500\n", None),
            ("# hold_us\n1.000000e-01\n1.500000e+00\n", None),
            (" hold_us \n---------\n     0.1\n     1.5\n(2 rows)\n\n", None),
            ("+---------+\n| HOLD_NS |\n+---------+\n|  100 |\n| 1500 |\n+---------+\n", None),
        ] {
            assert_eq!(parse(text, unit).unwrap(), [100.0, 1500.0], "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_by_its_line() {
        for (text, unit, cause) in [
            ("hold\n0\n100\n", None, "line 3: '100' has no unit"),
            ("ns or us\n100\n", None, "has no unit"),
            ("hold (\u{fffd}s)\n0.12\n", None, "@FILE:us"),
            ("hold (?s)\n0.12\n", None, "has no unit"),
            ("# Waits US\n5\n", None, "has no unit"),
            ("hold\n# bucket width (us)\n5\n", None, "has no unit"),
            ("Export of MS SQL waits\n100\n", None, "has no unit"),
            ("Holds of 10 s\n0.1\n", None, "has no unit"),
            ("A run (s)\nhold\n0.1\n", None, "has no unit"),
            ("ops/s\n0.1\n", None, "has no unit"),
            ("ops_per_sec\n0.1\n", None, "has no unit"),
            ("1us\r\n1,5us\r\n", None, "line 2: '1,5us' should be one duration"),
            ("1us\nn/a\n", None, "line 2: 'n/a' is not a duration"),
            ("-5\n", Some("us"), "line 1: '-5' is not a duration"),
            ("5\nNaN\n", Some("us"), "line 2: 'NaN' is not a duration"),
            ("hold_us\n#DIV/0!\n5\n", None, "line 2: '#DIV/0!' is not a duration"),
            ("NaN\n5\n", Some("us"), "line 1: 'NaN' is not a duration"),
            ("<1us\n2us\n", None, "line 1: '<1us' is not a duration"),
            ("#N/A\n2us\n", None, "line 1: '#N/A' is not a duration"),
            ("2s\n", None, "over the limit of 1s"),
            ("hold\n\n", None, "no durations"),
        ] {
            let message = parse(text, unit).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn the_unit_may_follow_the_path() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}2\r\n").unwrap();
        assert_eq!(read(&format!("{}:ms", file.path().display())).unwrap(), [2e6]);
    }
}
