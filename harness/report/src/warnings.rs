//! What a reader must know before trusting a point. Each warning says what was seen, why it
//! matters, and what to do.

use self::Touches::{Answer, Detail};
use super::format::capitalised;
use contend_results::input::distinct;
use contend_results::{
    CONTROL_SUFFIX, Field, Goal, LEAST_ROUNDS, Record, Run, Source, Status, Trust, Value, Verdict,
};
use std::collections::HashSet;

const BINDING_REMEDY: &str = "The node may be full, or a container may forbid `mbind` and `move_pages` (`--cap-add SYS_NICE`).";

/// Each warning that the points of `run` call for, with the number of points that have it.
pub fn counted(run: &Run) -> Vec<String> {
    let all: Vec<_> = run.points().flat_map(|records| of_point(records, run)).collect();
    let sentence = |(seen, remedy)| {
        let count = all.iter().filter(|warning| &warning.seen == seen).count();
        format!("At {count} of {} points {seen}. {remedy}", run.points().count())
    };
    distinct(all.iter().map(|one| (&one.seen, one.remedy))).into_iter().map(sentence).collect()
}

/// What was seen at one point that could make its advice wrong, each as a sentence. One that is not
/// true of every contender names those that it is of.
pub fn about_answer(records: &[Record], run: &Run) -> Vec<String> {
    let bearing = of_point(records, run).into_iter().filter(|warning| warning.touches == Answer);
    let measured = records.iter().filter(|record| record.status == Status::Ok).count();
    let sentence = |Warning { seen, names, .. }| match names.len() < measured {
        true => format!("{} ({}).", capitalised(&seen), names.join(", ")),
        false => capitalised(&seen) + ".",
    };
    bearing.map(sentence).collect()
}

/// What a warning casts doubt on.
#[derive(Clone, Copy, PartialEq)]
enum Touches {
    /// The advice itself.
    Answer,
    /// Only further figures, or what the advice already says for itself.
    Detail,
}

/// A warning about one point.
struct Warning {
    touches: Touches,
    /// The end of a sentence that says how many points have it.
    seen: String,
    remedy: &'static str,
    /// The contenders that it is true of.
    names: Vec<String>,
}

