//! Groups a run's points into those that differ only in their number of threads.

use super::record::Record;
use super::run::Run;
use crate::input::distinct;

/// The points of one workload at one placement and memory node, from the fewest threads to the most.
pub struct ThreadSeries<'a> {
    /// The rule that chose the CPUs. Some points may be listed under another that chose the same.
    pub placement: &'a str,
    /// The points, of which there is at least one.
    pub points: Vec<&'a [Record]>,
}

impl Run {
    /// The points of each suite with each set of parameters, in the order of the plan.
    pub fn workloads(&self) -> Vec<Vec<&[Record]>> {
        let points: Vec<_> = self.points().collect();
        points.chunk_by(|a, b| a[0].has_workload_of(&b[0])).map(Vec::from).collect()
    }
}

impl<'a> ThreadSeries<'a> {
    /// A series for each placement that has points of its own among those of one `workload`.
    pub fn of(workload: &[&'a [Record]]) -> Vec<Self> {
        let of_place = |(placement, node): (&'a String, Option<usize>)| {
            let here = |point: &&[Record]| {
                point[0].memory_node == node
                    && (point[0].placement == *placement
                        || point[0].same_placements.contains(placement))
            };
            let mut points: Vec<_> = workload.iter().copied().filter(here).collect();
            points.sort_by_key(|point| point[0].threads);
            ThreadSeries { placement, points }
        };
        let places = workload.iter().map(|point| (&point[0].placement, point[0].memory_node));
        distinct(places).into_iter().map(of_place).collect()
    }
}
