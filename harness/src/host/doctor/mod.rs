//! Is this host fit to measure on?

pub(crate) mod perf;
mod settings;

use super::core_latency;
use super::counters::{Event, Probed};
use super::threads::PinnedThreads;
use super::topology::{Cpu, Topology, reload};
use crate::error::Result;
use crate::results::stats::modes;
use serde::Serialize;
use std::sync::Arc;
use std::time::Duration;

/// The outcome of one check.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was checked.
    pub check: &'static str,
    /// How much it matters.
    pub status: Severity,
    /// What was seen, as a sentence.
    pub seen: String,
    /// Why that matters, unless all is well.
    pub why: Option<String>,
    /// What to do about it, likewise.
    pub fix: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// All is well.
    Ok,
    /// Worth knowing, but figures are sound.
    Note,
    /// Figures are missing or disturbed, and runs say so.
    Warning,
}

impl Finding {
    fn ok(check: &'static str, seen: impl Into<String>) -> Self {
        Finding { check, status: Severity::Ok, seen: seen.into(), why: None, fix: None }
    }

    fn warning(check: &'static str, seen: impl Into<String>, why: &str, fix: &str) -> Self {
        Finding {
            status: Severity::Warning,
            why: Some(why.into()),
            fix: Some(fix.into()),
            ..Self::ok(check, seen)
        }
    }

    fn note(check: &'static str, seen: impl Into<String>, why: &str, fix: &str) -> Self {
        Finding { status: Severity::Note, ..Self::warning(check, seen, why, fix) }
    }

    /// Its text for a run's warnings, if it belongs there.
    pub(crate) fn as_warning(&self) -> Option<String> {
        let (why, fix) = (self.why.as_ref()?, self.fix.as_ref()?);
        (self.status == Severity::Warning).then(|| format!("{} {why} {fix}", self.seen))
    }
}

/// A worker on each of some CPUs, to examine them before a run.
pub(crate) struct Examination<'a> {
    topology: &'a Topology,
    cpus: Vec<Cpu>,
    pinned: PinnedThreads,
}

impl<'a> Examination<'a> {
    pub fn new(topology: &'a Topology, cpus: Vec<Cpu>) -> Result<Self> {
        let pinned = PinnedThreads::spawn(&Arc::new(reload(topology.live()?)?), &cpus)?;
        Ok(Examination { topology, cpus, pinned })
    }

    /// The counters to use with up to `threads` workers, and all that is quick to check.
    pub fn probe(&self, threads: usize, events: &[Event]) -> Probed {
        let mut probed = Probed::new(&self.pinned, &self.cpus, threads, events);
        probed.findings.extend(settings::check(
            "/".as_ref(),
            &self.cpus,
            self.topology.nodes.len(),
        ));
        probed
    }

    pub fn latency(
        &self,
        all_pairs: bool,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<core_latency::CoreLatency> {
        core_latency::measure(&self.pinned, &self.cpus, all_pairs, interrupted)
    }

    /// Watches the latency between the first CPU and the last for two seconds.
    fn steadiness(&self) -> Finding {
        const CHECK: &str = "core distance";
        if self.cpus.len() < 2 {
            return Finding::ok(CHECK, "There is only one CPU.");
        }
        let look = |_| {
            std::thread::sleep(Duration::from_millis(50));
            crate::results::stats::median(
                (0..3).filter_map(|_| self.pinned.latency([0, self.cpus.len() - 1])),
            )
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
) -> Result<core_latency::CoreLatency> {
    let chosen = topology.chosen_cpus(cpus)?;
    let cpus: Vec<_> = topology.cpus.iter().filter(|cpu| chosen.contains(cpu)).copied().collect();
    if cpus.len() < 2 {
        crate::error::refuse!("latency needs two CPUs, and has only CPU {}", cpus[0].id);
    }
    Examination::new(topology, cpus)?.latency(all_pairs, &|| false)
}

/// The warnings that the host's settings call for.
pub fn host_warnings(topology: &Topology) -> Vec<String> {
    settings::check("/".as_ref(), &topology.given_cpus(), topology.nodes.len())
        .iter()
        .filter_map(Finding::as_warning)
        .collect()
}

/// Why `perf_event_open` failed with `error`, and what to do.
pub fn explain_refusal(error: &std::io::Error) -> String {
    let (why, fix) = perf::explain(error);
    format!("{why} {fix}")
}
