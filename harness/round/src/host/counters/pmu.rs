//! The performance-monitoring units that the kernel lists.

use crate::host::procfs::read_setting;
use contend_results::input::parse_cpus;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// One source of events.
#[derive(Clone, Debug)]
pub(super) struct Pmu {
    pub name: String,
    /// The `type` of `perf_event_attr`.
    pub source: u32,
    /// The CPUs that it serves; empty for all.
    pub cpus: Vec<usize>,
    /// Whether it is in the cores, and so takes raw and generic events.
    pub core: bool,
    dir: PathBuf,
}

/// This host's PMUs.
pub(super) static PMUS: LazyLock<Vec<Pmu>> =
    LazyLock::new(|| Pmu::all_in("/sys/bus/event_source/devices".as_ref()));

impl Pmu {
    pub fn all_in(devices: &Path) -> Vec<Pmu> {
        let describe = |entry: std::fs::DirEntry| {
            let (dir, name) = (entry.path(), entry.file_name().into_string().ok()?);
            let cpus = read_setting(dir.join("cpus")).and_then(|list| parse_cpus(&list).ok());
            let source = read_setting(dir.join("type"))?.parse().ok()?;
            Some(Pmu {
                core: name == "cpu" || cpus.is_some(),
                cpus: cpus.unwrap_or_default(),
                name,
                source,
                dir,
            })
        };
        let entries = std::fs::read_dir(devices).into_iter().flatten().flatten();
        let mut pmus: Vec<_> = entries.filter_map(describe).collect();
        pmus.sort_by_key(|pmu| pmu.source);
        pmus
    }

    /// The contents of the file `name` in its folder `events` or `format`.
    pub fn lookup(&self, folder: &str, name: &str) -> Option<String> {
        read_setting(self.dir.join(folder).join(name))
    }
}
