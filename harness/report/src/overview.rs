//! What is said of a run as a whole: its host, its events and its workloads.

use super::format::{self, counted, known};
use super::goal;
use super::table::{Column, Table};
use contend_results::input::format_cpus;
use contend_results::{Goal, Published, Record, Run, Source, ThreadSeries, Trust, adviser};

/// When a run or a recording began.
pub fn started(unix_seconds: u64) -> String {
    let time = jiff::Timestamp::from_second(unix_seconds as i64).ok();
    known(time, |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

/// The processor and its shape, in a line.
pub fn machine(run: &Run) -> String {
    let host = &run.host;
    let shape = [
        (host.sockets, "socket"),
        (host.nodes.len(), "NUMA node"),
        (host.cores, "core"),
        (host.topology.len(), "CPU"),
    ];
    format!(
        "{}: {}; allowed {}",
        host.cpu_model.as_deref().unwrap_or("Unnamed processor"),
        shape.map(|(count, noun)| counted(count, noun)).join(", "),
        format_cpus(&host.allowed_cpus)
    )
}

/// The machine and the build, a line each.
pub fn host(run: &Run) -> Vec<String> {
    let host = &run.host;
    let text = |field: &Option<String>| known(field.as_ref(), String::clone);
    let build = &host.build;
    let effort = match run.rounds {
        _ if run.until_settled => format!("; rounds until settled, seed {}", run.seed),
        0 => String::new(),
        rounds => format!("; {}, seed {}", counted(rounds, "round"), run.seed),
    };
    let has_misses = |record: &Record| {
        record.observed.counters_per_op.get("cache_misses").is_some_and(Option::is_some)
    };
    let misses = host.cache_misses().filter(|_| run.results.iter().any(has_misses));
    let misses = misses.map(|level| format!("; \"misses\" are {level}")).unwrap_or_default();
    vec![
        machine(run) + &misses,
        format!(
            "Linux {}, governor {}; {}",
            text(&host.kernel),
            text(&host.governor),
            text(&build.compiler)
        ),
        format!("contend {} (commit {}){effort}", build.version, text(&build.commit)),
    ]
}

/// The events beyond the standard ones, and how far each is believed.
pub fn events(run: &Run) -> Table {
    let mut table = Table::new(["event", "counts", "is", "self-check"].map(Column::words));
    for event in &run.events {
        let trust = match event.trust {
            Trust::Trusted => "trusted",
            Trust::UnlessZero => "trusted unless it reads 0",
            Trust::Untrusted => "untrusted",
            Trust::Unavailable => "unavailable",
        };
        let [meaning, evidence] =
            [&event.meaning, &event.evidence].map(|text| text.clone().unwrap_or_default());
        table.push([event.name.clone(), meaning, trust.into(), evidence]);
    }
    table
}

/// What others measured, and the label that must go with it.
pub fn published(Published { source, figures }: &Published) -> Option<(String, Table)> {
    let (headings, rows) = figures.split_first()?;
    let column = |(index, heading): (usize, &String)| {
        if index == 0 { Column::words(heading) } else { Column::figures(heading) }
    };
    let mut table = Table::new(headings.iter().enumerate().map(column));
    rows.iter().for_each(|row| _ = table.push(row.clone()));
    Some((format!("Published whole-server results, from other hardware ({source})"), table))
}

/// The points of one suite with one set of parameters.
pub struct Sweep<'a> {
    pub suite: &'a str,
    pub workload: String,
    pub points: Vec<&'a [Record]>,
    /// The published figures, after the last sweep of a suite that replays them.
    pub published: Option<&'a Published>,
}

/// The run's sweeps, in the order they were measured.
pub fn sweeps<'a>(run: &'a Run) -> Vec<Sweep<'a>> {
    let sweep = |points: Vec<&'a [Record]>| {
        let (suite, last) = (points[0][0].suite(), points[points.len() - 1][0].point);
        let ends_suite = run
            .results
            .iter()
            .rfind(|record| record.suite() == suite)
            .is_some_and(|record| record.point == last);
        let published = run
            .suites
            .get(suite)
            .and_then(|notes| notes.published.as_ref())
            .filter(|_| ends_suite && points[0][0].source == Source::Measured);
        let workload = format::workload(run, &points[0][0]);
        Sweep {
            suite,
            workload: match points[0][0].standing.goal {
                Goal::Throughput => workload,
                _ => format!("{workload}; by {}", goal::heading(&points[0][0])),
            },
            points,
            published,
        }
    };
    run.workloads().into_iter().map(sweep).collect()
}

impl<'a> Sweep<'a> {
    pub fn modelled(&self) -> bool {
        self.points[0][0].source == Source::Model
    }

    /// Each placement that has points of its own, the longest series first.
    pub fn series(&self) -> Vec<ThreadSeries<'a>> {
        adviser::series(&self.points)
    }

    /// The point with the most threads that have a CPU each or, failing that, with the fewest.
    pub fn busiest(&self) -> &'a [Record] {
        let roomy = self.points.iter().filter(|point| !point[0].is_crowded());
        roomy.max_by_key(|point| point[0].threads).unwrap_or(&self.points[0])
    }

    /// The threads of `record` in words, and its placement if the sweep has several.
    pub fn setting(&self, run: &Run, record: &Record) -> String {
        let threads = format::threads(run, record);
        let is_elsewhere = |point: &&[Record]| {
            (&point[0].placement, point[0].memory_node) != (&record.placement, record.memory_node)
        };
        match self.points.iter().any(is_elsewhere) {
            true => format!(
                "{threads}, {}",
                self.place(run, &record.placement, &[std::slice::from_ref(record)])
            ),
            false => threads,
        }
    }

    /// Where `placement` put the threads of `points`, and their memory node unless it is the usual one.
    pub fn place(&self, run: &Run, placement: &str, points: &[&[Record]]) -> String {
        let words = format::placement(run, placement, points.iter().map(|point| &point[0]));
        match format::unusual_node(&points[0][0], self.points.iter().map(|point| &point[0])) {
            Some(node) => format!("{words}, {node}"),
            None => words,
        }
    }
}
