//! Checks the table against `perf`'s own encodings, by showing it a mock PMU of each
//! generation. That checks our transcription, not what the silicon counts.

use super::identify::{Generation, x86_block};
use super::*;
use std::path::Path;
use std::process::Command;

const INTEL: &str = "GenuineIntel";
const AMD: &str = "AuthenticAMD";

/// A processor of each x86 generation, and the name of its PMU.
const PROCESSORS: [(&str, u32, u32, u32, &str); 16] = [
    (INTEL, 6, 0x2F, 2, "cpu"),
    (INTEL, 6, 0x3F, 2, "cpu"),
    (INTEL, 6, 0x4F, 1, "cpu"),
    (INTEL, 6, 0x55, 4, "cpu"),
    (INTEL, 6, 0x55, 7, "cpu"),
    (INTEL, 6, 0x6A, 6, "cpu"),
    (INTEL, 6, 0x8F, 4, "cpu"),
    (INTEL, 6, 0xCF, 2, "cpu"),
    (INTEL, 6, 0xAD, 1, "cpu"),
    (INTEL, 6, 0xAF, 3, "cpu"),
    (INTEL, 6, 0x97, 2, "cpu_core"),
    (INTEL, 6, 0x97, 2, "cpu_atom"),
    (AMD, 0x17, 0x31, 0, "cpu"),
    (AMD, 0x19, 0x01, 1, "cpu"),
    (AMD, 0x19, 0x11, 1, "cpu"),
    (AMD, 0x1A, 0x02, 1, "cpu"),
];

fn mock_sysfs(root: &Path, hybrid: bool) {
    let write = |path: String, contents: &str| {
        std::fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), format!("{contents}\n")).unwrap();
    };
    write("devices/system/cpu/online".into(), "0-1");
    let pmus = if hybrid {
        &[("cpu_core", "4", "0"), ("cpu_atom", "10", "1")][..]
    } else {
        &[("cpu", "4", "")]
    };
    for (name, source, cpus) in pmus {
        let file = |file| format!("bus/event_source/devices/{name}/{file}");
        write(file("type"), source);
        write(file("format/event"), "config:0-7,32-35");
        write(file("format/umask"), "config:8-15");
        write(file("format/offcore_rsp"), "config1:0-63");
        if hybrid {
            write(file("cpus"), cpus);
        }
    }
}

/// `config` and `config1`, if perf knows the event.
fn ask_perf(sysfs: &Path, cpuid: &str, event: &str) -> Option<(u64, u64)> {
    let mut perf = Command::new("perf");
    perf.env("SYSFS_PATH", sysfs)
        .env("PERF_CPUID", cpuid)
        .args(["stat", "-vv", "-e", event, "true"]);
    let printed = String::from_utf8(perf.output().ok()?.stderr).ok()?;
    let value = |label: &str| {
        let rest = printed.lines().find_map(|line| line.trim().strip_prefix(label))?;
        u64::from_str_radix(rest.split_whitespace().next()?.strip_prefix("0x")?, 16).ok()
    };
    Some((value("config ")?, value("{ bp_addr, config1 }").unwrap_or(0)))
}

#[test]
#[ignore = "needs perf; `make test-tools` runs it"]
fn perf_agrees_wherever_it_knows_the_event() {
    let (mut checked, mut unknown) = (0, Vec::new());
    for (vendor, family, model, stepping, pmu) in PROCESSORS {
        let sysfs = tempfile::tempdir().unwrap();
        mock_sysfs(sysfs.path(), pmu != "cpu");
        let cpuid = format!("{vendor}-{family}-{model:X}-{stepping:X}");
        let generation =
            Generation::of_processor(&x86_block(vendor, family, model, stepping), pmu).unwrap();
        for &(transfer, _, config, config1, name) in
            TABLE.iter().filter(|row| row.1.contains(&generation) && !row.4.is_empty())
        {
            match ask_perf(sysfs.path(), &cpuid, &format!("{pmu}/{name}/")) {
                Some(theirs) => {
                    // No named event covers both of a socket's kinds of cluster.
                    let added = if *transfer == RFO_LOCAL { OTHER_CLUSTER } else { 0 };
                    assert_eq!((config, config1 & !added), theirs, "{name} on {cpuid}");
                    checked += 1;
                }
                None => unknown.push(format!("{name} on {cpuid}")),
            }
        }
    }
    println!("{checked} agree; perf does not know {unknown:#?}");
    // Linux 6.1's perf knows this many.
    assert!(checked >= 40, "perf knew only {checked} events");
}

#[test]
fn another_cluster_of_the_socket_is_local_and_never_remote() {
    for generation in [IceLake, Rapids] {
        let has_it = |transfer: &Transfer| {
            let row = TABLE.iter().find(|row| row.0 == transfer && row.1.contains(&generation));
            row.unwrap().3 & OTHER_CLUSTER != 0
        };
        assert!(has_it(&RFO_LOCAL) && !has_it(&RFO_REMOTE), "{generation:?}");
    }
}

#[test]
fn no_generation_has_two_codes_for_one_event() {
    let mut pairs: Vec<_> = TABLE
        .iter()
        .flat_map(|row| row.1.iter().map(|&generation| (row.0.name, generation as u8)))
        .collect();
    pairs.sort_unstable();
    assert!(pairs.windows(2).all(|pair| pair[0] != pair[1]));
}
