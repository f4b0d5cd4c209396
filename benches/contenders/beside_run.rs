//! Criterion over what a finished run measured, in the time that is left, and linked with its report.

use super::groups::{self, Benchmark, Cost};
use contend_measure::{Plan, Point, Stopwatch};
use contend_report::second_opinion::{self, PAGE, SecondOpinion};
use contend_results::{CONTROL_SUFFIX, Error, Result, Run, Status, files, load, median, refuse};
use contend_round::{Suite, Topology};
use criterion::Criterion;
use std::path::Path;
use std::time::Duration;

/// The fewest samples that criterion takes. Each is one lap, and one more lap warms up.
const SAMPLES: usize = 10;
/// What criterion spends on the statistics and plots of one benchmark.
const ANALYSIS_SECONDS: f64 = 0.4;

/// The benchmarks of `point`: its contenders that have figures in `run`.
fn benchmarks<'a>(point: &'a Point<'a>, run: &Run) -> Vec<Benchmark<'a>> {
    let has_figures = |one: &Benchmark| {
        let record = run.point(point.number).get(one.index);
        record.is_some_and(|record| {
            record.status == Status::Ok && !record.id.ends_with(CONTROL_SUFFIX)
        })
    };
    Benchmark::all_at(point).filter(has_figures).collect()
}

/// The points of one `workload` that `run` has along its first curve, so ordered that any first few
/// span it: its ends, and then whichever is farthest from those before.
fn curve<'a>(workload: &'a [Point<'a>], run: &Run) -> Vec<&'a Point<'a>> {
    let telling = workload
        .iter()
        .min_by_key(|point| point.worth)
        .and_then(|point| run.point(point.number).first());
    let is_along = |point: &&Point| {
        run.point(point.number).first().zip(telling).is_some_and(|(own, telling)| {
            (&own.placement, own.memory_node) == (&telling.placement, telling.memory_node)
                && own.is_crowded() == telling.is_crowded()
        })
    };
    let mut rest: Vec<_> = workload.iter().filter(is_along).collect();
    let mut ordered: Vec<_> = rest.pop().into_iter().collect();
    while !rest.is_empty() {
        let gap = |index: &usize| {
            let ratio = |other: &&Point| {
                (rest[*index].threads() as f64 / other.threads() as f64).ln().abs()
            };
            ordered.iter().map(ratio).fold(f64::MAX, f64::min)
        };
        let farthest = (0..rest.len()).max_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap_or(0);
        ordered.push(rest.remove(farthest));
    }
    ordered
}

/// What fits in so many `seconds` of the `workloads` in `run`. They take turns to get a point.
fn choose<'a>(workloads: &[&'a [Point<'a>]], run: &Run, mut seconds: f64) -> Vec<Benchmark<'a>> {
    let curves = workloads.iter().flat_map(|workload| curve(workload, run).into_iter().enumerate());
    let mut turns: Vec<_> = curves.collect();
    turns.sort_by_key(|&(turn, _)| turn);
    // A suite whose slices are long must not take the others' time.
    let most_seconds = (seconds / 6.0).max(seconds / turns.len() as f64);
    let mut chosen = Vec::new();
    for (_, point) in turns {
        let own = benchmarks(point, run);
        let each_seconds = (SAMPLES + 1) as f64 * Stopwatch::lap_seconds(point) + ANALYSIS_SECONDS;
        if own.len() as f64 * each_seconds <= seconds.min(most_seconds) {
            seconds -= own.len() as f64 * each_seconds;
            chosen.extend(own);
        }
    }
    chosen.sort_by_key(|one| one.point.number);
    chosen
}

/// Measures what the run in `folder` did, into its `criterion` folder.
pub fn measure(catalog: &[Suite], folder: &Path) -> Result<()> {
    let seconds = match std::env::var("CONTEND_BENCH_SECONDS").map(|text| text.parse()) {
        Ok(Err(_)) => refuse!("CONTEND_BENCH_SECONDS must be a number."),
        seconds => seconds.ok().and_then(Result::ok).unwrap_or(f64::INFINITY),
    };
    let (run, topology) = (load(folder)?, Topology::of_this_host()?);
    let (catalog, request) = contend_cli::request_of(&run, catalog)?;
    if !request.rates.is_empty() {
        refuse!("at an offered rate, every contender takes the same time for an operation.");
    }
    let mut plan = Plan::new(&catalog, &topology, &request)?;
    if run.plan != plan.begin(Vec::new(), Default::default()).plan {
        refuse!("'{}' was planned for other CPUs or libraries.", folder.display());
    }
    plan.take_slices_of(&run);
    let is_wanted =
        |points: &&[Point]| points[0].suite.experiment.is_none() || !request.selectors.is_empty();
    let workloads: Vec<_> = super::first_workloads(&plan).filter(is_wanted).collect();
    // The rest is for the summaries, and for a guess that is too low.
    let mut benchmarks = choose(&workloads, &run, 0.8 * seconds);
    if benchmarks.is_empty() {
        refuse!("the deadline left no time for it.");
    }

    let (home, (cost, mut stopwatch)) = (folder.join("criterion"), super::stopwatch(&plan)?);
    let mut criterion = Criterion::default()
        .with_measurement(cost)
        .output_directory(&home)
        .sample_size(SAMPLES)
        .nresamples(2_000)
        .warm_up_time(Duration::from_nanos(1))
        .measurement_time(Duration::from_nanos(1));
    groups::measure(&mut criterion, cost, &mut stopwatch, &mut benchmarks);
    link(&home, &run, &benchmarks, cost)
        .map_err(|error| Error::Host(format!("cannot link the reports: {error}")))
}

/// Sets criterion's figures in `home` beside those of `run`, and has its summaries lead to both.
fn link(
    home: &Path,
    run: &Run,
    benchmarks: &[Benchmark],
    cost: Cost,
) -> Result<(), Box<dyn std::error::Error>> {
    let opinion = |Benchmark { point, index, laps }: &Benchmark| {
        let samples = &laps[laps.len() - SAMPLES..];
        SecondOpinion {
            record: &run.point(point.number)[*index],
            ns_per_op: samples.iter().map(|lap| lap.ns_per_op).sum::<f64>() / SAMPLES as f64,
            distance_ns: median(samples.iter().filter_map(|lap| lap.distance_ns)),
        }
    };
    let opinions: Vec<_> = benchmarks.iter().map(opinion).collect();
    files::replace(&home.join(PAGE), second_opinion::page(&opinions)?.as_bytes())?;

    let mut pages: Vec<_> =
        benchmarks.iter().map(|one| (cost.group(one.point), "../../")).collect();
    pages.dedup();
    for (folder, up) in pages.into_iter().chain([(String::new(), "../")]) {
        let path = home.join(folder).join("report/index.html");
        // A group with one benchmark has no summary.
        let Ok(html) = std::fs::read_to_string(&path) else { continue };
        let body = "<div class=\"body\">";
        let linked = html.replacen(body, &format!("{body}{}", second_opinion::links(up)), 1);
        files::replace(&path, linked.as_bytes())?;
    }
    Ok(())
}
