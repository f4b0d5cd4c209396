//! Figures as text: three significant digits, in scaled units.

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
        assert_eq!([1e-23, 1e19].map(ratio), ["<0.0001", ">10000"]);
    }
}
