//! Why a contender lost, in words.

#[cfg(test)]
mod tests;

use super::format::{known, nanoseconds, percent, quantity};
use contend_results::cause::{
    self, Amount, Cause, Count, Counts, Finding, Gap, LargestParts, Mechanism, Pair, Remainder,
    Sink,
};
use contend_results::input::format_duration;
use contend_results::{Goal, Part, Record};

/// A part whose margin is this share of it, or more, is given only roughly.
const ROUGH: f64 = 0.25;

/// Gives each clear loser of `point` its `cause`, unless it has one.
pub fn explain_losers(point: &mut [Record]) {
    let found = point.iter().zip(cause::of_losers(point));
    let sentences: Vec<_> = found.map(|(loser, lost)| Some(sentence(loser, lost?))).collect();
    for (record, sentence) in point.iter_mut().zip(sentences) {
        record.standing.cause = record.standing.cause.take().or(sentence);
    }
}

fn sentence(loser: &Record, (winner, cause): (&Record, Cause)) -> String {
    let aside = if loser.throughput.steady == Some(false) { ", which never settled," } else { "" };
    let (name, other) = (loser.name().to_owned() + aside, winner.name());
    let cost = |record: &Record| known(record.standing.goal_ns, |cost| nanoseconds(cost.value));
    let loss = |gap: &Gap| {
        let size = nanoseconds(gap.total_ns);
        match (loser.standing.goal, gap.of_cpus) {
            (Goal::Cpu, _) => format!("{name} takes {size} more CPU time than {other}"),
            (_, true) => format!("{name} is {size} slower than {other} on each CPU"),
            _ => format!("{name} is {size} slower than {other}"),
        }
    };
    match cause {
        Cause::Collapse(None) => format!("{name} collapsed, and {other} did not."),
        Cause::Collapse(Some(spin)) => format!(
            "{name} collapsed, and {other} did not: {} of its CPU time is spinning, behind threads \
             that have no CPU.",
            percent(spin)
        ),
        Cause::Saturation => format!("{name} could not keep up, and {other} could."),
        Cause::Tail => {
            format!("{name} has a p99 of {}, and {other} of {}.", cost(loser), cost(winner))
        }
        Cause::Mechanism(gap, mechanism) => format!("{}: {}.", loss(&gap), of_mechanism(mechanism)),
        Cause::Slower(gap, counts) => {
            let why = match gap.largest_parts() {
                Some(parts) => format!(": {}", of_parts(parts)),
                None if gap.has_parts() => "; no one part of that is beyond its margin".into(),
                None => String::new(),
            };
            let counts = of_counts(counts, loser.observed.user_mode_only).unwrap_or_default();
            format!("{}{why}.{counts}", loss(&gap))
        }
    }
}

/// A further sentence, after a space, if there are counts to cite.
fn of_counts(Counts { finding, cited }: Counts, user_mode_only: bool) -> Option<String> {
    let opening = match finding {
        None => "Counted",
        Some(Finding::MoreCrossings) => "More lines cross sockets",
        Some(Finding::MoreTransfers) => "More lines move",
        Some(Finding::MoreFarHandoffs) => "The lock moves further",
        Some(Finding::NoMoreTransfers) => "Counters disagree, as no more lines move",
        Some(Finding::UntimedTransfers) => "Counters disagree, as more lines move",
        Some(Finding::NoMoreCycles) => "Counters disagree, so its clock may be slower",
    };
    let phrase = |(index, count)| {
        let far = |counts: Pair| (counts.map(quantity), "between sockets");
        let (counts, noun, part) = match count {
            Count::Transfers(all, crossings) => (all, "transfers", crossings.map(far)),
            Count::CrossSocketTransfers(all) => (all, "cross-socket transfers", None),
            Count::CrossSocketHandoffs(all) => (all, "cross-socket hand-offs", None),
            Count::Switches(all) => (all, "context switches", None),
            Count::Cycles(all, spun) => (
                all,
                if user_mode_only { "user cycles" } else { "cycles" },
                spun.map(|shares| (shares.map(percent), "spinning")),
            ),
        };
        let ([ours, theirs], each) =
            (counts.map(quantity), if index == 0 { " per op" } else { "" });
        match part {
            Some(([our_part, their_part], kind)) => {
                format!("{ours} {noun}{each} ({our_part} {kind}) against {theirs} ({their_part})")
            }
            None => format!("{ours} {noun}{each} against {theirs}"),
        }
    };
    let phrases: Vec<_> = cited.into_iter().enumerate().map(phrase).collect();
    (!phrases.is_empty()).then(|| format!(" {opening}: {}.", phrases.join(", and ")))
}

fn of_mechanism(mechanism: Mechanism) -> String {
    let (before, [ours, theirs], after) = match mechanism {
        Mechanism::Failures(shares) => ("", shares.map(percent), " of its transactions fail"),
        Mechanism::Misses(shares) => ("it misses on ", shares.map(percent), " of lookups"),
        Mechanism::Batches(sizes) => ("each flush serves ", sizes.map(quantity), " commits"),
        Mechanism::Drops(times) => ("a drop takes ", times.map(nanoseconds), ""),
    };
    format!("{before}{ours}{after}, against {theirs}")
}

/// `33ns spinning, 9ns moving cache lines`.
fn of_parts(LargestParts { named, remainder }: LargestParts) -> String {
    let remainder = match remainder {
        Remainder::Small => None,
        Remainder::Large => Some("and the rest in parts that are smaller or unclear".into()),
        Remainder::Saved(None) => Some("partly made up elsewhere".into()),
        Remainder::Saved(Some(saving)) => Some(format!("less {}", phrase(saving))),
    };
    named.into_iter().map(phrase).chain(remainder).collect::<Vec<_>>().join(", ")
}

/// An amount and where it went, with fewer digits and a word of warning if its margin is wide.
fn phrase((sink, Amount { ns, margin_ns }): (Sink, Amount)) -> String {
    let ns = ns.abs();
    let place = match sink {
        Sink::Part(part) => of_part(part),
        Sink::SpinOrBounce => "spinning or moving cache lines",
        Sink::Idle => "idle while its threads sleep",
    };
    match margin_ns < ROUGH * ns {
        true => format!("{} {place}", nanoseconds(ns)),
        false => {
            format!("about {} {place}", format_duration(format!("{ns:.1e}").parse().unwrap_or(ns)))
        }
    }
}

/// The words that follow a time, as in "33ns spinning".
pub fn of_part(part: Part) -> &'static str {
    match part {
        Part::Think => "between operations",
        Part::Hold => "working under the lock",
        Part::Lock => "in its own code",
        Part::Bounce => "moving cache lines",
        Part::Spin => "spinning",
        Part::Asleep => "asleep",
        Part::Kernel => "in the kernel",
        Part::Preempted => "waiting for a CPU",
    }
}
