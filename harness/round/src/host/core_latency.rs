//! The core-to-core matrix: how long a cache line takes between pairs of CPUs.
//!
//! Two pinned threads pass a line back and forth by compare-and-swap. A pair's figure is half the
//! round trip: the median over nine lines, and then over three sweeps. Up to 45 CPUs, every pair is
//! measured. The lines are on the first CPU's NUMA node, which the output states. Beyond 45,
//! neighbours are put in up to 45 groups, and each distance between every two is sampled.

use super::ping_pong::PingPong;
use super::threads::PinnedThreads;
use super::topology::count_distinct;
use contend_results::{CoreLatency, Cpu, Distance, Error, LatencyClass, Result, median};
use std::collections::BTreeMap;

/// About how many pairs are measured unless all are asked for.
const BUDGET: usize = 1000;
/// So many CPUs, or groups of them, have that many pairs.
const MOST_GROUPS: usize = 45;
/// Times that each pair is measured, well apart.
const SWEEPS: usize = 3;

/// The positions in `cpus`, which is in the topology's order, of each group.
fn groups(cpus: &[Cpu], all_pairs: bool) -> Vec<Vec<usize>> {
    let positions: Vec<_> = (0..cpus.len()).collect();
    if all_pairs || cpus.len() <= MOST_GROUPS {
        return positions.chunks(1).map(Vec::from).collect();
    }
    let by_cache = |cpu: &Cpu| (cpu.socket, cpu.node, cpu.cache);
    let many_caches = count_distinct(cpus, by_cache) > MOST_GROUPS;
    let together = |a: &Cpu, b: &Cpu| {
        if many_caches { a.socket == b.socket } else { by_cache(a) == by_cache(b) }
    };
    // A power of two keeps siblings together.
    let size = cpus.len().div_ceil(MOST_GROUPS).next_power_of_two();
    positions
        .chunk_by(|&a, &b| together(&cpus[a], &cpus[b]))
        .flat_map(|domain| domain.chunks(size))
        .map(Vec::from)
        .collect()
}

/// Pairs of each distance between every two groups, each with its cell.
fn sample(cpus: &[Cpu], groups: &[Vec<usize>]) -> Vec<((usize, usize), [usize; 2])> {
    let each = (2 * BUDGET / (groups.len() * (groups.len() + 1))).clamp(1, 100);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut chosen = Vec::new();
    for (row, column) in
        (0..groups.len()).flat_map(|row| (row..groups.len()).map(move |column| (row, column)))
    {
        let all = groups[row].iter().flat_map(|&a| groups[column].iter().map(move |&b| [a, b]));
        for distance in Distance::ALL {
            let alike = all
                .clone()
                .filter(|&[a, b]| a < b && Distance::between(&cpus[a], &cpus[b]) == distance);
            chosen.extend(
                rng.choose_multiple(alike, each).into_iter().map(|pair| ((row, column), pair)),
            );
        }
    }
    chosen
}

/// Times cache lines between pinned threads. The lines are on the first thread's NUMA node.
pub(crate) struct LineTimer<'a> {
    pinned: &'a PinnedThreads,
    lines: &'static PingPong,
}

impl<'a> LineTimer<'a> {
    pub fn new(pinned: &'a PinnedThreads) -> Self {
        let lines = pinned.start_on([0], |thread| PingPong::place(&thread.arena)).wait()[0];
        LineTimer { pinned, lines }
    }

    /// One-way latency in nanoseconds between the CPUs of two threads.
    pub fn between(&self, pair: [usize; 2]) -> Option<f64> {
        let lines = self.lines;
        lines.reset();
        self.pinned.start_on(pair, move |thread| lines.play(thread.index == pair[0])).wait()[0]
    }

