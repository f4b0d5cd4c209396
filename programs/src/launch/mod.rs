//! Starts a user's command with one of our libraries preloaded, and follows it to its end.

mod command;
mod preload;
mod program;
mod shared_file;
mod witness;

pub use command::Running;
pub(crate) use preload::{Library, Preload};
pub(crate) use program::Obstacle;
pub(crate) use shared_file::share_with;
