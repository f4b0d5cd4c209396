//! Where values lie along an axis, and its ticks.

/// The plot area within the template's 560 by 316 view box.
pub const LEFT: f64 = 64.0;
pub const RIGHT: f64 = 548.0;
pub const TOP: f64 = 12.0;
pub const BOTTOM: f64 = 286.0;

/// Maps values to positions.
pub struct Scale {
    pub logarithmic: bool,
    pub domain: (f64, f64),
    pub range: (f64, f64),
}

impl Scale {
    pub fn at(&self, value: f64) -> f64 {
        if self.logarithmic && value <= 0.0 {
            return BOTTOM;
        }
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (from, to) = (warp(self.domain.0), warp(self.domain.1));
        let share =
            if to > from { ((warp(value) - from) / (to - from)).clamp(0.0, 1.0) } else { 0.5 };
        (10.0 * (self.range.0 + share * (self.range.1 - self.range.0))).round() / 10.0
    }
}

/// 1, 2, 5, 10, 20, 50 and so on, from far below any throughput.
fn round_numbers() -> impl Iterator<Item = f64> + Clone {
    (-6..16).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
}

/// An axis for `figures`, and its ticks: from zero; or logarithmic, if that would flatten the slower
/// contenders. Zero then has a row of its own below the rest. rescale.js does the same.
pub fn vertical_axis(figures: &[f64]) -> (Scale, Vec<f64>) {
    /// The height of that row.
    const ZERO_ROW: f64 = 30.0;
    let positive = || figures.iter().copied().filter(|&figure| figure > 0.0);
    let [least, most] = [f64::min, f64::max].map(|pick| positive().reduce(pick).unwrap_or(1.0));
    let logarithmic = most > 30.0 * least;
    let mut ticks: Vec<_> = if logarithmic {
        let first = round_numbers().take_while(|&tick| tick <= least).last().unwrap_or(least);
        let last = round_numbers().find(|&tick| tick >= most).unwrap_or(most);
        round_numbers().filter(|tick| (first..=last).contains(tick)).collect()
    } else {
        let step = round_numbers().find(|step| most / step <= 7.0).unwrap_or(most);
        (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
    };
    let domain = (ticks[0], ticks[ticks.len() - 1]);
    let has_zero_row = logarithmic && figures.contains(&0.0);
    // More labels than this would touch on a phone.
    if ticks.len() > 10 {
        ticks.retain(|tick| format!("{tick:.0e}").starts_with('1'));
    }
    ticks.extend(has_zero_row.then_some(0.0));
    ticks.retain(|_| !figures.is_empty());
    let range = (if has_zero_row { BOTTOM - ZERO_ROW } else { BOTTOM }, TOP);
    (Scale { logarithmic, domain, range }, ticks)
}

/// The units of a count. Each is a thousand times the last.
pub const COUNTS: [&str; 4] = ["", "k", "M", "G"];
/// The units of a time.
pub const TIMES: [&str; 4] = ["ns", "us", "ms", "s"];

/// `2M` rather than `2.00M`, in the largest of `units` that fits.
pub fn tick_label(value: f64, units: [&str; 4]) -> String {
    let step = (0..4).rfind(|&step| value >= 1000f64.powi(step)).unwrap_or(0);
    let digits: f64 = format!("{:.2e}", value / 1000f64.powi(step)).parse().unwrap_or(value);
    format!("{digits}{}", if value > 0.0 { units[step as usize] } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_range_is_drawn_from_zero() {
        let (scale, ticks) = vertical_axis(&[2e6, 7.3e6]);
        assert_eq!(
            ticks.iter().map(|&tick| tick_label(tick, COUNTS)).collect::<Vec<_>>(),
            ["0", "2M", "4M", "6M", "8M"]
        );
        assert_eq!(
            [0.0, 4e6, 8e6].map(|value| scale.at(value)),
            [BOTTOM, (BOTTOM + TOP) / 2.0, TOP]
        );
    }

    #[test]
    fn a_label_has_no_error_of_rounding() {
        assert_eq!(
            [0.2 * 3.0, 0.0, 1500.0].map(|ns| tick_label(ns, TIMES)),
            ["0.6ns", "0", "1.5us"]
        );
    }

    #[test]
    fn zero_lies_below_a_logarithmic_axis() {
        let (scale, ticks) = vertical_axis(&[0.0, 2.0, 90.0]);
        assert!(ticks.contains(&0.0) && scale.at(0.0) == BOTTOM && scale.at(2.0) < BOTTOM - 20.0);
    }

    #[test]
    fn a_wide_range_is_drawn_logarithmically() {
        let (scale, ticks) = vertical_axis(&[1.5e6, 9e7]);
        assert_eq!((ticks[0], ticks[ticks.len() - 1]), (1e6, 1e8));
        assert_eq!([0.0, 1e7].map(|value| scale.at(value)), [BOTTOM, (BOTTOM + TOP) / 2.0]);
    }
}
