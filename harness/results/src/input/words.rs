//! Lists, counts and names, as people type them.

use crate::{Result, limits, refuse};

/// Parses a comma-separated list, ignoring spaces and a trailing comma.
pub fn parse_list<T>(text: &str, item: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    let text = text.trim();
    let items = text.strip_suffix(',').unwrap_or(text).split(',').map(str::trim);
    items
        .map(|one| match one {
            "" => refuse!("a value is missing in '{text}'"),
            _ if one != text && matches!(one.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'9', ..]) => {
                refuse!("'{one}' in '{text}' starts with 0; commas separate values, so write 1024, not 1,024")
            }
            _ => item(one),
        })
        .collect()
}

/// Parses a whole number, allowing `1_000` and `1e6`.
pub fn parse_count(text: &str) -> Result<u64> {
    let digits = text.trim().replace('_', "");
    match digits.parse::<f64>() {
        // The cast saturates, which leaves absurd sizes to the caller's limit.
        Ok(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
        _ => refuse!("'{text}' is not a whole number of 0 or more"),
    }
}

/// Parses a number of requests a second, such as `20000`, `20k` or `1.5M/s`.
pub fn parse_rate(text: &str) -> Result<f64> {
    let lower = text.to_lowercase().replace('_', "");
    let lower = lower.trim().trim_end_matches("/s").trim();
    let (digits, scale) = match (lower.strip_suffix('k'), lower.strip_suffix('m')) {
        (Some(digits), _) => (digits, 1e3),
        (_, Some(digits)) => (digits, 1e6),
        _ => (lower, 1.0),
    };
    // Rounded, so that 1.1k is 1100 and not 1100.0000000000002.
    match digits.trim().parse::<f64>().map(|number| (number * scale * 1e3).round() / 1e3) {
        Ok(rate) if limits::RATES.contains(&rate) => Ok(rate),
        _ => {
            refuse!("'{text}' is not a rate from 1 to 1000M requests a second, such as 500 or 20k")
        }
    }
}

/// Whether two names are equal but for case, and `-` against `_`.
pub fn same_name(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// The candidate that `typed` most resembles, if any is close enough to have been meant.
pub fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = fold(typed);
    let distance = |candidate: &str| match (typed.split_once('/'), candidate.split_once('/')) {
        // Each part is judged alone, or a long suite name would make any contender seem close.
        (Some(typed), Some(meant)) => Some(typos(typed.0, meant.0)? + typos(typed.1, meant.1)?),
        // People also leave the suite out: `tiket` is near `mutex/ticket`.
        (None, Some((suite, name))) => match typed.strip_prefix(suite) {
            // Or they join the two with another mark, as in `mutex-ticket`.
            Some(rest) if rest.starts_with(['-', ':', '.', ' ']) => typos(&rest[1..], name),
            _ => typos(&typed, name),
        },
        (None, None) => typos(&typed, candidate),
        (Some(_), None) => None,
    };
    let close = candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(&fold(candidate.as_ref()))?, candidate)));
    close.min_by_key(|&(distance, _)| distance).map(|(_, candidate)| candidate)
}

/// The edits that turn `typed` into `meant`, if there is at most one for every three letters.
fn typos(typed: &str, meant: &str) -> Option<usize> {
    let edits = strsim::osa_distance(typed, meant);
    (3 * edits <= typed.chars().count().min(meant.chars().count())).then_some(edits)
}

/// `items` without repeats, in the order of their first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_allow_spaces_and_a_trailing_comma() {
        assert_eq!(parse_list(" 1, 2 ,4,", parse_count).unwrap(), [1, 2, 4]);
        assert!(parse_list("1,,2", parse_count).is_err());
        assert!(parse_list("", parse_count).is_err());
        assert!(parse_list("1,024", parse_count).unwrap_err().to_string().contains("write 1024"));
    }

    #[test]
    fn counts_are_whole() {
        assert_eq!(parse_count("1_000").unwrap(), 1000);
        assert_eq!(parse_count("1e6").unwrap(), 1_000_000);
        for bad in ["1.5", "-1", "nan", "inf", "two"] {
            assert!(parse_count(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn rates_take_a_prefix_and_are_above_zero() {
        for text in ["1100", "1.1k", "1.1 K/s", "0.0011M", "1_100"] {
            assert_eq!(parse_rate(text).unwrap(), 1100.0, "{text}");
        }
        for bad in ["0", "-5k", "k", "nan", "inf", "5ms", "2e9"] {
            assert!(parse_rate(bad).unwrap_err().to_string().contains("from 1 to"), "{bad}");
        }
    }

    #[test]
    fn the_nearest_name_may_lack_its_suite() {
        let ids = ["mutex", "mutex/tas", "mutex/ticket", "rwlock/std"];
        assert_eq!(nearest("tiket", ids), Some("mutex/ticket"));
        assert_eq!(nearest("mutx", ids), Some("mutex"));
        assert_eq!(nearest("RWLOCK/sdt", ids), Some("rwlock/std"));
        assert_eq!(nearest("mutex_tas", ids), Some("mutex/tas"));
    }

    #[test]
    fn a_name_that_is_not_close_is_not_suggested() {
        let names = ["mutex", "mutex/*", "mutex/tas", "lines", "reads"];
        for far in ["spins_per_delay", "threads", "./program", "mutex/xyz", "mutex/x", "x", ""] {
            assert_eq!(nearest(far, names), None, "{far}");
        }
    }
}
