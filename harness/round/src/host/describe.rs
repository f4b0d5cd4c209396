//! Describes the machine and the build, for the record.

use super::procfs::read_setting;
use super::topology::{Topology, count_distinct};
use contend_results::{Build, FORMAT, Host, Run};

impl Topology {
    fn host(&self, build: Build) -> Host {
        let live = self.live_xml.is_some();
        let setting = |path: &str| read_setting(path).filter(|_| live);
        let first = self.given.first().unwrap_or(&0);
        Host {
            name: setting("/proc/sys/kernel/hostname"),
            cpu_model: self.model.clone(),
            sockets: count_distinct(&self.cpus, |cpu| cpu.socket),
            cores: count_distinct(&self.cpus, |cpu| cpu.core),
            nodes: self.nodes.clone(),
            allowed_cpus: self.given.clone(),
            topology: self.cpus.clone(),
            memory_bytes: self.memory_bytes,
            arch: live.then(|| std::env::consts::ARCH.into()),
            kernel: setting("/proc/sys/kernel/osrelease"),
            governor: setting(&format!(
                "/sys/devices/system/cpu/cpu{first}/cpufreq/scaling_governor"
            )),
            build,
        }
    }

    /// A run on this machine that starts now, and has nothing in it yet.
    pub fn begin_run(&self, command: Vec<String>, build: Build) -> Run {
        Run {
            format: FORMAT,
            command,
            started: std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            host: self.host(build),
            ..Run::default()
        }
    }
}
