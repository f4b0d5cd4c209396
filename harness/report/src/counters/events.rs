//! Which events a run counted, by what codes, and why it lacks the others.

use crate::document::Block;
use crate::format::{UNKNOWN, capitalised, listed};
use crate::table::{Column, Table};
use contend_results::input::distinct;
use contend_results::{EventNotes, Run, Trust};

/// The events that every run asks for, each with perf's name for it.
pub const STANDARD: [(&str, &str); 4] = [
    ("cycles", "cycles"),
    ("instructions", "instructions"),
    ("cache_misses", "cache-misses"),
    ("task_clock_ns", "task-clock"),
];

/// Whether any result of `run` has a figure for the event called `name`.
pub fn was_counted(run: &Run, name: &str) -> bool {
    run.results.iter().any(|record| record.count_per_op(name).is_some())
}

/// The notes on every event, the standard ones first.
fn all(run: &Run) -> Vec<EventNotes> {
    let standard = STANDARD.map(|(name, code)| {
        let stored = run.events.iter().find(|event| event.name == name).cloned();
        stored.unwrap_or_else(|| EventNotes {
            name: name.into(),
            trust: Trust::Trusted,
            codes: vec![code.into()],
            ..EventNotes::default()
        })
    });
    standard.into_iter().chain(further(run).cloned()).collect()
}

/// The transfer events and the user's.
pub fn further(run: &Run) -> impl Iterator<Item = &EventNotes> {
    run.events.iter().filter(|event| STANDARD.iter().all(|&(name, _)| name != event.name))
}

/// What became of `event`, and why, unless it was simply counted.
fn fate(run: &Run, event: &EventNotes) -> (&'static str, Option<String>) {
    let read_zero = || run.results.iter().any(|one| one.observed.untrusted.contains(&event.name));
    let (state, why) = match event.trust {
        _ if was_counted(run, &event.name) => return ("counted", None),
        Trust::Unavailable => ("refused", "The warnings say why."),
        Trust::Untrusted => ("untrusted", "The self-check failed, so nothing was counted."),
        Trust::UnlessZero if read_zero() => {
            ("untrusted", "Every reading was 0, as it is for a code that the PMU lacks.")
        }
        _ => ("not counted", "No result has a count; see the warnings."),
    };
    (state, Some(event.reason.clone().unwrap_or(why.into())))
}

/// The section on events.
pub fn describe(run: &Run) -> Vec<Block> {
    let events = all(run);
    let mut table = Table::new(["event", "perf stat -e", "was"].map(Column::words));
    for event in &events {
        let (first, others) = event.codes.split_first().unzip();
        let code = first.cloned().unwrap_or(UNKNOWN.into());
        table.push([event.name.clone(), code, fate(run, event).0.into()]);
        // A hybrid processor has a code for each kind of core.
        for code in others.into_iter().flatten() {
            table.push([String::new(), code.clone()]);
        }
    }
    let mut notes = Vec::new();
    for why in distinct(events.iter().filter_map(|event| fate(run, event).1)) {
        let alike = events.iter().filter(|event| fate(run, event).1.as_ref() == Some(&why));
        let names: Vec<_> = alike.map(|event| event.name.clone()).collect();
        notes.push(format!("{}: {why}", listed(&names)));
    }
    for event in &events {
        if let (Some(meaning), Some(evidence), None) =
            (&event.meaning, &event.evidence, &event.reason)
        {
            notes.push(format!(
                "{}: {}. Self-check: {evidence}.",
                event.name,
                capitalised(meaning)
            ));
        }
    }
    notes.extend(scope(run).into_iter().flatten().map(String::from));
    vec![Block::Heading("Events".into()), Block::Table(table), Block::List(notes)]
}

/// What the counts cover, and what they lack.
fn scope(run: &Run) -> [Option<&'static str>; 4] {
    let has_hardware = STANDARD[..3].iter().any(|(name, _)| was_counted(run, name));
    let has_transfers = run.results.iter().any(|record| record.observed.transfers_per_op.is_some());
    let has_crossings =
        run.results.iter().any(|record| record.observed.cross_socket_transfers_per_op.is_some());
    let lack = if !has_hardware {
        Some(
            "There are no hardware counts here, only software events and hand-offs. A PMU would add \
             cycles, instructions, cache misses and, on most server processors, the cache lines that \
             move between cores and between sockets.",
        )
    } else if !has_transfers {
        Some("No trusted event counted transfers, so only hand-offs show how far the lock moved.")
    } else if !has_crossings && run.points().any(|point| run.sockets_of(&point[0]) > 1) {
        Some("No trusted event tells which socket a line came from, so only hand-offs show that.")
    } else {
        None
    };
    let mode = run.counts_kernel.map(|kernel| match kernel {
        true => "Hardware counts include the kernel's work.",
        false => "Hardware counts are of user mode only, as with perf's :u modifier.",
    });
    let scaling = "No count is scaled for multiplexing. Events that do not fit on the PMU together \
                   get slices of their own, and a slice in which one lost the PMU is left out.";
    let repeating = "perf stat counts a whole command, with its set-up and every contender, whereas \
                     these counts are of one contender's workers while they were timed.";
    [
        lack,
        mode.filter(|_| has_hardware),
        has_hardware.then_some(scaling),
        has_hardware.then_some(repeating),
    ]
}
