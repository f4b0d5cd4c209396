//! What pgbench prints at the end of a run.

use contend_results::{Error, Result};

/// The figures of one run.
#[derive(Debug, PartialEq)]
pub struct PgbenchRun {
    /// The transactions that succeeded in a second, without the time of connecting.
    pub tps: f64,
    pub succeeded: f64,
    /// Those that met a deadlock or a serialisation failure. Before release 15, one ends the run.
    pub failed: f64,
    /// The time of connecting, which comes out of the run's. It is 0 before release 14.
    pub connecting_seconds: f64,
}

impl PgbenchRun {
    pub fn parse(printed: &str) -> Result<Self> {
        // Before release 14 there are two rates, and the last leaves out connecting.
        let figure = |label: &str| {
            let rest = printed.lines().rev().find_map(|line| line.strip_prefix(label))?;
            rest.split([' ', '/']).next()?.parse::<f64>().ok()
        };
        let no_rate = || match figure("number of failed transactions: ") > Some(0.0) {
            true => {
                Error::Host(format!("every transaction failed, so there is no rate:\n{printed}"))
            }
            false => Error::Host(format!("pgbench printed no rate:\n{printed}")),
        };
        Ok(PgbenchRun {
            tps: figure("tps = ").ok_or_else(no_rate)?,
            succeeded: figure("number of transactions actually processed: ").ok_or_else(no_rate)?,
            failed: figure("number of failed transactions: ").unwrap_or(0.0),
            connecting_seconds: figure("initial connection time = ").unwrap_or(0.0) / 1e3,
        })
    }
}

/// The share of all transactions in `outcomes` that failed.
pub fn failed_ratio(outcomes: &[PgbenchRun]) -> Option<f64> {
    let failed: f64 = outcomes.iter().map(|outcome| outcome.failed).sum();
    let all = failed + outcomes.iter().map(|outcome| outcome.succeeded).sum::<f64>();
    (all > 0.0).then(|| failed / all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_totals_are_read_and_not_those_of_one_script() {
        let printed = "number of transactions actually processed: 150\n\
            number of failed transactions: 850 (85.000%)\n\
            initial connection time = 12.500 ms\n\
            tps = 149.5 (without initial connection time)\n\
            SQL script 1: a.sql\n - 100 transactions (10.0% of total, tps = 99.0)\n\
            \x20- number of failed transactions: 7 (6.542%)\n";
        let outcome = PgbenchRun::parse(printed).unwrap();
        assert_eq!((outcome.tps, outcome.connecting_seconds), (149.5, 0.0125));
        assert_eq!(failed_ratio(&[outcome]), Some(0.85));
    }
}
