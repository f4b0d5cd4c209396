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

mod program;

pub use contend_locks::commit::user::{Commit, Log};
pub use contend_locks::counter::user::Counter;
pub use contend_locks::mutex::user::Lock;
pub use contend_locks::rwlock::user::RwLock;
pub use program::Program;
