//! Criterion's view of every contender: what all threads together take over one
//! operation, in the same loop and window that `contend run` uses.
//!
//! Each runs with one thread and with one a CPU. With `CONTEND_BENCH_SECONDS` set, as
//! `make bench` does, only the default selection runs, contended, in about that time.
//! With `CONTEND_BENCH_MEASURE=cycles`, it measures cycles in place of time.

use contend_measure::{Plan, Request, Spent, Stopwatch};
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_results::{Result, refuse};
use contend_round::{Placement, Topology};
use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

/// What criterion spends on the statistics and plots of one benchmark.
const ANALYSIS_SECONDS: f64 = 0.3;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let budget =
        std::env::var("CONTEND_BENCH_SECONDS").ok().and_then(|seconds| seconds.parse::<f64>().ok());
    let (catalog, topology) = (contend_suites::catalog(), Topology::of_this_host()?);
    let threads = if budget.is_some() { vec![PerCpu(1)] } else { vec![Exactly(1), PerCpu(1)] };
    let request = Request {
        all: budget.is_none(),
        threads,
        placements: vec![Placement::Compact],
        ..Request::default()
    };
    let mut plan = Plan::new(&catalog, &topology, &request)?;
    // Of a suite's default workloads, only the first.
    let mut seen = HashSet::new();
    plan.points.retain(|point| seen.insert((point.suite.name, point.threads())));

    let benchmarks = plan.planned().len() as f64;
    let seconds =
        budget.map_or(2.0, |budget| (budget / benchmarks - ANALYSIS_SECONDS).clamp(0.3, 60.0));
    // Criterion plans by the warm-up, whose windows are padded, and so takes less than it is given.
    let criterion = Criterion::default()
        .sample_size(20)
        .nresamples(2_000)
        .warm_up_time(Duration::from_secs_f64(0.15 * seconds))
        .measurement_time(Duration::from_secs_f64(1.2 * seconds));
    match std::env::var("CONTEND_BENCH_MEASURE").as_deref() {
        Err(_) | Ok("time") => {
            bench(criterion, &plan, false, |cost| Duration::from_secs_f64(cost.nanoseconds / 1e9))
        }
        Ok("cycles") => {
            let first = &plan.points[0];
            if Stopwatch::new(&plan, first, &first.entrants[0], true)?.measure(1)?.cycles.is_none()
            {
                refuse!("This host counts no cycles; `contend doctor` says why.");
            }
            let cycles = |cost: Spent| cost.cycles.expect("the cycle counter lost the PMU");
            bench(criterion.with_measurement(Cycles), &plan, true, cycles);
        }
        Ok(other) => {
            refuse!("CONTEND_BENCH_MEASURE is time or cycles, not '{other}'.");
        }
    }
    Ok(())
}

fn bench<M: Measurement>(
    criterion: Criterion<M>,
    plan: &Plan,
    cycles: bool,
    value: fn(Spent) -> M::Value,
) {
    let mut criterion = criterion.configure_from_args();
    for points in plan.points.chunk_by(|a, b| a.suite.name == b.suite.name) {
        // Criterion compares with the last run of the same name, whatever its unit.
        let suffix = if cycles { "-cycles" } else { "" };
        let mut group = criterion.benchmark_group(format!("{}{suffix}", points[0].suite.name));
        group.sampling_mode(SamplingMode::Flat);
        for (point, entrant) in points
            .iter()
            .flat_map(|point| point.entrants.iter().map(move |entrant| (point, entrant)))
        {
            // Built on first use, so that a filter skips the set-up too.
            let mut stopwatch = None;
            group.bench_function(
                BenchmarkId::new(&entrant.contender.name, point.threads()),
                |bencher| {
                    let stopwatch = stopwatch.get_or_insert_with(|| {
                        Stopwatch::new(plan, point, entrant, cycles).expect("set-up failed")
                    });
                    bencher.iter_custom(|ops| {
                        value(stopwatch.measure(ops).expect("the slice failed"))
                    });
                },
            );
        }
        group.finish();
    }
    criterion.final_summary();
}

/// The workers' cycles. They come through `iter_custom`, since criterion's own thread runs none of them.
struct Cycles;

impl Measurement for Cycles {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("iter_custom supplies every value")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Cycles {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "cycles"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        "cycles"
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "cycles"
    }
}
