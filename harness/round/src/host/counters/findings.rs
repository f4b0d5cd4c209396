//! Explains what perf would and would not do.

use crate::host::finding::Finding;
use crate::host::procfs::read_setting;
use contend_results::input::distinct;
use contend_results::{EventNotes, Method, Trust};
use std::io;

const PERMIT: &str = "Run `sudo sysctl kernel.perf_event_paranoid=1`, or run as root.";

/// The likely cause of a refusal by `perf_event_open`, and its remedy.
pub(super) fn explain(error: &io::Error) -> (String, &'static str) {
    match error.raw_os_error() {
        Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::ENXIO) => (
            "The host has no PMU that counts this, as is usual in a virtual machine.".into(),
            "Use bare metal, or give the guest a virtual PMU (QEMU: `-cpu host,pmu=on`).",
        ),
        Some(libc::EACCES) => {
            let level =
                read_setting("/proc/sys/kernel/perf_event_paranoid").unwrap_or("unknown".into());
            (
                format!(
                    "This user may not use perf events: kernel.perf_event_paranoid is {level}."
                ),
                PERMIT,
            )
        }
        Some(libc::EPERM | libc::ENOSYS) => (
            "perf_event_open is blocked, usually by a container's seccomp profile.".into(),
            "Start the container with `--cap-add PERFMON`, or run outside it.",
        ),
        Some(libc::EBUSY) => (
            "The event opens, but never gets a counter.".into(),
            "Stop other profilers, and free one with `sudo sysctl kernel.nmi_watchdog=0`.",
        ),
        _ => (
            format!("perf_event_open failed: {error}."),
            "Try the event with `perf stat -e EVENT true`.",
        ),
    }
}

/// Why `perf_event_open` failed with `error`, and what to do.
pub fn explain_refusal(error: &io::Error) -> String {
    let (why, fix) = explain(error);
    format!("{why} {fix}")
}

/// A finding for each reason that events were `refused`, or one that says none was.
pub(crate) fn access(refused: &[(String, io::Error)], has_pmu: bool, kernel: bool) -> Vec<Finding> {
    const CHECK: &str = "perf events";
    let finding = |reason: (String, &str)| {
        let alike = refused.iter().filter(|(_, error)| explain(error) == reason);
        let names: Vec<_> = alike.map(|(name, _)| name.as_str()).collect();
        Finding::warning(CHECK, format!("No {}.", names.join(", ")), &reason.0, reason.1)
    };
    let mut findings: Vec<_> = distinct(refused.iter().map(|(_, error)| explain(error)))
        .into_iter()
        .map(finding)
        .collect();
    if has_pmu && !kernel {
        let why = "They miss the kernel's work for locks that sleep.";
        findings.push(Finding::warning(
            CHECK,
            "Hardware counters cover user mode only.",
            why,
            PERMIT,
        ));
    }
    if findings.is_empty() {
        findings.push(Finding::ok(CHECK, "The PMU counts in user mode and in the kernel."));
    }
    findings
}

/// What the ping-pong made of the transfer `events`, if the processor is `known`.
pub(crate) fn self_check(has_pmu: bool, known: bool, events: &[EventNotes]) -> Finding {
    const CHECK: &str = "counter self-check";
    const WHY: &str = "Cache-line transfers are not counted; hand-offs still are.";
    let list = |trust| {
        let alike = events.iter().filter(|event| event.trust == trust);
        let describe = |event: &EventNotes| {
            format!("{} ({})", event.name, event.evidence.as_deref().unwrap_or_default())
        };
        alike.map(describe).collect::<Vec<_>>().join("; ")
    };
    match (list(Trust::Trusted), list(Trust::Untrusted)) {
        _ if !has_pmu => Finding::note(
            CHECK,
            "There are no hardware counters to check.",
            WHY,
            "See perf events, above.",
        ),
        _ if !known => Finding::warning(
            CHECK,
            "This processor is not in the table of transfer events.",
            WHY,
            "Find its HITM events with `perf list --details`, and add them with `--event`.",
        ),
        (_, failed) if !failed.is_empty() => Finding::warning(
            CHECK,
            format!("Untrusted: {failed}."),
            "An event that does not follow a two-core ping-pong is not counting transfers here.",
            "A virtual PMU often lacks them: use bare metal, and check with `contend doctor` while it is idle.",
        ),
        (passed, _) if passed.is_empty() => Finding::note(
            CHECK,
            "No transfer event could be tried.",
            WHY,
            "Allow two cores, as with `taskset -c 0-3`.",
        ),
        (passed, _) => Finding::ok(CHECK, format!("Trusted: {passed}.")),
    }
}

pub(crate) fn sampling(method: Option<Method>) -> Finding {
    const CHECK: &str = "sampling";
    match method {
        Some(Method::Timer) => Finding::note(
            CHECK,
            "Time is attributed with a timer, since perf will not sample.",
            "The timer briefly wakes sleeping threads in the sampling pass.",
            "See perf events, above.",
        ),
        Some(method) => {
            Finding::ok(CHECK, format!("Time is attributed by sampling {}.", method.name()))
        }
        None => Finding::warning(
            CHECK,
            "Neither perf nor a timer delivers samples.",
            "There are no time shares.",
            PERMIT,
        ),
    }
}

pub(crate) fn descriptors(needed: u64, limit: u64) -> Finding {
    Finding::warning(
        "descriptors",
        format!("Counters would need {needed} file descriptors, and the hard limit is {limit}."),
        "The points with the most threads count no perf events.",
        &format!("Raise it with `sudo prlimit --pid $$ --nofile={needed}`."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_has_its_own_remedy() {
        let refused =
            [("a", libc::ENOENT), ("b", libc::EACCES), ("c", libc::EPERM), ("d", libc::ENOENT)]
                .map(|(name, errno)| (name.to_owned(), io::Error::from_raw_os_error(errno)));
        let warnings: Vec<_> =
            access(&refused, false, false).iter().filter_map(Finding::as_warning).collect();
        assert_eq!(warnings.len(), 3);
        assert!(warnings[0].starts_with("No a, d.") && warnings[0].contains("virtual PMU"));
        assert!(
            warnings[1].contains("perf_event_paranoid=1")
                && warnings[2].contains("--cap-add PERFMON")
        );
    }
}
