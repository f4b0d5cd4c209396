//! The HTML report: one file, which needs no network.

use super::breakdown::PARTS;
use super::chart::{Chart, charts, load_chart};
use super::document::Block;
use super::format::shell_words;
use super::latency::HeatMap;
use super::point::PointView;
use super::table::Table;
use super::{answer, load, outline, overview};
use contend_harness::input::{distinct, format_cpus};
use contend_harness::results::{CONTROL_SUFFIX, Record, Run};
use contend_harness::{Cpu, Error, Result};
use serde::Serialize;

#[derive(Serialize)]
struct Page<'a> {
    side_by_side: Vec<Block>,
    runs: Vec<RunView<'a>>,
    criterion: Option<&'a str>,
    parts: [&'static str; 6],
}

#[derive(Serialize)]
struct RunView<'a> {
    host: Vec<String>,
    started: Option<String>,
    command: String,
    answers: Vec<Block>,
    cautions: Vec<String>,
    suites: Vec<SuiteView<'a>>,
    events: Table,
    /// Sockets, their caches, and the CPUs of each core.
    topology: Vec<Vec<Vec<String>>>,
    latency: Option<HeatMap>,
    legends: Vec<&'static str>,
}

#[derive(Serialize)]
struct SuiteView<'a> {
    name: &'a str,
    summary: Option<&'a str>,
    /// Its contenders, in the order of their colours.
    names: Vec<&'a str>,
    maps: Vec<(String, Table)>,
    /// Latency against load.
    load_charts: Vec<Chart>,
    sweeps: Vec<SweepView>,
}

/// One set of parameters.
#[derive(Serialize)]
struct SweepView {
    workload: String,
    winners: Option<Table>,
    charts: Vec<Chart>,
    points: Vec<PointView>,
}

fn topology(cpus: &[Cpu]) -> Vec<Vec<Vec<String>>> {
    let core = |cpus: &[Cpu]| format_cpus(&cpus.iter().map(|cpu| cpu.id).collect::<Vec<_>>());
    let cache = |cpus: &[Cpu]| cpus.chunk_by(|a, b| a.core == b.core).map(core).collect();
    let socket = |cpus: &[Cpu]| cpus.chunk_by(|a, b| a.cache == b.cache).map(cache).collect();
    cpus.chunk_by(|a, b| a.socket == b.socket).map(socket).collect()
}

impl<'a> RunView<'a> {
    fn new(run: &'a Run) -> Self {
        let (sweeps, curves) = (overview::sweeps(run), load::curves(run));
        let suite = |name: &'a str| {
            let own = run
                .results
                .iter()
                .filter(|record| record.suite() == name && !record.id.ends_with(CONTROL_SUFFIX));
            let names = distinct(own.map(Record::name));
            let view = |sweep: &overview::Sweep| SweepView {
                workload: sweep.workload.clone(),
                winners: (!sweep.modelled()).then(|| sweep.winners()),
                charts: charts(sweep, &names),
                points: sweep.points.iter().map(|records| PointView::new(run, records)).collect(),
            };
            let sweeps = sweeps.iter().filter(|sweep| sweep.suite == name).map(view).collect();
            SuiteView {
                name,
                summary: run.suites.get(name).map(|notes| notes.summary.as_str()),
                maps: answer::winner_maps(run, name),
                load_charts: (curves.iter().filter(|curve| curve.points[0][0].suite() == name))
                    .map(|curve| load_chart(curve, &names))
                    .collect(),
                sweeps,
                names,
            }
        };
        let started = jiff::Timestamp::from_second(run.started as i64).ok();
        RunView {
            host: overview::host(run),
            started: started.map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string()),
            command: shell_words(&run.command),
            answers: outline::answers(run),
            cautions: outline::cautions(run),
            suites: distinct(sweeps.iter().map(|sweep| sweep.suite))
                .into_iter()
                .map(suite)
                .collect(),
            events: overview::events(run),
            topology: topology(&run.host.topology),
            latency: run.latency.as_ref().map(HeatMap::new),
            legends: outline::legends(run).collect(),
        }
    }
}

/// The report of `runs`, linking to criterion's at the relative address `criterion`.
pub fn render(runs: &[Run], criterion: Option<&str>) -> Result<String> {
    let page = Page {
        side_by_side: outline::side_by_side(runs),
        runs: runs.iter().map(RunView::new).collect(),
        criterion,
        parts: PARTS.map(|(name, _)| name),
    };
    fill(&page).map_err(|error| Error::Host(format!("cannot render the report: {error}")))
}

fn fill(page: &Page) -> Result<String, minijinja::Error> {
    let mut templates = minijinja::Environment::new();
    // A name that ends in .html has every value escaped.
    templates.add_template("page.html", include_str!("templates/page.html"))?;
    templates.add_template("chart.html", include_str!("templates/chart.html"))?;
    templates.add_template("style.css", include_str!("templates/style.css"))?;
    templates.get_template("page.html")?.render(minijinja::value::Serde(page))
}
