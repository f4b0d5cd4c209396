//! The kernel's accounts of whole CPUs, which show every program's use of them.

use super::procfs::read_setting;
use std::collections::BTreeMap;
use std::path::Path;

/// The unit of `/proc/stat`: `USER_HZ` is 100 on every architecture that contend runs on.
pub(crate) const RESOLUTION_NS: f64 = 10e6;

/// How one CPU has spent its time, as the scheduler's tick sampled it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTime {
    /// Time in any program's own code.
    pub user_ns: f64,
    /// Time in the kernel, for a program.
    pub system_ns: f64,
    /// Time in the kernel, for an interrupt.
    pub interrupt_ns: f64,
    /// Time with nothing to run.
    pub idle_ns: f64,
}

impl CpuTime {
    /// The time that went to programs.
    pub fn busy_ns(&self) -> f64 {
        self.user_ns + self.system_ns
    }

    fn since(&self, before: &Self) -> Self {
        CpuTime {
            user_ns: self.user_ns - before.user_ns,
            system_ns: self.system_ns - before.system_ns,
            interrupt_ns: self.interrupt_ns - before.interrupt_ns,
            // Its part of waiting for I/O can step back.
            idle_ns: (self.idle_ns - before.idle_ns).max(0.0),
        }
    }
}

/// The result of `work`, and how each CPU spent the time meanwhile, by its number.
pub fn cpu_times_during<R>(work: impl FnOnce() -> R) -> (R, BTreeMap<usize, CpuTime>) {
    during("/".as_ref(), work)
}

/// As [`cpu_times_during`], on the machine whose files are under `root`.
pub(super) fn during<R>(root: &Path, work: impl FnOnce() -> R) -> (R, BTreeMap<usize, CpuTime>) {
    let (before, result, after) = (read(root), work(), read(root));
    let growth = |(&cpu, now): (&usize, &CpuTime)| Some((cpu, now.since(before.get(&cpu)?)));
    (result, after.iter().filter_map(growth).collect())
}

/// The totals so far of every CPU, by its number, on the machine whose files are under `root`.
pub(crate) fn read(root: &Path) -> BTreeMap<usize, CpuTime> {
    parse(&read_setting(root.join("proc/stat")).unwrap_or_default())
}

fn parse(stat: &str) -> BTreeMap<usize, CpuTime> {
    let of_line = |line: &str| {
        let mut words = line.split(' ');
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        let times = words.map_while(|word| Some(word.parse::<f64>().ok()? * RESOLUTION_NS));
        let &[user, nice, system_ns, idle, io, hard, soft] =
            times.collect::<Vec<_>>().first_chunk()?;
        let (user_ns, interrupt_ns, idle_ns) = (user + nice, hard + soft, idle + io);
        Some((cpu, CpuTime { user_ns, system_ns, interrupt_ns, idle_ns }))
    };
    stat.lines().filter_map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cpu_has_its_own_line() {
        let times = parse("cpu  9 9 9 9 9 9 9\ncpu3 1 2 4 40 50 6 7 8\nintr 1 2 3 4 5 6 7");
        let time = CpuTime { user_ns: 30e6, system_ns: 40e6, interrupt_ns: 130e6, idle_ns: 900e6 };
        assert_eq!(times, [(3, time)].into());
    }
}
