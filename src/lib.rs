//! Lock-contention microbenchmarks that say which lock wins, and how surely.
//!
//! Most people want the `contend` command; see the README. The library lets a program
//! be that command with locks, counters or commit protocols of its own added:
//!
//! ```no_run
//! #[derive(Default)]
//! struct Mine(std::sync::Mutex<()>);
//!
//! impl contend::Lock for Mine {
//!     fn with<R>(&self, section: impl FnOnce() -> R) -> R {
//!         let _guard = self.0.lock();
//!         section()
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     contend::Program::new().mutex::<Mine>("mine").main()
//! }
//! ```

mod about;
mod cli;
mod commit;
mod counter;
mod explain;
mod image;
mod memory;
mod mutex;
mod pgbench;
mod plugin;
mod postgres;
mod profile;
mod program;
mod record;
mod rwlock;
mod suites;
mod validate;
mod wait_stats;

pub use commit::user::{Commit, Log};
pub use counter::user::Counter;
pub use mutex::user::Lock;
pub use program::Program;
pub use rwlock::user::RwLock;

/// For this package's own benchmarks. Not an interface.
#[doc(hidden)]
pub use suites::catalog as __catalog;
