//! A PMU's counts agree with time, with known code, and with the model.

use super::check::{
    Check, NoFigure, Procedure, Reading, Seen, Unit, near, needed, no_pair, suffix,
};
use contend_results::{Distance, EventNotes, Result, Trust};
use contend_round::{Topology, counts_per_instruction, probe_events, transfers_per_turn};

pub fn checks(topology: &Topology) -> Vec<Check> {
    let mut checks = Vec::from(cycles());
    checks.push(Check::new(
        "instructions",
        "Counts for each instruction of a known loop",
        (Unit::Ratio, near(1.0, 0.01)),
        Procedure::Host(Box::new(|topology| {
            or_why(counts_per_instruction(topology)?, topology, |events| {
                refusal(events, "instructions")
                    .unwrap_or(NoFigure::NotPossible("the known loop was not counted".into()))
            })
        })),
    ));
    checks.push(Check::new(
        "events",
        "The share of transfer events that are proven",
        (Unit::Ratio, 1.0..=1.0),
        Procedure::Host(Box::new(|topology| Ok(share_proven(&probe_events(topology)?)))),
    ));
    // Siblings share their caches, so no line moves between them.
    checks.extend(Distance::ALL[1..].iter().map(|&distance| ping_pong(topology, distance)));
    checks.extend(["ticket", "mcs"].map(|lock| model(topology, lock)));
    checks
}

/// The `figure`, or `why` this host's events gave none.
fn or_why(
    figure: Option<f64>,
    topology: &Topology,
    why: fn(&[EventNotes]) -> NoFigure,
) -> Result<Reading> {
    Ok(match figure {
        Some(figure) => Ok(figure),
        None => Err(why(&probe_events(topology)?)),
    })
}

/// Why `event` could not be opened or checked, if it could not, as the clause after a "since".
fn obstacle(event: &EventNotes) -> Option<NoFigure> {
    let (first, rest) = event.reason.as_ref()?.trim_end_matches('.').split_at_checked(1)?;
    Some(NoFigure::NotPossible(first.to_lowercase() + rest))
}

fn refusal(events: &[EventNotes], name: &str) -> Option<NoFigure> {
    obstacle(events.iter().find(|event| event.name == name)?)
}

/// Why `events` do not all count transfers. One that was checked and read wrongly is a fault.
fn why_no_transfers(events: &[EventNotes]) -> NoFigure {
    let transfers = || events.iter().filter(|event| event.transfers);
    let describe = |event: &EventNotes| {
        let evidence = event.evidence.as_deref().unwrap_or_default();
        format!("{} ({}) read {evidence}", event.name, event.codes.join(" "))
    };
    let is_wrong = |event: &&EventNotes| event.trust == Trust::Untrusted && event.reason.is_none();
    let wrong: Vec<_> = transfers().filter(is_wrong).map(describe).collect();
    if !wrong.is_empty() {
        return NoFigure::Wrong(format!(
            "a code is wrong, or this PMU lacks it: {}",
            wrong.join("; ")
        ));
    }
    let otherwise = match transfers().next() {
        Some(_) => "the trusted events gave no count of transfers",
        None => "no event is known to count transfers between these CPUs",
    };
    (refusal(events, "cycles").or_else(|| transfers().find_map(obstacle)))
        .unwrap_or(NoFigure::NotPossible(otherwise.into()))
}

/// The share of the transfer events among `events` that passed their self-check, or why not all did.
pub(super) fn share_proven(events: &[EventNotes]) -> Reading {
    let transfers = || events.iter().filter(|event| event.transfers);
    let proven = transfers().filter(|event| event.trust == Trust::Trusted).count();
    let share = proven as f64 / transfers().count().max(1) as f64;
    if share < 1.0 { Err(why_no_transfers(events)) } else { Ok(share) }
}

fn cycles() -> [Check; 2] {
    const WORDS: &str = "mutex/none --threads 1 --hold 10us,40us --think 0 --quick --rounds 5";
    fn per_second(seen: &Seen, point: usize) -> Reading {
        let record = &seen.undisturbed()?[point];
        let cycles = record.count_per_op("cycles").ok_or_else(|| {
            refusal(&seen.run.events, "cycles")
                .unwrap_or(NoFigure::Wrong("the PMU took the event, and counted no cycles".into()))
        });
        Ok(1e9 * cycles? / needed(record.thread_ns_per_op())?)
    }
    [
        Check::new(
            "cycles-rate",
            "Cycles of a busy CPU",
            (Unit::PerSecond, 0.4e9..=7e9),
            Procedure::Run(WORDS.into(), Box::new(|seen| per_second(seen, 0))),
        ),
        Check::new(
            "cycles-time",
            "That rate with 4 times the work, over it",
            (Unit::Ratio, near(1.0, 0.1)),
            Procedure::Run(
                WORDS.into(),
                Box::new(|seen| Ok(per_second(seen, 1)? / per_second(seen, 0)?)),
            ),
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
                or_why(transfers_per_turn(topology, pair)?, topology, why_no_transfers)
            }))
        }),
    )
}

/// The events miss a transfer of a clean line on some processors, and count a prefetch on others.
fn model(topology: &Topology, lock: &'static str) -> Check {
    let words =
        "mutex/ticket mutex/mcs --threads 2 --placement compact --hold 1us --think 0 --rounds 5";
    let counted_over_modelled = move |seen: &Seen| {
        let record = needed(seen.undisturbed()?.iter().find(|record| record.name() == lock))?;
        let counted =
            record.observed.transfers_per_op.ok_or_else(|| why_no_transfers(&seen.run.events))?;
        Ok(counted / needed(record.model.modelled)?.transfers_per_op.median)
    };
    Check::new(
        &format!("model-{lock}"),
        "Counted transfers over modelled ones",
        (Unit::Ratio, 0.4..=2.0),
        Procedure::Run(words.into(), Box::new(counted_over_modelled)).on_two_cores(topology),
    )
}
