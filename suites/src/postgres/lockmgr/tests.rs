//! Checks which way each lock goes, one step at a time.

use super::*;
use contend_locks::memory::Native;
use contend_results::{Cpu, Params};
use contend_round::Setup;

/// A probe that observes nothing.
struct Unobserved;

impl Probe for Unobserved {}

/// A lock manager for `relations`, and two sessions of which the first has locked them all weakly.
fn locked<S: Slots<Native>>(
    relations: &[Oid],
    max_locks: u32,
) -> (LockManager<Native, S>, [Session<Native, S>; 2]) {
    let cpus = [0, 1].map(|id| Cpu { id, core: id, cache: 0, socket: 0, node: None, kind: 0 });
    let params = Params::default();
    let setup = Setup::detached(&params, &cpus, 0);
    let context = Context::new(&setup);
    let manager = LockManager::new(&context, relations.iter().copied(), max_locks, 8);
    let mut sessions = [0, 1].map(|index| manager.session(&context, index));
    for &relation in relations {
        manager.acquire(&mut sessions[0], relation, LockMode::AccessShare, &mut Unobserved);
    }
    (manager, sessions)
}

/// How many of `count` relations, whose numbers are `step` apart, go by the fast path.
fn fast_locks<S: Slots<Native>>(count: u32, step: u32, max_locks: u32) -> u64 {
    let relations: Vec<_> = (0..count).map(|index| 16384 + step * index).collect();
    let (manager, [mut session, _]) = locked::<S>(&relations, max_locks);
    assert_eq!(manager.table.is_empty(), session.fast_locks == u64::from(count));
    manager.release_all(&mut session, &mut Unobserved);
    assert_eq!(manager.check_idle(), Ok(()));
    session.fast_locks
}

#[test]
fn locks_overflow_past_16_in_release_15_and_past_the_setting_in_18() {
    let counts = [16, 17, 64, 65];
    assert_eq!(counts.map(|count| fast_locks::<InlineSlots<_>>(count, 3, 64)), [16; 4]);
    assert_eq!(counts.map(|count| fast_locks::<GroupedSlots<_>>(count, 3, 64)), [16, 17, 64, 64]);
    assert_eq!(fast_locks::<GroupedSlots<_>>(200, 3, 128), 128);
}

#[test]
fn relations_that_hash_to_one_group_get_only_its_slots() {
    assert_eq!(fast_locks::<GroupedSlots<_>>(40, 4, 64), 16);
}

#[test]
fn a_lock_that_is_held_already_is_found_in_the_local_table() {
    let (manager, [mut session, _]) = locked::<InlineSlots<_>>(&[7], 64);
    manager.acquire(&mut session, 7, LockMode::AccessShare, &mut Unobserved);
    assert_eq!((session.locks, session.slots_used[0]), (1, 1));
}

#[test]
fn a_strong_locker_moves_weak_locks_to_the_table_and_keeps_new_ones_there() {
    let (manager, [mut weak, mut strong]) = locked::<GroupedSlots<_>>(&[7], 64);
    assert_eq!(manager.check_idle(), Err("a lock was left in a fast-path slot"));
    manager.close_fast_path(&mut strong.backend, Tag::of(7), &mut Unobserved);
    assert_eq!(manager.check_idle(), Err("a lock was left in the shared table"));
    manager.release_all(&mut weak, &mut Unobserved);
    assert_eq!(manager.check_idle(), Err("a strong lock was left counted"));
    manager.acquire(&mut weak, 7, LockMode::AccessShare, &mut Unobserved);
    assert_eq!((weak.locks, weak.fast_locks), (2, 1));
}
