//! Work takes the time that was asked for, and rates and latencies follow from it.

use super::check::{Check, NoFigure, Procedure, Reading, Unit, near, needed};
use contend_results::{CONTROL_SUFFIX, Record};
use contend_round::Topology;

pub fn checks(topology: &Topology) -> Vec<Check> {
    let mut checks = work(topology);
    checks.extend(queues());
    checks.extend(copies(topology));
    checks
}

fn rate(record: &Record) -> Reading {
    Ok(needed(record.throughput.ops_per_sec)?.value())
}

fn work(topology: &Topology) -> Vec<Check> {
    let cores = super::check::cores(topology);
    vec![
        Check::new(
            "work-long",
            "An operation with 10us of work",
            (Unit::Ns, near(10e3, 0.05)),
            Procedure::run("mutex/none --threads 1 --hold 10us --think 0 --quick --rounds 10", |all| {
                needed(all[0].thread_ns_per_op())
            }),
        ),
        Check::new(
            "work-short",
            "What 200ns more work adds",
            (Unit::Ns, near(200.0, 0.15)),
            Procedure::run(
                "mutex/none --threads 1 --hold 100ns,300ns --think 0 --quick --rounds 10",
                |all| Ok(needed(all[1].thread_ns_per_op())? - needed(all[0].thread_ns_per_op())?),
            ),
        ),
        Check::new(
            "serial",
            "Two threads that hold a lock for 1ms",
            (Unit::PerSecond, near(1000.0, 0.05)),
            Procedure::run("mutex/ticket --threads 2 --hold 1ms --think 0 --quick --rounds 5", |all| {
                rate(&all[0])
            })
            .on_two_cores(topology),
        ),
        Check::new(
            "scaling",
            "A core's rate among all, over its rate alone",
            (Unit::Ratio, near(1.0, 0.1)),
            Procedure::run(
                format!(
                    "mutex/none --threads 1,{cores} --placement compact --hold 0 --think 1us --quick --rounds 10"
                ),
                |all| Ok(rate(&all[1])? / all[1].threads as f64 / rate(&all[0])?),
            )
            .on_two_cores(topology),
        ),
    ]
}

/// One server with Poisson arrivals. At half its capacity, a constant service time of 100 µs gives a
/// mean latency of 150 µs (Pollaczek and Khinchine), and an exponential one a median of 200 µs times ln 2.
fn queues() -> [Check; 3] {
    let words =
        |load| format!("mutex/ticket --threads 1 --think 0 {load} --quick --rounds 8 --time 250ms");
    [
        Check::new(
            "queue-constant",
            "The mean latency of an M/D/1 queue",
            (Unit::Ns, near(150e3, 0.15)),
            Procedure::run(words("--rate 5k --hold 100us"), |all| {
                Ok(needed(all[0].load.latency_ns)?.mean)
            }),
        ),
        Check::new(
            "queue-exponential",
            "The median latency of an M/M/1 queue",
            (Unit::Ns, near(200e3 * std::f64::consts::LN_2, 0.15)),
            Procedure::run(words("--rate 5k --hold exp:100us"), |all| {
                Ok(needed(needed(all[0].load.latency_ns)?.p50)? as f64)
            }),
        ),
        Check::new(
            "saturation",
            "The rate of an overloaded queue",
            (Unit::PerSecond, near(10e3, 0.05)),
            Procedure::run(words("--rate 12k --hold 100us"), |all| match all[0].load.saturated {
                true => rate(&all[0]),
                false => Err(NoFigure::Wrong("it was not called saturated".into())),
            }),
        ),
    ]
}

fn copies(topology: &Topology) -> [Check; 3] {
    let against_copy = |threads| {
        let words =
            format!("mutex/ticket --threads {threads} --placement compact --control --quick");
        Procedure::run(words, |all| {
            let copy = needed(all.iter().find(|record| record.id.ends_with(CONTROL_SUFFIX)))?;
            needed(needed(copy.standing.vs_baseline.as_ref())?.ratio)
        })
    };
    [
        ("copy-one", "A lock over its copy, on one CPU", against_copy("1")),
        (
            "copy-two",
            "A lock over its copy, on two cores",
            against_copy("2").on_two_cores(topology),
        ),
        ("copy-all", "A lock over its copy, on all CPUs", against_copy("max")),
    ]
    .map(|(name, subject, method)| {
        Check::new(name, subject, (Unit::Ratio, near(1.0, 0.03)), method)
    })
}
