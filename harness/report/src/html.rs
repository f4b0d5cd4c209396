//! The HTML report: one file, which needs no network.

use super::advice::Guide;
use super::answer::{self, Answer};
use super::bars::Bars;
use super::chart::{Chart, charts, load_chart};
use super::document::{Block, Paragraph, code_spans};
use super::format::{self, shell_words};
use super::latency::HeatMap;
use super::maps::{self, WinnerMap};
use super::merged::{self, NamedRun};
use super::overview::Sweep;
use super::point::PointView;
use super::table::Table;
use super::{glossary, grid, load, outline, overview};
use contend_results::input::{distinct, format_cpus};
use contend_results::{CONTROL_SUFFIX, Cpu, Error, Record, Result};
use serde::Serialize;
use std::path::Path;

/// In the answer, only so many of a suite's workloads have a picture. Every point has its own below.
const MOST_PICTURES: usize = 2;
/// From so many thread counts, the advice is hard to follow without their curve beside it.
const LONG_CURVE: usize = 4;
/// The reports that `make bench` writes beside the page, and the words of their links.
const NEIGHBOURS: [(&str, &str); 3] = [
    ("counters.html", "counters"),
    ("criterion/report/index.html", "criterion"),
    ("criterion/beside.html", "criterion beside contend"),
];

#[derive(Serialize)]
struct Page<'a> {
    agreement: Vec<Block>,
    side_by_side: Vec<Block>,
    runs: Vec<RunView<'a>>,
    /// The address of each other report in the same folder, and the words of its link.
    neighbours: Vec<(&'static str, &'static str)>,
}

#[derive(Serialize)]
struct RunView<'a> {
    /// Its name, if the page has several runs.
    name: Option<&'a str>,
    /// What its addresses in the page start with.
    anchor: String,
    host: Vec<String>,
    started: String,
    command: String,
    general_warnings: Vec<Paragraph>,
    noise_floor: Option<String>,
    cautions: Vec<String>,
    suites: Vec<SuiteView<'a>>,
    events: Table,
    /// Sockets, their caches, and the CPUs of each core.
    topology: Vec<Vec<Vec<String>>>,
    latency: Option<HeatMap>,
    glossary: Vec<String>,
}

#[derive(Serialize)]
struct SuiteView<'a> {
    name: &'a str,
    summary: Option<&'a str>,
    /// Its contenders, in the order of their colours.
    names: Vec<&'a str>,
    maps: Vec<WinnerMap>,
    /// How to read its grids.
    legend: Option<String>,
    /// Latency against load.
    curves: Vec<(Chart, Table)>,
    sweeps: Vec<SweepView>,
}

/// One set of parameters.
#[derive(Serialize)]
struct SweepView {
    workload: String,
    /// What the baseline is, and how others differ from it in kind.
    notes: Vec<String>,
    answer: Answer,
    picture: Option<Bars>,
    /// Whether the first of its charts is beside the answer too.
    answers_with_curve: bool,
    charts: Vec<Chart>,
    evidence: Vec<Block>,
    points: Vec<(PointView, Option<Bars>)>,
}

fn topology(cpus: &[Cpu]) -> Vec<Vec<Vec<String>>> {
    let core = |cpus: &[Cpu]| format_cpus(&cpus.iter().map(|cpu| cpu.id).collect::<Vec<_>>());
    let cache = |cpus: &[Cpu]| cpus.chunk_by(|a, b| a.core == b.core).map(core).collect();
    let socket = |cpus: &[Cpu]| cpus.chunk_by(|a, b| a.cache == b.cache).map(cache).collect();
    cpus.chunk_by(|a, b| a.socket == b.socket).map(socket).collect()
}

/// The points of `sweep` as a reader looks for one, whatever the order in which they were measured.
fn by_threads<'a>(sweep: &Sweep<'a>) -> Vec<&'a [Record]> {
    let mut points = sweep.points.clone();
    points.sort_by_key(|point| point[0].threads);
    points
}

