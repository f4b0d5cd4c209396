//! A suite's parameters: how they are declared and read.

use crate::shape::Shape;
use contend_results::input::{format_duration, parse_count, parse_duration, same_name};
use contend_results::limits::DURATION_NS;
use contend_results::{Result, Value, refuse};

/// One setting of a suite's workload.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The key in `--set` and in results.
    pub name: &'static str,
    /// What values it takes.
    pub kind: Kind,
    /// Its value when not set, as a user would type it.
    pub default: &'static str,
    /// One line for `contend list`.
    pub help: &'static str,
}

/// What values a [`Parameter`] takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Work of any [`Shape`], which the harness times for `achieved`.
    Work,
    /// Any other duration.
    Duration,
    /// Work of any [`Shape`] that the suite times itself, or this word.
    WorkOr(&'static str),
    /// A folder, which is needed only while the parameter named first is the word named second.
    Folder(&'static str, &'static str),
    /// A whole number between two bounds, both included.
    Count(u64, u64),
    /// A number from 0 to 100.
    Percent,
    /// One of some words.
    Choice(&'static [&'static str]),
}

impl Kind {
    /// The values it takes, in words.
    pub fn range(self) -> String {
        match self {
            Kind::Work | Kind::Duration => format!("0 to {}", format_duration(DURATION_NS)),
            Kind::WorkOr(word) => format!("{}, or {word}", Kind::Duration.range()),
            Kind::Folder(..) => "a folder".into(),
            Kind::Count(least, most) => format!("{least} to {most}"),
            Kind::Percent => "0 to 100%".into(),
            Kind::Choice(words) => words.join(" or "),
        }
    }
}

impl Parameter {
    /// Reads one value, and checks it against this parameter's range. Work that is not constant
    /// has its mean as its value, and a shape besides.
    pub fn parse(&self, text: &str) -> Result<(Value, Option<Shape>)> {
        let mut shape = None;
        let within = |number: f64, least: f64, most: f64| {
            (least..=most).contains(&number).then_some(Value::Number(number))
        };
        let value = match self.kind {
            Kind::WorkOr(word) if same_name(word, text) => Ok(Some(Value::Word(word.into()))),
            Kind::WorkOr(_) if text.trim().chars().all(char::is_alphabetic) => Ok(None),
            Kind::Folder(..) => Ok(Some(Value::Word(text.into()))),
            Kind::Work | Kind::WorkOr(_) => Shape::parse(text).map(|work| {
                let value = Value::Number(work.mean_ns());
                let fits = work.largest_mean_ns() <= DURATION_NS;
                shape = (!work.is_constant()).then_some(work);
                fits.then_some(value)
            }),
            Kind::Duration => parse_duration(text).map(|ns| within(ns, 0.0, DURATION_NS)),
            Kind::Count(least, most) => {
                parse_count(text).map(|n| within(n as f64, least as f64, most as f64))
            }
            Kind::Percent => {
                let number = text.trim().trim_end_matches('%').trim().parse().ok();
                Ok(number.and_then(|number| within(number, 0.0, 100.0)))
            }
            Kind::Choice(words) => {
                let word = words.iter().find(|word| same_name(word, text));
                Ok(word.map(|word| Value::Word(word.to_string())))
            }
        };
        match value {
            Ok(Some(value)) => Ok((value, shape)),
            Ok(None) => refuse!("{} takes {}, not '{text}'", self.name, self.kind.range()),
            Err(error) => refuse!("{}: {error}", self.name),
        }
    }

    /// The value that [`Self::default`] spells.
    pub fn default_value(&self) -> Result<Value> {
        Ok(self.parse(self.default)?.0)
    }

    /// The shape that [`Self::default`] spells, if it is work that is not constant.
    pub fn default_shape(&self) -> Result<Option<Shape>> {
        Ok(self.parse(self.default)?.1)
    }

    /// The unit of its stored values.
    pub fn unit(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Work | Kind::Duration | Kind::WorkOr(_) => Some("ns"),
            Kind::Percent => Some("%"),
            Kind::Count(..) | Kind::Choice(_) | Kind::Folder(..) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(kind: Kind, text: &str) -> Result<Value> {
        Parameter { name: "knob", kind, default: "", help: "" }.parse(text).map(|(value, _)| value)
    }

    #[test]
    fn values_are_read_loosely_and_stored_plainly() {
        let json = |kind, text| serde_json::to_string(&parse(kind, text).unwrap()).unwrap();
        assert_eq!(json(Kind::Work, "1.5 us"), "1500");
        assert_eq!(json(Kind::WorkOr("real"), "exp:1us"), "1000");
        assert_eq!(json(Kind::Percent, "99.9 %"), "99.9");
        assert_eq!(json(Kind::Choice(&["sleep", "spin"]), "SPIN"), "\"spin\"");
    }

    #[test]
    fn refusals_state_the_range() {
        let message = |kind, text| parse(kind, text).unwrap_err().to_string();
        assert_eq!(message(Kind::Count(1, 8), "9"), "knob takes 1 to 8, not '9'");
        assert_eq!(message(Kind::Work, "2s"), "knob takes 0 to 1s, not '2s'");
        assert_eq!(message(Kind::Percent, "NaN"), "knob takes 0 to 100%, not 'NaN'");
    }
}
