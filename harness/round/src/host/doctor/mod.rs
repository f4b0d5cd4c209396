//! Is this host fit to measure on?

mod clock_step;
mod kernel_topology;
mod settings;

pub use kernel_topology::share_as_the_kernel_says;

use super::core_latency::LineTimer;
use super::counters::{Event, Probed};
use super::finding::Finding;
use super::habits::CpuHabits;
use super::threads::PinnedThreads;
use super::topology::Topology;
use contend_results::stats::modes;
use contend_results::{Cpu, Result, median};
use std::time::Duration;

/// A worker on each of some CPUs, to examine them before a run.
pub struct Examination<'a> {
    topology: &'a Topology,
    cpus: Vec<Cpu>,
    pinned: PinnedThreads,
    pub habits: CpuHabits,
}

impl<'a> Examination<'a> {
    pub fn new(topology: &'a Topology, cpus: Vec<Cpu>) -> Result<Self> {
        let pinned = PinnedThreads::on_this_host(topology, &cpus)?;
        let habits = CpuHabits::typical(&pinned.start(|_| CpuHabits::watch()).wait());
        Ok(Examination { topology, cpus, pinned, habits })
    }

    /// The counters to use with up to `threads` workers, and all that is quick to check.
    pub fn probe(&self, threads: usize, events: &[Event]) -> Probed {
        let mut probed = Probed::new(&self.pinned, &self.cpus, threads, events);
        probed.findings.extend(settings::check(
            "/".as_ref(),
            &self.cpus,
            self.topology.nodes.len(),
        ));
        probed.findings.push(clock_step::check());
        probed
    }

    /// Whether this is a virtual machine, whose CPUs may move.
    pub fn is_guest(&self) -> bool {
        settings::is_guest("/".as_ref())
    }

    pub fn latency(
        &self,
        all_pairs: bool,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<contend_results::CoreLatency> {
        LineTimer::new(&self.pinned).matrix(&self.cpus, all_pairs, interrupted)
    }

    /// Watches the latency between the first CPU and the last for two seconds.
    fn steadiness(&self) -> Finding {
        const CHECK: &str = "core distance";
        if self.cpus.len() < 2 {
            return Finding::ok(CHECK, "There is only one CPU.");
        }
        let timer = LineTimer::new(&self.pinned);
        let look = |_| {
            std::thread::sleep(Duration::from_millis(50));
            median((0..3).filter_map(|_| timer.between([0, self.cpus.len() - 1])))
        };
        let modes = modes((0..40).filter_map(look));
        let listed: Vec<_> =
            modes.iter().map(|(ns, looks)| format!("{ns:.0} ns in {looks} of 40 looks")).collect();
        let seen = format!(
            "Between CPUs {} and {}: {}.",
            self.cpus[0].id,
            self.cpus[self.cpus.len() - 1].id,
            listed.join(", ")
        );
        match modes.len() {
            1 => Finding::ok(CHECK, seen),
            2.. if !self.is_guest() => Finding::note(
                CHECK,
                seen,
                "Pinned CPUs do not move, so a clock of this host changes with its load.",
                "See the checks of the governor, the uncore and idle states.",
            ),
            _ => Finding::warning(
                CHECK,
                if modes.is_empty() { "Two workers never ran at once.".into() } else { seen },
                "Ratios change with the distance between CPUs, so results blend several machines.",
                "Pin the guest's CPUs on its host (`virsh vcpupin`), or use bare metal.",
            ),
        }
    }
}

/// Every check, on the CPUs that the process was given.
pub fn diagnose(topology: &Topology) -> Result<Vec<Finding>> {
    let examination = Examination::new(topology, topology.given_cpus())?;
    let mut findings = examination.probe(4 * topology.given.len(), &[]).findings;
    findings.push(examination.steadiness());
    Ok(findings)
}

/// The latency between `cpus`, or between those given if it is empty.
pub fn latency_matrix(
    topology: &Topology,
    cpus: &[usize],
    all_pairs: bool,
) -> Result<contend_results::CoreLatency> {
    let chosen = topology.chosen_cpus(cpus)?;
    let cpus: Vec<_> = topology.cpus.iter().filter(|cpu| chosen.contains(cpu)).copied().collect();
    if cpus.len() < 2 {
        contend_results::refuse!("latency needs two CPUs, and has only CPU {}", cpus[0].id);
    }
    Examination::new(topology, cpus)?.latency(all_pairs, &|| false)
}

/// The warnings that the host's settings call for, for a server whose processes are not pinned.
pub fn host_warnings(topology: &Topology) -> Vec<String> {
    let (root, cpus) = ("/".as_ref(), topology.given_cpus());
    let mut findings = settings::check(root, &cpus, topology.nodes.len());
    findings.retain(|finding| finding.check != settings::ISOLATION);
    findings
        .iter()
        .filter_map(Finding::as_warning)
        .chain(settings::unbalanced(root, &cpus))
        .collect()
}
