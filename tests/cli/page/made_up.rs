//! Runs whose figures are chosen, so that what a report says of them is certain.

use super::browser::Page;
use crate::{scratch, succeed, text};
use contend_results::goal::Cost;
use contend_results::verdicts::judge_at_look;
use contend_results::{Cpu, Goal, Latency, RATE, Record, Run, SuiteNotes, Value, judge, made_up};

/// The cores of each socket. They share its cache, and have no siblings.
pub const CORES: usize = 8;

/// A judged point of `toy`. Each of `contenders` has its name and its millions of operations a second.
pub fn point(threads: usize, contenders: &[(&str, f64)]) -> Vec<Record> {
    noisy_point(threads, contenders, 0.002)
}

/// The same, where rounds lie so much above and below the mean, in turn for each contender.
pub fn noisy_point(threads: usize, contenders: &[(&str, f64)], noise: f64) -> Vec<Record> {
    let record = |(index, &(name, millions)): (usize, &(&str, f64))| Record {
        placement: "compact".into(),
        memory_node: Some(0),
        ..made_up::record(name, threads, made_up::rounds(millions, [noise, -noise][index % 2]))
    };
    let mut records: Vec<_> = contenders.iter().enumerate().map(record).collect();
    judge(&mut records);
    records
}

/// `point`, with a `change` to each of its results.
pub fn with(mut point: Vec<Record>, change: impl FnMut(&mut Record)) -> Vec<Record> {
    point.iter_mut().for_each(change);
    point
}

/// `point`, with these numeric parameters.
pub fn with_params(point: Vec<Record>, params: &[(&str, f64)]) -> Vec<Record> {
    let params = params.iter().map(|&(name, value)| (name.to_owned(), Value::Number(value)));
    with(point, |record| record.params.0.extend(params.clone()))
}

/// A point at `per_sec` requests a second, at which each contender has its p99 in nanoseconds. One
/// that has none is saturated, and serves 300k a second. There are so many `rounds`.
pub fn offered(per_sec: f64, rounds: usize, contenders: &[(&str, Option<u64>)]) -> Vec<Record> {
    let record = |&(name, p99): &(&str, Option<u64>)| {
        let served = if p99.is_some() { per_sec / 1e6 } else { 0.3 };
        let mut record = point(2, &[(name, served)]).remove(0);
        record.throughput.rounds.truncate(rounds);
        record.standing = Default::default();
        record.standing.goal = Goal::P99;
        (record.load.offered_per_sec, record.load.saturated) = (Some(per_sec), p99.is_none());
        record.load.latency_ns = p99.map(|ns| Latency {
            mean: 1e4,
            p50: Some(9000),
            p99,
            p999: p99,
            max: ns,
            samples: 9000,
        });
        record
    };
    let cost = |&(_, p99): &(&str, Option<u64>)| {
        let round = |number: usize| Some((p99? as f64 * [0.99, 1.01][number % 2], 1.0));
        Some(Cost::Mean((0..rounds).map(round).collect::<Option<_>>()?))
    };
    let mut records: Vec<_> = contenders.iter().map(record).collect();
    judge_at_look(&mut records, &contenders.iter().map(cost).collect::<Vec<_>>(), 1.0);
    with_params(records, &[(RATE, per_sec)])
}

/// A run of `points` on a host with so many `sockets`.
pub fn run(sockets: usize, points: impl IntoIterator<Item = Vec<Record>>) -> Run {
    let numbered = points
        .into_iter()
        .enumerate()
        .flat_map(|(number, point)| with(point, |record| record.point = number));
    let mut run = made_up::run(numbered.collect());
    let cpu =
        |id| Cpu { id, core: id, cache: id / CORES, socket: id / CORES, node: Some(0), kind: 0 };
    (run.host.sockets, run.host.cores) = (sockets, sockets * CORES);
    run.host.topology = (0..sockets * CORES).map(cpu).collect();
    run.until_settled = true;
    let notes = SuiteNotes {
        summary: "Threads play.".into(),
        contenders: Default::default(),
        units: ["hold", "think"].map(|name| (name.into(), "ns".into())).into(),
        published: None,
        ..SuiteNotes::default()
    };
    run.suites.insert("toy".into(), notes);
    run
}

/// A folder that holds each of `runs` under its name, and those names as arguments.
fn saved(runs: &[(&str, &Run)]) -> (tempfile::TempDir, String) {
    let dir = scratch();
    let save = |&(name, run): &(&str, &Run)| {
        let file = format!("{name}.json");
        std::fs::write(dir.path().join(&file), serde_json::to_vec(run).unwrap()).unwrap();
        file
    };
    let files = runs.iter().map(save).collect::<Vec<_>>().join(" ");
    (dir, files)
}

/// The page of `runs`, each under its name.
pub fn page(runs: &[(&str, &Run)]) -> Page {
    let (dir, files) = saved(runs);
    Page::of(dir.path(), &files)
}

/// What `contend report` prints of `runs` with these `options`, on one line.
pub fn printed(runs: &[(&str, &Run)], options: &str) -> String {
    let (dir, files) = saved(runs);
    let output = succeed(&mut crate::contend(dir.path(), &format!("report {files} {options}")));
    text(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ")
}
