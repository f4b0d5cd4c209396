//! Sets the topology that plans go by against the kernel's own lists.

use crate::host::procfs::read_setting;
use crate::host::topology::Topology;
use contend_results::Cpu;
use contend_results::input::parse_cpus;
use std::path::Path;

/// The share of CPUs that have the same siblings and the same socket as the kernel gives them, if it
/// says. hwloc reads those very lists, unless its environment tells it to believe a file.
pub fn share_as_the_kernel_says(topology: &Topology) -> Option<f64> {
    share_as_listed(&topology.cpus, "/".as_ref())
}

fn share_as_listed(cpus: &[Cpu], root: &Path) -> Option<f64> {
    let is_as_listed = |cpu: &Cpu| {
        let folder = root.join(format!("sys/devices/system/cpu/cpu{}/topology", cpu.id));
        let agrees = |file: &str, part: fn(&Cpu) -> usize| {
            let listed = parse_cpus(&read_setting(folder.join(file))?).ok()?;
            Some(cpus.iter().all(|other| listed.contains(&other.id) == (part(other) == part(cpu))))
        };
        // Where firmware names no packages, NUMA nodes stand in for them.
        let has_package = read_setting(folder.join("physical_package_id"))? != "-1";
        let is_in_socket = !has_package || agrees("core_siblings_list", |cpu| cpu.socket)?;
        Some(is_in_socket && agrees("thread_siblings_list", |cpu| cpu.core)?)
    };
    let each: Vec<_> = cpus.iter().filter_map(is_as_listed).collect();
    let agreeing = each.iter().filter(|&&agrees| agrees).count();
    (!each.is_empty()).then(|| agreeing as f64 / each.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::procfs::mock_root;

    #[test]
    fn a_socket_or_a_sibling_that_the_kernel_does_not_list_is_found() {
        let share = |machine: &str, package: &str| {
            let path = |file| format!("sys/devices/system/cpu/cpu0/topology/{file}");
            let paths =
                ["physical_package_id", "core_siblings_list", "thread_siblings_list"].map(path);
            let root = mock_root(&[(&paths[0], package), (&paths[1], "0-7"), (&paths[2], "0")]);
            share_as_listed(&Topology::described(machine.as_ref()).unwrap().cpus, root.path())
        };
        let machines = ["pack:1 core:4 pu:1", "pack:2 core:2 pu:1", "pack:1 core:2 pu:2"];
        assert_eq!(machines.map(|machine| share(machine, "0")), [Some(1.0), Some(0.0), Some(0.0)]);
        assert_eq!(share(machines[1], "-1"), Some(1.0));
    }
}
