//! The table of contenders against threads.

use super::advice::Guide;
use super::format::{self, known, quantity};
use super::goal;
use super::table::{Column, Table};
use super::tone::Tone;
use contend_results::{CONTROL_SUFFIX, Goal, Record, Source, Status, Verdict};

/// How to read [`table`].
pub const LEGEND: &str = "* is the advice. Below the baseline's figures are ratios to them, of which \
    more is better; = is within 3%, and ? is not clear at 99%.";

/// The baseline's figures at each of `points`, and the others' ratios to them. The model has
/// transfers in their place.
pub fn table(guide: &Guide, points: &[&[Record]], placement: &str) -> Table {
    let first = &points[0][0];
    let corner = match first.source {
        Source::Model => "modelled transfers/op",
        Source::Measured => goal::heading(first),
    };
    let heading = |(index, point): (usize, &&[Record])| match index == 0 || points.len() < 5 {
        true => format::threads(guide.run, &point[0]),
        false if point[0].is_crowded() => {
            format!("{} on {}", point[0].threads, point[0].cpu_count())
        }
        false => point[0].threads.to_string(),
    };
    let columns = points.iter().enumerate().map(|one| Column::figures(&(heading(one) + " ")));
    // With more threads than CPUs, a wait is the scheduler's.
    let spanning = points.iter().rfind(|point| {
        !point[0].is_crowded() && point.iter().any(|one| one.observed.socket_wait_ns.is_some())
    });
    let waits = spanning
        .map(|point| Column::figures(&format!("socket's longest wait at {}", point[0].threads)));
    let mut table = Table::new([Column::words(corner)].into_iter().chain(columns).chain(waits));
    for row in points[0].iter().filter(|record| !record.id.ends_with(CONTROL_SUFFIX)) {
        let of_point = |point: &&[Record]| {
            let Some(record) = point.iter().find(|record| record.id == row.id) else {
                return (String::new(), Tone::Plain);
            };
            let (text, tone) = cell(record, record.id == point[0].id);
            match guide.choice(point, placement) == Some(&record.id) {
                true => (format!("* {text}"), Tone::Good),
                false => (text, tone),
            }
        };
        let name = (row.name().to_owned(), Tone::Plain);
        let wait = spanning.and_then(|point| point.iter().find(|record| record.id == row.id));
        let figures = points.iter().map(of_point).chain(wait.map(socket_wait));
        table
            .push_toned([name].into_iter().chain(figures))
            .annotate(format::note(guide.run, row, points[0]));
    }
    table
}

/// The longest that a socket waited for the lock, which is what a NUMA-aware lock trades for throughput.
fn socket_wait(record: &Record) -> (String, Tone) {
    let is_perturbed = record.observed.perturbed.iter().any(|field| field == "wait_ns.max");
    let figure = format::longest_wait(record.observed.socket_wait_ns);
    match is_perturbed && record.observed.socket_wait_ns.is_some() {
        true => (figure + "?", Tone::Muted),
        false => (figure + " ", Tone::Plain),
    }
}

/// A figure, and then a mark or a space, so that digits line up.
fn cell(record: &Record, is_baseline: bool) -> (String, Tone) {
    let versus = record.standing.vs_baseline.as_ref();
    let (figure, mark, tone) = match versus.and_then(|versus| Some((versus.ratio?, versus.verdict)))
    {
        _ if record.source == Source::Model => {
            let transfers = record.model.modelled.map(|model| model.transfers_per_op.median);
            (known(transfers, quantity), ' ', Tone::Plain)
        }
        _ if record.status != Status::Ok => (format::status(record).into(), ' ', Tone::Bad),
        _ if record.is_overwhelmed() => (goal::figure(record), ' ', Tone::Bad),
        Some((ratio, verdict)) => match (format::ratio(ratio), verdict) {
            (ratio, Verdict::Unclear) => (ratio, '?', Tone::Muted),
            (ratio, Verdict::Same) => (ratio, '=', Tone::Plain),
            (ratio, Verdict::Slower) if !record.control => (ratio, ' ', Tone::Bad),
            (ratio, _) => (ratio, ' ', Tone::Plain),
        },
        None => {
            // Where the baseline has no precise figure, the others show their own.
            let per_second = !is_baseline && record.standing.goal == Goal::Throughput;
            let mark = if record.throughput.is_sound() { ' ' } else { '?' };
            (goal::figure(record) + if per_second { "/s" } else { "" }, mark, Tone::Plain)
        }
    };
    (format!("{figure}{mark}"), if record.control { Tone::Muted } else { tone })
}