impl<'a> SuiteView<'a> {
    fn new(guide: &Guide<'a>, name: &'a str, sweeps: &[&Sweep]) -> Self {
        let run = guide.run;
        let is_own =
            |record: &&Record| record.suite() == name && !record.id.ends_with(CONTROL_SUFFIX);
        let names = distinct(run.results.iter().filter(is_own).map(Record::name));

        let note = |record: &Record, point: &[Record]| {
            Some(format!("({}) {}", record.name(), format::note(run, record, point)?))
        };
        let view = |(index, sweep): (usize, &&Sweep)| SweepView {
            workload: sweep.workload.clone(),
            notes: sweep.points[0]
                .iter()
                .filter_map(|record| note(record, sweep.points[0]))
                .collect(),
            answer: Answer::new(guide, sweep, false),
            picture: (index < MOST_PICTURES)
                .then(|| Bars::new(guide, sweep, sweep.busiest()))
                .flatten(),
            answers_with_curve: index < MOST_PICTURES
                && sweep.series()[0].points.len() >= LONG_CURVE,
            charts: charts(guide, sweep, &names),
            evidence: outline::sweep_evidence(run, sweep),
            points: (by_threads(sweep).into_iter())
                .map(|point| (PointView::new(guide, point), Bars::new(guide, sweep, point)))
                .collect(),
        };
        let curves =
            load::curves(run).into_iter().filter(|curve| curve.points[0][0].suite() == name);
        SuiteView {
            name,
            summary: run.suites.get(name).map(|notes| notes.summary.as_str()),
            maps: maps::of(guide, sweeps),
            legend: grid::legend(sweeps[0].points.iter().copied()),
            curves: curves
                .map(|curve| (load_chart(guide, &curve, &names), curve.table(guide)))
                .collect(),
            sweeps: sweeps.iter().enumerate().map(view).collect(),
            names,
        }
    }
}

impl<'a> RunView<'a> {
    /// The view of one run. It has a `number` if it is one of several.
    fn new(NamedRun { name, guide }: &'a NamedRun, number: Option<usize>) -> Self {
        let run = guide.run;
        let sweeps = overview::sweeps(run);
        let suite = |name: &'a str| {
            let own: Vec<_> = sweeps.iter().filter(|sweep| sweep.suite == name).collect();
            SuiteView::new(guide, name, &own)
        };
        RunView {
            name: number.map(|_| name.as_str()),
            anchor: number.map(|number| format!("run{number}-")).unwrap_or_default(),
            host: overview::host(run),
            started: overview::started(run.started),
            command: shell_words(&run.command),
            general_warnings: answer::general_warnings(run),
            noise_floor: answer::noise_floor(run),
            cautions: outline::cautions(run),
            suites: distinct(sweeps.iter().map(|sweep| sweep.suite))
                .into_iter()
                .map(suite)
                .collect(),
            events: overview::events(run),
            topology: topology(&run.host.topology),
            latency: run.latency.as_ref().map(HeatMap::new),
            glossary: glossary::of(run),
        }
    }
}

/// The report of `runs`. It links to the other reports in the `folder` that it is for.
pub fn render(runs: &[NamedRun], folder: Option<&Path>) -> Result<String> {
    let view = |(named, number)| RunView::new(named, (runs.len() > 1).then_some(number));
    let is_there = |(address, _): &(&str, _)| folder.is_some_and(|one| one.join(address).exists());
    let page = Page {
        agreement: merged::agreement(runs),
        side_by_side: merged::side_by_side(runs),
        runs: runs.iter().zip(1..).map(view).collect(),
        neighbours: NEIGHBOURS.into_iter().filter(is_there).collect(),
    };
    render_template("page.html", &page)
}

/// A page of nothing but `blocks`.
pub fn document(title: &str, blocks: &[Block]) -> Result<String> {
    #[derive(Serialize)]
    struct Document<'a> {
        title: &'a str,
        body: &'a [Block],
    }
    render_template("document.html", &Document { title, body: blocks })
}

fn render_template(name: &str, values: &impl Serialize) -> Result<String> {
    fill(name, values).map_err(|error| Error::Host(format!("cannot render the report: {error}")))
}

fn fill(name: &str, values: &impl Serialize) -> Result<String, minijinja::Error> {
    let mut templates = minijinja::Environment::new();
    templates.add_filter("code_spans", |text: &str| -> Vec<String> {
        code_spans(text).into_iter().map(String::from).collect()
    });
    // A name that ends in .html has every value escaped.
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("document.html", include_str!("templates/document.html"))?;
    templates.add_template("head.html", include_str!("templates/head.html"))?;
    templates.add_template("blocks.html", include_str!("templates/blocks.html"))?;
    templates.add_template("chart.html", include_str!("templates/chart.html"))?;
    templates.add_template("pictures.html", include_str!("templates/pictures.html"))?;
    templates.add_template("style.css", include_str!("templates/style.css"))?;
    templates.add_template("page.js", include_str!("templates/page.js"))?;
    templates.add_template("rescale.js", include_str!("templates/rescale.js"))?;
    templates.add_template("copy.js", include_str!("templates/copy.js"))?;
    templates.get_template(name)?.render(minijinja::value::Serde(values))
}
