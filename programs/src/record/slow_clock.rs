//! The slow clock, by which a recorded thread notices a long wait or a long hold that it did not time.

use super::layout::{Header, TICK_NS};
use super::memory::{SharedMemory, now_ns};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// Ticks until it is dropped. It has a thread of its own, since reading symbols can take seconds.
pub struct SlowClock {
    _alive: Sender<()>,
}

impl SlowClock {
    pub fn start(memory: &SharedMemory) -> std::io::Result<Self> {
        let header = memory.map_header()?;
        let tick = move || {
            // SAFETY: these two words are mapped and aligned, and everybody uses them as atomics.
            let [tick, previous]: &[AtomicU64; 2] =
                unsafe { &*header.as_ptr().add(offset_of!(Header, ticks_ns)).cast() };
            // Relaxed: each is a time, and a reader that has an older one only misses a tick.
            previous.store(tick.swap(now_ns(), Relaxed), Relaxed);
        };
        tick();
        let (alive, dropped) = channel();
        std::thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(Duration::from_nanos(TICK_NS))
                == Err(RecvTimeoutError::Timeout)
            {
                tick();
            }
        })?;
        Ok(SlowClock { _alive: alive })
    }
}
