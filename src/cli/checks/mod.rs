//! Cases whose answers are known without contend, for `contend validate` to measure.

mod accounts;
mod check;
mod counters;
mod placement;
#[cfg(test)]
mod tests;
mod timing;

pub use check::{Check, CheckStatus, Judgement, NoFigure, Procedure, Reading, Seen, Unit};
use contend_round::Topology;

/// Every check, fitted to the CPUs that `topology` allows.
pub fn checks(topology: &Topology) -> Vec<Check> {
    [timing::checks, placement::checks, accounts::checks, counters::checks]
        .into_iter()
        .flat_map(|checks| checks(topology))
        .collect()
}
