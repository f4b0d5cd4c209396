//! What is said of a run as a whole: its host, and who won where.

use super::format::{self, counted, known, quantity};
use super::goal;
use super::point::versus;
use super::table::{Column, Table};
use contend_harness::LEAST_ROUNDS;
use contend_harness::input::{distinct, format_cpus};
use contend_harness::results::{Comparison, Goal, Published, Record, Run, Source, Trust, Verdict};

/// How to read the tables.
pub const LEGEND: &str = "* marks the winners: those that cannot be told from the best. A ratio is throughput \
    over the baseline's, unless another goal is named, from interleaved slices; its interval allows 1% error for the whole table. \
    Fairness is 1 when all threads get equal shares. A collapsed contender all but stopped, with more \
    threads than CPUs, and has no precise ratio. A percentile is n/a with too few waits to tell, and \
    > marks a wait that lasted until its slice ended. In wall time, spin is waiting in user mode \
    (PostgreSQL's s_lock time), and other is the uncontended path and time spent preempted. Under hand-offs, \
    took is the time from one holder to a next that was already waiting, and floor is the latency \
    between such CPUs. ~ marks a \
    percentage whose verdict is unclear.";

/// The machine and the build, a line each.
pub fn host(run: &Run) -> Vec<String> {
    let host = &run.host;
    let shape = [
        (host.sockets, "socket"),
        (host.nodes.len(), "NUMA node"),
        (host.cores, "core"),
        (host.topology.len(), "CPU"),
    ];
    let machine = format!(
        "{}: {}; allowed {}",
        host.cpu_model.as_deref().unwrap_or("Unnamed processor"),
        shape.map(|(count, noun)| counted(count, noun)).join(", "),
        format_cpus(&host.allowed_cpus)
    );
    let text = |field: &Option<String>| known(field.as_ref(), String::clone);
    let build = &host.build;
    let effort = match run.rounds {
        _ if run.until_settled => format!("; rounds until settled, seed {}", run.seed),
        0 => String::new(),
        rounds => format!("; {}, seed {}", counted(rounds, "round"), run.seed),
    };
    vec![
        machine,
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
        table.push(false, [event.name.clone(), meaning, trust.into(), evidence]);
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
    rows.iter().for_each(|row| table.push(false, row.clone()));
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
    let points: Vec<_> = run.points().collect();
    let runs = points.chunk_by(|a, b| a[0].has_workload_of(&b[0]));
    let sweep = |points: &[&'a [Record]]| {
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
            points: points.to_vec(),
            published,
        }
    };
    runs.map(sweep).collect()
}

impl<'a> Sweep<'a> {
    pub fn modelled(&self) -> bool {
        self.points[0][0].source == Source::Model
    }

    /// Each placement that has points of its own, with all the points that it gives.
    pub fn by_place(&self) -> Vec<(String, Vec<&'a [Record]>)> {
        let of_place = |(placement, node): (&String, Option<usize>)| {
            let here = |point: &&[Record]| {
                point[0].memory_node == node
                    && (point[0].placement == *placement
                        || point[0].same_placements.contains(placement))
            };
            let mut points: Vec<_> = self.points.iter().copied().filter(here).collect();
            points.sort_by_key(|point| point[0].threads);
            (self.place(placement, &points[0][0]), points)
        };
        distinct(self.points.iter().map(|point| (&point[0].placement, point[0].memory_node)))
            .into_iter()
            .map(of_place)
            .collect()
    }
    /// The placement of `record`, and its memory node if the sweep has several.
    pub fn place(&self, placement: &str, record: &Record) -> String {
        match self.points.iter().all(|point| point[0].memory_node == record.memory_node) {
            true => placement.into(),
            false => {
                format!("{placement}, node {}", known(record.memory_node, |node| node.to_string()))
            }
        }
    }

