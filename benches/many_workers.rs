//! Checks that criterion's estimates are right where 256 workers together take about a nanosecond,
//! or a tenth of one, over an operation. The workers are a mock. `make test-tools` runs it.

#[path = "contenders/groups.rs"]
#[allow(dead_code, reason = "the mock counts no cycles")]
mod groups;

use contend_measure::{
    Failure, HostFacts, Plan, Point, Request, Round, RoundSource, Script, Stopwatch, Turn,
};
use contend_results::Result;
use contend_results::input::ThreadCount::PerCpu;
use contend_round::slice::Slice;
use contend_round::{Done, Topology};
use criterion::Criterion;
use groups::{Benchmark, Cost};
use std::time::Duration;

/// The contenders, and the true time between two operations of each.
const TRUTH: [(&str, f64); 3] = [("atomic", 212.5), ("batched", 1.05), ("sharded-padded", 0.1)];

struct Workers;

impl RoundSource for Workers {
    fn facts(&self, _: &Point) -> HostFacts<'_> {
        HostFacts::default()
    }

    fn run(&mut self, point: &Point, script: Script) -> Result<Result<Round, Failure>> {
        // A round outlasts the time that criterion allows for a sample, as a real one of so many workers does.
        std::thread::sleep(Duration::from_millis(5));
        let slice = |turn: &Turn| {
            let (contender, window_ns) = (turn.contenders[0], turn.lengths.window_ns);
            let ops = (window_ns / TRUTH[contender].1 / point.threads() as f64).round() as u64;
            let done = vec![Done { ops, writes: 0 }; point.threads()];
            vec![Slice { contender, window_ns, done, ..Slice::default() }]
        };
        Ok(Ok(Round { turns: script.turns.iter().map(slice).collect(), ..Round::default() }))
    }

    fn elapsed_ns(&self) -> f64 {
        0.0
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (catalog, topology) = (contend_suites::catalog(), Topology::described("pu:256".as_ref())?);
    let selectors = TRUTH.map(|(name, _)| format!("counter/{name}")).into();
    let request = Request { selectors, threads: vec![PerCpu(1)], ..Request::default() };
    let (plan, home) = (Plan::new(&catalog, &topology, &request)?, tempfile::tempdir()?);
    let mut criterion = Criterion::default()
        .with_measurement(Cost::Time)
        .output_directory(home.path())
        .without_plots()
        .sample_size(10)
        .nresamples(2_000)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_millis(10));
    let mut benchmarks: Vec<_> = Benchmark::all_at(&plan.points[0]).collect();
    groups::measure(&mut criterion, Cost::Time, &mut Stopwatch::on(Workers), &mut benchmarks);
    for (name, true_ns) in TRUTH {
        let path = home.path().join(format!("counter/{name}/256/new/estimates.json"));
        let estimates: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
        let ns = estimates["mean"]["point_estimate"].as_f64().ok_or("no mean")? / 256.0;
        assert!((ns / true_ns - 1.0).abs() < 0.01, "{name}: {ns} for {true_ns}");
    }
    Ok(())
}
