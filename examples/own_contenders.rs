//! contend with a reader-writer lock, a counter and a commit protocol of your own:
//! `cargo run --release --example own_contenders -- run rwlock counter commit --threads max`

use contend::{Log, Program};
use crossbeam::utils::CachePadded;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

/// A reader-writer lock with a turnstile, at which a waiting writer holds up new readers.
#[derive(Default)]
struct Turnstile {
    turnstile: Mutex<()>,
    lock: RwLock<()>,
}

impl contend::RwLock for Turnstile {
    fn read<R>(&self, section: impl FnOnce() -> R) -> R {
        drop(self.turnstile.lock());
        let _guard = self.lock.read();
        section()
    }

    fn write<R>(&self, section: impl FnOnce() -> R) -> R {
        let _guards = (self.turnstile.lock(), self.lock.write());
        section()
    }
}

/// A counter with a word for each two threads.
struct Paired(Vec<CachePadded<AtomicU64>>);

// Relaxed throughout: the count publishes no other data.
impl contend::Counter for Paired {
    fn new(threads: usize) -> Self {
        Paired((0..threads.div_ceil(2)).map(|_| CachePadded::default()).collect())
    }

    fn increment(&self, thread: usize) {
        self.0[thread / 2].fetch_add(1, Relaxed);
    }

    fn read(&self) -> u64 {
        self.0.iter().map(|word| word.load(Relaxed)).sum()
    }
}

/// A protocol in which the holder of a mutex flushes all that has been appended. The mutex guards
/// how far the log is durable.
struct Piggyback(Mutex<u64>);

impl contend::Commit for Piggyback {
    fn new(_threads: usize) -> Self {
        Piggyback(Mutex::new(0))
    }

    fn commit(&self, _thread: usize, log: &Log) -> u64 {
        let position = log.append();
        let mut durable = self.0.lock().expect("a panic ends the round");
        if *durable < position {
            *durable = log.end();
            log.flush(*durable);
        }
        position
    }
}

fn main() -> std::process::ExitCode {
    Program::new()
        .rwlock::<Turnstile>("turnstile")
        .counter::<Paired>("paired")
        .commit::<Piggyback>("piggyback")
        .main()
}
