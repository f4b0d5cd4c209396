//! What results record of the machine and the build.

use super::distance::{Cpu, Distance};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The machine and the build. What only a running host can tell is `None` for a
/// described one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    /// The host name.
    pub name: Option<String>,
    /// The processor's name.
    pub cpu_model: Option<String>,
    /// The number of sockets.
    pub sockets: usize,
    /// The number of cores.
    pub cores: usize,
    /// The usable NUMA nodes.
    pub nodes: Vec<usize>,
    /// The CPUs that the process was given.
    pub allowed_cpus: Vec<usize>,
    /// Every usable CPU, and what it shares.
    pub topology: Vec<Cpu>,
    /// The size of the machine's memory.
    pub memory_bytes: Option<u64>,
    /// The instruction set.
    pub arch: Option<String>,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The frequency governor of the first allowed CPU.
    pub governor: Option<String>,
    /// The program that measured.
    #[serde(flatten)]
    pub build: Build,
}

/// How the measuring program was built.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Build {
    /// The program's version.
    pub version: String,
    /// The program's commit, if it was built from a git checkout.
    pub commit: Option<String>,
    /// The compiler's version.
    pub compiler: Option<String>,
    /// Whether it was built as a release.
    pub optimised: bool,
    /// The atomic instructions that its own algorithms used, on arm64: `lse` or `ll/sc`.
    pub atomics: Option<String>,
}

impl Host {
    /// What Linux counts as `cache_misses` on this processor, if that is known.
    pub fn cache_misses(&self) -> Option<&'static str> {
        let is_by = |maker| self.cpu_model.as_ref().is_some_and(|model| model.contains(maker));
        match self.arch.as_deref()? {
            "x86_64" if is_by("AMD") => Some("misses of the L2 cache"),
            "x86_64" if is_by("Intel") || is_by("INTEL") => Some("misses of the last-level cache"),
            "aarch64" | "powerpc64" => Some("misses of the L1 data cache"),
            _ => None,
        }
    }

    /// What `other` has differently that could change a figure, each as `what: ours, then theirs`.
    pub fn differences(&self, other: &Host) -> Vec<String> {
        let facts = |host: &Host| {
            let text = |field: &Option<String>| field.clone().unwrap_or("unknown".into());
            let Build { version, commit, compiler, optimised, .. } = &host.build;
            [
                ("name", text(&host.name)),
                ("processor", text(&host.cpu_model)),
                (
                    "topology",
                    format!(
                        "sockets {}, nodes {}, cores {}, CPUs {}",
                        host.sockets,
                        host.nodes.len(),
                        host.cores,
                        host.topology.len()
                    ),
                ),
                ("allowed CPUs", crate::input::format_cpus(&host.allowed_cpus)),
                ("kernel", text(&host.kernel)),
                ("governor", text(&host.governor)),
                ("compiler", text(compiler)),
                (
                    "contend",
                    format!(
                        "{version} {}{}",
                        text(commit),
                        if *optimised { "" } else { " (debug)" }
                    ),
                ),
            ]
        };
        let pairs =
            facts(self).into_iter().zip(facts(other)).filter(|(ours, theirs)| ours != theirs);
        pairs.map(|((what, ours), (_, theirs))| format!("{what}: {ours}, then {theirs}")).collect()
    }
}

/// One-way latencies between CPUs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoreLatency {
    /// The CPUs that each row and column of `matrix` stands for: one, or where pairs
    /// were sampled, a few neighbours.
    pub groups: Vec<Vec<usize>>,
    /// The median over the pairs between two groups. Siblings count only between single CPUs.
    pub matrix: Vec<Vec<Option<f64>>>,
    /// The NUMA node that held the cache lines, if the kernel said.
    pub memory_node: Option<usize>,
    /// A summary of each distance that there is.
    pub classes: BTreeMap<Distance, LatencyClass>,
}

/// The pairs at one distance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LatencyClass {
    /// The median latency of the pairs.
    pub median: f64,
    /// The least latency of any pair.
    pub min: f64,
    /// The greatest latency of any pair.
    pub max: f64,
    /// The number of pairs that were measured.
    pub pairs: usize,
}
