//! A critical section as a few words in a queue node, which another thread can run.
//!
//! The closure itself is copied into the node, and its result takes its place. So a combiner finds
//! a request, and leaves its answer, on the line that has the request's status.

use crate::memory::{Atomic, Fields, Memory, visit_field};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

/// Room for what a closure captures. With it, a [`Job`] and one more word fill a 64-byte line.
type Captures = MaybeUninit<[u64; 6]>;

/// Runs the closure at the address, and puts its result there.
type Runner = unsafe fn(*mut Captures);

/// A [`Runner`] is stored as its distance from this, which takes half the room of an address.
static ORIGIN: u8 = 0;

/// A request or its answer. It must lie within one cache line: the model sees its captures move
/// only because its words do.
#[repr(C)]
pub struct Job<M: Memory> {
    /// The word by which the lock passes the job between its owner and a combiner.
    pub status: M::U32,
    runner: M::U32,
    captures: UnsafeCell<Captures>,
}

// SAFETY: the methods that touch `captures` require that no other thread does, and what is put
// there is `Send`.
unsafe impl<M: Memory> Sync for Job<M> {}

impl<M: Memory> Fields for Job<M> {
    fn fields(&self, visit: &mut dyn FnMut(&'static str, usize, usize)) {
        visit_field("status", &self.status, visit);
        visit_field("job", &self.runner, visit);
    }
}

/// # Safety
/// `captures` must hold an `F` that nobody else is using, and have room for an `R`.
unsafe fn run_in_place<F: FnOnce() -> R, R>(captures: *mut Captures) {
    // SAFETY: by the caller's promise.
    unsafe { captures.cast::<R>().write(captures.cast::<F>().read()()) }
}

const fn fits<T>() -> bool {
    size_of::<T>() <= size_of::<Captures>() && align_of::<T>() <= align_of::<Captures>()
}

// Relaxed, on `runner`: the lock orders all of a job.
impl<M: Memory> Job<M> {
    pub fn new(status: u32) -> Self {
        let captures = UnsafeCell::new(MaybeUninit::uninit());
        Job { status: Atomic::new(status), runner: Atomic::new(0), captures }
    }

    /// Makes `section` the job, and returns its result once `have_run` has returned. The section
    /// should capture by value: what it borrows from its thread's stack, a combiner must fetch.
    ///
    /// # Safety
    /// No other thread may use the job until `have_run` publishes it. `have_run` must return only
    /// after one call of [`Self::run`] has returned, and must happen after it.
    #[inline(always)]
    pub unsafe fn delegate<F: FnOnce() -> R + Send, R: Send>(
        &self,
        section: F,
        have_run: impl FnOnce(),
    ) -> R {
        const { assert!(fits::<F>() && fits::<R>(), "the section is too large for a queue node") };
        let runner = (run_in_place::<F, R> as Runner as *const ()).expose_provenance();
        let distance = runner.wrapping_sub((&raw const ORIGIN).addr()) as isize;
        let distance = i32::try_from(distance).expect("the program is smaller than 2 GB");
        self.runner.store(distance.cast_unsigned(), Relaxed);
        // SAFETY: it fits, and by the caller's promise the job is ours.
        unsafe { self.captures.get().cast::<F>().write(section) };
        have_run();
        // SAFETY: by the caller's promise the job has been run, which left its result.
        unsafe { self.captures.get().cast::<R>().read() }
    }

    /// Runs the job.
    ///
    /// # Safety
    /// A call of [`Self::delegate`] must have published it and still be waiting, and nobody else may run it.
    #[inline(always)]
    pub unsafe fn run(&self) {
        let distance = self.runner.load(Relaxed).cast_signed();
        assert!(distance != 0, "a job was run before it was published");
        let address = (&raw const ORIGIN).addr().wrapping_add_signed(distance as isize);
        let runner = std::ptr::with_exposed_provenance::<()>(address);
        // SAFETY: `delegate` stored the runner that goes with these captures.
        unsafe { std::mem::transmute::<*const (), Runner>(runner)(self.captures.get()) }
    }
}
