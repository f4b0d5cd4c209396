//! The result format, its statistics and its files, and the values that people type.
//! `docs/formats.md` documents every field; none may be renamed.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod advice;
pub mod adviser;
pub mod cause;
pub mod compare;
mod crossing;
mod distance;
mod error;
mod events;
mod field;
mod figures;
pub mod files;
pub mod goal;
pub mod input;
mod journal;
pub mod limits;
pub mod load;
pub mod looks;
mod machine;
pub mod made_up;
mod migration;
mod params;
mod parts;
mod record;
mod run;
mod series;
pub mod stats;
mod store;
pub mod units;
pub mod verdicts;

pub use advice::{Advice, Loss};
pub use crossing::Crossing;
pub use distance::*;
pub use error::{Error, Result};
pub use events::*;
pub use field::{Field, is_weaker};
pub use figures::*;
pub use goal::Goal;
pub use load::{fingerprint, from_stored, load, run_from};
pub use machine::*;
pub use params::*;
pub use parts::*;
pub use record::*;
pub use run::*;
pub use series::ThreadSeries;
pub use stats::Verdict;
pub use stats::{LEAST_ROUNDS, median};
pub use store::Store;
pub use verdicts::judge;
