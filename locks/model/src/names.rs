//! Sums up traffic by the names under which lines were placed.

use super::coherence::{LINE_BYTES, LineState, Traffic};
use contend_locks::memory::placed::Names;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The traffic of all lines that have the same name and fields.
#[derive(Clone, Debug)]
pub struct LineTraffic {
    /// The name under which the lines were placed.
    pub name: &'static str,
    /// The fields in use on one of the lines.
    pub fields: Vec<&'static str>,
    pub traffic: Traffic,
}

/// Sums up the traffic of `lines` in order of name, leaving out lines that never moved.
pub(super) fn traffic(names: &Names, lines: &FxHashMap<usize, LineState>) -> Vec<LineTraffic> {
    let mut sums = BTreeMap::<_, Traffic>::new();
    for (number, line) in lines.iter().filter(|(_, line)| line.traffic.transfers != [0; 4]) {
        let described = names.describe(number * LINE_BYTES, line.offsets());
        sums.entry(described).or_default().add(&line.traffic);
    }
    sums.into_iter()
        .map(|((name, fields), traffic)| LineTraffic { name, fields, traffic })
        .collect()
}
