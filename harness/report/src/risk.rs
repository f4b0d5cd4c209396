//! Each contender's worst showing in a workload.

use super::format::{self, UNKNOWN};
use super::goal;
use super::overview::Sweep;
use super::table::{Column, Table};
use super::tone::Tone;
use contend_results::input::distinct;
use contend_results::{Record, Run, Status};

/// Each contender's lowest ratio to the best of any point, safest first.
pub fn worst_cases(run: &Run, sweep: &Sweep) -> Table {
    let standing = |record: &Record| match &record.standing.vs_best {
        _ if record.status != Status::Ok => Some(-1.0),
        Some(versus) => Some(versus.ratio.unwrap_or(0.0)),
        None => record.standing.winner.then_some(1.0),
    };
    let judged = || {
        let all = sweep.points.iter().flat_map(|point| point.iter());
        all.filter(|record| !record.control).filter_map(|record| Some((standing(record)?, record)))
    };
    let worst = |name| {
        judged().filter(|(_, record)| record.name() == name).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut rows: Vec<_> =
        distinct(judged().map(|(_, record)| record.name())).into_iter().filter_map(worst).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut table = Table::new([
        Column::words("at its worst"),
        Column::figures("ratio to the best"),
        Column::words("verdict"),
        Column::words("where"),
    ]);
    for (_, record) in rows {
        let [figure, verdict] = match &record.standing.vs_best {
            _ if record.status != Status::Ok => [format::status(record).into(), String::new()],
            _ if record.is_overwhelmed() => [goal::figure(record), String::new()],
            Some(versus) => [
                versus.ratio.map_or(UNKNOWN.into(), format::ratio),
                format::verdict(versus.verdict).into(),
            ],
            None => [format::ratio(1.0), "the best".into()],
        };
        let tone =
            record.standing.vs_best.as_ref().map_or(Tone::Plain, |versus| versus.verdict.into());
        table
            .push([record.name().into(), figure, verdict, sweep.setting(run, record)])
            .tone(1, goal::tone(record))
            .tone(2, tone)
            .annotate(record.weaker_contract.as_ref().map(|_| "weaker contract".into()));
    }
    table
}
