//! The result format, its statistics and its files. `docs/results.md` documents every
//! field; none may be renamed. Nothing here needs hwloc or starts a thread.

mod advice;
pub(crate) mod adviser;
pub(crate) mod cause;
pub mod compare;
mod distance;
mod field;
mod figures;
pub(crate) mod goal;
pub(crate) mod load;
pub(crate) mod looks;
mod machine;
#[cfg(test)]
pub(crate) mod made_up;
mod params;
mod parts;
mod record;
mod run;
mod series;
pub(crate) mod stats;
pub(crate) mod store;
pub mod units;
pub(crate) mod verdicts;

pub use advice::{Advice, Loss};
pub use distance::*;
pub use field::{Field, is_weaker};
pub use figures::*;
pub use goal::Goal;
pub use machine::*;
pub use params::*;
pub use parts::*;
pub use record::*;
pub use run::*;
pub use series::ThreadSeries;
pub use stats::Verdict;
