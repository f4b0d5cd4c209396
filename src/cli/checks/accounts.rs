//! The parts of an operation read right where their sizes are known.

use super::check::{Check, Procedure, Reading, Unit, near, needed, unless};
use contend_results::{Part, Record};
use contend_round::Topology;

fn part_ns(record: &Record, part: Part) -> Reading {
    needed(record.observed.ns_per_op.as_ref())?;
    unless(record.part_ns(part), "nothing delivers samples")
}

fn share(record: &Record, part: Part) -> Reading {
    Ok(part_ns(record, part)? / needed(record.thread_ns_per_op())?)
}

pub fn checks(topology: &Topology) -> Vec<Check> {
    let of_two = |words: &str, figure: fn(&[Record]) -> Reading| {
        Procedure::run(format!("{words} --threads 2 --placement compact --rounds 8"), figure)
            .on_two_cores(topology)
    };
    let cpu = topology.given[0];
    vec![
        Check::new(
            "spin",
            "Spinning behind a hold of 10us",
            (Unit::Ns, near(10e3, 0.15)),
            of_two("mutex/ticket --hold 10us --think 0", |all| part_ns(&all[0], Part::Spin)),
        ),
        Check::new(
            "sleep",
            "Sleeping behind a hold of 1ms",
            (Unit::Ns, near(1e6, 0.15)),
            of_two("mutex/pthread --hold 1ms --think 0", |all| part_ns(&all[0], Part::Asleep)),
        ),
        Check::new(
            "preemption",
            "The share preempted, of 4 threads on a CPU",
            (Unit::Ratio, near(0.75, 0.05)),
            Procedure::run(format!("mutex/none --cpus {cpu} --threads 4 --rounds 5"), |all| {
                share(&all[0], Part::Preempted)
            }),
        ),
        Check::new(
            "no-bounce",
            "The share of bounce, with nothing shared",
            (Unit::Ratio, 0.0..=0.05),
            of_two("mutex/none", |all| share(&all[0], Part::Bounce)),
        ),
        Check::new(
            "false-sharing",
            "Bounce over the cost of false sharing",
            (Unit::Ratio, near(1.0, 0.3)),
            of_two(
                "counter/sharded-packed counter/sharded-padded --think 0 --set reads=0",
                |all| {
                    let named = |name| needed(all.iter().find(|record| record.name() == name));
                    let (packed, padded) = (named("sharded-packed")?, named("sharded-padded")?);
                    let gap_ns =
                        needed(packed.thread_ns_per_op())? - needed(padded.thread_ns_per_op())?;
                    Ok((part_ns(packed, Part::Bounce)? - part_ns(padded, Part::Bounce)?) / gap_ns)
                },
            ),
        ),
    ]
}
