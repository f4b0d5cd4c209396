//! Criterion's view of the contenders: a thread's time for one operation, and the throughput of all,
//! in the same rounds that `contend run` takes.
//!
//! `cargo bench` has every contender, from one thread to one a CPU. With `CONTEND_BENCH_RUN`
//! naming a run's folder, as in `make bench`, it has that run's, for about `CONTEND_BENCH_SECONDS`.
//! With `CONTEND_BENCH_MEASURE=cycles`, it measures cycles in place of time.

mod beside_run;
mod groups;

use contend_measure::{Plan, Point, Request, Stopwatch, serve_if_round};
use contend_results::input::ThreadCount::{Exactly, PerCpu};
use contend_results::{Result, refuse};
use contend_round::{Placement, Suite, Topology};
use criterion::Criterion;
use groups::{Benchmark, Cost};
use std::process::ExitCode;
use std::time::Duration;

fn main() -> ExitCode {
    let catalog = contend_suites::catalog();
    serve_if_round(&catalog);
    let outcome = match std::env::var_os("CONTEND_BENCH_RUN") {
        Some(folder) => beside_run::measure(&catalog, folder.as_ref()),
        None => measure_all(&catalog),
    };
    outcome.map_or_else(|error| contend_cli::fail(&error), |()| ExitCode::SUCCESS)
}

/// The cost that is asked for, and a stopwatch for `plan` that can measure it.
fn stopwatch<'a>(plan: &'a Plan<'a>) -> Result<(Cost, Stopwatch<'a>)> {
    match std::env::var("CONTEND_BENCH_MEASURE").as_deref() {
        Err(_) | Ok("time") => Ok((Cost::Time, Stopwatch::new(plan, false))),
        Ok("cycles") => {
            let mut stopwatch = Stopwatch::new(plan, true);
            if stopwatch.lap(&plan.points[0], 0)?.cycles_per_op.is_none() {
                refuse!("This host counts no cycles; `contend doctor` says why.");
            }
            Ok((Cost::Cycles, stopwatch))
        }
        Ok(other) => refuse!("CONTEND_BENCH_MEASURE is time or cycles, not '{other}'."),
    }
}

/// The points of each suite's first workload in `plan`.
fn first_workloads<'a>(plan: &'a Plan<'a>) -> impl Iterator<Item = &'a [Point<'a>]> {
    let suites = plan.points.chunk_by(|a, b| a.suite.name == b.suite.name);
    suites.filter_map(|points| points.chunk_by(|a, b| a.workload == b.workload).next())
}

fn measure_all(catalog: &[Suite]) -> Result<()> {
    let topology = Topology::of_this_host()?;
    let fewer = [1, 2, 8, 32, 128].into_iter().filter(|&count| count < topology.given.len() as u64);
    let (threads, placements) =
        (fewer.map(Exactly).chain([PerCpu(1)]).collect(), vec![Placement::Compact]);
    let plan = Plan::new(
        catalog,
        &topology,
        &Request { all: true, threads, placements, ..Request::default() },
    )?;
    let mut benchmarks: Vec<_> =
        first_workloads(&plan).flatten().flat_map(Benchmark::all_at).collect();
    let (cost, mut stopwatch) = stopwatch(&plan)?;
    let mut criterion = Criterion::default()
        .with_measurement(cost)
        .sample_size(20)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    groups::measure(&mut criterion, cost, &mut stopwatch, &mut benchmarks);
    Ok(())
}
