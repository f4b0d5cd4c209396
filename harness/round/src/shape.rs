//! How long a piece of work is: always the same, or drawn from a distribution.

use super::duration_file;
use contend_results::input::{format_duration, parse_duration};
use contend_results::units::nanoseconds;
use contend_results::{Result, refuse};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The least share of a part of a mixture, in percent.
const LEAST_PERCENT: f64 = 0.0001;
/// A file's durations are kept as the means of groups that differ by at most this factor.
const GROUP_WIDTH: f64 = 1.01;

/// The shape of each parameter that is not constant busy work, by the parameter's name.
pub type Shapes = BTreeMap<String, Shape>;

/// A distribution of durations, each of which is spent either busy or asleep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    text: String,
    parts: Arc<[Component]>,
    /// The durations in their order, if they were recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sequence: Option<Arc<[Draw]>>,
}

/// One piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(f64, bool, bool)", into = "(f64, bool, bool)")]
pub struct Draw {
    /// The work's length.
    pub ns: f64,
    /// Whether the work is spent off the CPU.
    pub asleep: bool,
    /// Whether the work is a hold that a reader made, in a recording.
    pub is_read: bool,
}

impl From<(f64, bool, bool)> for Draw {
    fn from((ns, asleep, is_read): (f64, bool, bool)) -> Self {
        Draw { ns, asleep, is_read }
    }
}

impl From<Draw> for (f64, bool, bool) {
    fn from(Draw { ns, asleep, is_read }: Draw) -> Self {
        (ns, asleep, is_read)
    }
}

/// One part of a mixture. The shares of a shape's parts add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Component {
    share: f64,
    asleep: bool,
    law: Law,
}

/// A simple distribution of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Law {
    /// Uniform between two bounds, which are equal for a constant.
    Uniform(f64, f64),
    /// Exponential, with this mean.
    Exponential(f64),
}

impl Law {
    fn mean(self) -> f64 {
        match self {
            Law::Uniform(least, most) => (least + most) / 2.0,
            Law::Exponential(mean) => mean,
        }
    }

    fn mean_square(self) -> f64 {
        match self {
            Law::Uniform(least, most) => (least * least + least * most + most * most) / 3.0,
            Law::Exponential(mean) => 2.0 * mean * mean,
        }
    }

    /// The duration that this `share` of all draws is shorter than.
    fn quantile(self, share: f64) -> f64 {
        match self {
            Law::Uniform(least, most) => least + share * (most - least),
            Law::Exponential(mean) => -mean * (1.0 - share).max(1e-9).ln(),
        }
    }
}

/// `text` without `prefix`, whatever its case.
fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (word, rest) = text.split_once(':')?;
    word.trim().eq_ignore_ascii_case(prefix).then(|| rest.trim())
}

/// The share that `text` begins with, in percent, and what follows it.
fn share_of(text: &str) -> Option<(f64, &str)> {
    let (percent, rest) = text.split_once('%')?;
    Some((percent.trim().parse().ok()?, rest.trim().trim_start_matches(':').trim()))
}

impl Shape {
    /// Busy work that always takes `ns`.
    pub fn constant(ns: f64) -> Self {
        Self::of(format_duration(ns), Law::Uniform(ns, ns))
    }

    /// Busy work whose length is exponential, with a mean of `ns`.
    pub fn exponential(ns: f64) -> Self {
        match ns > 0.0 {
            true => Self::of(format!("exp:{}", format_duration(ns)), Law::Exponential(ns)),
            false => Self::constant(0.0),
        }
    }

    fn of(text: String, law: Law) -> Self {
        Shape { text, parts: [Component { share: 1.0, asleep: false, law }].into(), sequence: None }
    }

    /// Work that repeats `sequence` in its order. Its length must be a power of two.
    pub fn recorded(sequence: Vec<Draw>) -> Self {
        assert!(sequence.len().is_power_of_two());
        let parts = [false, true].into_iter().flat_map(|asleep| {
            let own: Vec<_> =
                sequence.iter().filter(|draw| draw.asleep == asleep).map(|draw| draw.ns).collect();
            let share = own.len() as f64 / sequence.len() as f64;
            let parts = Self::of_samples(String::new(), own).parts.to_vec();
            parts.into_iter().map(move |part| Component {
                share: share * part.share,
                asleep,
                ..part
            })
        });
        let mean_ns = sequence.iter().map(|draw| draw.ns).sum::<f64>() / sequence.len() as f64;
        let text = format!("recorded:{}", nanoseconds(mean_ns));
        Shape { text, parts: parts.collect(), sequence: Some(sequence.into()) }
    }

    /// The durations in their order, if they were recorded.
    pub fn sequence(&self) -> Option<&[Draw]> {
        self.sequence.as_deref()
    }

