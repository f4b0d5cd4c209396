//! What the passes see besides throughput.

use super::distribution::Distribution;
use crate::host::sampler::Samples;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The observations of one worker or of many. Each pass fills its own part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Observed {
    /// By [`Role`](crate::Role).
    pub waits: [Distribution; 2],
    pub samples: Samples,
    /// By [`Distance`](crate::Distance); `None` where nothing is held exclusively.
    pub handoffs: Option<[u64; 4]>,
    /// How long they took, likewise.
    pub gaps: [Distribution; 4],
    /// How much each of the workload's tallies grew.
    pub tallies: BTreeMap<String, u64>,
    /// And its histograms: the count of each value.
    pub histograms: BTreeMap<String, BTreeMap<u64, u64>>,
}

impl Observed {
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Observed>) -> Self {
        let add = |ours: &mut [u64; 4], theirs: [u64; 4]| {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        };
        let mut sum = Observed::default();
        for part in parts {
            let distributions = sum.waits.iter_mut().chain(&mut sum.gaps);
            distributions
                .zip(part.waits.iter().chain(&part.gaps))
                .for_each(|(ours, theirs)| ours.add(theirs));
            add(&mut sum.samples, part.samples);
            if let Some(handoffs) = part.handoffs {
                add(sum.handoffs.get_or_insert_default(), handoffs);
            }
            for (name, count) in &part.tallies {
                *sum.tallies.entry(name.clone()).or_default() += count;
            }
            for (name, counts) in &part.histograms {
                let ours = sum.histograms.entry(name.clone()).or_default();
                counts.iter().for_each(|(&value, count)| *ours.entry(value).or_default() += count);
            }
        }
        sum
    }

    /// Adds the growth between two readings of the same tallies.
    pub fn add_growth(&mut self, first: &[(&str, u64)], last: &[(&str, u64)]) {
        for ((name, first), (_, last)) in first.iter().zip(last) {
            *self.tallies.entry(name.to_string()).or_default() += last - first;
        }
    }

    /// Sets its histograms to the growth between two readings.
    pub fn set_histograms(&mut self, first: &[(&str, Vec<u64>)], last: &[(&str, Vec<u64>)]) {
        for ((name, first), (_, last)) in first.iter().zip(last) {
            let growth = (0..).zip(first.iter().zip(last).map(|(first, last)| last - first));
            self.histograms
                .insert(name.to_string(), growth.filter(|&(_, count)| count > 0).collect());
        }
    }
}
