//! A user's code in a shared library, with the interface of `include/contend.h`.

mod commit;
mod counter;
mod entries;
mod inspect;
mod library;
mod lock;
mod section;
mod symbols;

pub use commit::CommitPlugin;
pub use counter::CounterPlugin;
pub use entries::PluginEntries;
pub use inspect::{Inspected, PluginKind};
pub use lock::{LockPlugin, call_cost_ns};
pub use section::SectionPlugin;
