//! What the suites of locks have in common: the size and place of their data, and its invariant.
//!
//! With `inline`, the first line's data follows the lock directly. A lock that is padded, or that
//! keeps its words elsewhere, gains nothing by that. `mutex/none` and `rwlock/epoch` have no lock
//! beside their data, and are the same either way.
//!
//! Protected data is relaxed atomics, so a broken lock gives a wrong count, not undefined
//! behaviour.

use crate::plugin::call_cost_ns;
use contend_results::Params;
use contend_round::{Kind, Metric, Parameter, Per};

pub const LINES: Parameter = Parameter {
    name: "lines",
    kind: Kind::Count(1, 65_536),
    default: "1",
    help: "cache lines of shared data touched inside the lock",
};

pub const LAYOUT: Parameter = Parameter {
    name: "layout",
    kind: Kind::Choice(&["apart", "inline"]),
    default: "apart",
    help: "whether the data starts on the lock's own cache line",
};

/// What a plugin pays for being called, and our locks do not.
pub const CALL_COST: Metric =
    Metric { name: "call_overhead_ns", tally: "call_ns", per: Per::Level };

/// The level behind [`CALL_COST`], which only a plugin has.
pub fn call_cost(is_plugin: bool) -> Vec<(&'static str, f64)> {
    if is_plugin { vec![(CALL_COST.tally, call_cost_ns())] } else { Vec::new() }
}

/// A cautious guess at the time it takes to fetch all the lines from another core.
pub fn transfer_ns(params: &Params) -> f64 {
    20.0 * params.number("lines")
}

/// The invariant of every lock: each write is still there.
pub fn no_lost_updates(found: u64, expected: u64) -> Result<(), String> {
    match found == expected {
        true => Ok(()),
        false => Err(format!("lost updates: {expected} were made, and the data shows {found}")),
    }
}
