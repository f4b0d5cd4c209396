//! Winner maps: what to use at each pair of values of two parameters that were swept.

use super::advice::{Guide, some_names};
use super::format::{self, name_of};
use super::goal;
use super::overview::Sweep;
use contend_results::input::distinct;
use contend_results::{Record, ThreadSeries};
use serde::Serialize;
use std::collections::HashMap;

/// The contenders to use over two axes, with everything else fixed.
#[derive(Serialize)]
pub struct WinnerMap {
    /// What is fixed.
    title: String,
    /// The names of the axes: down, then across.
    corner: String,
    columns: Vec<String>,
    /// Each row's value and its cells. A cell that was not measured is `None`.
    rows: Vec<(String, Vec<Option<MapCell>>)>,
}

#[derive(Clone, Serialize)]
struct MapCell {
    point: usize,
    threads: usize,
    /// The advised contender or, failing that, the leader of those that may be best.
    name: Option<String>,
    /// That name, with a `?` if it is not advised; or why there is none.
    label: String,
    /// Who else is as good, or may be, and who leads.
    note: Option<String>,
}

impl MapCell {
    fn new(guide: &Guide, point: &[Record], placement: &str) -> Self {
        let (field, number, threads) = (guide.field(point), point[0].point, point[0].threads);
        let others = |all: Vec<&Record>, id: &str| {
            let ids: Vec<_> =
                all.iter().filter(|one| one.id != id).map(|one| one.id.clone()).collect();
            (!ids.is_empty()).then(|| some_names(&ids))
        };
        let shortlist = field.shortlist();
        let (id, mark, note) = match (
            guide.choice(point, placement),
            field.front_runner().or(shortlist.first().copied()),
        ) {
            (Some(id), _) => {
                let leader = field.leader().filter(|leader| leader.id != id);
                let leads = leader.map(|leader| format!("{} leads", leader.name()));
                let ties = others(field.near_best(), id).map(|names| format!("= {names}"));
                (
                    id,
                    "",
                    ties.into_iter().chain(leads).reduce(|ties, leads| format!("{ties}; {leads}")),
                )
            }
            (None, Some(leader)) => {
                let rivals = others(shortlist.clone(), &leader.id);
                (&*leader.id, "?", rivals.map(|names| format!("leads, but {names} may be as good")))
            }
            (None, None) => {
                let label = field
                    .members()
                    .first()
                    .map_or("no figures".into(), |one| format!("all {}", goal::figure(one)));
                return MapCell { point: number, threads, name: None, label, note: None };
            }
        };
        let name = name_of(id);
        MapCell {
            point: number,
            threads,
            name: Some(name.into()),
            label: format!("{name}{mark}"),
            note,
        }
    }
}

/// One measured point: its value on each axis, in the axes' order, and its cell.
type Entry = (Vec<(String, String)>, MapCell);

fn entries(guide: &Guide, sweeps: &[&Sweep]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let measured = sweeps.iter().filter(|sweep| !sweep.modelled());
    let all: Vec<_> = measured
        .flat_map(|sweep| sweep.series().into_iter().map(move |one| (sweep, one)))
        .collect();
    let key = |one: &ThreadSeries| (one.placement.to_owned(), one.points[0][0].memory_node);
    for own in distinct(all.iter().map(|(_, series)| key(series))) {
        let alike = || all.iter().filter(|(_, series)| key(series) == own);
        // One name for all workloads, whose thread counts may differ, keeps them in one map.
        let points: Vec<_> = alike().flat_map(|(_, series)| series.points.clone()).collect();
        let place = all[0].0.place(guide.run, &own.0, &points);
        for (_, series) in alike() {
            let entry = |point: &&[Record]| {
                let params = format::params(guide.run, &point[0]).into_iter();
                let mut at: Vec<_> = params.map(|(name, value)| (name.to_owned(), value)).collect();
                at.push(("threads".into(), format::threads(guide.run, &point[0])));
                at.push(("placement".into(), place.clone()));
                (at, MapCell::new(guide, point, series.placement))
            };
            entries.extend(series.points.iter().map(entry));
        }
    }
    entries
}

fn value<'a>((at, _): &'a Entry, axis: &str) -> &'a str {
    at.iter().find(|(name, _)| name == axis).map_or("", |(_, value)| value)
}

/// A map for each thread count and placement of one suite's `sweeps`. Where only one parameter was
/// swept, or several only together, the thread counts are the second axis.
pub fn of(guide: &Guide, sweeps: &[&Sweep]) -> Vec<WinnerMap> {
    let entries = entries(guide, sweeps);
    let Some((first, _)) = entries.first().filter(|_| !guide.run.advice.is_empty()) else {
        return Vec::new();
    };
    let values = |axis: &str| distinct(entries.iter().map(|entry| value(entry, axis)));
    let pairs =
        |a: &str, b: &str| distinct(entries.iter().map(|one| (value(one, a), value(one, b)))).len();
    let axes = first.iter().map(|(name, _)| name.as_str());
    let swept: Vec<_> = axes.filter(|&axis| values(axis).len() > 1).collect();
    let parameters =
        || swept.iter().copied().filter(|axis| !["threads", "placement"].contains(axis));
    let Some(down) = parameters().max_by_key(|axis| values(axis).len()) else { return Vec::new() };
    let is_free = |axis: &&str| pairs(down, axis) > values(down).len();
    let across = parameters().filter(is_free).max_by_key(|axis| values(axis).len());
    // Parameters that changed only together with the first make no map, since nothing tells them apart.
    if across.is_none() && parameters().count() > 1 {
        return Vec::new();
    }
    let across = across.unwrap_or("threads");

    let title = |entry: &Entry| {
        let is_fixed = |axis: &&str| {
            ![down, across].contains(axis) && (*axis == "threads" || swept.contains(axis))
        };
        let words = |axis: &str| match axis {
            "threads" | "placement" => value(entry, axis).to_owned(),
            _ => format!("{axis} {}", value(entry, axis)),
        };
        let fixed = entry.0.iter().map(|(name, _)| name.as_str()).filter(is_fixed);
        fixed.map(words).collect::<Vec<_>>().join(", ")
    };
    let cells: HashMap<_, _> = entries
        .iter()
        .map(|entry| ((title(entry), value(entry, down), value(entry, across)), &entry.1))
        .collect();
    let (rows, mut all_columns) = (values(down), values(across));
    if across == "threads" {
        let count = |words: &&str| {
            entries.iter().find(|entry| value(entry, across) == *words).map(|entry| entry.1.threads)
        };
        all_columns.sort_by_key(count);
    }
    let map = |title: String| {
        let cell = |row, column| cells.get(&(title.clone(), row, column)).map(|&cell| cell.clone());
        let is_used = |&column: &_| rows.iter().any(|&row| cell(row, column).is_some());
        let columns: Vec<_> = all_columns.iter().copied().filter(is_used).collect();
        let row = |&row: &_| {
            (String::from(row), columns.iter().map(|&column| cell(row, column)).collect())
        };
        WinnerMap {
            rows: rows.iter().map(row).collect(),
            corner: format!("{down} \\ {across}"),
            columns: columns.iter().map(|&column| column.into()).collect(),
            title,
        }
    };
    distinct(entries.iter().map(title)).into_iter().map(map).collect()
}
