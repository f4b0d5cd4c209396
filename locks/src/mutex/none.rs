//! No lock: the control, in which each thread has data of its own.
//!
//! It shows the cost of the loop itself, and the throughput that sharing nothing would give.

use super::Mutex;
use crate::about::About;
use crate::memory::{Context, Memory, fields};
use std::marker::PhantomData;

/// Runs the section at once.
pub struct NoLock<M>(PhantomData<M>);

fields!(NoLock: ; 0);

impl<M: Memory> Mutex for NoLock<M> {
    type Memory = M;
    type Handle = ();

    const ABOUT: About = About {
        name: "none",
        summary: "the control: no lock, and threads share nothing",
        guarantees: &[],
    };
    const SHARES_NOTHING: bool = true;

    fn new(_: &Context) -> Self {
        NoLock(PhantomData)
    }

    fn handle(_: &Context, _: usize) {}

    #[inline(always)]
    fn with<R>(&self, _: &mut (), section: impl FnOnce() -> R) -> R {
        section()
    }
}
