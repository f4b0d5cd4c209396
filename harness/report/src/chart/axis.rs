//! Where values lie along an axis, and its ticks.

use super::{BOTTOM, TOP};
use crate::format::quantity;

/// Maps values to positions.
pub struct Scale {
    pub logarithmic: bool,
    pub domain: (f64, f64),
    pub range: (f64, f64),
}

impl Scale {
    pub fn at(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (from, to) = (warp(self.domain.0), warp(self.domain.1));
        let share =
            if to > from { ((warp(value) - from) / (to - from)).clamp(0.0, 1.0) } else { 0.5 };
        (10.0 * (self.range.0 + share * (self.range.1 - self.range.0))).round() / 10.0
    }
}

/// 1, 2, 5, 10, 20, 50 and so on, from far below any throughput.
fn round_numbers() -> impl Iterator<Item = f64> + Clone {
    (-3..16).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
}

/// An axis from zero; or a logarithmic one, if that would flatten the slower contenders.
pub fn vertical_axis(least: f64, most: f64) -> (Scale, Vec<f64>) {
    let logarithmic = most > 30.0 * least;
    let ticks: Vec<_> = if logarithmic {
        let first = round_numbers().take_while(|&tick| tick <= least).last().unwrap_or(least);
        let last = round_numbers().find(|&tick| tick >= most).unwrap_or(most);
        round_numbers().filter(|tick| (first..=last).contains(tick)).collect()
    } else {
        let step = round_numbers().find(|step| most / step <= 7.0).unwrap_or(most);
        (0..=(most / step).ceil() as u32).map(|index| f64::from(index) * step).collect()
    };
    (Scale { logarithmic, domain: (ticks[0], ticks[ticks.len() - 1]), range: (BOTTOM, TOP) }, ticks)
}

/// `2M` rather than `2.00M`.
pub fn tick_label(value: f64) -> String {
    let text = quantity(value);
    let digits = text.trim_end_matches(char::is_alphabetic);
    format!("{}{}", digits.parse().unwrap_or(value), &text[digits.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_range_is_drawn_from_zero() {
        let (scale, ticks) = vertical_axis(2e6, 7.3e6);
        assert_eq!(
            ticks.iter().map(|&tick| tick_label(tick)).collect::<Vec<_>>(),
            ["0", "2M", "4M", "6M", "8M"]
        );
        assert_eq!(
            [0.0, 4e6, 8e6].map(|value| scale.at(value)),
            [BOTTOM, (BOTTOM + TOP) / 2.0, TOP]
        );
    }

    #[test]
    fn a_wide_range_is_drawn_logarithmically() {
        let (scale, ticks) = vertical_axis(1.5e6, 9e7);
        assert_eq!((ticks[0], ticks[ticks.len() - 1]), (1e6, 1e8));
        assert_eq!([0.0, 1e7].map(|value| scale.at(value)), [BOTTOM, (BOTTOM + TOP) / 2.0]);
    }
}
