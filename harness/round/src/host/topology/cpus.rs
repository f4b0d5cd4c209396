//! The machine's CPUs, and which of them may be used.

use contend_results::input::format_cpus;
use contend_results::{Cpu, Distance, Result, refuse};
use std::collections::BTreeSet;

/// This host or a described one.
#[derive(Clone, Debug)]
pub struct Topology {
    /// Every online CPU in the process's cpuset, neighbours next to each other.
    pub cpus: Vec<Cpu>,
    /// The CPUs that the process was given, which `taskset` narrows.
    pub given: Vec<usize>,
    /// The NUMA nodes that the process may allocate on.
    pub nodes: Vec<usize>,
    /// The processor's name.
    pub model: Option<String>,
    /// The machine's memory. A synthetic description has none unless it states its nodes' sizes.
    pub memory_bytes: Option<u64>,
    /// CPUs that exist, but are offline or outside the cpuset.
    pub(super) unusable: Vec<usize>,
    /// hwloc's description of this host, which spares each round the discovery.
    /// A described machine has none, and cannot be measured on.
    pub(crate) live_xml: Option<String>,
}

impl Topology {
    /// The CPU that the kernel calls `id`.
    pub(crate) fn cpu(&self, id: usize) -> Result<Cpu> {
        if let Some(cpu) = self.cpus.iter().find(|cpu| cpu.id == id) {
            return Ok(*cpu);
        }
        let why = match self.unusable.contains(&id) {
            true => "is offline, or outside this process's cpuset",
            false => "does not exist",
        };
        let usable: Vec<_> = self.cpus.iter().map(|cpu| cpu.id).collect();
        refuse!("CPU {id} {why}; the usable CPUs are {}", format_cpus(&usable))
    }

    /// The CPUs that `ids` names, in its order; or if it is empty, those given.
    pub fn chosen_cpus(&self, ids: &[usize]) -> Result<Vec<Cpu>> {
        match ids {
            [] => Ok(self.given_cpus()),
            _ => ids.iter().map(|&id| self.cpu(id)).collect(),
        }
    }

    /// hwloc's description of this host.
    pub fn live(&self) -> Result<&str> {
        match &self.live_xml {
            Some(xml) => Ok(xml),
            None => refuse!("a described topology can be planned for, but not measured on"),
        }
    }

    /// The CPUs that a plan may use without being told to.
    pub fn given_cpus(&self) -> Vec<Cpu> {
        self.cpus.iter().filter(|cpu| self.given.contains(&cpu.id)).copied().collect()
    }

    /// The numbers of two of those CPUs that are at `distance`, if any are.
    pub fn pair_at(&self, distance: Distance) -> Option<[usize; 2]> {
        let cpus = self.given_cpus();
        Some(distance.pair(&cpus, |_, _| true)?.map(|position| cpus[position].id))
    }
}

/// How many different values `key` takes over `cpus`.
pub fn count_distinct<K: Ord>(cpus: &[Cpu], key: impl Fn(&Cpu) -> K) -> usize {
    cpus.iter().map(key).collect::<BTreeSet<_>>().len()
}
