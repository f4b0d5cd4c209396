//! Results with known true rates, for the tests of this crate and of those above it.

use super::{Rate, Record, RoundFigures, Run, Status, Throughput};

/// A result of `toy/{name}` with these `rounds`, and a CPU for each of its `threads`.
pub fn record(name: &str, threads: usize, rounds: Vec<RoundFigures>) -> Record {
    Record {
        id: format!("toy/{name}"),
        point: threads,
        threads,
        cpus: (0..threads).collect(),
        status: Status::Ok,
        throughput: Throughput { ops_per_sec: Rate::of(&rounds), rounds, ..Throughput::default() },
        ..Record::default()
    }
}

/// Ten rounds with a mean of `millions` a second, alternately `noise` above that and below.
pub fn rounds(millions: f64, noise: f64) -> Vec<RoundFigures> {
    let round = |number: usize| RoundFigures {
        ops_per_sec: 1e6 * millions * (1.0 + [noise, -noise][number % 2]),
        ..RoundFigures::default()
    };
    (0..10).map(round).collect()
}

/// A run that has these `results` and nothing else.
pub fn run(results: Vec<Record>) -> Run {
    Run { format: super::FORMAT, complete: true, results, ..Run::default() }
}
