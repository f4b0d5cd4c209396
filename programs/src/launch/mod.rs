//! Starts a user's command with one of our libraries preloaded, and follows it to its end.

mod command;
mod preload;
mod program;

pub use command::Running;
pub(crate) use preload::Preload;
pub(crate) use program::Obstacle;
