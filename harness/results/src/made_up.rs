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
        throughput: Throughput {
            ops_per_sec: Rate::of(rounds.iter().map(RoundFigures::rate_and_weight)),
            rounds,
            ..Throughput::default()
        },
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

/// Measures contenders with these true `rates` until they are settled, or for 40 rounds. A round
/// moves all of them by up to a fifth, and each by its `noise`; one round in ten has a small stall.
/// With `stalling`, the last also loses a fifth of its time to long stalls, four a window on average.
#[cfg(test)]
pub fn simulate(
    rates: &[f64],
    noise: &[f64],
    stalling: bool,
    rng: &mut fastrand::Rng,
) -> Vec<Record> {
    use super::looks::{LAST_SHARE, early_looks};
    use super::verdicts::{is_settled, judge_at_look};

    let mut rounds = vec![Vec::new(); rates.len()];
    let looks = early_looks(1e9).take_while(|&(rounds, _)| rounds < 40);
    let mut records = Vec::new();
    for (count, error_share) in looks.chain([(40, LAST_SHARE)]) {
        while rounds[0].len() < count {
            let drift = 0.8 + 0.4 * rng.f64();
            for (index, (own, rate)) in rounds.iter_mut().zip(rates).enumerate() {
                let noise = noise[index % noise.len()];
                let normal = 2.0 * ((0..3).map(|_| rng.f64()).sum::<f64>() - 1.5);
                // The stalls average to nothing, so that the true rates stay what was given.
                let stall = 3.0 * noise * (f64::from(rng.u8(..10) == 0) - 0.1);
                let ops_per_sec = 1e6 * rate * drift * (1.0 + noise * normal - stall);
                let (mut timed_ns, mut share) = (1e8, 1.0);
                if stalling && index == rates.len() - 1 {
                    timed_ns = 8e7 + 5e6 * (0..64).filter(|_| rng.u8(..16) == 0).count() as f64;
                    share = 1e8 / timed_ns;
                }
                let (ops_per_sec, timed_ns) = (ops_per_sec * share, Some(timed_ns));
                own.push(RoundFigures { ops_per_sec, timed_ns, ..RoundFigures::default() });
            }
        }
        let numbered = rounds.iter().enumerate();
        records = numbered.map(|(index, own)| record(&index.to_string(), 2, own.clone())).collect();
        judge_at_look(&mut records, &[], error_share);
        if is_settled(&records) {
            break;
        }
    }
    records
}
