//! Criterion's groups: one for each suite, with a line for each contender against its threads.

use contend_measure::{Lap, Point, Stopwatch};
use contend_results::Result;
use criterion::measurement::{Measurement, ValueFormatter, WallTime};
use criterion::{AxisScale, BenchmarkId, Criterion, PlotConfiguration, SamplingMode, Throughput};

/// What an operation's cost is measured in. Values are floats, since a `Duration` would round a few
/// nanoseconds to whole ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    /// A thread's time for one operation, in which all threads together do one each.
    Time,
    /// The cycles of one operation.
    Cycles,
}

impl Cost {
    /// The name of the group for `point`. Criterion compares with the last run of the same name, whatever its unit.
    pub fn group(self, point: &Point) -> String {
        format!("{}{}", point.suite.name, if self == Cost::Cycles { "-cycles" } else { "" })
    }
}

/// One contender at one point, and the laps that it has had.
pub struct Benchmark<'a> {
    pub point: &'a Point<'a>,
    /// The contender's place among the point's entrants.
    pub index: usize,
    pub laps: Vec<Lap>,
}

impl<'a> Benchmark<'a> {
    /// One for each entrant of `point`.
    pub fn all_at(point: &'a Point<'a>) -> impl Iterator<Item = Self> {
        (0..point.entrants.len()).map(move |index| Benchmark { point, index, laps: Vec::new() })
    }
}

/// Has `criterion` measure this `cost` of `benchmarks`, which have each suite's together.
///
/// An iteration is one lap, and its value is the cost of one operation in that lap. Criterion plans
/// by the wall time of iterations, so its options keep their meaning however short an operation is.
pub fn measure(
    criterion: &mut Criterion<Cost>,
    cost: Cost,
    stopwatch: &mut Stopwatch,
    benchmarks: &mut [Benchmark],
) {
    for own in benchmarks.chunk_by_mut(|a, b| a.point.suite.name == b.point.suite.name) {
        let mut group = criterion.benchmark_group(cost.group(own[0].point));
        group.sampling_mode(SamplingMode::Flat);
        // A logarithmic axis has no tick unless it spans a power of ten.
        if own.iter().any(|one| one.point.threads() >= 16) {
            group.plot_config(PlotConfiguration::default().summary_scale(AxisScale::Logarithmic));
        }
        for Benchmark { point, index, laps } in own {
            if cost == Cost::Time {
                // Criterion's line charts take their horizontal axis from this, if it is set.
                group.throughput(Throughput::Elements(point.threads() as u64));
            }
            let mut take_lap = || -> Result<f64> {
                let lap = stopwatch.lap(point, *index)?;
                laps.push(lap);
                Ok(match cost {
                    Cost::Time => lap.ns_per_op * point.threads() as f64,
                    Cost::Cycles => lap.cycles_per_op.expect("the cycle counter lost the PMU"),
                })
            };
            let id = BenchmarkId::new(&point.entrants[*index].contender.name, point.threads());
            group.bench_function(id, |bencher| {
                bencher.iter_custom(|count| {
                    (0..count).map(|_| take_lap().unwrap_or_else(|error| panic!("{error}"))).sum()
                });
            });
        }
        group.finish();
    }
    criterion.final_summary();
}

impl Measurement for Cost {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!(
            "iter_custom supplies every value, since criterion's own thread runs no operation"
        )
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
        match self {
            Cost::Time => WallTime.formatter(),
            Cost::Cycles => &CyclesFormatter,
        }
    }
}

struct CyclesFormatter;

impl ValueFormatter for CyclesFormatter {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        "cycles"
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        unreachable!("cycles have no throughput set")
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "cycles"
    }
}
