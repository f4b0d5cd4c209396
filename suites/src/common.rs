//! The parameters and choices that several suites have in common.

use contend_round::{Kind, Parameter, Setup};

pub const HOLD: Parameter =
    Parameter { name: "hold", kind: Kind::Work, default: "50ns", help: "work inside the lock" };

/// A suite that contends gives an exponential `default`. With a constant one, threads fall into step
/// and stop colliding, as no real program's do.
pub const fn think(default: &'static str) -> Parameter {
    Parameter { name: "think", kind: Kind::Work, default, help: "work between operations" }
}

pub const fn reads(default: &'static str) -> Parameter {
    Parameter {
        name: "reads",
        kind: Kind::Percent,
        default,
        help: "share of operations that only read",
    }
}

/// Decides at random whether each operation is a read.
pub struct ReadMix {
    /// Out of 2³².
    reads: u64,
    /// The source of the choices, which a workload may draw its own from too.
    pub rng: fastrand::Rng,
}

impl ReadMix {
    pub fn new(setup: &Setup) -> Self {
        let reads = (setup.params.number("reads") / 100.0 * (1u64 << 32) as f64).round() as u64;
        ReadMix { reads, rng: fastrand::Rng::with_seed(setup.seed) }
    }

    #[inline(always)]
    pub fn next_is_read(&mut self) -> bool {
        self.reads != 0 && (self.reads == 1 << 32 || u64::from(self.rng.u32(..)) < self.reads)
    }
}
