//! Describes the machine and the build, for the record.

use super::topology::{Cpu, Topology, count_distinct};
use serde::{Deserialize, Serialize};

/// The machine and the build. What only a running host can tell is `None` for a
/// described one.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// All memory.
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
    /// Its version.
    pub version: String,
    /// Its commit, if it was built from a git checkout.
    pub commit: Option<String>,
    /// The compiler's version.
    pub compiler: Option<String>,
    /// Whether it was built as a release.
    pub optimised: bool,
}

impl Host {
    /// What `other` has differently that could change a figure, each as `what: ours, then theirs`.
    pub fn differences(&self, other: &Host) -> Vec<String> {
        let facts = |host: &Host| {
            let text = |field: &Option<String>| field.clone().unwrap_or("unknown".into());
            let Build { version, commit, compiler, optimised } = &host.build;
            [
                ("name", text(&host.name)),
                ("processor", text(&host.cpu_model)),
                (
                    "topology",
                    format!(
                        "{} sockets, {} nodes, {} cores, {} CPUs",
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
    pub(crate) fn new(topology: &Topology, build: Build) -> Self {
        let live = topology.live_xml.is_some();
        let setting = |path: &str| read_setting(path).filter(|_| live);
        let first = topology.given.first().unwrap_or(&0);
        Host {
            name: setting("/proc/sys/kernel/hostname"),
            cpu_model: topology.model.clone(),
            sockets: count_distinct(&topology.cpus, |cpu| cpu.socket),
            cores: count_distinct(&topology.cpus, |cpu| cpu.core),
            nodes: topology.nodes.clone(),
            allowed_cpus: topology.given.clone(),
            topology: topology.cpus.clone(),
            memory_bytes: topology.memory_bytes,
            arch: live.then(|| std::env::consts::ARCH.into()),
            kernel: setting("/proc/sys/kernel/osrelease"),
            governor: setting(&format!(
                "/sys/devices/system/cpu/cpu{first}/cpufreq/scaling_governor"
            )),
            build,
        }
    }
}

/// The trimmed contents of a file in `/proc` or `/sys`.
pub(crate) fn read_setting(path: impl AsRef<std::path::Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

/// The number that follows `label` in a file such as `/proc/meminfo`.
pub(crate) fn labelled_number(text: &str, label: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

/// The bytes that a round could take on `topology` without swapping.
pub(crate) fn available_memory(topology: &Topology) -> Option<u64> {
    if topology.live_xml.is_none() {
        return topology.memory_bytes;
    }
    let free = labelled_number(&read_setting("/proc/meminfo")?, "MemAvailable:")? * 1024;
    let limit = read_setting("/sys/fs/cgroup/memory.max").and_then(|text| text.parse().ok());
    Some(free.min(limit.unwrap_or(u64::MAX)))
}
