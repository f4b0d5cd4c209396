//! From what the user asked for to the points that will be measured.
//!
//! A plan holds every step that a curve might need, each with its number and seed, and a deadline
//! changes none of them. A run that was cut short can therefore be resumed under another deadline.

pub(crate) mod effort;
mod point;
pub(crate) mod request;
pub(crate) mod select;
mod settings;
mod span;
mod sweep;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod timing;
pub(crate) mod tune;

use contend_results::input::{distinct, format_budget};
use contend_results::{
    Build, Cpu, Goal, LEAST_ROUNDS, Published, RATE, Record, Result, Run, SuiteNotes, fingerprint,
    limits, refuse,
};
use contend_round::host::counters::{Event, parse_events};
use contend_round::host::topology::count_distinct;
use contend_round::{Draws, Experiment, Placement, Suite, Topology, Work, available_memory};
pub use point::Point;

use contend_round::CpuHabits;
use contend_round::arrivals::OVERHEAD_NS;
use contend_round::host::counters::CounterPlan;
use contend_round::orders::{Lengths, Offer, RoundSetup};
use contend_round::seed::subseed;
use effort::Effort;
use request::{Request, check_request};
use select::Entrant;
use select::Selection;
use settings::Case;
use span::{Span, by_worth};
use std::collections::HashSet;
use std::time::Instant;
use sweep::CpuChoice;
pub use sweep::Worth;
use timing::Timing;

/// A guess at the time to check the host, before the first point.
const EXAMINING_NS: f64 = 1e9;

