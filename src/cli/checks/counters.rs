//! A PMU's counts agree with time, with known code, and with the model.

use super::check::{Check, Procedure, Reading, Unit, near, needed, no_pair, suffix, unless};
use contend_results::{Distance, Record};
use contend_round::{Topology, counts_per_instruction, transfers_per_turn};

const NO_TRANSFERS: &str = "no trusted event counts transfers";

pub fn checks(topology: &Topology) -> Vec<Check> {
    let mut checks = Vec::from(cycles());
    checks.push(Check::new(
        "instructions",
        "Counts for each instruction of a known loop",
        (Unit::Ratio, near(1.0, 0.01)),
        Procedure::Host(Box::new(|topology| {
            Ok(unless(counts_per_instruction(topology)?, "no PMU counts instructions"))
        })),
    ));
    // Siblings share their caches, so no line moves between them.
    checks.extend(Distance::ALL[1..].iter().map(|&distance| ping_pong(topology, distance)));
    checks.extend(["ticket", "mcs"].map(|lock| model(topology, lock)));
    checks
}

fn cycles() -> [Check; 2] {
    const WORDS: &str = "mutex/none --threads 1 --hold 10us,40us --think 0 --quick --rounds 5";
    fn per_second(record: &Record) -> Reading {
        let cycles = record.observed.counters_per_op.get("cycles").copied().flatten();
        Ok(1e9 * unless(cycles, "no PMU counts cycles")? / needed(record.thread_ns_per_op())?)
    }
    [
        Check::new(
            "cycles-rate",
            "Cycles of a busy CPU",
            (Unit::PerSecond, 0.4e9..=7e9),
            Procedure::run(WORDS, |all| per_second(&all[0])),
        ),
        Check::new(
            "cycles-time",
            "That rate with 4 times the work, over it",
            (Unit::Ratio, near(1.0, 0.1)),
            Procedure::run(WORDS, |all| Ok(per_second(&all[1])? / per_second(&all[0])?)),
        ),
    ]
}

fn ping_pong(topology: &Topology, distance: Distance) -> Check {
    Check::new(
        &format!("ping-pong-{}", suffix(distance)),
        "Lines moved for each turn",
        (Unit::Ratio, 0.7..=1.5),
        topology.pair_at(distance).map_or(no_pair(distance), |pair| {
            Procedure::Host(Box::new(move |topology| {
                Ok(unless(transfers_per_turn(topology, pair)?, NO_TRANSFERS))
            }))
        }),
    )
}

/// The events miss a transfer of a clean line on some processors, and count a prefetch on others.
fn model(topology: &Topology, lock: &'static str) -> Check {
    let words =
        "mutex/ticket mutex/mcs --threads 2 --placement compact --hold 1us --think 0 --rounds 5";
    let counted_over_modelled = move |all: &[Record]| {
        let record = needed(all.iter().find(|record| record.name() == lock))?;
        let counted = unless(record.observed.transfers_per_op, NO_TRANSFERS)?;
        Ok(counted / needed(record.model.modelled)?.transfers_per_op.median)
    };
    Check::new(
        &format!("model-{lock}"),
        "Counted transfers over modelled ones",
        (Unit::Ratio, 0.4..=2.0),
        Procedure::run(words, counted_over_modelled).on_two_cores(topology),
    )
}
