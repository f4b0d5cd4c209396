//! A whole run, as `results.json` holds it.

use super::advice::Advice;
use super::distance::Cpu;
use super::events::EventNotes;
use super::machine::{CoreLatency, Host};
use super::record::{Record, Status};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

/// The version of the format that this program writes.
pub const FORMAT: u32 = 1;

/// The contents of `results.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// The version of the format.
    pub format: u32,
    /// Whether every planned point was measured.
    pub complete: bool,
    /// The seed of all orders and random choices.
    pub seed: u64,
    /// The command line.
    pub command: Vec<String>,
    /// When it began, in seconds since the Unix epoch.
    pub started: u64,
    /// How long the plan was expected to take.
    pub estimated_seconds: f64,
    /// The most time that it was given, if it had a deadline.
    pub deadline_seconds: Option<f64>,
    /// The planned points that have no results, in the order they would be measured.
    #[serde(default)]
    pub left_out: Vec<LeftOut>,
    /// A fingerprint of all that was to be measured, by which a resumed run knows its plan.
    pub plan: Option<String>,
    /// The rounds at each point if their number was fixed, and otherwise the most at any point.
    pub rounds: usize,
    /// Whether each point went on until its verdicts were settled or its time was spent.
    pub until_settled: bool,
    /// The machine and the build.
    pub host: Host,
    /// What a reader must know before trusting the figures.
    pub warnings: Vec<String>,
    /// How many of those, at their end, count points. They are added when the run has ended.
    pub point_warnings: Option<usize>,
    /// What a reader needs to know about each suite that ran.
    pub suites: BTreeMap<String, SuiteNotes>,
    /// The transfer events and the user's, and how far each is believed.
    pub events: Vec<EventNotes>,
    /// Whether perf events counted in the kernel too.
    pub counts_kernel: Option<bool>,
    /// The latency between the CPUs that were used.
    pub latency: Option<CoreLatency>,
    /// What to use. It is empty until the run has ended.
    pub advice: Vec<Advice>,
    /// One for each contender at each point, in the order of the points' numbers.
    pub results: Vec<Record>,
}

/// A point that a run has not measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeftOut {
    /// Its number in the plan.
    pub point: usize,
    /// The name of its suite.
    pub suite: String,
    /// The number of workers.
    pub threads: usize,
    /// The rule that would choose its CPUs.
    pub placement: String,
}

/// What reports say about a suite, stored so that they need nothing but results.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SuiteNotes {
    /// What its threads do.
    pub summary: String,
    /// What each contender that ran is, by its name.
    pub contenders: BTreeMap<String, String>,
    /// In a trial of a real program, what its user does to adopt each contender, as a clause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub adoption: BTreeMap<String, String>,
    /// The unit of each parameter that has one: `ns` or `%`.
    pub units: BTreeMap<String, String>,
    /// The experiment that it replays, if it does.
    pub published: Option<Published>,
    /// Whether its threads are clients of a real server, which contend neither pins nor places.
    pub real_server: bool,
}

/// Figures that others measured, on a whole server and on other hardware.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    /// Where the figures were published, and on what they were measured.
    pub source: String,
    /// A table, headings first.
    pub figures: Vec<Vec<String>>,
}

/// Whether `a` and `b` were measured together.
pub fn is_same_point(a: &Record, b: &Record) -> bool {
    (a.point, a.threads) == (b.point, b.threads) && a.has_workload_of(b)
}

impl Run {
    /// The results, a point at a time.
    pub fn points(&self) -> impl Iterator<Item = &[Record]> {
        self.results.chunk_by(is_same_point)
    }

    /// Whether it raced locks inside a real program, whose threads and memory contend does not place.
    pub fn is_trial(&self) -> bool {
        self.suites.values().any(|notes| !notes.adoption.is_empty())
    }

    /// The warnings about the host and the plan, which bear on every point.
    pub fn general_warnings(&self) -> &[String] {
        &self.warnings[..self.warnings.len().saturating_sub(self.point_warnings.unwrap_or(0))]
    }

    /// The results of point `number`, which may have none.
    pub fn point(&self, number: usize) -> &[Record] {
        &self.results[self.place_of(number)]
    }

    fn place_of(&self, number: usize) -> Range<usize> {
        let before = |limit| self.results.partition_point(|record| record.point < limit);
        before(number)..before(number + 1)
    }

    /// Adds the `records` of a point that has been measured, in place of any that it had.
    pub fn add_point(&mut self, records: Vec<Record>) {
        let Some(&Record { point, .. }) = records.first() else { return };
        let rounds = records.iter().map(|record| record.throughput.rounds.len());
        self.rounds = rounds.fold(self.rounds, usize::max);
        self.left_out.retain(|other| other.point != point);
        self.results.splice(self.place_of(point), records);
    }

    /// The number of sockets that the workers of `record` were on.
    pub fn sockets_of(&self, record: &Record) -> usize {
        self.count_among(record, |cpu| cpu.socket)
    }

    /// The number of different values that `key` has among their CPUs.
    pub(crate) fn count_among(&self, record: &Record, key: fn(&Cpu) -> usize) -> usize {
        let used: HashSet<_> = record.cpus.iter().collect();
        let cpus = self.host.topology.iter().filter(|cpu| used.contains(&cpu.id));
        cpus.map(key).collect::<HashSet<_>>().len()
    }

    /// The ids of contenders that failed anywhere. One that broke its invariant is fit for nothing,
    /// however fast it was elsewhere.
    pub fn broken_contenders(&self) -> HashSet<&str> {
        let failed = self.results.iter().filter(|record| record.status == Status::Failed);
        failed.map(|record| record.id.as_str()).collect()
    }

    /// Whether it has advice, and all of that is about points that it has.
    pub fn is_concluded(&self) -> bool {
        let points: HashSet<_> = (self.results.iter())
            .flat_map(|one| {
                let placements = one.same_placements.iter().chain([&one.placement]);
                placements.map(move |placement| (one.point, &one.id, placement))
            })
            .collect();
        let is_of_results = |advice: &Advice| {
            let ids = || advice.choice.iter().chain([&advice.baseline]);
            (!advice.points.is_empty() && advice.points.len() == advice.threads.len())
                && advice
                    .points
                    .iter()
                    .all(|&point| ids().all(|id| points.contains(&(point, id, &advice.placement))))
        };
        !self.advice.is_empty() && self.advice.iter().all(is_of_results)
    }
}
