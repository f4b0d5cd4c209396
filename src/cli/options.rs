//! The options that say what to measure, where, and how thoroughly.

use contend_measure::{Request, add_variants};
use contend_programs::record::Replay;
use contend_results::input::{parse_count, parse_cpus, parse_duration, parse_list, parse_rate};
use contend_results::{Error, Goal, Result};
use contend_round::Suite;
use contend_suites::plugin::Inspected;
use contend_suites::{set_section, with_plugins};
use std::mem::take;
use std::path::PathBuf;

/// Lists are separated by commas, and an option that takes one may be repeated.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct Options {
    /// `mutex` is that suite's default handful, `mutex/*` all of it, `mutex/mcs` one
    /// [default: every suite's handful]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,

    /// Every contender of the selected suites, not only their handfuls
    #[arg(long)]
    all: bool,

    /// Thread counts: `1,2,8`, `max`, or `4x` for four a CPU [default: a sweep that fits the host]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    threads: Vec<String>,

    /// `compact`: one thread a core, filling a cache and then a socket; `spread`: one a
    /// core, round-robin over sockets; `smt`: a core's siblings first; `caches`: round-robin
    /// over one socket's caches; `two-sockets`: round-robin over the first two [default: those that differ here]
    #[arg(long, value_name = "LIST")]
    placement: Vec<String>,

    /// Use these CPUs, in this order: `0-3,8`, or `0-7:2` for every second one
    #[arg(long, value_name = "LIST", conflicts_with = "placement", allow_hyphen_values = true)]
    cpus: Vec<String>,

    /// NUMA nodes to hold the shared state [default: the first CPU's]
    #[arg(long, value_name = "LIST")]
    memory_node: Vec<String>,

    /// Put the shared state's pages on every NUMA node in turn, as `numactl --interleave=all` does
    #[arg(long, conflicts_with = "memory_node")]
    interleave: bool,

    /// Work inside the lock: `50ns`, `exp:50ns`, `10ns..90ns`, `99%:100ns+1%:50us`, `sleep:1ms`, or
    /// `@FILE` with a duration on each line; `0,1us` sweeps
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    hold: Vec<String>,

    /// Work between operations, in the same forms; `200ns` is constant, and `exp:200ns` exponential
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    think: Vec<String>,

    /// Take holds, thinks, threads and baseline from a lock that `contend record` saved in DIR. LOCK is
    /// its name or its number [default: the first]
    #[arg(long, value_name = "DIR[:LOCK]", conflicts_with_all = ["hold", "think"])]
    replay: Option<String>,

    /// Any parameter of a suite; `contend list` shows them
    #[arg(long, value_name = "KEY=LIST")]
    set: Vec<String>,

    /// Add variants of a contender with other constants: `mutex/cna:batch=64,1024`; `contend list`
    /// shows the knobs. A replay also has `shards=16` and `hold=0.5`
    #[arg(long, value_name = "ID:KNOB=LIST")]
    tune: Vec<String>,

    /// Open loop: requests arrive at random, so many a second over all threads, such as `20k,50k`.
    /// Each is an operation and its think, timed from its arrival [default: each thread asks again once it has thought]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    rate: Vec<String>,

    /// What verdicts rank by [default: throughput, or p99 with --rate]
    #[arg(long, value_enum, ignore_case = true)]
    goal: Option<GoalName>,

    /// Rounds at each point, each a fresh process [default: until the answer is settled]
    #[arg(long, value_name = "N", value_parser = parse_count, allow_hyphen_values = true)]
    rounds: Option<u64>,

    /// The most time for one point, when --rounds is not given [default: 1.5s for each contender,
    /// and at least 10s and 16 rounds]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    budget: Option<f64>,

    /// Least throughput time for a contender in a round [default: 24ms, or 40ms with --rounds]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    time: Option<f64>,

    /// What to compare with [default: for each suite, its first id named in full, else its own]
    #[arg(long, value_name = "ID")]
    baseline: Vec<String>,

    /// Measure the baseline twice, to show the noise
    #[arg(long)]
    control: bool,

    /// Measure throughput and counters only
    #[arg(long)]
    quick: bool,

    /// A shared library with your own lock, counter or commit protocol, as contend.h describes
    #[arg(long, value_name = "FILE.so")]
    plugin: Vec<PathBuf>,

    /// A shared library with your own critical section, which every lock then guards
    #[arg(long, value_name = "FILE.so")]
    section: Option<PathBuf>,

    /// Also count this perf event: `r04d2`, `cpu/event=0xd2,umask=4/`, or a name from sysfs
    #[arg(long, value_name = "EVENT")]
    event: Vec<String>,

    /// Seeds the order of slices and every random choice [default: random, and recorded]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum GoalName {
    /// The most operations a second
    Throughput,
    /// The least 99th percentile: of latency with --rate, and otherwise of waits
    P99,
    /// The least CPU time for each operation
    Cpu,
}

