//! Runs a plan: a child process for each round, and the results that its slices add up to.

pub(crate) mod child;
pub(crate) mod protocol;
pub(crate) mod run;
pub(crate) mod schedule;
pub(crate) mod stopwatch;
pub(crate) mod summary;
pub(crate) mod supervise;
pub(crate) mod warnings;
