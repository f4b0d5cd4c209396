//! What the passes see besides throughput.

use super::arrivals::Served;
use super::clocks::Clocks;
use super::distribution::Distribution;
use crate::host::counters::sampler::Samples;
use crate::host::sleep::Overruns;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The observations of one worker or of many. Each pass fills its own part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    /// How long waits took, by [`Role`](crate::Role).
    pub waits: [Distribution; 2],
    /// How long those waits took that ended with the lock coming from another socket.
    pub socket_waits: Distribution,
    /// How the waits were timed.
    pub clocks: Option<Clocks>,
    /// What the requests of an open loop met with.
    pub served: Served,
    pub samples: Samples,
    /// Each worker's `Calibration::pace` as it left a throughput slice.
    pub paces: Vec<f64>,
    /// How far the sleeps that stand for work overran.
    pub overruns: Overruns,
    /// The hand-offs at each [`Distance`](contend_results::Distance); `None` where nothing is held exclusively.
    pub handoffs: Option<[u64; 4]>,
    /// How long hand-offs took, by distance.
    pub handoff_times: [Distribution; 4],
    /// How much each of the workload's shared tallies grew.
    pub tallies: BTreeMap<String, u64>,
    /// How much each of the workload's histograms grew, at each value.
    pub histograms: BTreeMap<String, BTreeMap<u64, u64>>,
}

impl Observed {
    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Observed>) -> Self {
        let add = |ours: &mut [u64; 4], theirs: [u64; 4]| {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        };
        let mut sum = Observed::default();
        for part in parts {
            let distributions = sum.waits.iter_mut().chain(&mut sum.handoff_times);
            distributions
                .zip(part.waits.iter().chain(&part.handoff_times))
                .for_each(|(ours, theirs)| ours.add(theirs));
            sum.socket_waits.add(&part.socket_waits);
            sum.served.add(&part.served);
            sum.overruns += part.overruns;
            sum.paces.extend(&part.paces);
            add(&mut sum.samples, part.samples);
            if let Some(handoffs) = part.handoffs {
                add(sum.handoffs.get_or_insert_default(), handoffs);
            }
            sum.add_tallies(part.tallies.iter().map(|(name, &count)| (name.as_str(), count)));
            sum.clocks =
                [sum.clocks, part.clocks].into_iter().flatten().max_by_key(|clocks| clocks.one_in);
            for (name, counts) in &part.histograms {
                let ours = sum.histograms.entry(name.clone()).or_default();
                counts.iter().for_each(|(&value, count)| *ours.entry(value).or_default() += count);
            }
        }
        sum
    }

    /// Adds these counts to the tallies of the same names.
    pub fn add_tallies<'a>(&mut self, counts: impl Iterator<Item = (&'a str, u64)>) {
        for (name, count) in counts {
            *self.tallies.entry(name.into()).or_default() += count;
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
