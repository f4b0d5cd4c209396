//! Checks when the log is written, and that its invariant finds each kind of damage.

use super::*;
use contend_locks::memory::Native;
use contend_results::Params;
use contend_round::Setup;

/// A probe that observes nothing.
struct Unobserved;

impl Probe for Unobserved {}

/// A log of four buffers that has had so many `records` of 128 bytes inserted.
fn log_with(reservation: Reservation, records: u64) -> (Wal<Native>, Session<Native>) {
    let params = Params::default();
    let setup = Setup::detached(&params, &[], 0);
    let context = Context::new(&setup);
    let wal = Wal::new(&context, Design { reservation, insert_locks: 8 }, 4, 128);
    let mut session = wal.session(&context, 0, setup.draws("write"));
    for _ in 0..records {
        wal.insert(&mut session, &mut Unobserved);
    }
    (wal, session)
}

#[test]
fn an_inserter_writes_one_old_page_for_each_new_one_once_the_buffers_are_full() {
    for reservation in [Reservation::Spinlock, Reservation::LockFree] {
        // These reach into the sixteenth page.
        let (wal, mut session) = log_with(reservation, 1000);
        assert_eq!((session.writes, session.evictions, session.flushed), (12, 12, 8192));
        let end = wal.insert(&mut session, &mut Unobserved);
        wal.flush(&mut session, end, &mut Unobserved);
        assert_eq!((session.writes, session.flushed), (13, end));
        assert_eq!((session.flaw, wal.check(1001)), (None, Ok(())));
    }
}

#[test]
fn a_flush_finds_a_record_that_was_reserved_without_an_insertion_lock() {
    let (wal, mut session) = log_with(Reservation::Spinlock, 1);
    wal.reserve(&mut session.backend);
    let end = wal.insert(&mut session, &mut Unobserved);
    wal.flush(&mut session, end, &mut Unobserved);
    assert_eq!(session.flaw, Some("a record was written before it had been copied"));
}

#[test]
fn the_check_finds_a_wrong_link_an_overlap_and_a_lost_reservation() {
    let (wal, mut session) = log_with(Reservation::Spinlock, 3);
    assert_eq!(wal.check(4), Err("the reserved space is not the sum of the records"));
    wal.control.previous.set(usable_bytes::<Native>());
    wal.insert(&mut session, &mut Unobserved);
    assert_eq!(wal.check(4), Err("a record has the wrong prev-link"));
    wal.buffer_of(1).words[10].set(128);
    assert_eq!(wal.check(4), Err("records overlap"));
}
