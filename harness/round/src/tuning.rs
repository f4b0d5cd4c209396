//! The constants of an algorithm that a user may set.
//!
//! Knobs are read at run time. A copy of the loop for each value would make `--tune` need a
//! compiler.

use contend_results::input::{format_duration, parse_count, parse_duration};
use contend_results::{Result, refuse};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// One constant of an algorithm.
#[derive(Clone, Debug)]
pub struct Knob {
    /// The key in `--tune`.
    pub name: &'static str,
    /// The value of the algorithm's original.
    pub default: u32,
    /// The values that it takes.
    pub range: RangeInclusive<u32>,
    /// What its values are.
    pub unit: KnobUnit,
    /// The name of another knob of the same contender, which this one may not exceed.
    pub at_most: Option<&'static str>,
    /// The names of two knobs that this one must lie between, if it is set.
    pub between: Option<[&'static str; 2]>,
    /// One line for `contend list`.
    pub help: &'static str,
}

/// What the values of a [`Knob`] are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KnobUnit {
    /// Whole numbers.
    Count,
    /// Nanoseconds, which are typed with a unit.
    Nanoseconds,
    /// Thousandths, which are typed as a number from 0 to 1.
    Thousandths,
}

impl Knob {
    /// A knob that is a whole number.
    pub const fn count(
        name: &'static str,
        default: u32,
        range: RangeInclusive<u32>,
        help: &'static str,
    ) -> Self {
        Knob { name, default, range, unit: KnobUnit::Count, at_most: None, between: None, help }
    }

    /// A knob that is a number of nanoseconds, from `least_ns` to a second.
    pub const fn duration(
        name: &'static str,
        default_ns: u32,
        least_ns: u32,
        help: &'static str,
    ) -> Self {
        Knob {
            unit: KnobUnit::Nanoseconds,
            ..Self::count(name, default_ns, least_ns..=1_000_000_000, help)
        }
    }

    /// A knob that is a share, and is 1 by default.
    pub const fn share(name: &'static str, help: &'static str) -> Self {
        Knob { unit: KnobUnit::Thousandths, ..Self::count(name, 1000, 0..=1000, help) }
    }

    /// This knob, as a value that the algorithm keeps from `least` to `most`.
    pub const fn between(self, least: &Knob, most: &Knob) -> Self {
        Knob { between: Some([least.name, most.name]), ..self }
    }

    /// This knob, as the lower end of a range whose upper end is `other`.
    pub const fn at_most(self, other: &Knob) -> Self {
        Knob { at_most: Some(other.name), ..self }
    }

    /// `value` as it would be typed.
    pub fn format(&self, value: u32) -> String {
        match self.unit {
            KnobUnit::Count => value.to_string(),
            KnobUnit::Nanoseconds => format_duration(value.into()),
            KnobUnit::Thousandths => (f64::from(value) / 1e3).to_string(),
        }
    }

    /// The values that it takes, in words.
    pub fn range_in_words(&self) -> String {
        format!("{} to {}", self.format(*self.range.start()), self.format(*self.range.end()))
    }

    /// Reads one value, and checks it against the range.
    pub fn parse(&self, text: &str) -> Result<u32> {
        let number = match self.unit {
            KnobUnit::Count => parse_count(text)?,
            KnobUnit::Nanoseconds => parse_duration(text)?.round() as u64,
            KnobUnit::Thousandths => {
                let share = text.trim().parse::<f64>().ok().filter(|share| *share >= 0.0);
                share.map_or(u64::MAX, |share| (1e3 * share).round() as u64)
            }
        };
        match u32::try_from(number) {
            Ok(value) if self.range.contains(&value) => Ok(value),
            _ => refuse!("{} takes {}, not '{text}'", self.name, self.range_in_words()),
        }
    }
}

/// The knobs that a user has set for one contender, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning(pub BTreeMap<String, u32>);

impl Tuning {
    /// The tuning in which every knob has its default.
    pub const NONE: &'static Tuning = &Tuning(BTreeMap::new());

    /// The value of `knob`, if it was set.
    pub fn given(&self, knob: &Knob) -> Option<u32> {
        self.0.get(knob.name).copied()
    }

    /// The value of `knob`.
    pub fn get(&self, knob: &Knob) -> u32 {
        self.given(knob).unwrap_or(knob.default)
    }
}
