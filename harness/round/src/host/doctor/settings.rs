//! Checks the settings in `/proc` and `/sys` that disturb a measurement.

use crate::host::cpu_times::{self, CpuTime};
use crate::host::finding::Finding;
use crate::host::procfs::read_setting;
use crate::host::topology::count_distinct;
use contend_results::Cpu;
use contend_results::input::{distinct, format_cpus, parse_cpus};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

const CPU: &str = "sys/devices/system/cpu";
/// The name of the check for isolated CPUs.
pub(super) const ISOLATION: &str = "isolated cpus";

/// A file system, and the CPUs to be used.
struct Machine<'a> {
    root: &'a Path,
    cpus: &'a [Cpu],
}

/// Checks `cpus` on the machine whose files are under `root`, and which has `nodes` NUMA nodes.
pub(super) fn check(root: &Path, cpus: &[Cpu], nodes: usize) -> Vec<Finding> {
    let machine = Machine { root, cpus };
    let ((), times) = cpu_times::during(root, || std::thread::sleep(Duration::from_millis(100)));
    vec![
        machine.governor(),
        machine.turbo(),
        machine.uncore(),
        machine.smt(),
        machine.virtualisation(),
        machine.quota(),
        load(cpus, times),
        machine.clock(),
        machine.balancing(nodes),
        machine.isolation(),
        machine.idle_states(),
    ]
}

/// Whether the machine whose files are under `root` shows any sign of a hypervisor.
pub(super) fn is_guest(root: &Path) -> bool {
    let read = |path: &str| read_setting(root.join(path));
    let flagged = read("proc/cpuinfo")
        .is_some_and(|info| info.split_whitespace().any(|flag| flag == "hypervisor"));
    // Arm has no such flag. A cloud's bare metal names the same vendor as its guests.
    let product = ["sys_vendor", "product_name"]
        .map(|file| read(&format!("sys/class/dmi/id/{file}")).unwrap_or_default())
        .concat();
    let named = ["QEMU", "KVM", "VMware", "Virtual Machine", "Compute Engine", "Amazon EC2"]
        .iter()
        .any(|name| product.contains(name));
    let emulated =
        read("proc/device-tree/compatible").is_some_and(|board| board.contains("dummy-virt"));
    flagged || emulated || (named && !product.contains("metal"))
}

/// A warning for processes that are not pinned, if the scheduler will not balance them over `cpus`.
pub(super) fn unbalanced(root: &Path, cpus: &[Cpu]) -> Option<String> {
    let mut isolated = Machine { root, cpus }.isolated();
    isolated.retain(|&id| cpus.iter().any(|cpu| cpu.id == id));
    (!isolated.is_empty() && cpus.len() > 1).then(|| {
        format!(
            "CPUs {} are isolated. The scheduler does not balance processes over those, so all may share one. \
             Use `taskset` to keep to the others.",
            format_cpus(&isolated)
        )
    })
}

/// Names those of `cpus` that were busy, by their `times` over a tenth of a second.
fn load(cpus: &[Cpu], mut times: BTreeMap<usize, CpuTime>) -> Finding {
    // Half of it is more than a passing daemon.
    times.retain(|id, time| {
        time.busy_ns() + time.interrupt_ns >= 50e6 && cpus.iter().any(|cpu| cpu.id == *id)
    });
    let busy: Vec<_> = times.into_keys().collect();
    match busy.is_empty() {
        true => Finding::ok("load", "The CPUs are idle."),
        false => Finding::warning(
            "load",
            format!("Something else is running on CPU {}.", format_cpus(&busy)),
            "It preempts lock holders, which hurts fair spinlocks most.",
            "Find it with `top`, or keep off those CPUs with `taskset`.",
        ),
    }
}

