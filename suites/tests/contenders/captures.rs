//! Checks that a combining lock finds all of a section in the closure that it is given. The model
//! could not see a combiner's trips to the requester's stack.

use super::{build, params};
use contend_locks::about::About;
use contend_locks::memory::{Context, Fields, Native};
use contend_locks::mutex::Mutex;
use contend_round::Unobserved;
use contend_suites::mutex::MutexWorkload;

/// A lock that refuses a section which has an address on the calling thread's stack.
struct Inspector;

impl Fields for Inspector {}

impl Mutex for Inspector {
    type Memory = Native;
    type Handle = ();
    const ABOUT: About = About::ADDED;

    fn new(_: &Context) -> Self {
        Inspector
    }

    fn handle(_: &Context, _: usize) {}

    fn with<R: Send>(&self, _: &mut (), section: impl FnOnce() -> R + Send) -> R {
        /// More than the frames between a test and this one.
        const NEAR: usize = 64 << 10;
        let start = (&raw const section).cast::<usize>();
        // SAFETY: the sections that come here capture only references and 64-bit numbers.
        let words = unsafe { std::slice::from_raw_parts(start, size_of_val(&section) / 8) };
        assert!(
            words.iter().all(|word| word.abs_diff(start.addr()) > NEAR),
            "it borrows the stack"
        );
        section()
    }
}

#[test]
fn the_mutex_suites_section_borrows_nothing_from_its_stack() {
    let (_, mut workers) =
        build::<MutexWorkload<Inspector>>(&params("mutex", &[("lines", 4.0)]), &[1]);
    let (mut worker, mut pacer) = workers.remove(0);
    // A probe of no size is never read, wherever it lies.
    let mut probe = Box::new(Unobserved::<false>);
    pacer.operate::<MutexWorkload<Inspector>, _>(&mut worker, &mut *probe);
}

#[test]
#[should_panic(expected = "it borrows the stack")]
fn a_section_that_borrows_is_noticed() {
    let mut local = 0u64;
    Inspector.with(&mut (), || local += 1);
}
