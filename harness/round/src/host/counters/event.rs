//! A perf event, on every kind of core.

use super::pmu::{PMUS, Pmu};
use perf_event::Builder;
use serde::{Deserialize, Serialize};
use std::io;

// From `linux/perf_event.h`, as are the numbers of the generic events.
pub(super) const HARDWARE: u32 = 0;
pub(super) const SOFTWARE: u32 = 1;
pub(super) const RAW: u32 = 4;

/// What to count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The event's key in results.
    pub name: String,
    /// How to ask for it. A hybrid processor needs an encoding for each kind of core.
    pub(super) encodings: Vec<Encoding>,
}

/// How to ask for an event on some CPUs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Encoding {
    /// The CPUs that take this encoding; empty for all.
    pub cpus: Vec<usize>,
    /// The `type` of `perf_event_attr`.
    pub source: u32,
    /// The attribute's `config`, `config1` and `config2`.
    pub config: [u64; 3],
}

impl Encoding {
    pub fn on(pmu: &Pmu, config: [u64; 3]) -> Self {
        Encoding { cpus: pmu.cpus.clone(), source: pmu.source, config }
    }

    pub fn covers(&self, cpu: usize) -> bool {
        self.cpus.is_empty() || self.cpus.contains(&cpu)
    }
}

impl Event {
    fn everywhere(name: &str, source: u32, config: u64) -> Self {
        let encoding = Encoding { cpus: Vec::new(), source, config: [config, 0, 0] };
        Event { name: name.into(), encodings: vec![encoding] }
    }

    pub(super) fn software(name: &str, number: u64) -> Self {
        Self::everywhere(name, SOFTWARE, number)
    }

    /// An event that every PMU driver translates. Where there are several, its high bits say which.
    pub(super) fn generic(name: &str, number: u64, pmus: &[Pmu]) -> Self {
        Self::on_cores(name, pmus, (HARDWARE, number), |pmu| {
            (HARDWARE, number | u64::from(pmu) << 32)
        })
    }

    pub(super) fn raw(name: &str, code: u64, pmus: &[Pmu]) -> Self {
        Self::on_cores(name, pmus, (RAW, code), |pmu| (pmu, code))
    }

    fn on_cores(
        name: &str,
        pmus: &[Pmu],
        usual: (u32, u64),
        hybrid: impl Fn(u32) -> (u32, u64),
    ) -> Self {
        let encode = |pmu: &Pmu| {
            let (source, config) = hybrid(pmu.source);
            Encoding { source, ..Encoding::on(pmu, [config, 0, 0]) }
        };
        let encodings: Vec<_> = pmus.iter().filter(|pmu| pmu.core).map(encode).collect();
        match encodings.len() {
            0 | 1 => Self::everywhere(name, usual.0, usual.1),
            _ => Event { name: name.into(), encodings },
        }
    }

    pub fn cycles() -> Self {
        Self::generic("cycles", 0, &PMUS)
    }

    pub fn cpu_clock() -> Self {
        Self::software("cpu-clock", 0)
    }

    /// Whether it takes no room on a PMU.
    pub(super) fn is_software(&self) -> bool {
        self.encodings.iter().all(|encoding| encoding.source == SOFTWARE)
    }

    /// A builder for this event, on a thread pinned to `cpu`.
    pub fn builder<'a>(&self, cpu: usize, kernel: bool) -> io::Result<Builder<'a>> {
        let encoding = self.encodings.iter().find(|encoding| encoding.covers(cpu));
        let encoding =
            encoding.ok_or_else(|| io::Error::other(format!("it does not exist on CPU {cpu}")))?;
        let mut builder = Builder::new();
        // Some PMUs refuse any exclusion.
        builder.exclude_kernel(!kernel).exclude_hv(!kernel);
        let attrs = builder.attrs_mut();
        attrs.type_ = encoding.source;
        [attrs.config, attrs.__bindgen_anon_3.config1, attrs.__bindgen_anon_4.config2] =
            encoding.config;
        Ok(builder)
    }
}