impl Machine<'_> {
    fn read(&self, path: &str) -> Option<String> {
        read_setting(self.root.join(path))
    }

    fn governor(&self) -> Finding {
        let of = |cpu: &Cpu| self.read(&format!("{CPU}/cpu{}/cpufreq/scaling_governor", cpu.id));
        match &distinct(self.cpus.iter().filter_map(of))[..] {
            [] => Finding::ok("governor", "The kernel does not scale the frequency."),
            [only] if only == "performance" => {
                Finding::ok("governor", "The governor is performance.")
            }
            governors => Finding::warning(
                "governor",
                format!("The frequency governor is {}.", governors.join(" and ")),
                "Cores slow down under locks that sleep, which stretches their work.",
                "Run `sudo cpupower frequency-set -g performance`.",
            ),
        }
    }

    fn turbo(&self) -> Finding {
        let switches = [("intel_pstate/no_turbo", "1"), ("cpufreq/boost", "0")];
        let found = switches
            .into_iter()
            .find_map(|(file, off)| Some((file, off, self.read(&format!("{CPU}/{file}"))?)));
        match found {
            None => Finding::ok("turbo", "The kernel has no switch for turbo."),
            Some((_, off, now)) if now == off => Finding::ok("turbo", "Turbo is off."),
            Some((file, off, _)) => Finding::warning(
                "turbo",
                "Turbo is on.",
                "Cores run faster while others sleep, which favours locks that block.",
                &format!(
                    "Unless production has it on too, run `echo {off} | sudo tee /{CPU}/{file}`."
                ),
            ),
        }
    }

    /// The kernel's `intel_uncore_frequency_scaling.rst` describes these files.
    fn uncore(&self) -> Finding {
        let folder = format!("{CPU}/intel_uncore_frequency");
        let range = |die: std::fs::DirEntry| {
            let khz = |file| read_setting(die.path().join(file))?.parse::<u64>().ok();
            Some((khz("min_freq_khz")? / 1000, khz("max_freq_khz")? / 1000))
        };
        let dies = self.root.join(&folder).read_dir().into_iter().flatten().flatten();
        let ranges: Vec<_> = dies.filter_map(range).collect();
        match ranges.iter().find(|(least, most)| least < most) {
            None if ranges.is_empty() => Finding::ok("uncore", "The kernel shows no uncore clock."),
            None => Finding::ok("uncore", "The uncore clock is fixed."),
            Some((least, most)) => Finding::warning(
                "uncore",
                format!("The uncore clock follows the load, from {least} to {most} MHz."),
                "Cache lines move more slowly under locks that sleep, and that counts against them.",
                &format!(
                    "Unless production has it too, copy `max_freq_khz` to `min_freq_khz` in each folder of /{folder}."
                ),
            ),
        }
    }

    fn smt(&self) -> Finding {
        let cores = count_distinct(self.cpus, |cpu| cpu.core);
        match cores == self.cpus.len() {
            true => Finding::ok("smt", "No two of the CPUs share a core."),
            false => Finding::note(
                "smt",
                format!("{} CPUs share {cores} cores.", self.cpus.len()),
                "With more threads than cores, a spinning thread slows its sibling.",
                &format!(
                    "Keep to `--threads {cores}`, or run `echo off | sudo tee /{CPU}/smt/control`."
                ),
            ),
        }
    }

    fn virtualisation(&self) -> Finding {
        match is_guest(self.root) {
            false => Finding::ok("virtualisation", "There is no sign of a hypervisor."),
            true => Finding::warning(
                "virtualisation",
                "This is a virtual machine.",
                "Its host can preempt a lock holder, and its topology may be invented.",
                "Use bare metal for figures that others will rely on; `systemd-detect-virt` then prints none.",
            ),
        }
    }

    /// The CPUs' worth of time that the tightest enclosing cgroup allows.
    fn quota_cpus(&self) -> Option<f64> {
        let groups = self.read("proc/self/cgroup").unwrap_or_default();
        let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
        let unified = Path::new(own)
            .ancestors()
            .filter_map(|group| self.read(&format!("sys/fs/cgroup/{}/cpu.max", group.display())));
        let old = ["quota", "period"].map(|part| {
            self.read(&format!("sys/fs/cgroup/cpu/cpu.cfs_{part}_us")).unwrap_or_default()
        });
        let ratio = |limit: String| {
            let (quota, period) = limit.split_once(' ')?;
            Some(quota.parse::<u64>().ok()? as f64 / period.parse::<f64>().ok()?)
        };
        unified.chain([old.join(" ")]).filter_map(ratio).reduce(f64::min)
    }

    fn quota(&self) -> Finding {
        match self.quota_cpus().filter(|&quota| quota < self.cpus.len() as f64) {
            None => Finding::ok("cpu quota", "No quota limits these CPUs."),
            Some(quota) => Finding::warning(
                "cpu quota",
                format!("A cgroup allows {quota:.1} CPUs' time on {} CPUs.", self.cpus.len()),
                "Spinning uses it up, and all threads are then frozen in mid-slice.",
                "Limit by CPU set instead: `docker run --cpuset-cpus`, or `systemd-run -p AllowedCPUs=`.",
            ),
        }
    }

    fn clock(&self) -> Finding {
        const SOURCE: &str = "sys/devices/system/clocksource/clocksource0/current_clocksource";
        let source = self.read(SOURCE).unwrap_or("unknown".into());
        let seen = format!("The clock source is {source}.");
        match ["hpet", "acpi_pm", "jiffies", "refined-jiffies", "xen"].contains(&source.as_str()) {
            false => Finding::ok("clock source", seen),
            true => Finding::warning(
                "clock source",
                seen,
                "It is slow or coarse, which distorts waits and hand-off times.",
                &format!("Run `echo tsc | sudo tee /{SOURCE}`."),
            ),
        }
    }

    /// The CPUs that `isolcpus` keeps from the scheduler, and so from a program's usual affinity.
    fn isolated(&self) -> Vec<usize> {
        let list = self.read(&format!("{CPU}/isolated")).unwrap_or_default();
        parse_cpus(&list).unwrap_or_default()
    }

    fn isolation(&self) -> Finding {
        let isolated = self.isolated();
        let list = format_cpus(&isolated);
        if isolated.is_empty() {
            Finding::ok(ISOLATION, "No CPU is isolated.")
        } else if self.cpus.iter().any(|cpu| isolated.contains(&cpu.id)) {
            Finding::ok(ISOLATION, format!("CPUs {list} are isolated, and some or all are in use."))
        } else {
            Finding::warning(
                ISOLATION,
                format!("CPUs {list} are isolated, and none of them is in use."),
                "A program gets only the others unless it asks, and those also do the host's housekeeping.",
                &format!("Run `taskset -c {list} contend run`."),
            )
        }
    }

    fn idle_states(&self) -> Finding {
        const CHECK: &str = "idle states";
        /// A wake-up from a shallower state than this takes about as long as a context switch.
        const DEEP_US: u64 = 20;
        let exit_us = |state: std::fs::DirEntry| {
            let is_enabled = read_setting(state.path().join("disable"))? == "0";
            read_setting(state.path().join("latency"))?.parse::<u64>().ok().filter(|_| is_enabled)
        };
        let states = |cpu: &Cpu| self.root.join(format!("{CPU}/cpu{}/cpuidle", cpu.id)).read_dir();
        match self.cpus.iter().flat_map(states).flatten().flatten().filter_map(exit_us).max() {
            Some(us) if us >= DEEP_US => Finding::warning(
                CHECK,
                format!("An idle CPU may enter a state that takes {us} µs to leave."),
                "That is added to the wake-ups of every lock that sleeps.",
                &format!(
                    "Unless production has it too, run `sudo cpupower idle-set --disable-by-latency {DEEP_US}`."
                ),
            ),
            _ => Finding::ok(CHECK, "No deep idle state is enabled."),
        }
    }

    fn balancing(&self, nodes: usize) -> Finding {
        match nodes > 1
            && self.read("proc/sys/kernel/numa_balancing").is_some_and(|mode| mode != "0")
        {
            false => Finding::ok("numa balancing", "The kernel does not move pages between nodes."),
            true => Finding::warning(
                "numa balancing",
                "Automatic NUMA balancing is on.",
                "It unmaps stacks and library locks to see who uses them, and the faults land in slices.",
                "Run `sudo sysctl kernel.numa_balancing=0`.",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Topology;
    use crate::host::procfs::mock_root;

    /// The checks that warn on a two-socket machine with these files.
    fn warned(files: &[(&str, &str)]) -> Vec<&'static str> {
        let root = mock_root(files);
        let cpus = Topology::described("pack:2 core:2 pu:2".as_ref()).unwrap().cpus;
        let findings = check(root.path(), &cpus, 2);
        findings
            .iter()
            .filter(|finding| finding.as_warning().is_some())
            .map(|finding| finding.check)
            .collect()
    }

    #[test]
    fn each_setting_is_warned_of_only_when_it_is_bad() {
        let settings = [
            (
                "governor",
                "sys/devices/system/cpu/cpu5/cpufreq/scaling_governor",
                "performance",
                "powersave",
            ),
            ("turbo", "sys/devices/system/cpu/intel_pstate/no_turbo", "1", "0"),
            (
                "uncore",
                "sys/devices/system/cpu/intel_uncore_frequency/package_01_die_00/min_freq_khz",
                "2400000",
                "800000",
            ),
            (
                "virtualisation",
                "sys/class/dmi/id/product_name",
                "Amazon EC2 c7g.metal",
                "Amazon EC2 c7g.large",
            ),
            ("cpu quota", "sys/fs/cgroup/a/cpu.max", "max 100000", "400000 100000"),
            (
                "clock source",
                "sys/devices/system/clocksource/clocksource0/current_clocksource",
                "tsc",
                "hpet",
            ),
            ("numa balancing", "proc/sys/kernel/numa_balancing", "0", "1"),
            ("isolated cpus", "sys/devices/system/cpu/isolated", "6-9", "8-9"),
            ("idle states", "sys/devices/system/cpu/cpu3/cpuidle/state2/disable", "1", "0"),
        ];
        let group = [
            ("proc/self/cgroup", "0::/a/b"),
            (
                "sys/devices/system/cpu/intel_uncore_frequency/package_01_die_00/max_freq_khz",
                "2400000",
            ),
            ("sys/devices/system/cpu/cpu3/cpuidle/state1/disable", "0"),
            ("sys/devices/system/cpu/cpu3/cpuidle/state1/latency", "2"),
            ("sys/devices/system/cpu/cpu3/cpuidle/state2/latency", "170"),
        ];
        assert_eq!(
            warned(&[&settings.map(|(_, path, good, _)| (path, good))[..], &group].concat()),
            [""; 0]
        );
        let bad = settings.map(|(_, path, _, bad)| (path, bad));
        assert_eq!(warned(&[&bad[..], &group].concat()), settings.map(|setting| setting.0));
    }

    #[test]
    fn isolated_cpus_are_for_pinned_workers_and_not_for_a_server() {
        let root = mock_root(&[("sys/devices/system/cpu/isolated", "2-3")]);
        let cpus = Topology::described("pu:4".as_ref()).unwrap().cpus;
        let finding = Machine { root: root.path(), cpus: &cpus[..2] }.isolation();
        assert_eq!(finding.fix.unwrap(), "Run `taskset -c 2-3 contend run`.");
        assert_eq!(unbalanced(root.path(), &cpus[..2]), None);
        assert!(unbalanced(root.path(), &cpus).unwrap().starts_with("CPUs 2-3 are isolated"));
    }

    #[test]
    fn busy_cpus_are_named() {
        let cpus = Topology::described("pu:2".as_ref()).unwrap().cpus;
        let busy = |user_ns| CpuTime { user_ns, ..CpuTime::default() };
        let finding = load(&cpus, [(0, busy(10e6)), (1, busy(90e6)), (2, busy(90e6))].into());
        assert_eq!(finding.seen, "Something else is running on CPU 1.");
    }
}
