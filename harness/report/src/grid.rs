//! The table of contenders against threads.

use super::advice::Guide;
use super::format::{self, known, quantity};
use super::goal;
use super::table::{Column, Table};
use super::tone::Tone;
use contend_results::{CONTROL_SUFFIX, Goal, Record, Source, Status, Verdict};

/// How to read the grids of `points`, if any was measured.
pub fn legend<'a>(points: impl IntoIterator<Item = &'a [Record]>) -> Option<String> {
    let measured = points.into_iter().filter(|point| point[0].source == Source::Measured);
    let figures = match measured.last()?[0].standing.goal {
        Goal::Throughput => {
            "Below the baseline's figures are ratios to them, of which more is better; = is within 3%"
        }
        _ => "Every figure is a time, of which less is better; = is within 3% of the baseline's",
    };
    Some(format!("* is the advice. {figures}, and ? is not clear at 99%."))
}

/// The baseline's rate at each of `points`, and the others' ratios to it. Where the goal is a cost,
/// all have their times, and in the model their transfers. It may be `with_intervals`.
pub fn table(guide: &Guide, points: &[&[Record]], placement: &str, with_intervals: bool) -> Table {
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
    let with_intervals = with_intervals
        && points.iter().any(|point| point.iter().any(|one| interval(one).is_some()));
    let level = if first.standing.goal == Goal::Throughput { "99%" } else { "95%" };
    let intervals =
        format!("{level} {}", if points.len() > 1 { "at its worst" } else { "interval" });
    let intervals = with_intervals.then(|| Column::figures(&intervals));
    let mut table = Table::new(
        [Column::words(corner)].into_iter().chain(columns).chain(intervals).chain(waits),
    );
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
        let worst = with_intervals
            .then(|| (worst_interval(points, &row.id).unwrap_or_default(), Tone::Plain));
        let figures = points.iter().map(of_point).chain(worst).chain(wait.map(socket_wait));
        table
            .push_toned([name].into_iter().chain(figures))
            .annotate(format::note(guide.run, row, points[0]));
    }
    table
}

/// The interval of the figure that [`cell`] gives `record`, unless that is the baseline's rate.
fn interval(record: &Record) -> Option<String> {
    match (record.standing.goal, &record.standing.vs_baseline) {
        (Goal::Throughput, versus) => {
            let versus = versus.as_ref().filter(|versus| versus.low.is_some())?;
            Some(format::interval(versus.low, versus.high, format::ratio))
        }
        _ => record.standing.goal_ns?.low.map(|_| goal::interval(record)),
    }
}

/// The interval of contender `id` at that of `points` where its ratio to the baseline is least.
fn worst_interval(points: &[&[Record]], id: &str) -> Option<String> {
    let own = points.iter().rev().flat_map(|point| point.iter()).filter(|record| record.id == id);
    let ratio = |record: &Record| {
        record.standing.vs_baseline.as_ref().and_then(|one| one.ratio).unwrap_or(1.0)
    };
    let (record, interval) = own
        .filter_map(|record| Some((record, interval(record)?)))
        .min_by(|a, b| ratio(a.0).total_cmp(&ratio(b.0)))?;
    Some(if points.len() > 1 { format!("{interval} at {}", record.threads) } else { interval })
}

/// The longest that a socket waited for the lock, which is what a NUMA-aware lock trades for throughput.
fn socket_wait(record: &Record) -> (String, Tone) {
    let is_perturbed = record.is_perturbed("wait_ns.max");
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
        Some((ratio, verdict)) => {
            // Under a time, a ratio of which more is better would be read as a multiple of it.
            let figure = match record.standing.goal {
                Goal::Throughput => format::ratio(ratio),
                _ => goal::figure(record),
            };
            match verdict {
                Verdict::Unclear => (figure, '?', Tone::Muted),
                Verdict::Same => (figure, '=', Tone::Plain),
                Verdict::Slower if !record.control => (figure, ' ', Tone::Bad),
                _ => (figure, ' ', Tone::Plain),
            }
        }
        None => {
            // Where the baseline has no precise figure, the others show their own.
            let per_second = !is_baseline && record.standing.goal == Goal::Throughput;
            let mark = if record.throughput.is_sound() { ' ' } else { '?' };
            (goal::figure(record) + if per_second { "/s" } else { "" }, mark, Tone::Plain)
        }
    };
    (format!("{figure}{mark}"), if record.control { Tone::Muted } else { tone })
}
