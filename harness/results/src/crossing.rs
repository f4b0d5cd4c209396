//! What it costs to run the same threads on several sockets in place of one.

use super::figures::Bounded;
use super::goal::{Goal, ratio_of_bounded};
use super::record::{Record, Status};
use super::run::Run;
use super::stats::Ratio;

/// Two points of a workload that differ only in how many sockets their threads are on.
pub struct Crossing<'a> {
    /// The point on one socket.
    pub near: &'a [Record],
    /// The point on several.
    pub far: &'a [Record],
    /// How many that one is on.
    pub sockets: usize,
}

impl<'a> Crossing<'a> {
    /// The pair with the most threads among the points of one `workload` of `run`, if it has any.
    pub fn of(run: &Run, workload: &[&'a [Record]]) -> Option<Self> {
        let shape = |&point: &&'a [Record]| {
            let first = &point[0];
            let size = (first.threads, first.cpu_count(), run.count_among(first, |cpu| cpu.core));
            (point, run.sockets_of(first), (size, first.memory_node))
        };
        let shapes: Vec<_> = workload.iter().map(shape).collect();
        let pairs = shapes.iter().filter(|(_, sockets, _)| *sockets > 1).filter_map(
            |&(far, sockets, rest)| {
                let (near, ..) = shapes.iter().find(|other| (other.1, other.2) == (1, rest))?;
                Some(Crossing { near, far, sockets })
            },
        );
        pairs.min_by_key(|pair| (std::cmp::Reverse(pair.far[0].threads), pair.sockets))
    }

    /// The figure of the contender `id` on several sockets over that on one, with a 95% interval, if
    /// both are sound. The figure is the goal's: a throughput, or a cost.
    pub fn ratio(&self, id: &str) -> Option<Ratio> {
        let figure = |point: &[Record]| {
            let record =
                point.iter().find(|record| record.id == id && record.status == Status::Ok)?;
            let figure = match record.standing.goal {
                Goal::Throughput => record.throughput.ops_per_sec.map(|rate| {
                    let [low, high] = rate.interval();
                    Bounded { value: rate.value(), low, high }
                }),
                _ => record.standing.goal_ns,
            };
            let is_sound = record.throughput.is_sound() && !record.is_overwhelmed();
            Some((figure.filter(|_| is_sound)?, record.throughput.rounds.len()))
        };
        let ((far, far_rounds), (near, near_rounds)) = (figure(self.far)?, figure(self.near)?);
        Some(ratio_of_bounded(far, near, far_rounds.min(near_rounds)))
    }
}
