//! What a reader must know before trusting a run. Each says what was seen, why it
//! matters, and what to do.

use crate::host::topology::count_distinct;
use crate::input::distinct;
use crate::plan::Plan;
use crate::results::stats::{LEAST_ROUNDS, Verdict};
use crate::results::{Build, CONTROL_SUFFIX, Record, Run, Status, Trust, Value};

/// Warnings that can be given before anything is measured.
pub(crate) fn of_plan(plan: &Plan, build: &Build) -> Vec<String> {
    let mixes_kinds =
        plan.points.iter().any(|point| count_distinct(&point.cpu_choice.cpus, |cpu| cpu.kind) > 1);
    let warnings = [
        (!build.optimised).then(|| {
            "This is a debug build, so its figures mean nothing. Build with `--release`.".into()
        }),
        (plan.rounds < LEAST_ROUNDS).then(|| {
            format!(
                "With fewer than {LEAST_ROUNDS} rounds every verdict is unclear. Raise `--rounds`."
            )
        }),
        mixes_kinds.then(|| {
            "Some points mix kinds of core, which favours locks that let the faster cores barge. \
             `--cpus` or `taskset` can keep to one kind."
                .into()
        }),
    ];
    warnings.into_iter().flatten().chain(plan.caveats.clone()).collect()
}

/// Warnings that the figures so far call for.
pub(crate) fn of_results(run: &Run) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |applies: &dyn Fn(&Record) -> bool, seen: &str, advice: &str| {
        let hit = run.points().filter(|point| {
            point.iter().any(|record| record.status == Status::Ok && applies(record))
        });
        let (count, all) = (hit.count(), run.points().count());
        if count > 0 {
            warnings.push(format!("At {count} of {all} points {seen}. {advice}"));
        }
    };
    warn(
        &|record| record.throughput.distance_modes().len() > 1,
        "the distance between the CPUs changed from round to round",
        "A virtual machine's CPUs move, and ratios change with their distance, so those points blend \
         several machines. Pin the guest's CPUs, or use bare metal.",
    );
    warn(
        &|record| {
            let verdict = record.standing.vs_baseline.as_ref().map(|versus| versus.verdict);
            record.id.ends_with(CONTROL_SUFFIX)
                && matches!(verdict, Some(Verdict::Faster | Verdict::Slower))
        },
        "the baseline was found to differ from its own copy",
        "Chance does that at under 1 point in 100. Distrust differences of that size there; \
         quieten the host, or raise `--rounds`.",
    );
    warn(
        &|record| record.memory_node.is_none(),
        "the shared state was not seen to stay on one NUMA node",
        "The node may be full, or a container may forbid `mbind` and `move_pages` (`--cap-add SYS_NICE`).",
    );
    for name in distinct(run.results.iter().flat_map(|record| record.observed.achieved.keys())) {
        warn(
            &|record| missed(record, name),
            &format!("`{name}` was more than 10% off what was asked for"),
            "The tables give what it really took. A sleeper must wake, and wait for a CPU if all are busy; \
             busy work has a least length, and follows the CPU's frequency.",
        );
    }
    let lacks = |record: &Record, name: &str| {
        record.observed.counters_per_op.get(name).is_some_and(Option::is_none)
    };
    warn(
        &|record| lacks(record, "user_ns") && !record.throughput.collapsed,
        "some user and system times are n/a",
        "The kernel splits them by sampling at its tick, and those threads ran for too few. Raise `--time`.",
    );
    warn(
        &|record| record.observed.attribution.is_some() && record.observed.cpu_share.is_none(),
        "some shares of time are n/a",
        "Those threads ran too little to be sampled. Raise `--time`.",
    );
    warn(
        &|record| {
            let believed =
                |name: &&str| !record.observed.untrusted.iter().any(|untrusted| untrusted == name);
            let opened = run.events.iter().filter(|event| event.trust != Trust::Unavailable);
            opened.map(|event| event.name.as_str()).filter(believed).any(|name| lacks(record, name))
                && !record.throughput.collapsed
        },
        "some events are n/a",
        "They lost the PMU for part of a slice, and counts are never scaled; or they do not exist on \
         every kind of core there. Stop other profilers, or keep to one kind with `--cpus`.",
    );
    warn(
        &|record| {
            run.events.iter().any(|event| {
                event.trust == Trust::UnlessZero && record.observed.untrusted.contains(&event.name)
            })
        },
        "an `--event` read 0 for every contender, and is shown as untrusted",
        "A code that the PMU lacks reads the same. Check it with `perf stat` on a load that must raise it.",
    );
    warnings
}

/// Whether the duration parameter `name` missed by more than 10%, and more than one
/// step of work, which is about 2 ns.
fn missed(record: &Record, name: &str) -> bool {
    match (record.params.0.get(name), record.observed.achieved.get(name)) {
        (Some(Value::Number(asked)), Some(Some(took))) => {
            (took - asked).abs() > (0.1 * asked).max(2.0)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::RoundFigures;
    use crate::{Request, Topology};

    fn warnings_after(change: impl Fn(&mut Record)) -> String {
        let (catalog, topology) =
            (crate::plan::tests::catalog(), Topology::described("pu:1".as_ref()).unwrap());
        let plan = Plan::new(&catalog, &topology, &Request { cpus: vec![0], ..Request::default() })
            .unwrap();
        let mut run = Run { results: plan.planned(), ..plan.begin(Vec::new(), Build::default()) };
        run.results[0].status = Status::Ok;
        change(&mut run.results[0]);
        of_results(&run).concat()
    }

    #[test]
    fn moving_cpus_are_reported() {
        let with = |distances: [f64; 2]| {
            let round = |ns| RoundFigures {
                ops_per_sec: 1.0,
                slices: Vec::new(),
                timed_ns: None,
                core_distance_ns: Some(ns),
            };
            warnings_after(|record| record.throughput.rounds = distances.map(round).to_vec())
        };
        assert_eq!(with([28.0, 31.0]), "");
        assert!(with([28.0, 115.0]).starts_with("At 1 of 1 points the distance"));
    }

    #[test]
    fn a_missed_hold_is_reported() {
        let with = |ns| {
            warnings_after(|record| record.observed.achieved = [("hold".into(), Some(ns))].into())
        };
        assert_eq!(with(53.0), "");
        assert!(with(60.0).contains("`hold` was more than 10% off"));
    }
}