fn of_point(records: &[Record], run: &Run) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |touches, applies: &dyn Fn(&Record) -> bool, seen: &str, remedy| {
        let measured =
            records.iter().filter(|one| (one.status, one.source) == (Status::Ok, Source::Measured));
        let names: Vec<_> =
            measured.filter(|one| applies(one)).map(|record| record.name().to_owned()).collect();
        if !names.is_empty() {
            warnings.push(Warning { touches, seen: seen.into(), remedy, names });
        }
    };
    warn(
        Answer,
        &|record| record.throughput.disturbed,
        "too few measurements were undisturbed: something else kept using the workers' CPUs",
        "Those points have no verdict. Stop other programs, or choose idle CPUs with `--cpus`.",
    );
    let many = |record: &Record, count: Option<usize>| {
        let counted: usize = record.throughput.rounds.iter().map(|round| round.slices.len()).sum();
        !record.throughput.disturbed && count.is_some_and(|count| 4 * count > counted)
    };
    warn(
        Detail,
        &|record| many(record, record.throughput.set_aside.map(|slices| slices.disturbed)),
        "something else used a worker's CPU in over a fifth of the measurements",
        "Those do not count, so the intervals are wider than they could be. Stop other programs.",
    );
    warn(
        Answer,
        &|record| !record.throughput.disturbed && record.throughput.lost_share > Some(0.05),
        "something else took over 5% of a CPU's time from the workers, even in the measurements that count",
        "That slows most the locks whose waiters queue. `lost_share` gives the figure. Stop other programs, or \
         leave them some CPUs.",
    );
    warn(
        Answer,
        &|record| many(record, record.throughput.set_aside.map(|slices| slices.other_distance)),
        "the latency between the CPUs changed in over a fifth of the measurements",
        "A virtual machine's CPUs move, and ratios change with their distance. Only the usual latency \
         counts, so another run may describe another. Pin the guest's CPUs, or use bare metal.",
    );
    warn(
        Answer,
        &|record| {
            (record.throughput.steady == Some(false) && !record.throughput.disturbed)
                && record.load.offered_per_sec.is_some()
        },
        "a contender was so near its limit that its queue could not settle in a warm-up",
        "It is marked unsteady, and its latency may be too low. Offer a lower `--rate`.",
    );
    warn(
        Answer,
        &|record| record.throughput.steady == Some(false) && record.load.offered_per_sec.is_none(),
        "a contender's rate never settled",
        "It is marked unsteady, and has no verdict. Its rate depends on how long it has run, so time it for as long \
         as your program would run it, with `--time`.",
    );
    warn(
        Answer,
        &|Record { throughput, .. }| {
            // A warm-up that is long by plan needs no confirming.
            (throughput.steady.is_none() && throughput.warm_ns.is_some_and(|ns| ns < 60e6))
                && throughput.rounds.len() >= LEAST_ROUNDS
                && !throughput.disturbed
        },
        "a steady state could not be confirmed in the time that there was",
        "Those figures may be of a cold start. A run with neither `--budget` nor `--rounds` has more room to confirm it.",
    );
    warn(
        Detail,
        &|record| {
            run.rounds >= LEAST_ROUNDS
                && !run.until_settled
                && !run.is_trial()
                && record.throughput.rounds.len() < run.rounds
        },
        "fewer rounds count than `--rounds` asked for",
        "In the others, something else used the workers' CPUs, or those had moved.",
    );
    warn(
        Answer,
        &|record| {
            let verdict = record.standing.vs_baseline.as_ref().map(|versus| versus.verdict);
            record.id.ends_with(CONTROL_SUFFIX)
                && matches!(verdict, Some(Verdict::Faster | Verdict::Slower))
        },
        "the baseline was found to differ from its own copy",
        "Chance does that at under 1 point in 100. Distrust differences of that size there; \
         quieten the host, and run again.",
    );
    let within_calls = ids_within_call_cost(records);
    warn(
        Answer,
        &|record| within_calls.contains(&*record.id),
        "the gap between a plugin and a built-in contender is within the cost of the plugin's calls, \
         so it does not show which lock is better",
        "`call_overhead_ns` gives that cost. Compare a plugin with another plugin, and judge a change \
         against the plugin without it.",
    );
    warn(
        Answer,
        &|record| {
            record.memory_node.is_none()
                && !record.params.is_interleaved()
                && !run.is_trial()
                && !run.suites.get(record.suite()).is_some_and(|notes| notes.real_server)
        },
        "the shared state was not seen to stay on one NUMA node",
        BINDING_REMEDY,
    );
    warn(
        Answer,
        &|record| record.observed.memory_misplaced,
        "some memory could not be put on its NUMA node, which slows locks that keep state near their threads",
        BINDING_REMEDY,
    );
    for name in distinct(records.iter().flat_map(|record| record.observed.achieved.keys())) {
        warn(
            Answer,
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
        Detail,
        &|record| {
            lacks(record, "user_ns")
                && !record.throughput.collapsed
                && record.load.offered_per_sec.is_none()
        },
        "some user and system times are n/a",
        "The kernel splits them by sampling at its tick, and those threads ran for too few. Raise `--time`.",
    );
    warn(
        Detail,
        &|record| record.observed.attribution.is_some() && record.observed.cpu_share.is_none(),
        "some shares of time are n/a",
        "Those threads ran too little to be sampled. Raise `--time`.",
    );
    warn(
        Detail,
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
        Detail,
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

/// The ids of each plugin and built-in contender at `point` that differ by no more than the plugin's
/// calls cost. One of the two must be the baseline or the leader, since the answer rests on those.
fn ids_within_call_cost(point: &[Record]) -> HashSet<&str> {
    let field = Field::of(point, |_| true);
    let leader = Field::advisable(point, &HashSet::new()).leader();
    let mut ids = HashSet::new();
    for reference in point.first().into_iter().chain(leader) {
        for other in field.members() {
            if is_within_call_cost(reference, other) {
                ids.extend([reference.id.as_str(), other.id.as_str()]);
            }
        }
    }
    ids
}

/// Whether just one of two contenders is a plugin, and the gap between them is no more than its calls cost.
fn is_within_call_cost(ours: &Record, theirs: &Record) -> bool {
    let calls_ns = |record: &Record| *record.observed.metrics.get("call_overhead_ns")?;
    match (calls_ns(ours).xor(calls_ns(theirs)), judged_ns(ours), judged_ns(theirs)) {
        (Some(calls_ns), Some(our_ns), Some(their_ns)) => (our_ns - their_ns).abs() <= calls_ns,
        _ => false,
    }
}

/// The time for one operation by which `record` is judged. For throughput, that is a CPU's time.
fn judged_ns(record: &Record) -> Option<f64> {
    match record.standing.goal {
        // All that keep up with an offered rate have the same throughput, whatever they cost.
        Goal::Throughput if record.load.offered_per_sec.is_some() && !record.load.saturated => None,
        Goal::Throughput => {
            Some(record.thread_ns_per_op()? * record.cpu_count() as f64 / record.threads as f64)
        }
        Goal::P99 | Goal::Cpu => Some(record.standing.goal_ns?.value),
    }
}

/// Whether the duration parameter `name` missed by more than 10%, and more than one
/// step of work, which is about 2 ns.
fn missed(record: &Record, name: &str) -> bool {
    match (
        record.params.0.get(name).filter(|_| !record.is_remedy()),
        record.observed.achieved.get(name),
    ) {
        (Some(Value::Number(asked)), Some(Some(took))) => {
            (took - asked).abs() > (0.1 * asked).max(2.0)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use contend_results::{Bounded, RoundFigures, SetAside, made_up};

    fn warnings_after(change: impl Fn(&mut Record)) -> String {
        let mut records = [1, 2].map(|threads| made_up::record("a", threads, Vec::new()));
        for record in &mut records {
            record.memory_node = Some(0);
            record.params.0.insert("hold".into(), Value::Number(50.0));
        }
        change(&mut records[1]);
        counted(&made_up::run(records.into())).concat()
    }

    #[test]
    fn moving_cpus_are_reported() {
        let with = |other_distance| {
            warnings_after(|record| {
                record.throughput.rounds =
                    vec![RoundFigures { slices: vec![1.0; 4], ..RoundFigures::default() }; 5];
                record.throughput.set_aside = Some(SetAside { disturbed: 0, other_distance });
                record.throughput.steady = Some(true);
            })
        };
        assert_eq!(with(1), "");
        assert!(with(10).starts_with("At 1 of 2 points the latency"));
    }

    /// A built-in contender, each of whose two threads takes `ns` for an operation.
    fn built_in(name: &str, ns: f64) -> Record {
        made_up::record(name, 2, made_up::rounds(2e3 / ns, 0.001))
    }

    /// A plugin that takes `ns` for an operation, of which its calls are 3.
    fn plugin(name: &str, ns: f64) -> Record {
        let mut record = built_in(name, ns);
        record.observed.metrics.insert("call_overhead_ns".into(), Some(3.0));
        record
    }

    /// What the answer says of a plugin's calls at `point`, whose first result is the baseline.
    fn call_warning(point: &[Record]) -> Option<String> {
        let warnings = about_answer(point, &made_up::run(Vec::new()));
        warnings.into_iter().find(|warning| warning.contains("the plugin's calls"))
    }

    #[test]
    fn a_gap_within_a_plugins_calls_is_reported_whichever_is_the_baseline() {
        for (plugin_ns, is_within) in [(16.9, false), (17.1, true), (22.9, true), (23.1, false)] {
            let mut point = [built_in("ours", 20.0), plugin("theirs", plugin_ns)];
            assert_eq!(call_warning(&point).is_some(), is_within, "{plugin_ns}");
            point.reverse();
            assert_eq!(call_warning(&point).is_some(), is_within, "{plugin_ns}, as the baseline");
        }
    }

    #[test]
    fn calls_explain_no_gap_between_two_of_a_kind_or_to_a_control() {
        assert_eq!(call_warning(&[plugin("before", 20.0), plugin("after", 21.0)]), None);
        assert_eq!(call_warning(&[built_in("one", 20.0), built_in("other", 21.0)]), None);
        let control = Record { control: true, ..built_in("none", 19.0) };
        assert_eq!(call_warning(&[plugin("before", 20.0), control]), None);
    }

    #[test]
    fn a_plugin_near_the_leader_is_named_and_one_near_another_loser_is_not() {
        let with = |plugin_ns| {
            let [base, middle, best] = [("base", 90.0), ("middle", 50.0), ("best", 20.0)]
                .map(|(name, ns)| built_in(name, ns));
            call_warning(&[base, middle, best, plugin("mine", plugin_ns)])
        };
        assert!(with(22.0).unwrap().ends_with("(best, mine)."));
        assert!(with(18.0).unwrap().ends_with("(best, mine)."));
        assert_eq!(with(52.0), None);
    }

    #[test]
    fn threads_that_share_a_cpu_do_not_multiply_the_gap() {
        let with = |plugin_ns| {
            let point = [built_in("ours", 20.0), plugin("theirs", plugin_ns)];
            call_warning(&point.map(|record| Record { cpus: vec![0, 0], ..record }))
        };
        assert!(with(25.0).is_some() && with(27.0).is_none());
    }

    #[test]
    fn at_an_offered_rate_the_gap_is_in_the_goal() {
        let with = |goal, plugin_ns| {
            let mut point = [built_in("ours", 1e4), plugin("theirs", 1e4)];
            for (record, value) in point.iter_mut().zip([100.0, plugin_ns]) {
                record.load.offered_per_sec = Some(2e5);
                record.standing.goal = goal;
                record.standing.goal_ns = Some(Bounded { value, low: None, high: None });
            }
            call_warning(&point)
        };
        assert!(with(Goal::Cpu, 102.0).is_some() && with(Goal::Cpu, 104.0).is_none());
        assert_eq!(with(Goal::Throughput, 102.0), None);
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