    /// As a mailing list would lay it out: variants down, clients across, percent of the baseline.
    /// The model has transfers in their place.
    pub fn percentages(&self) -> Table {
        let placed = self.points.iter().any(|point| {
            (&point[0].placement, point[0].memory_node)
                != (&self.points[0][0].placement, self.points[0][0].memory_node)
        });
        let heading = |record: &Record| match placed {
            true => format!("{} {}", record.threads, self.place(&record.placement, record)),
            false => record.threads.to_string(),
        };
        let columns = self.points.iter().map(|point| Column::figures(&heading(&point[0])));
        let mut table = Table::new(
            [Column::words(if self.modelled() {
                "modelled transfers per op, by threads"
            } else {
                "clients"
            })]
            .into_iter()
            .chain(columns),
        );
        for (row, first) in self.points[0].iter().enumerate() {
            let cell = |point: &&[Record]| {
                let Some(record) = point.iter().find(|record| record.id == first.id) else {
                    return String::new();
                };
                match (&record.standing.vs_baseline, record.throughput.ops_per_sec) {
                    _ if record.source == Source::Model => known(record.model.modelled, |model| {
                        quantity(model.transfers_per_op.median)
                    }),
                    _ if record.is_overwhelmed() => goal::figure(record),
                    _ if row == 0 && record.standing.goal != Goal::Throughput => {
                        goal::figure(record)
                    }
                    (_, Some(rate)) if row == 0 => format!("{}/s", quantity(rate.value())),
                    (Some(Comparison { ratio: Some(ratio), verdict, .. }), _) => {
                        format!(
                            "{}{:.1}%",
                            if *verdict == Verdict::Unclear { "~" } else { "" },
                            100.0 * ratio
                        )
                    }
                    _ => format::UNKNOWN.into(),
                }
            };
            table.push(
                false,
                [first.name().to_owned()].into_iter().chain(self.points.iter().map(cell)),
            );
        }
        table
    }

    /// A row for each point: the best contender, and those that cannot be told from it.
    pub fn winners(&self) -> Table {
        let mut columns =
            vec![Column::figures("threads"), Column::words("placement"), Column::words("best")];
        columns.extend(
            [goal::heading(&self.points[0][0]), "ratio", "99% interval"].map(Column::figures),
        );
        columns.extend(["verdict", "cannot be told from it"].map(Column::words));
        let mut table = Table::new(columns);
        for point in &self.points {
            let winners = best_first(point);
            let mut cells =
                vec![point[0].threads.to_string(), self.place(&point[0].placement, &point[0])];
            match winners.split_first() {
                _ if point.iter().all(|record| record.throughput.rounds.len() < LEAST_ROUNDS) => {
                    cells.push("too few rounds to tell".into())
                }
                None => cells.push("nobody".into()),
                Some((best, others)) => {
                    cells.extend([best.name().into(), goal::figure(best)]);
                    cells.extend(versus(best, best.id == point[0].id));
                    cells.push(
                        others.iter().map(|record| record.name()).collect::<Vec<_>>().join(", "),
                    );
                }
            }
            table.push(false, cells);
        }
        table
    }
}

/// The winners of `point`.
pub fn best_first(point: &[Record]) -> Vec<&Record> {
    let mut winners: Vec<_> = point.iter().filter(|record| record.standing.winner).collect();
    winners.sort_by(|a, b| standing(b, point).total_cmp(&standing(a, point)));
    winners
}

/// What ranks a contender: its cost, its paired ratio, or its throughput where the point has no ratios.
fn standing(record: &Record, point: &[Record]) -> f64 {
    if let Some(cost) = record.standing.goal_ns {
        return -cost.value;
    }
    let ratio = |record: &Record| record.standing.vs_baseline.as_ref()?.ratio;
    match point.iter().any(|record| ratio(record).is_some()) {
        true => ratio(record).unwrap_or(1.0),
        false => record.throughput.ops_per_sec.map_or(0.0, |rate| rate.value()),
    }
}
