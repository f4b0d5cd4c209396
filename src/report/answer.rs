//! What to use: the winners over each range of threads, worst cases, and the noise floor.

use super::format::{self, counted, percent};
use super::overview::{Sweep, best_first};
use super::table::{Column, Table};
use contend_harness::input::distinct;
use contend_harness::median;
use contend_harness::results::{CONTROL_SUFFIX, Record, Run, Status};

/// A row for each range of thread counts over which some contenders win throughout. A
/// new row is where the winner changes.
pub fn advice(sweep: &Sweep) -> Table {
    let mut table =
        Table::new(["threads", "placement", "use", "or, not told apart"].map(Column::words));
    for (place, points) in sweep.by_place() {
        let mut ranges: Vec<(usize, usize, Vec<&str>)> = Vec::new();
        for point in points {
            let (threads, winners) = (
                point[0].threads,
                best_first(point).iter().map(|record| record.name()).collect::<Vec<_>>(),
            );
            match ranges
                .last_mut()
                .filter(|(.., so_far)| so_far.iter().any(|name| winners.contains(name)))
            {
                Some((_, last, so_far)) => {
                    so_far.retain(|name| winners.contains(name));
                    *last = threads;
                }
                None => ranges.push((threads, threads, winners)),
            }
        }
        for (first, last, names) in ranges {
            let threads =
                if first == last { first.to_string() } else { format!("{first} to {last}") };
            let (best, others) = names
                .split_first()
                .map_or(("cannot tell", &[][..]), |(best, others)| (best, others));
            table.push(false, [threads, place.clone(), best.into(), others.join(", ")]);
        }
    }
    table
}

/// Each contender's worst showing against the best, safest first.
pub fn worst_cases(sweep: &Sweep) -> Table {
    let standing = |record: &Record| match &record.standing.vs_best {
        _ if record.status != Status::Ok => Some(-1.0),
        Some(versus) => Some(versus.ratio.unwrap_or(0.0)),
        None => record.standing.winner.then_some(1.0),
    };
    let judged = || {
        sweep
            .points
            .iter()
            .flat_map(|point| point.iter())
            .filter(|record| !record.control)
            .filter_map(|record| Some((standing(record)?, record)))
    };
    let worst = |name| {
        judged().filter(|(_, record)| record.name() == name).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut rows: Vec<_> =
        distinct(judged().map(|(_, record)| record.name())).into_iter().filter_map(worst).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut table = Table::new([
        Column::words("worst case"),
        Column::figures("of the best"),
        Column::words("at"),
    ]);
    for (ratio, record) in rows {
        let figure = if ratio < 0.0 {
            "failed".into()
        } else if record.is_overwhelmed() {
            super::goal::figure(record)
        } else {
            percent(ratio)
        };
        table.push(
            false,
            [
                record.name().into(),
                figure,
                format!(
                    "{}, {}",
                    counted(record.threads, "thread"),
                    sweep.place(&record.placement, record)
                ),
            ],
        );
    }
    table
}

/// How far the baseline was from its own copy.
pub fn noise_floor(run: &Run) -> String {
    let copies = run.results.iter().filter(|record| record.id.ends_with(CONTROL_SUFFIX));
    let gaps: Vec<_> = copies
        .filter_map(|record| Some((record.standing.vs_baseline.as_ref()?.ratio? - 1.0).abs()))
        .collect();
    match median(gaps.iter().copied()) {
        Some(typical) => format!(
            "Noise floor: over {}, the baseline differed from its own copy by {:.1}% typically, and {:.1}% at most.",
            format::counted(gaps.len(), "point"),
            100.0 * typical,
            100.0 * gaps.iter().copied().fold(0.0, f64::max)
        ),
        None => "The noise floor was not measured; --control does that.".into(),
    }
}

/// For each two things that were swept in `suite`, a title and who won at each pair of values.
pub fn winner_maps(run: &Run, suite: &str) -> Vec<(String, Table)> {
    let coordinates = |record: &Record| {
        let place = [
            ("threads".to_owned(), record.threads.to_string()),
            ("placement".into(), record.placement.clone()),
        ];
        place
            .into_iter()
            .chain(
                format::params(run, record).into_iter().map(|(name, value)| (name.into(), value)),
            )
            .collect::<Vec<_>>()
    };
    let won: Vec<_> = run
        .points()
        .filter(|point| point[0].suite() == suite)
        .filter_map(|point| Some((coordinates(&point[0]), best_first(point).first()?.name())))
        .collect();
    let value = |at: &[(String, String)], axis: &str| {
        at.iter().find(|(name, _)| name == axis).map(|(_, value)| value.clone())
    };
    let axes = distinct(won.iter().flat_map(|(at, _)| at).map(|(name, _)| name.as_str()));
    let axes = axes
        .into_iter()
        .map(|axis| (axis, distinct(won.iter().filter_map(|(at, _)| value(at, axis)))));
    let axes: Vec<_> = axes.filter(|(_, values)| values.len() > 1).collect();
    let mut maps = Vec::new();
    for (index, (across, columns)) in axes.iter().enumerate() {
        for (down, rows) in &axes[index + 1..] {
            let mut cells = std::collections::HashMap::<_, Vec<&str>>::new();
            won.iter().for_each(|(at, name)| {
                cells.entry((value(at, down), value(at, across))).or_default().push(name)
            });
            let mut table = Table::new(
                [Column::words(&format!("{down} \\ {across}"))]
                    .into_iter()
                    .chain(columns.iter().map(|value| Column::words(value))),
            );
            for row in rows {
                // Where a third thing was swept too, the commonest winner and how often it won.
                let cell = |column: &String| {
                    let names = cells.get(&(Some(row.clone()), Some(column.clone())))?;
                    let (wins, name) = names
                        .iter()
                        .map(|name| (names.iter().filter(|other| *other == name).count(), name))
                        .max()?;
                    Some(if wins == names.len() {
                        name.to_string()
                    } else {
                        format!("{name} ({wins}/{})", names.len())
                    })
                };
                table.push(
                    false,
                    [row.clone()]
                        .into_iter()
                        .chain(columns.iter().map(|column| cell(column).unwrap_or_default())),
                );
            }
            // Two things that only ever changed together make no map.
            maps.extend(
                (cells.len() > rows.len().max(columns.len()))
                    .then(|| (format!("Best of {suite}, by {down} and {across}"), table)),
            );
        }
    }
    maps
}