/// Parses every occurrence of `--flag`, naming it in any error.
fn each<T>(flag: &str, lists: &[String], parse: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let parsed: Result<Vec<_>> = lists.iter().map(|list| parse(list)).collect();
    Ok(parsed
        .map_err(|error| Error::Input(format!("--{flag}: {error}")))?
        .into_iter()
        .flatten()
        .collect())
}

impl Options {
    /// `catalog`, with the plugins, the section and the variants added.
    pub fn catalog(&self, catalog: &[Suite]) -> Result<Vec<Suite>> {
        let mut catalog = with_plugins(catalog, &self.plugin)?;
        if let Some(path) = &self.section {
            set_section(&mut catalog, &Inspected::read("--section", path)?.section()?);
        }
        if let Some(reference) = &self.replay {
            Replay::open(reference)?.add_remedies(&mut catalog, &self.selectors)?;
        }
        self.tune.iter().try_for_each(|spec| add_variants(&mut catalog, spec))?;
        Ok(catalog)
    }

    /// Unsets the options that only measuring has a use for. Gives each one's flag, and whether it was set.
    pub fn take_measuring(&mut self) -> [(&'static str, bool); 11] {
        [
            ("rounds", self.rounds.take().is_some()),
            ("time", self.time.take().is_some()),
            ("budget", self.budget.take().is_some()),
            ("rate", !take(&mut self.rate).is_empty()),
            ("goal", self.goal.take().is_some()),
            ("baseline", !take(&mut self.baseline).is_empty()),
            ("control", take(&mut self.control)),
            ("quick", take(&mut self.quick)),
            ("event", !take(&mut self.event).is_empty()),
            ("memory-node", !take(&mut self.memory_node).is_empty()),
            ("interleave", take(&mut self.interleave)),
        ]
    }

    /// What to measure, and the recorded lock that it replays if it does.
    pub fn request(&self) -> Result<(Request, Option<Replay>)> {
        let (mut request, replay) =
            (self.as_typed()?, self.replay.as_deref().map(Replay::open).transpose()?);
        if let Some(replay) = &replay {
            replay.shape(&mut request)?;
        }
        Ok((request, replay))
    }

    fn as_typed(&self) -> Result<Request> {
        let mut settings = each("set", &self.set, |setting| match setting.split_once('=') {
            Some((key, values)) => Ok(vec![(key.trim().to_owned(), values.to_owned())]),
            None => Err(Error::Input(format!("'{setting}' is not KEY=VALUE"))),
        })?;
        for (key, lists) in [("hold", &self.hold), ("think", &self.think)] {
            settings.extend(lists.iter().map(|list| (key.to_owned(), list.clone())));
        }
        Ok(Request {
            selectors: self.selectors.clone(),
            all: self.all,
            threads: each("threads", &self.threads, |list| parse_list(list, str::parse))?,
            placements: each("placement", &self.placement, |list| parse_list(list, str::parse))?,
            cpus: each("cpus", &self.cpus, parse_cpus)?,
            memory_nodes: each("memory-node", &self.memory_node, |list| {
                parse_list(list, |node| Ok(parse_count(node)? as usize))
            })?,
            interleave: self.interleave,
            settings,
            recorded: Default::default(),
            rounds: self.rounds,
            budget_ns: self.budget,
            deadline_ns: None,
            time_ns: self.time,
            rates: each("rate", &self.rate, |list| parse_list(list, parse_rate))?,
            goal: match self.goal {
                None if !self.rate.is_empty() => Goal::P99,
                Some(GoalName::P99) => Goal::P99,
                Some(GoalName::Cpu) => Goal::Cpu,
                Some(GoalName::Throughput) | None => Goal::Throughput,
            },
            baselines: self.baseline.clone(),
            control: self.control,
            quick: self.quick,
            events: self.event.clone(),
            // Small enough to retype, and for any JSON reader to keep exact.
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000)),
        })
    }
}
