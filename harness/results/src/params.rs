//! The values of a point's parameters.

use serde::{Deserialize, Serialize, Serializer};
use std::collections::BTreeMap;

/// The name of the parameter that holds the offered rate, which only an open loop has.
pub const RATE: &str = "rate";

/// The name and the word of the parameter that only a point with interleaved memory has.
const INTERLEAVED: (&str, &str) = ("memory", "interleaved");

/// The value of one parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// Nanoseconds, a count or a percentage.
    Number(#[serde(serialize_with = "whole_if_possible")] f64),
    /// A choice.
    Word(String),
}

/// Writes 50 rather than 50.0, for readers that want integers.
fn whole_if_possible<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match number.fract() == 0.0 {
        true => serializer.serialize_i64(*number as i64),
        false => serializer.serialize_f64(*number),
    }
}

/// A value for each parameter of a suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Params(pub BTreeMap<String, Value>);

impl Params {
    /// The value of a numeric parameter.
    ///
    /// # Panics
    /// If the suite declared no such parameter, which is a bug in the suite.
    pub fn number(&self, name: &str) -> f64 {
        match self.0.get(name) {
            Some(Value::Number(number)) => *number,
            _ => panic!("the suite has no numeric parameter '{name}'"),
        }
    }

    /// The value of a parameter that is a whole number. Panics as [`Self::number`] does.
    pub fn count(&self, name: &str) -> usize {
        self.number(name) as usize
    }

    /// Whether the parameter `name` is set to `word`.
    pub fn is(&self, name: &str, word: &str) -> bool {
        self.word(name) == Some(word)
    }

    /// Whether the shared state's pages go to every NUMA node in turn.
    pub fn is_interleaved(&self) -> bool {
        self.is(INTERLEAVED.0, INTERLEAVED.1)
    }

    /// Has the shared state's pages go to every NUMA node in turn.
    pub fn interleave(&mut self) {
        self.0.insert(INTERLEAVED.0.into(), Value::Word(INTERLEAVED.1.into()));
    }

    /// The value of parameter `name`, if it is there and is not a number.
    pub fn word(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Value::Word(word) => Some(word),
            Value::Number(_) => None,
        }
    }
}
