//! Reads values as people type them.

mod cpus;
mod duration;
mod words;

pub use cpus::{ThreadCount, format_cpus, parse_cpus};
pub use duration::{format_duration, parse_duration};
pub use words::{distinct, parse_count, parse_list};
pub(crate) use words::{nearest, same_name};
