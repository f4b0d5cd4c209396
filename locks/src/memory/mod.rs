//! The atomics and waits that algorithms are written against.
//!
//! An algorithm is generic over [`Memory`], so that one source runs on the real
//! machine ([`Native`]), under loom, and in a model of cache coherence. It uses no
//! statics and no thread-locals: what it shares comes from a [`Context`], and what a
//! thread keeps is in its handle.

pub mod context;
pub mod fields;
mod fixed;
mod line;
mod link;
#[cfg(target_arch = "aarch64")]
mod lse;
mod native;
pub mod placed;
pub mod traits;

pub use context::{Context, Domains};
pub use fields::fields;
pub use fields::{Fields, Padding, visit_field};
pub use fixed::Fixed;
pub use line::{Data, Datum, Inline, Line};
pub use link::{Link, LinkCell};
pub use native::Native;
pub use traits::{Atomic, Cell, Memory, Semaphore, Subword, spin_briefly};