/// Everything that a run will measure.
pub struct Plan<'a> {
    /// The points in the order of the report, with those that may be needed to refine a curve.
    pub points: Vec<Point<'a>>,
    /// The host that the points are for.
    pub topology: &'a Topology,
    /// When the run's time began.
    pub(crate) began: Instant,
    pub(crate) span: Span,
    deadline_ns: Option<f64>,
    rounds: Option<usize>,
    /// The budget for each point, if the user gave one.
    pub(crate) budget_ns: Option<f64>,
    time_ns: f64,
    pub(crate) quick: bool,
    /// The seed of all orders and random choices.
    pub seed: u64,
    pub(crate) events: Vec<Event>,
    /// What the suites have to say of their parameters and contenders.
    pub(crate) caveats: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Checks `request` and plans it. All bad input is found here.
    pub fn new(catalog: &'a [Suite], topology: &'a Topology, request: &Request) -> Result<Self> {
        let began = Instant::now();
        check_request(topology, request)?;
        let cpus = topology.chosen_cpus(&request.cpus)?;
        let (mut points, mut caveats, mut workloads) = (Vec::new(), Vec::new(), 0);
        for selection in select::select(catalog, request)? {
            let Selection { suite, entrants, cases, .. } = &selection;
            caveats.extend(selection.caveats.clone());
            let cpu_choices = sweep::cpu_choices(&cpus, request, suite.experiment)?;
            if points.len() + cases.len() * cpu_choices.len() * request.memory_nodes.len().max(1)
                > limits::POINTS
            {
                refuse!("the plan has more than the limit of {} points", limits::POINTS);
            }
            let with_choices = |case| cpu_choices.iter().map(move |choice| (case, choice));
            for ((index, case), cpu_choice) in cases.iter().enumerate().flat_map(with_choices) {
                let Case { params, shapes } = case;
                caveats.extend((suite.vet)(params, cpu_choice.cpus.len())?);
                let too_rare = shapes.iter().filter(|(_, shape)| Draws::are_too_few_for(shape));
                caveats.extend(too_rare.map(|(name, _)| format!(
                    "Much of the mean of `{name}` is in durations so rare that a round draws only a few of \
                     them, or none. Rates will vary between rounds, and may be too high."
                )));
                let timing = timing(suite, case, cpu_choice, request);
                let has_helper = entrants.iter().any(|entrant| entrant.contender.helper);
                let helper_cpu = has_helper.then(|| cpu_choice.helper_cpu(&cpus));
                // A worker that spun for its next request would take CPU time from others.
                let asleep =
                    timing.crowded || helper_cpu.is_some_and(|cpu| cpu_choice.cpus.contains(&cpu));
                let times_cpu = request.goal == Goal::Cpu;
                caveats
                    .extend(case.rate().and_then(|rate| rate_caveat(rate, cpu_choice.cpus.len())));
                let offer = case.rate().map(|per_sec| Offer { per_sec, asleep, times_cpu });
                let worth = cpu_choice.worth;
                let worth = if index == 0 { worth } else { worth.in_further_workload() };
                for (memory_node, worth) in
                    memory_nodes(topology, request, suite, cpu_choice, worth)
                {
                    let (entrants, cpu_choice, mut params) =
                        (entrants.clone(), cpu_choice.clone(), params.clone());
                    if request.interleave {
                        params.interleave();
                    }
                    points.push(Point {
                        number: points.len(),
                        workload: workloads + index,
                        worth,
                        is_planned: worth != Worth::Refinement,
                        suite,
                        helper_cpu,
                        offer,
                        effort: Effort::new(request, timing, entrants.len()),
                        entrants,
                        cpu_choice,
                        memory_node,
                        params,
                        shapes: shapes.clone(),
                        goal: request.goal,
                        timing,
                        quick: request.quick,
                        seed: subseed(request.seed, points.len()),
                    });
                }
            }
            workloads += cases.len();
        }
        let plan = Plan {
            began,
            span: Span::fit(&mut points, request),
            deadline_ns: request.deadline_ns,
            points,
            topology,
            rounds: request.rounds.map(|rounds| rounds as usize),
            budget_ns: request.budget_ns,
            time_ns: request.time_ns(),
            quick: request.quick,
            seed: request.seed,
            events: parse_events(&request.events)?,
            caveats: distinct(caveats),
        };
        // What a described machine has free is unknown.
        plan.check_memory(topology.live().ok().and_then(|_| available_memory()))?;
        plan.check_duration()?;
        Ok(plan)
    }

    /// Refuses a plan in which some point needs more memory than is `available`.
    pub fn check_memory(&self, available: Option<u64>) -> Result<()> {
        /// A generous allowance for one thread's handle, and for what a lock keeps for it.
        const BYTES_PER_THREAD: u64 = 8192;
        let available = available.unwrap_or(u64::MAX);
        for point in &self.points {
            let each = point.entrants.iter().map(|entrant| {
                (entrant.contender.bytes)(&point.params, point.threads())
                    .saturating_mul(
                        entrant.contender.tuning.get(&contend_round::remedy::SHARDS).into(),
                    )
                    .saturating_add(point.threads() as u64 * BYTES_PER_THREAD)
            });
            let draws = point.shapes.values().map(Draws::count).sum::<usize>() * point.threads();
            let needed = each.fold((draws * size_of::<Work>()) as u64, u64::saturating_add);
            if needed > available {
                let gib = |bytes: u64| bytes as f64 / (1u64 << 30) as f64;
                refuse!(
                    "{} needs about {:.1} GiB, and {:.1} GiB is available: choose smaller sizes or fewer contenders",
                    point.label(),
                    gib(needed),
                    gib(available)
                );
            }
        }
        Ok(())
    }

    fn check_duration(&self) -> Result<()> {
        let needs = |point: &&Point| point.effort.least_ns as u64;
        if let Some(point @ Point { effort, .. }) =
            self.points.iter().filter(|point| point.is_planned).max_by_key(needs)
            && effort.is_bound
            && effort.budget_ns < effort.least_ns
        {
            refuse!(
                "--budget cannot hold the {LEAST_ROUNDS} rounds that a verdict needs at {}; --budget {} should",
                point.label(),
                format_budget(effort.least_ns)
            );
        }
        self.check_deadline(&Run::default())?;
        let days = |seconds: f64| seconds / 86_400.0;
        let seconds = self.seconds();
        if seconds > limits::PLAN_SECONDS {
            refuse!(
                "the plan would take {:.0} days; the limit is {}",
                days(seconds),
                days(limits::PLAN_SECONDS)
            );
        }
        Ok(())
    }

    /// Refuses a deadline that has no room for any of the points that `run` lacks.
    pub fn check_deadline(&self, run: &Run) -> Result<()> {
        let needed_ns = |point: &Point| point.effort.shortest_ns() + EXAMINING_NS;
        if let (Some(stop_ns), Some(first)) = (self.span.stop_ns, self.unmeasured(run).next())
            && self.unmeasured(run).all(|point| needed_ns(point) > stop_ns)
        {
            refuse!(
                "--deadline cannot hold any point; --deadline {} should hold the next, {}",
                format_budget(1.03 * needed_ns(first) + 0.2e9),
                first.label()
            );
        }
        Ok(())
    }

    /// Gives each point the slices that it had in `run`, where those were lengthened.
    pub fn take_slices_of(&mut self, run: &Run) {
        for Point { number, timing, .. } in &mut self.points {
            let own = run.point(*number).iter().map(|record| &record.throughput);
            let had = own.filter_map(|one| one.warm_ns.zip(one.window_ns)).next();
            if let Some((warm_ns, window_ns)) = had.filter(|had| had.1 > timing.lengths.window_ns) {
                (timing.lengths, timing.turns) = (Lengths { warm_ns, window_ns }, 1);
            }
        }
    }

    /// How long the plan should take; or at most, when the number of rounds is open.
    pub fn seconds(&self) -> f64 {
        self.span.expected_ns / 1e9
    }

    /// Whether the run has a deadline, and must have stopped measuring for it.
    pub fn is_overdue(&self) -> bool {
        // A visit that aims at the stop may pass it by a slice or two, which the report can spare.
        let latest_ns =
            self.span.stop_ns.zip(self.deadline_ns).map(|(stop, end)| (stop + end) / 2.0);
        latest_ns.is_some_and(|ns| self.began.elapsed().as_nanos() as f64 > ns)
    }

    /// The record of a run of this plan, before any point is measured.
    pub fn begin(&self, command: Vec<String>, build: Build) -> Run {
        let published = |experiment: Experiment| Published {
            source: experiment.source.into(),
            figures: experiment
                .figures
                .iter()
                .map(|row| row.iter().map(|&cell| cell.into()).collect())
                .collect(),
        };
        let notes = |Point { suite, entrants, .. }: &Point| {
            let contenders = entrants.iter().map(|Entrant { contender, .. }| {
                (contender.name.clone(), contender.summary.clone())
            });
            let units =
                suite.parameters.iter().filter_map(|p| Some((p.name.into(), p.unit()?.into())));
            let open = self.points.iter().any(|point| point.offer.is_some());
            let units = units.chain(open.then(|| (RATE.into(), "/s".into())));
            (
                suite.name.into(),
                SuiteNotes {
                    summary: suite.summary.into(),
                    contenders: contenders.collect(),
                    units: units.collect(),
                    published: suite.experiment.map(published),
                    ..SuiteNotes::default()
                },
            )
        };
        Run {
            seed: self.seed,
            estimated_seconds: self.seconds(),
            deadline_seconds: self.deadline_ns.map(|ns| ns / 1e9),
            plan: Some(self.fingerprint()),
            rounds: self.rounds.unwrap_or(0),
            until_settled: self.rounds.is_none(),
            warnings: self.warnings(&build),
            suites: self.points.iter().map(notes).collect(),
            ..self.topology.begin_run(command, build)
        }
    }

    /// Warnings that can be given before anything is measured.
    fn warnings(&self, build: &Build) -> Vec<String> {
        let mixes_kinds = self
            .points
            .iter()
            .any(|point| count_distinct(&point.cpu_choice.cpus, |cpu| cpu.kind) > 1);
        let warnings = [
        (!build.optimised).then(|| {
            "This is a debug build, so its figures mean nothing. Build with `--release`.".into()
        }),
        self.rounds.is_some_and(|rounds| rounds < LEAST_ROUNDS).then(|| {
            format!(
                "With fewer than {LEAST_ROUNDS} rounds every verdict is unclear, and nothing checks for a steady state. Raise `--rounds`."
            )
        }),
        self.points.iter().any(|point| point.timing.times_waits).then(|| {
            "Without --rate, a thread that is kept waiting asks less often, so the p99 of waits flatters \
             a lock that starves some threads. Read the longest wait beside it, or give --rate."
                .into()
        }),
        mixes_kinds.then(|| {
            "Some points mix kinds of core, which favours locks that let the faster cores barge. \
             `--cpus` or `taskset` can keep to one kind."
                .into()
        }),
    ];
        warnings.into_iter().flatten().chain(self.caveats.clone()).collect()
    }

    /// Where and with what a round of `point` runs.
    pub(crate) fn round_setup(
        &self,
        point: &Point,
        counters: CounterPlan,
        habits: CpuHabits,
        seed: u64,
    ) -> Result<RoundSetup> {
        let hwloc_xml = self.topology.live()?.to_owned();
        let (cpus, params) = (point.cpu_choice.cpus.clone(), point.params.clone());
        Ok(RoundSetup {
            hwloc_xml,
            cpus,
            host_cpus: self.topology.cpus.len(),
            helper_cpu: point.helper_cpu,
            memory_node: point.memory_node,
            params,
            shapes: point.shapes.clone(),
            offer: point.offer,
            counters,
            habits,
            seed,
        })
    }

    /// The given CPUs on cores that run no worker; failing that, those that run none themselves.
    pub(crate) fn spare_cpus(&self, point: &Point) -> Vec<usize> {
        let apart_by = |key: fn(&Cpu) -> usize| -> Vec<usize> {
            let taken: HashSet<_> = point.cpu_choice.cpus.iter().map(key).collect();
            self.topology
                .given_cpus()
                .iter()
                .filter(|cpu| !taken.contains(&key(cpu)))
                .map(|cpu| cpu.id)
                .collect()
        };
        Some(apart_by(|cpu| cpu.core))
            .filter(|cpus| !cpus.is_empty())
            .unwrap_or_else(|| apart_by(|cpu| cpu.id))
    }

    fn fingerprint(&self) -> String {
        let of_point = |point: &Point| {
            let library = |entrant: &Entrant| {
                (
                    entrant.id.clone(),
                    entrant.contender.plugin.as_ref().map(|plugin| plugin.fingerprint.clone()),
                )
            };
            let cpus: Vec<_> = point.cpu_choice.cpus.iter().map(|cpu| cpu.id).collect();
            // A real log's trial sets the length of its slices, so that is left out.
            (
                point.entrants.iter().map(library).collect::<Vec<_>>(),
                cpus,
                point.memory_node,
                point.params.clone(),
                (point.shapes.clone(), point.goal),
                point.section_library().map(|library| library.fingerprint.clone()),
            )
        };
        let whole = (
            self.points.iter().map(of_point).collect::<Vec<_>>(),
            self.rounds,
            self.budget_ns,
            self.time_ns,
            self.quick,
            self.seed,
            &self.events,
        );
        fingerprint(&serde_json::to_vec(&whole).unwrap_or_default())
    }

    /// Every CPU that some point uses, in the topology's order.
    pub(crate) fn cpus(&self) -> Vec<Cpu> {
        let used: HashSet<_> =
            self.points.iter().flat_map(|point| &point.cpu_choice.cpus).map(|cpu| cpu.id).collect();
        self.topology.cpus.iter().filter(|cpu| used.contains(&cpu.id)).copied().collect()
    }

    /// A result for every contender at every planned point, with no figures.
    pub fn planned(&self) -> Vec<Record> {
        self.points.iter().filter(|point| point.is_planned).flat_map(Point::planned).collect()
    }

    /// The planned points that `run` has no results for, in order of worth.
    pub(crate) fn unmeasured(&self, run: &Run) -> impl Iterator<Item = &Point<'a>> {
        let numbers = by_worth(&self.points).into_iter();
        numbers.filter(|&number| run.point(number).is_empty()).map(|number| &self.points[number])
    }

    /// Gives `run` the results of a dry run: those planned that an `earlier` run lacks, less any that
    /// its deadline would leave out.
    pub fn foresee(&self, run: &mut Run, earlier: &Run) {
        let mut left_ns = self.span.stop_ns.unwrap_or(f64::INFINITY) - EXAMINING_NS;
        for point in self.unmeasured(earlier) {
            if point.effort.shortest_ns() > left_ns {
                run.left_out.push(point.left_out());
                continue;
            }
            let is_telling = point.worth == Worth::Telling;
            left_ns -=
                if is_telling { point.effort.shortest_ns() } else { point.effort.first_ns() };
            run.add_point(point.planned());
        }
    }
}

