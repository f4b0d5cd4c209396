//! Bugs planted in the real algorithms, to prove that the tests can fail.

use super::guarantees::{histories, holds};
use super::{build, explore, operate, params};
use crate::loom_memory::{Bug, Loom, plant};
use contend_locks::about::{About, Guarantee};
use contend_locks::commit::{Log, Lsn, Protocol, Settings};
use contend_locks::memory::{Context, Fields, Native};
use contend_locks::postgres::lwlock::LwLock;
use contend_locks::rwlock::store::Under;
use contend_model::Model;
use contend_model::simulate::Operation;
use contend_round::{Role, Workload};
use contend_suites::{commit, counter, mutex, rwlock};

/// Declares a test in which loom must find `bug` in an algorithm, and say `what`.
macro_rules! caught {
    ($($test:ident: $bug:ident in $suite:ident $workload:ty => $what:literal,)*) => {$(
        #[test]
        #[should_panic(expected = $what)]
        fn $test() {
            plant(Bug::$bug);
            explore::<$workload>(stringify!($suite), &[&[2, 1, 1]]);
        }
    )*};
}

caught! {
    a_relaxed_release_in_tas: RelaxedStores in mutex mutex::MutexWorkload<contend_locks::mutex::tas::Tas<Loom>> => "Causality violation",
    a_relaxed_hand_off_in_clh: RelaxedStores in mutex mutex::MutexWorkload<contend_locks::mutex::clh::Clh<Loom>> => "Causality violation",
    a_relaxed_wait_in_ticket: RelaxedLoads in mutex mutex::MutexWorkload<contend_locks::mutex::ticket::Ticket<Loom>> => "Causality violation",
    no_store_load_barrier_in_bravo: NoSeqCst in rwlock rwlock::RwLockWorkload<Under<contend_locks::rwlock::bravo::Bravo<Loom>>> => "Causality violation",
    no_fences_in_seqlock: NoFences in rwlock rwlock::RwLockWorkload<contend_locks::rwlock::seqlock::Seqlock<Loom>> => "torn read",
    a_relaxed_acknowledgement_in_funnel: RelaxedStores in counter counter::CounterWorkload<contend_locks::counter::funnel::Funnel<Loom>> => "stale read",
    a_dropped_wake_up_in_futex: DroppedWakeUps in mutex mutex::MutexWorkload<contend_locks::mutex::futex::Futex<Loom>> => "deadlock",
    a_dropped_wake_up_in_mcs_park: DroppedWakeUps in mutex mutex::MutexWorkload<contend_locks::mutex::mcs::McsPark<Loom>> => "deadlock",
    a_dropped_post_in_lwlock: DroppedWakeUps in mutex mutex::MutexWorkload<LwLock<Loom>> => "deadlock",
    a_futex_wait_that_ignores_its_word: BlindFutex in commit commit::CommitWorkload<contend_locks::commit::queue_leader::QueueLeader<Loom>> => "deadlock",
}

#[test]
fn a_guarantee_that_a_lock_lacks_is_found_broken() {
    fn breaks<W: Workload>(suite: &str, guarantees: &[Guarantee]) {
        let histories = histories::<W>(suite);
        for &guarantee in guarantees {
            assert!(!histories.iter().all(|history| holds(guarantee, history)), "{guarantee:?}");
        }
    }
    use Guarantee::*;
    use contend_locks::rwlock::reader_preferring::ReaderPreferring;
    use contend_locks::rwlock::writer_preferring::WriterPreferring;
    breaks::<mutex::MutexWorkload<contend_locks::mutex::reciprocating::Reciprocating<Model>>>(
        "mutex",
        &[Fifo],
    );
    breaks::<mutex::MutexWorkload<contend_locks::mutex::cna::Cna<Model>>>(
        "mutex",
        &[BoundedBypass],
    );
    breaks::<rwlock::RwLockWorkload<Under<ReaderPreferring<Model>>>>(
        "rwlock",
        &[WritersFirst, Fifo],
    );
    breaks::<rwlock::RwLockWorkload<Under<WriterPreferring<Model>>>>(
        "rwlock",
        &[ReadersFirst, PhaseFair],
    );
}

#[test]
fn a_node_that_keeps_the_lock_too_long_is_found() {
    let history = |holds: u64| -> Vec<_> {
        let operation = |thread, requested, granted| Operation {
            thread,
            role: Role::Writer,
            requested,
            waiting: Some(requested),
            granted,
        };
        (1..=holds)
            .map(|turn| operation(0, turn, turn))
            .chain([operation(11, 0, holds + 1)])
            .collect()
    };
    assert!(
        holds(Guarantee::NumaBatch, &history(64)) && !holds(Guarantee::NumaBatch, &history(100))
    );
}

/// A protocol with the flaw that `FLAW` selects.
struct Flawed<const FLAW: char>;

impl<const FLAW: char> Fields for Flawed<FLAW> {}

impl<const FLAW: char> Protocol for Flawed<FLAW> {
    type Memory = Native;
    type Handle = ();
    const ABOUT: About = About { name: "planted", summary: "", guarantees: &[] };

    fn new(_: &Context, _: Settings) -> Self {
        Flawed
    }

    fn handle(_: &Context, _: usize) {}

    fn commit(&self, _: &mut (), log: &impl Log) -> Lsn {
        let lsn = if FLAW == '2' { log.append().max(log.append()) } else { log.append() };
        log.flush(if FLAW == 'e' { lsn - 1 } else { lsn });
        lsn
    }
}

#[test]
fn the_invariant_catches_an_early_acknowledgement_and_a_double_record() {
    fn verdict<W: Workload>() -> String {
        let (load, mut workers) = build::<W>(&params("commit", &[("commit.flush", 0.0)]), &[1]);
        let (worker, done) = operate::<W>(workers.remove(0), |done| done == 3);
        load.check(&[&worker], done).unwrap_err()
    }
    assert_eq!(
        verdict::<commit::CommitWorkload<Flawed<'e'>>>(),
        "a commit was acknowledged before its flush"
    );
    assert!(
        verdict::<commit::CommitWorkload<Flawed<'2'>>>().contains("did not each get their own")
    );
}

#[test]
#[should_panic(expected = "two threads flushed at once")]
fn the_invariant_catches_two_leaders() {
    /// A protocol in which everybody leads.
    struct Anarchy;
    impl Fields for Anarchy {}
    impl Protocol for Anarchy {
        type Memory = Model;
        type Handle = ();
        const ABOUT: About = Flawed::<' '>::ABOUT;
        fn new(_: &Context, _: Settings) -> Self {
            Anarchy
        }
        fn handle(_: &Context, _: usize) {}
        fn commit(&self, handle: &mut (), log: &impl Log) -> Lsn {
            Flawed::<' '>.commit(handle, log)
        }
    }
    histories::<commit::CommitWorkload<Anarchy>>("commit");
}
