//! Which of our mutexes can stand in for a program's, and how a user would adopt each.

/// What is tried unless others are named: locks that a program could really be given.
pub const DEFAULTS: [&str; 4] = ["pthread-adaptive", "pthread-spin", "ttas-backoff", "mcs-park"];

/// Each that the library has, and how to adopt it.
const SERVING: [(&str, &str); 14] = [
    ("pthread", "give the mutex a cache line of its own, with `alignas(128)` and padding"),
    (
        "pthread-adaptive",
        "initialise the mutex with `PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP`, or give its attributes the type \
         `PTHREAD_MUTEX_ADAPTIVE_NP`",
    ),
    ("pthread-spin", "replace the mutex with a `pthread_spinlock_t`"),
    ("tas", "replace the mutex with a loop on an atomic exchange"),
    (
        "ttas",
        "replace the mutex with a `pthread_spinlock_t`, or Concurrency Kit's `ck_spinlock_fas`",
    ),
    (
        "ttas-backoff",
        "replace the mutex with Concurrency Kit's `ck_spinlock_fas`, and take it with `ck_spinlock_fas_lock_eb`",
    ),
    ("ticket", "replace the mutex with Concurrency Kit's `ck_spinlock_ticket`"),
    (
        "ticket-backoff",
        "replace the mutex with Concurrency Kit's `ck_spinlock_ticket`, and take it with `ck_spinlock_ticket_lock_pb`",
    ),
    ("mcs", "replace the mutex with Concurrency Kit's `ck_spinlock_mcs`"),
    (
        "mcs-park",
        "port contend's `locks/src/mutex/queue.rs`, an MCS lock whose waiters sleep on a futex",
    ),
    ("hemlock", "port contend's `locks/src/mutex/hemlock.rs`"),
    (
        "futex",
        "port contend's `locks/src/mutex/futex.rs`, which is inlined where the C library's is called",
    ),
    (
        "s_lock",
        "use PostgreSQL's `SpinLockAcquire`, which contend's `examples/plugins/s_lock.c` has in one file",
    ),
    ("s_lock-18", "use PostgreSQL's `SpinLockAcquire`, as release 18 has it"),
];

/// The names of those that can be tried.
pub fn serving() -> impl Iterator<Item = &'static str> {
    SERVING.iter().map(|&(name, _)| name)
}

/// What a user does to adopt the mutex called `name`, as a clause. The error says why it cannot be tried.
pub fn adoption(name: &str) -> Result<&'static str, &'static str> {
    SERVING.iter().find(|(other, _)| *other == name).map(|&(_, how)| how).ok_or(match name {
        "none" => "it excludes nobody",
        "flat-combining" | "cc-synch" => "it runs a critical section on another thread, which a lock and an unlock cannot hand over",
        "anderson" | "twa" | "qspinlock" | "cohort" | "hmcs" | "cna" => {
            "it must know its threads and their CPUs beforehand, and a program's come, go and move"
        }
        "lwlock" => "each of its threads needs a semaphore and a place in a table, as a PostgreSQL backend has",
        "clh" => "its nodes pass from thread to thread, and every mutex would need one that outlives it",
        "malthusian" => "its passive list and its padding are not made to lie in a mutex",
        "reciprocating" => "it has no form that is taken and released by separate calls",
        _ => "it is Rust library code, which allocates or keeps thread-local state, and so cannot run inside any program's lock",
    })
}
