//! The kernel's accounts of whole CPUs, which show other programs' use of them.

use super::procfs::read_setting;
use std::collections::BTreeMap;

/// The unit of `/proc/stat`: `USER_HZ` is 100 on every architecture that contend runs on.
pub(crate) const RESOLUTION_NS: f64 = 10e6;

/// How one CPU has spent its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CpuTime {
    /// Time in any program, as sampled by the scheduler's tick.
    pub busy_ns: f64,
    /// Time with nothing to run.
    pub idle_ns: f64,
}

/// The totals so far of every CPU, by its number.
pub(crate) fn read() -> BTreeMap<usize, CpuTime> {
    parse(&read_setting("/proc/stat").unwrap_or_default())
}

fn parse(stat: &str) -> BTreeMap<usize, CpuTime> {
    let of_line = |line: &str| {
        let mut words = line.split(' ');
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        let mut next = || Some(words.next()?.parse::<f64>().ok()? * RESOLUTION_NS);
        let (user, nice, system, idle, iowait) = (next()?, next()?, next()?, next()?, next()?);
        Some((cpu, CpuTime { busy_ns: user + nice + system, idle_ns: idle + iowait }))
    };
    stat.lines().filter_map(of_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cpu_has_its_own_line() {
        let times = parse("cpu  9 9 9 9 9 9\ncpu3 1 2 3 40 50 6 7 8\nintr 1 2 3 4 5");
        assert_eq!(times, [(3, CpuTime { busy_ns: 60e6, idle_ns: 900e6 })].into());
    }
}