    /// The matrix of `cpus`, which are those of the threads.
    pub fn matrix(
        &self,
        cpus: &[Cpu],
        all_pairs: bool,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<CoreLatency> {
        let matrix = tabulate(cpus, all_pairs, |pair| {
            if interrupted() { Err(Error::Interrupted) } else { Ok(self.between(pair)) }
        })?;
        let nodes = self.pinned.start_on([0], |thread| thread.arena.locate()).wait().remove(0);
        let memory_node = match nodes.as_deref() {
            Some(&[node]) => Some(node),
            _ => None,
        };
        Ok(CoreLatency { memory_node, ..matrix })
    }
}

fn tabulate(
    cpus: &[Cpu],
    all_pairs: bool,
    mut time: impl FnMut([usize; 2]) -> Result<Option<f64>>,
) -> Result<CoreLatency> {
    let groups = groups(cpus, all_pairs);
    let pairs = sample(cpus, &groups);
    let mut times = vec![Vec::new(); pairs.len()];
    for _ in 0..SWEEPS {
        for (&(_, pair), times) in pairs.iter().zip(&mut times) {
            times.extend(time(pair)?);
        }
    }
    let (mut by_cell, mut by_distance) =
        (BTreeMap::<_, Vec<f64>>::new(), BTreeMap::<_, Vec<f64>>::new());
    for ((cell, [a, b]), ns) in
        pairs.into_iter().zip(times).filter_map(|(pair, times)| Some((pair, median(times)?)))
    {
        let distance = Distance::between(&cpus[a], &cpus[b]);
        by_distance.entry(distance).or_default().push(ns);
        if cell.0 != cell.1 || distance != Distance::SameCore {
            by_cell.entry(cell).or_default().push(ns);
        }
    }
    let cell = |a: usize, b: usize| median(by_cell.get(&(a.min(b), a.max(b)))?.iter().copied());
    let class = |(distance, times): (Distance, Vec<f64>)| {
        let (min, max) =
            (times.iter().copied().reduce(f64::min)?, times.iter().copied().reduce(f64::max)?);
        Some((distance, LatencyClass { min, max, pairs: times.len(), median: median(times)? }))
    };
    Ok(CoreLatency {
        matrix: (0..groups.len())
            .map(|row| (0..groups.len()).map(|column| cell(row, column)).collect())
            .collect(),
        groups: groups
            .iter()
            .map(|group| group.iter().map(|&position| cpus[position].id).collect())
            .collect(),
        memory_node: None,
        classes: by_distance.into_iter().filter_map(class).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;

    /// The matrix of a machine whose latency is 10, 20, 30 or 40 by distance.
    fn of(machine: &str, all_pairs: bool) -> CoreLatency {
        let cpus = Topology::described(machine.as_ref()).unwrap().cpus;
        let time = |[a, b]: [usize; 2]| {
            Ok(Some(10.0 * (Distance::between(&cpus[a], &cpus[b]) as usize + 1) as f64))
        };
        tabulate(&cpus, all_pairs, time).unwrap()
    }

    #[test]
    fn a_large_host_is_sampled_in_every_cell_and_class() {
        let latency = of("pack:2 l3:8 core:8 pu:2", false);
        assert_eq!(
            latency.classes.values().map(|class| class.median).collect::<Vec<_>>(),
            [10.0, 20.0, 30.0, 40.0]
        );
        assert!(latency.classes.values().map(|class| class.pairs).sum::<usize>() < 1500);
        assert_eq!((latency.groups.len(), latency.groups[1][0]), (32, 8));
        assert_eq!(
            [1, 2, 16].map(|column| latency.matrix[0][column]),
            [Some(20.0), Some(30.0), Some(40.0)]
        );
        assert!(latency.matrix.iter().flatten().all(Option::is_some));
    }

    #[test]
    fn all_pairs_are_measured_on_request() {
        let latency = of("pack:2 l3:1 core:16 pu:2", true);
        assert_eq!(latency.classes.values().map(|class| class.pairs).sum::<usize>(), 64 * 63 / 2);
        assert_eq!(
            [0, 1, 2, 63].map(|row| latency.matrix[row][0]),
            [None, Some(10.0), Some(20.0), Some(40.0)]
        );
    }
}
