//! Durations to and from text. They are nanoseconds everywhere else.

use crate::{Result, refuse};

/// The nanoseconds in the `unit` of that name.
pub fn unit_ns(unit: &str) -> Option<f64> {
    match unit.to_lowercase().as_str() {
        "ns" | "nsec" | "nanoseconds" => Some(1.0),
        // The micro sign and the Greek letter look alike; keyboards give either.
        "us" | "usec" | "\u{b5}s" | "\u{3bc}s" | "microseconds" => Some(1e3),
        "ms" | "msec" | "milliseconds" => Some(1e6),
        "s" | "sec" | "seconds" => Some(1e9),
        _ => None,
    }
}

/// Parses `50ns`, `1.5 µs` or `0` into nanoseconds. Only zero may lack a unit.
pub fn parse_duration(text: &str) -> Result<f64> {
    let lower = text.trim().to_lowercase();
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[digits.len()..];
    let number = match digits.trim().replace('_', "").parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => number.abs(),
        _ => refuse!("'{text}' is not a duration such as 50ns, 1.5us or 2ms"),
    };
    let scale = match (unit, unit_ns(unit)) {
        (_, Some(scale)) => scale,
        // These are not among a file's units, where "min" heads a column of minima.
        ("m" | "min" | "minute" | "minutes", _) => 60e9,
        ("h" | "hr" | "hour" | "hours", _) => 3600e9,
        ("", _) if number == 0.0 => 0.0,
        ("", _) => {
            refuse!("'{text}' has no unit: write {digits}ns, {digits}us, {digits}ms or {digits}s")
        }
        _ => refuse!("'{text}' has the unknown unit '{unit}': use ns, us, ms, s, m or h"),
    };
    // Rounded to picoseconds, so that 1.1us is 1100 and not 1100.0000000000002.
    Ok((number * scale * 1e3).round() / 1e3)
}

/// Writes nanoseconds exactly, in a form that [`parse_duration`] reads back.
pub fn format_duration(ns: f64) -> String {
    if ns == 0.0 {
        return "0".into();
    }
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let fits = |&(scale, _): &(f64, &str)| ns >= scale && ns % (scale / 1e3) == 0.0;
    let (scale, unit) = units.into_iter().find(fits).unwrap_or((1.0, "ns"));
    format!("{}{unit}", ns / scale)
}

/// Writes a time of at least `ns` to offer as a `--budget`: in seconds, with two digits.
pub fn format_budget(ns: f64) -> String {
    let step_ns = 10f64.powf(ns.log10().floor() - 1.0).max(1e8);
    format!("{}s", (ns / step_ns).ceil() * step_ns / 1e9)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_is_rounded_up() {
        assert_eq!([1e6, 2.31e9, 12e9, 123e9].map(format_budget), ["0.1s", "2.4s", "12s", "130s"]);
    }

    #[test]
    fn reads_what_people_type() {
        for text in ["1.5us", "1.5 µs", "1.5μs", " 1500 NS ", "0.0015ms", "1.5e3ns", "1_500ns"] {
            assert_eq!(parse_duration(text).unwrap(), 1500.0, "{text}");
        }
        for text in ["90m", "90 min", "1.5h", "1.5 Hours"] {
            assert_eq!(parse_duration(text).unwrap(), 5400e9, "{text}");
        }
        assert_eq!(parse_duration("0").unwrap(), 0.0);
        assert_eq!(parse_duration("1.1us").unwrap(), 1100.0);
    }

    #[test]
    fn names_what_is_wrong() {
        let message = |text| parse_duration(text).unwrap_err().to_string();
        assert!(message("50").contains("no unit"));
        assert!(message("5 parsecs").contains("unknown unit 'parsecs'"));
        for bad in ["-1ns", "ns", "", "infs", "nan", "1e999s", "1..2us"] {
            assert!(message(bad).contains("not a duration"), "{bad}");
        }
    }

    #[test]
    fn formatting_round_trips() {
        assert_eq!(format_duration(1500.0), "1.5us");
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let ns = (rng.u64(0..5000) * 10u64.pow(rng.u32(0..8))) as f64;
            assert_eq!(parse_duration(&format_duration(ns)).unwrap(), ns);
        }
    }
}