    /// Reads `200ns`, `exp:200ns`, `100ns..300ns` or `@FILE`; one of those after `sleep:`; or a
    /// mixture such as `99%:100ns+1%:sleep:50us`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if share_of(text).is_none() {
            return Self::parse_part(text);
        }
        // A number or a path may have a plus sign too, so only one before a share separates parts.
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((percent, tail)) = share_of(rest) {
            let next = tail.match_indices('+').find(|&(at, _)| share_of(&tail[at + 1..]).is_some());
            let (piece, following) = tail.split_at(next.map_or(tail.len(), |(at, _)| at));
            if !(LEAST_PERCENT..=100.0).contains(&percent) {
                refuse!("in '{text}', a share must be from {LEAST_PERCENT}% to 100%");
            }
            pieces.push((percent, Self::parse_part(piece.trim())?));
            rest = following.trim_start_matches('+');
        }
        let total: f64 = pieces.iter().map(|(percent, _)| percent).sum();
        if (total - 100.0).abs() > 1e-6 {
            let total = (total * 1e6).round() / 1e6;
            refuse!("the shares in '{text}' add up to {total}%, not 100%; join parts with +");
        }
        let texts = pieces.iter().map(|(percent, shape)| format!("{percent}%:{}", shape.text));
        let parts = pieces.iter().flat_map(|(percent, shape)| {
            shape
                .parts
                .iter()
                .map(move |part| Component { share: part.share * percent / 100.0, ..*part })
        });
        let text = texts.collect::<Vec<_>>().join("+");
        Ok(Shape { text, parts: parts.collect(), sequence: None })
    }

    fn parse_part(text: &str) -> Result<Self> {
        match after(text, "sleep") {
            Some(awake) => Ok(Self::parse_awake(awake)?.asleep()),
            None => Self::parse_awake(text),
        }
    }

    fn parse_awake(text: &str) -> Result<Self> {
        if let Some(reference) = text.strip_prefix('@') {
            return Ok(Self::of_samples(text.into(), duration_file::read(reference)?));
        } else if let Some(mean) = after(text, "exp") {
            return Ok(Self::exponential(parse_duration(mean)?));
        } else if text.contains([':', '%']) || text.contains("s+") {
            refuse!(
                "'{text}' is none of 200ns, exp:200ns, 100ns..300ns, sleep:1ms, @FILE and \
                 99%:100ns+1%:sleep:50us"
            );
        }
        let Some((least, most)) = text.split_once("..") else {
            return Ok(Self::constant(parse_duration(text)?));
        };
        let (least, most) = (parse_duration(least)?, parse_duration(most)?);
        let [from, to] = [least, most].map(format_duration);
        if least > most {
            refuse!("the range '{text}' is backwards: write {to}..{from}");
        }
        Ok(Self::of(format!("{from}..{to}"), Law::Uniform(least, most)))
    }

    /// A mixture of constants that has the mean of `samples`, and their percentiles to within 1%.
    fn of_samples(text: String, mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let (mut parts, mut rest) = (Vec::new(), &samples[..]);
        while let Some(&least) = rest.first() {
            let group;
            (group, rest) = rest.split_at(rest.partition_point(|&ns| ns <= least * GROUP_WIDTH));
            let mean = group.iter().sum::<f64>() / group.len() as f64;
            let share = group.len() as f64 / samples.len() as f64;
            parts.push(Component { share, asleep: false, law: Law::Uniform(mean, mean) });
        }
        Shape { text, parts: parts.into(), sequence: None }
    }

    /// The same durations, all spent off the CPU.
    pub fn asleep(&self) -> Self {
        let sleeping = |part: &Component| Component { asleep: part.law.mean() > 0.0, ..*part };
        Shape {
            text: format!("sleep:{}", self.text),
            parts: self.parts.iter().map(sleeping).collect(),
            sequence: None,
        }
    }

    /// The shape as it would be typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A digest of the durations, if some came from a file or a recording, which its text does not spell out.
    pub fn digest(&self) -> Option<String> {
        let parts = || serde_json::to_vec(&self.parts).unwrap_or_default();
        (self.text.contains('@') || self.sequence.is_some())
            .then(|| contend_results::fingerprint(&parts()))
    }

    /// Whether it is busy work that always takes the same time.
    pub fn is_constant(&self) -> bool {
        self.sequence.is_none()
            && matches!(*self.parts, [Component { asleep: false, law: Law::Uniform(least, most), .. }] if least == most)
    }

    fn average(&self, figure: impl Fn(&Component) -> f64) -> f64 {
        self.parts.iter().map(|part| part.share * figure(part)).sum()
    }

    /// The mean duration, rounded to picoseconds.
    pub fn mean_ns(&self) -> f64 {
        (self.average(|part| part.law.mean()) * 1e3).round() / 1e3
    }

    /// The largest mean of any part.
    pub(crate) fn largest_mean_ns(&self) -> f64 {
        self.parts.iter().map(|part| part.law.mean()).fold(0.0, f64::max)
    }

    /// The longest duration, or for an exponential part the longest in 20,000 draws.
    pub(crate) fn longest_ns(&self) -> f64 {
        let longest = |part: &Component| match part.law {
            Law::Uniform(_, most) => most,
            Law::Exponential(mean) => 10.0 * mean,
        };
        self.parts.iter().map(longest).fold(0.0, f64::max)
    }

    /// The variance of the durations, in square nanoseconds.
    pub fn variance(&self) -> f64 {
        (self.average(|part| part.law.mean_square()) - self.mean_ns().powi(2)).max(0.0)
    }

    /// The share of the draws that sleep.
    pub fn asleep_share(&self) -> f64 {
        self.average(|part| f64::from(part.asleep))
    }

    /// The part of the mean that is spent asleep.
    pub fn asleep_ns(&self) -> f64 {
        self.average(|part| f64::from(part.asleep) * part.law.mean())
    }

    /// Gives `count` durations in random order, or else the recorded ones in theirs. One comes from
    /// each of `count` equally likely bands (stratified sampling), so even a rare part gets its share.
    pub(crate) fn sample(&self, count: usize, rng: &mut fastrand::Rng) -> Vec<Draw> {
        if let Some(sequence) = &self.sequence {
            return sequence.to_vec();
        }
        let (mut index, mut below) = (0, 0.0);
        let mut draw = |band: usize| {
            let at = (band as f64 + rng.f64()) / count as f64;
            while index + 1 < self.parts.len() && at >= below + self.parts[index].share {
                below += self.parts[index].share;
                index += 1;
            }
            let Component { share, asleep, law } = self.parts[index];
            Draw { ns: law.quantile(((at - below) / share).min(1.0)), asleep, is_read: false }
        };
        let mut durations: Vec<_> = (0..count).map(&mut draw).collect();
        rng.shuffle(&mut durations);
        durations
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_mean_and_one_spelling() {
        for (typed, text, mean_ns, asleep_ns) in [
            ("0.2 us", "200ns", 200.0, 0.0),
            ("EXP: 0.2us", "exp:200ns", 200.0, 0.0),
            ("0 .. 0.3us", "0..300ns", 150.0, 0.0),
            ("99%:1e+2ns + 1 %: 50us", "99%:100ns+1%:50us", 599.0, 0.0),
            ("sleep:exp:1ms", "sleep:exp:1ms", 1e6, 1e6),
            ("90%:0+10%:sleep:1us..3us", "90%:0+10%:sleep:1us..3us", 200.0, 200.0),
        ] {
            let shape = Shape::parse(typed).unwrap();
            assert_eq!(
                (shape.text(), shape.mean_ns(), shape.asleep_ns()),
                (text, mean_ns, asleep_ns)
            );
            assert_eq!(Shape::parse(text).unwrap(), shape);
        }
        for constant in ["5us", "exp:0", "sleep:0", "1us..1us", "100%:1us"] {
            assert!(Shape::parse(constant).unwrap().is_constant(), "{constant}");
        }
        assert!(!Shape::parse("sleep:5us").unwrap().is_constant());
    }

    #[test]
    fn bad_shapes_name_their_cause() {
        for (text, cause) in [
            ("90%:100ns+1%:50us", "add up to 91%"),
            ("101%:1us+-1%:2us", "a share must be"),
            ("nan%:1us", "a share must be"),
            ("300ns..100ns", "write 100ns..300ns"),
            ("100..300ns", "no unit"),
            ("exp:200", "no unit"),
            ("exp:", "not a duration"),
            ("normal:1us", "is none of"),
            ("99%:100ns+50us", "is none of"),
            ("sleep:50%:1us+50%:2us", "is none of"),
            ("@/no/such/file", "cannot be read"),
        ] {
            let message = Shape::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    fn sorted_sample(shape: &Shape) -> Vec<f64> {
        let sample = shape.sample(10_000, &mut fastrand::Rng::with_seed(1));
        let mut sorted: Vec<_> = sample.iter().map(|draw| draw.ns).collect();
        assert!(!sorted.is_sorted());
        sorted.sort_by(f64::total_cmp);
        sorted
    }

    #[test]
    fn samples_follow_the_formulas() {
        let near =
            |found: f64, wanted: f64| assert!((found / wanted - 1.0).abs() < 0.01, "{found}");
        let exponential = sorted_sample(&Shape::exponential(200.0));
        near(exponential[5000], 200.0 * 2f64.ln());
        near(exponential[9900], 200.0 * 100f64.ln());
        near(sorted_sample(&Shape::parse("100ns..300ns").unwrap())[2500], 150.0);
        let mixture = Shape::parse("99%:100ns+1%:50us").unwrap();
        assert_eq!(sorted_sample(&mixture).partition_point(|&ns| ns == 100.0), 9900);
        near(mixture.variance(), 0.99 * 0.01 * 49_900.0 * 49_900.0);
    }

    #[test]
    fn a_file_keeps_its_mean_and_percentiles_in_few_parts() {
        let shape = Shape::of_samples(String::new(), (0..=100_000).map(f64::from).collect());
        assert!(shape.mean_ns() == 50_000.0 && shape.parts.len() < 1000);
        assert!((sorted_sample(&shape)[9000] / 90_000.0 - 1.0).abs() < 0.01);
    }
}
