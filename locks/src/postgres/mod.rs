//! PostgreSQL's locks, as of release 15 unless said otherwise. The protocols and constants are
//! PostgreSQL's; threads stand in for its processes.

pub mod backend;
pub mod group;
pub mod lwlock;
pub mod lwlock_93;
pub mod spinlock;
mod waitlist;
