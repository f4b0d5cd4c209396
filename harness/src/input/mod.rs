//! Reads values as people type them.

mod cpus;
mod duration;
mod duration_file;
mod shape;
mod words;

pub use cpus::{ThreadCount, format_cpus, parse_cpus};
pub use duration::{format_duration, parse_duration};
pub use shape::{Draw, Shape, Shapes};
pub(crate) use words::nearest;
pub use words::{distinct, parse_count, parse_list, parse_rate, same_name};
