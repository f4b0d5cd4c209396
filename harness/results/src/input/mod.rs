//! Reads values as people type them.

mod cpus;
mod duration;
mod words;

pub use cpus::{ThreadCount, format_cpus, parse_cpus};
pub use duration::{format_budget, format_duration, parse_duration, unit_ns};
pub use words::{distinct, nearest, parse_count, parse_list, parse_rate, same_name};
