//! The answer for one workload: what to use, the main cause, and the warnings that bear on it.

mod crossing;
mod left_out;
mod remedies;
mod roles;

use super::advice::Guide;
use super::document::Paragraph;
use super::format;
use super::overview::Sweep;
use super::table::Table;
use super::tone::Tone;
use super::{goal, grid, load, traffic};
use contend_results::input::distinct;
use contend_results::{CONTROL_SUFFIX, Goal, Record, Run, Status, median};
pub use left_out::incomplete;
use serde::Serialize;

/// What every format says first about one workload.
#[derive(Serialize)]
pub struct Answer {
    /// One for each placement.
    pub places: Vec<PlaceAnswer>,
    /// What crossing sockets costs, if that was measured.
    pub crossing: Option<Paragraph>,
    /// Who could not keep up, why the most telling losers lost, and whose the long waits are.
    pub causes: Vec<Paragraph>,
    pub warnings: Vec<Paragraph>,
}

/// The advice at one placement, and its figures.
#[derive(Serialize)]
pub struct PlaceAnswer {
    /// The placement in words, if the workload has several.
    pub place: Option<String>,
    pub advice: Vec<Paragraph>,
    pub grid: Table,
}

impl Answer {
    /// The answer for `sweep`. One that is `for_screen` has no intervals in its grids, to keep them narrow.
    pub fn new(guide: &Guide, sweep: &Sweep, for_screen: bool) -> Self {
        let (all, mut warned) = (sweep.series(), Default::default());
        let places = all.iter().map(|series| PlaceAnswer {
            place: (all.len() > 1).then(|| {
                format::capitalised(&sweep.place(guide.run, series.placement, &series.points))
            }),
            advice: guide.lines(&series.points, series.placement, &mut warned),
            grid: grid::table(guide, &series.points, series.placement, !for_screen),
        });
        let causes = match sweep.modelled() {
            true => traffic::hottest_lines(sweep.busiest()),
            false => (remedies::line(guide, sweep).into_iter())
                .chain(load::saturation(guide.run, sweep))
                .chain([false, true].into_iter().filter_map(|crowded| cause(guide, sweep, crowded)))
                .chain(roles::long_waits(guide.run, sweep))
                .chain(adoption(guide, sweep))
                .collect(),
        };
        let mut places: Vec<_> = places.collect();
        if sweep.modelled() {
            places[0].advice.insert(0, traffic::caution(sweep.busiest()));
        }
        for row in places.iter_mut().skip(1).flat_map(|place| &mut place.grid.rows) {
            row.note = None;
        }
        Answer {
            places,
            crossing: crossing::line(guide, sweep).filter(|_| !sweep.modelled()),
            causes,
            warnings: warnings(guide.run, sweep),
        }
    }
}

/// The cause that says most at the most threads, among points that are `crowded` or are not: the
/// baseline's, or that of a contender which is advised elsewhere, or else the slowest one's.
fn cause(guide: &Guide, sweep: &Sweep, crowded: bool) -> Option<Paragraph> {
    let points = sweep.points.iter().filter(|point| point[0].is_crowded() == crowded);
    let losers = points.flat_map(|point| point.iter()).filter(|one| one.standing.cause.is_some());
    // Saturation has a line of its own.
    let losers = losers.filter(|one| !(one.load.saturated && one.is_overwhelmed()));
    let lag = |record: &Record| match (record.standing.goal, goal::estimate(record)) {
        (Goal::Throughput, Some((rate, _))) => -rate,
        (_, cost) => cost.map_or(0.0, |(ns, _)| ns),
    };
    let rank = |record: &Record| {
        let is_advised = guide.names(&record.id, &sweep.points);
        // One that is advised here can only have lost by a little, or to a weaker contract.
        let matters = !guide.stars(record);
        let is_baseline = record.id == sweep.points[0][0].id;
        (matters, record.threads, is_baseline, is_advised, !record.is_overwhelmed())
    };
    let loser = losers.max_by(|a, b| rank(a).cmp(&rank(b)).then(lag(a).total_cmp(&lag(b))))?;
    let text =
        format!("With {}, {}", sweep.setting(guide.run, loser), loser.standing.cause.as_ref()?);
    Some(Paragraph::new(text, Tone::Plain).at(loser.point))
}

/// How to adopt the contender that is advised in a trial of a real program, or else the one in front if that gains.
fn adoption(guide: &Guide, sweep: &Sweep) -> Option<Paragraph> {
    let point = sweep.busiest();
    let gains = |record: &&Record| guide.field(point).loses(&point[0], record);
    let id = guide.choice(point, &point[0].placement);
    let name = format::name_of(
        id.or(guide.field(point).front_runner().filter(gains).map(|one| &*one.id))?,
    );
    let how = guide.run.suites.get(sweep.suite)?.adoption.get(name)?;
    let confirm = format::shell_words(&[name.into()]);
    let text = format!(
        "To adopt {name}, {how}. `contend try {confirm} --keep` lets your own benchmark confirm the gain first."
    );
    Some(Paragraph::new(text, Tone::Plain))
}

/// Each failure and each doubt about a figure once, with the thread counts that have it.
fn warnings(run: &Run, sweep: &Sweep) -> Vec<Paragraph> {
    let of_point = |point: &[Record]| -> Vec<_> {
        let measured: Vec<_> = point.iter().filter(|record| record.status == Status::Ok).collect();
        point
            .iter()
            .filter_map(format::failure)
            .chain(super::warnings::about_answer(point, run))
            .chain(load::caveats(&measured))
            .collect()
    };
    let found: Vec<_> = sweep.points.iter().map(|point| (&point[0], of_point(point))).collect();
    let line = |warning: &String| {
        let having: Vec<_> = found.iter().filter(|(_, all)| all.contains(warning)).collect();
        let counts = format::thread_counts(having.iter().map(|(first, _)| first.threads).collect());
        let scope =
            if having.len() == found.len() { String::new() } else { format!(" at {counts}") };
        Paragraph::new(format!("Warning{scope}: {warning}"), Tone::Doubt).at(having[0].0.point)
    };
    distinct(found.iter().flat_map(|(_, all)| all)).into_iter().map(line).collect()
}

/// What bears on every answer of `run`: its host, its plan, and whether it was cut short.
pub fn general_warnings(run: &Run) -> Vec<Paragraph> {
    let all = incomplete(run).into_iter().chain(run.general_warnings().iter().cloned());
    all.map(|warning| Paragraph::new(format!("Warning: {warning}"), Tone::Doubt)).collect()
}

/// How far the baseline was from its own copy, if that was measured.
pub fn noise_floor(run: &Run) -> Option<String> {
    let copies = run.results.iter().filter(|record| record.id.ends_with(CONTROL_SUFFIX));
    let gaps: Vec<_> = copies
        .filter_map(|record| Some((record.standing.vs_baseline.as_ref()?.ratio? - 1.0).abs()))
        .collect();
    Some(format!(
        "Noise floor: the baseline differed from its own copy by {:.1}% typically, and {:.1}% at most.",
        100.0 * median(gaps.iter().copied())?,
        100.0 * gaps.iter().copied().fold(0.0, f64::max)
    ))
}
