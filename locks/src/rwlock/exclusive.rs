//! A mutex in the place of a reader-writer lock: readers exclude each other too.
//!
//! It shows whether a reader-writer lock is worth having.

use super::RwLock;
use crate::about::About;
use crate::memory::{Context, Fields, Memory};
use crate::mutex::Mutex;
use crate::mutex::mcs::Mcs;
use crate::mutex::pthread::PthreadMutex;
use crate::mutex::ttas::Ttas;
use crate::postgres::spinlock::SpinLock;
use crate::wait_stats::WaitStats;
use contend_round::Knob;

/// The mutex `L`, which every operation takes.
pub struct Exclusive<L>(L);

/// A mutex that enters the `rwlock` suite.
pub trait Entered: Mutex {
    /// Its name there.
    const NAME: &'static str;
}

macro_rules! entered {
    ($([$($generics:tt)*] $lock:ty: $name:literal,)*) => {$(
        impl<$($generics)*> Entered for $lock {
            const NAME: &'static str = $name;
        }
    )*};
}

entered! {
    [M: Memory] SpinLock<M>: "mutex-s_lock",
    [M: Memory] Ttas<M>: "mutex-ttas",
    [M: Memory] Mcs<M>: "mutex-mcs",
    [] PthreadMutex<false>: "mutex-pthread",
    [] std::sync::Mutex<()>: "mutex-std",
    [] parking_lot::Mutex<()>: "mutex-parking_lot",
}

impl<L: Entered> Fields for Exclusive<L> {
    fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
        self.0.fields(visit);
    }
}

/// Declares methods of [`RwLock`] that each call one of the mutex's.
macro_rules! forward {
    ($($method:ident: $target:ident,)*) => {$(
        #[inline(always)]
        fn $method<R: Send>(&self, handle: &mut L::Handle, section: impl FnOnce() -> R + Send) -> R {
            self.0.$target(handle, section)
        }
    )*};
}

impl<L: Entered> RwLock for Exclusive<L> {
    type Memory = L::Memory;
    type Handle = L::Handle;

    const ABOUT: About = About { name: L::NAME, ..L::ABOUT };

    fn knobs() -> Vec<Knob> {
        L::knobs()
    }

    fn new(context: &Context) -> Self {
        Exclusive(L::new(context))
    }

    fn handle(context: &Context, thread: usize) -> L::Handle {
        L::handle(context, thread)
    }

    forward! {
        read: with,
        write: with,
        read_marked: with_marked,
        write_marked: with_marked,
    }

    fn stats(handle: &L::Handle) -> Option<WaitStats> {
        L::stats(handle)
    }
}
