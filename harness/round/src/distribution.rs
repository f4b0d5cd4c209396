//! Distributions of nanoseconds: recorded by a worker, merged by the parent.

use contend_results::{Latency, Percentiles};
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Counts of durations by their length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Distribution {
    counts: BTreeMap<u64, u64>,
    /// The exact sum of the durations that are counted.
    total_ns: f64,
    /// The longest duration, and whether it was still going on when the window closed.
    longest: (u64, bool),
}

/// An empty histogram that is exact to 1%, from a nanosecond to over a day.
fn histogram() -> Histogram<u64> {
    Histogram::new_with_bounds(1, 1 << 47, 2).expect("the bounds are valid")
}

impl Distribution {
    pub fn add(&mut self, other: &Self) {
        other.counts.iter().for_each(|(&ns, count)| *self.counts.entry(ns).or_default() += count);
        self.total_ns += other.total_ns;
        self.add_longest(other);
    }

    /// How many durations there were of each length.
    pub fn into_counts(self) -> BTreeMap<u64, u64> {
        self.counts
    }

    /// Takes in only the longest duration of `other`.
    pub fn add_longest(&mut self, other: &Self) {
        self.longest = self.longest.max(other.longest);
    }

    /// The mean and the percentiles, or `None` if it is empty.
    pub fn latency(&self) -> Option<Latency> {
        let Percentiles { p50, p99, p999, max, samples, .. } = Self::percentiles([self])?;
        Some(Latency { mean: self.total_ns / samples.max(1) as f64, p50, p99, p999, max, samples })
    }

    /// The percentiles of all `parts` together, or `None` if they are empty.
    pub fn percentiles<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<Percentiles> {
        let (mut all, mut longest) = (histogram(), (0, false));
        for part in parts {
            part.counts.iter().for_each(|(&ns, &count)| all.saturating_record_n(ns, count));
            longest = longest.max(part.longest);
        }
        // With fewer samples than this, the percentile would be the maximum in disguise.
        let at = |quantile, least| (all.len() >= least).then(|| all.value_at_quantile(quantile));
        (!all.is_empty() || longest.0 > 0).then(|| Percentiles {
            p50: at(0.5, 2),
            p99: at(0.99, 100),
            p999: at(0.999, 1000),
            max: longest.0.max(all.max()),
            max_cut_short: longest.1,
            samples: all.len(),
            one_in: 1,
            includes_release: false,
        })
    }
}

/// Records the times between pairs of clock readings, without allocating.
pub(super) struct DurationLog {
    histogram: Histogram<u64>,
    /// What two readings with nothing between them differ by.
    clock_cost_ns: u64,
    total_ns: u64,
    longest: (u64, bool),
}

impl DurationLog {
    pub fn new(clock_cost_ns: u64) -> Self {
        let mut histogram = histogram();
        // Touches its pages, so that no fault falls inside the window.
        histogram.reset();
        DurationLog { histogram, total_ns: 0, longest: (0, false), clock_cost_ns }
    }

    #[inline(always)]
    pub fn record(&mut self, ns: u64) {
        self.note_longest(ns, false);
        let ns = ns.saturating_sub(self.clock_cost_ns);
        self.histogram.saturating_record(ns);
        self.total_ns = self.total_ns.saturating_add(ns);
    }

    /// Has `ns` count only towards the longest duration.
    #[inline(always)]
    pub fn note_longest(&mut self, ns: u64, cut_short: bool) {
        self.longest = self.longest.max((ns.saturating_sub(self.clock_cost_ns), cut_short));
    }

    pub fn distribution(&self) -> Distribution {
        let bins = self.histogram.iter_recorded();
        let counts = bins.map(|bin| (bin.value_iterated_to(), bin.count_at_value())).collect();
        Distribution { counts, total_ns: self.total_ns as f64, longest: self.longest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_need_enough_samples() {
        let mut waits = Distribution {
            counts: [(10, 98), (200, 2)].into(),
            total_ns: 1380.0,
            longest: (200, true),
        };
        let few = Distribution::percentiles([&waits]).unwrap();
        assert_eq!((few.p50, few.p99, few.p999, few.max), (Some(10), Some(200), None, 200));
        assert!(Distribution::percentiles([&Distribution::default()]).is_none());

        waits.add(&Distribution {
            counts: [(50, 900)].into(),
            total_ns: 45e3,
            longest: (50, false),
        });
        let all = Distribution::percentiles([&waits]).unwrap();
        assert_eq!((all.p50, all.p999, all.samples), (Some(50), Some(200), 1000));
        assert!(all.max_cut_short && waits.latency().unwrap().mean == 46.38);
    }
}
