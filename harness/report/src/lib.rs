//! Results in; text, Markdown, CSV and HTML out. Reports read nothing but results.
//!
//! This crate is a part of `contend`, which pins its exact version, and is no interface of its own.

#![doc(hidden)]

mod advice;
mod answer;
mod bars;
mod breakdown;
mod cause;
pub mod changes;
mod chart;
mod conclusion;
mod conditions;
pub mod counters;
pub mod csv;
pub mod document;
pub mod format;
mod glossary;
mod goal;
mod grid;
pub mod html;
mod latency;
mod load;
mod maps;
pub mod merged;
pub mod outline;
pub mod overview;
mod point;
mod program_warning;
mod risk;
pub mod second_opinion;
mod table;
pub mod terminal;
pub mod text_table;
pub mod tone;
mod traffic;
mod trial_warning;
mod warnings;

pub use conclusion::conclude;
pub use program_warning::{NoSymbols, ProgramWarning};
pub use table::{Column, Table};
pub use trial_warning::TrialWarning;