/// The nodes to try for the shared state: those asked for, or else the first CPU's. A
/// default plan also sets two neighbours against memory on another socket. Each comes with its `worth`.
fn memory_nodes(
    topology: &Topology,
    request: &Request,
    suite: &Suite,
    cpu_choice: &CpuChoice,
    worth: Worth,
) -> Vec<(Option<usize>, Worth)> {
    if request.interleave {
        return vec![(None, worth)];
    } else if !request.memory_nodes.is_empty() {
        return distinct(request.memory_nodes.iter().map(|&node| (Some(node), worth)));
    }
    let cpus = &cpu_choice.cpus;
    let memory_of = |cpu: &Cpu| cpu.node.filter(|node| topology.nodes.contains(node));
    let first_socket = topology.cpus.iter().filter(|cpu| cpu.socket == cpus[0].socket);
    let home = (cpus.iter().take(1).chain(first_socket).chain(cpus).find_map(memory_of))
        .or(topology.nodes.first().copied());
    let by_default = request.threads.is_empty()
        && request.placements.is_empty()
        && request.cpus.is_empty()
        && suite.experiment.is_none();
    let neighbours = cpus.len() == 2 && cpu_choice.placements[0] == Placement::Compact;
    let elsewhere =
        |cpu: &&Cpu| cpus.iter().all(|ours| ours.socket != cpu.socket && ours.node != cpu.node);
    let remote = topology.cpus.iter().filter(elsewhere).find_map(memory_of);
    let remote = remote.filter(|&node| by_default && neighbours && Some(node) != home);
    [(home, worth)].into_iter().chain(remote.map(|node| (Some(node), Worth::Aside))).collect()
}

/// What a reader must know about offering so many requests `per_sec` to so many `threads`.
fn rate_caveat(per_sec: f64, threads: usize) -> Option<String> {
    (per_sec / threads as f64 * OVERHEAD_NS > 0.05 * 1e9).then(|| {
        format!(
            "The open loop keeps a thread for about {OVERHEAD_NS} ns a request, which at these rates is \
             over 5% of its time. Latency is then too high, and saturation comes too soon. A run without \
             --rate gives the true limit."
        )
    })
}

/// What is known beforehand of the slices of `case` on `cpu_choice`.
fn timing(suite: &Suite, case: &Case, cpu_choice: &CpuChoice, request: &Request) -> Timing {
    let threads = cpu_choice.cpus.len();
    let pace = (suite.pace)(&case.params, threads);
    Timing::new(case, pace, threads, cpu_choice.cpu_count(), request)
}
