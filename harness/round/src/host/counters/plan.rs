//! Which events workers count, and the file descriptors that takes.

use super::event::Event;
use contend_results::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// What the workers count, and how they are sampled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CounterPlan {
    /// Each fits on the PMU. The first counts in throughput slices; each other has a pass.
    pub groups: Vec<Vec<Event>>,
    pub(super) software: Vec<Event>,
    /// Whether they count in the kernel too.
    pub kernel: bool,
    pub sampling: Option<Method>,
}

impl CounterPlan {
    pub fn only_cycles() -> Self {
        CounterPlan {
            groups: vec![vec![Event::cycles()]],
            kernel: may_count_kernel(),
            ..Self::default()
        }
    }

    /// The file descriptors that so many workers need. A group has one of its own, as have a
    /// sampler and a reading of the scheduler's accounts.
    pub(super) fn descriptors(&self, threads: usize) -> u64 {
        let each =
            self.groups.iter().chain([&self.software]).map(|group| group.len() + 1).sum::<usize>()
                + 2;
        (each * threads + 64) as u64
    }

    /// What so many workers can have. Counters that took the last descriptors would cost the accounts too.
    pub fn for_threads(&self, threads: usize) -> Self {
        match self.descriptors(threads) <= raise_descriptor_limit() {
            true => self.clone(),
            false => {
                CounterPlan { sampling: self.sampling.and(Some(Method::Timer)), ..Self::default() }
            }
        }
    }
}

pub(super) fn may_count_kernel() -> bool {
    Event::cpu_clock().builder(0, true).and_then(|builder| builder.build()).is_ok()
}

/// Hundreds of threads with several events each pass the usual soft limit of 1,024.
/// Returns the limit now in force.
pub fn raise_descriptor_limit() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where this is refused, the limit stays as it was.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
