//! Tells a hybrid processor's kinds of core apart.
//!
//! hwloc goes by frequencies too, and so splits hosts whose cores are alike but for their turbo.

use crate::host::procfs::read_setting;
use contend_results::Cpu;
use contend_results::input::{distinct, parse_cpus};
use std::path::Path;

/// The bits of Arm's main ID register that give a core's maker and part, without its revision.
const MAKER_AND_PART: u64 = 0xFF00_FFF0;

/// Sets the kind of each of `cpus`, on the machine whose files are under `root`.
pub(super) fn assign(root: &Path, cpus: &mut [Cpu]) {
    // Each of Intel's kinds has a PMU of its own, which lists its CPUs.
    let pmus = ["cpu_core", "cpu_atom", "cpu_lowpower"].map(|name| {
        let list = read_setting(root.join(format!("sys/bus/event_source/devices/{name}/cpus")));
        list.and_then(|list| parse_cpus(&list).ok()).unwrap_or_default()
    });
    let arm_part = |id: usize| {
        let path = format!("sys/devices/system/cpu/cpu{id}/regs/identification/midr_el1");
        let register = u64::from_str_radix(read_setting(root.join(path))?.strip_prefix("0x")?, 16);
        Some(register.ok()? & MAKER_AND_PART)
    };
    let identity =
        |cpu: &Cpu| (pmus.iter().position(|pmu| pmu.contains(&cpu.id)), arm_part(cpu.id));
    let identities: Vec<_> = cpus.iter().map(identity).collect();
    for (kind, wanted) in distinct(&identities).into_iter().enumerate() {
        let alike = cpus.iter_mut().zip(&identities).filter(|&(_, identity)| identity == wanted);
        alike.for_each(|(cpu, _)| cpu.kind = kind);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;
    use crate::host::procfs::mock_root;

    fn kinds(files: &[(&str, &str)]) -> Vec<usize> {
        let mut cpus = Topology::described("core:3 pu:1".as_ref()).unwrap().cpus;
        assign(mock_root(files).path(), &mut cpus);
        cpus.iter().map(|cpu| cpu.kind).collect()
    }

    #[test]
    fn pmus_and_part_numbers_make_kinds_and_frequencies_and_revisions_do_not() {
        let hybrid = [
            ("sys/bus/event_source/devices/cpu_core/cpus", "0"),
            ("sys/bus/event_source/devices/cpu_atom/cpus", "1-2"),
        ];
        assert_eq!(kinds(&hybrid), [0, 1, 1]);
        let big_little = [
            ("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd4f0"),
            ("sys/devices/system/cpu/cpu1/regs/identification/midr_el1", "0x00000000411fd4f1"),
            ("sys/devices/system/cpu/cpu2/regs/identification/midr_el1", "0x00000000410fd050"),
        ];
        assert_eq!(kinds(&big_little), [0, 0, 1]);
        let turbo = [("sys/devices/system/cpu/cpu1/cpufreq/cpuinfo_max_freq", "5300000")];
        assert_eq!(kinds(&turbo), [0, 0, 0]);
    }
}
