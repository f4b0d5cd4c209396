//! [`Memory`] on the modelled machine. Its words are the size of the real ones, and
//! every access is sequentially consistent: orderings are loom's to check.

use super::machine::{self, PAUSE_NS, SYSTEM_CALL_NS, Update};
use contend_locks::memory::context::Context;
use contend_locks::memory::fields::Fields;
use contend_locks::memory::traits::{Atomic, Cell, Memory, Semaphore, Subword};
use contend_round::Work;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// The modelled machine.
pub struct Model;

impl Memory for Model {
    type U8 = ModelWord<u8>;
    type U32 = ModelWord<u32>;
    type U64 = ModelWord<u64>;
    type Cell = ModelWord<u64>;
    type Semaphore = ModelSemaphore;

    fn semaphore(context: &Context) -> &'static ModelSemaphore {
        context.place("semaphore", ModelSemaphore(Atomic::new(0)))
    }

    fn sleep(time: Duration) {
        machine::delay(time.as_nanos() as u64);
    }

    fn now() -> u64 {
        machine::now()
    }

    fn current_cpu() -> usize {
        machine::current_cpu()
    }

    fn fence(order: Ordering) {
        if order == Ordering::SeqCst {
            machine::note(Update::FullFence);
        }
    }

    fn yield_now() {
        machine::delay(SYSTEM_CALL_NS);
    }

    fn pause_ns() -> f64 {
        PAUSE_NS as f64
    }

    fn back_off(pauses: u32) {
        machine::delay(u64::from(pauses) * PAUSE_NS);
    }

    fn work(work: Work) {
        if !work.is_zero() {
            machine::delay(work.steps());
        }
    }

    fn futex_wait(word: &ModelWord<u32>, expected: u32) {
        machine::delay(SYSTEM_CALL_NS);
        if word.read() == expected {
            machine::block(word.address());
        }
    }

    fn futex_wake(word: &ModelWord<u32>, count: u32) {
        machine::wake(word.address(), count);
    }

    fn pause_while_both((first, a): (&ModelWord<u32>, u32), (second, b): (&ModelWord<u32>, u32)) {
        machine::spin(
            &[first.address(), second.address()],
            (first.0.get(), second.0.get()) == (a, b),
        );
    }

    fn clear_low_byte(word: &ModelWord<u32>) {
        Self::store_part(word, Subword::LowByte, 0);
    }

    fn store_part(word: &ModelWord<u32>, part: Subword, value: u16) {
        word.update(|old| part.set_in(old, value).0);
    }

    fn swap_high_half(word: &ModelWord<u32>, value: u16) -> u16 {
        machine::note(Update::Swap);
        let old = word.update(|old| Subword::HighHalf.set_in(old, value).0);
        Subword::HighHalf.set_in(old, value).1
    }

    /// A line that nobody writes stays in every cache, so its reads need no events.
    fn read_fixed(address: usize) {
        if machine::is_written(address) {
            machine::access(address, false);
        }
    }

    fn prefetch_for_write(word: &ModelWord<u32>) {
        word.update(|old| old);
    }
}

/// An atomic, or a word of data.
#[repr(transparent)]
pub struct ModelWord<T>(std::cell::Cell<T>);

// SAFETY: a model's words are made, used and checked on one real thread.
unsafe impl<T> Sync for ModelWord<T> {}

impl<T> Fields for ModelWord<T> {}

impl<T: Copy> ModelWord<T> {
    fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }

    fn read(&self) -> T {
        machine::access(self.address(), false);
        self.0.get()
    }

    /// Applies `change` to the word, and returns the old value.
    fn update(&self, change: impl FnOnce(T) -> T) -> T {
        machine::access(self.address(), true);
        self.0.replace(change(self.0.get()))
    }
}

macro_rules! model_atomic {
    ($($int:ty)*) => {$(
        impl Atomic<$int> for ModelWord<$int> {
            fn new(value: $int) -> Self {
                ModelWord(value.into())
            }

            fn load(&self, _: Ordering) -> $int {
                self.read()
            }

            fn store(&self, value: $int, _: Ordering) {
                self.update(|_| value);
            }

            fn swap(&self, value: $int, _: Ordering) -> $int {
                machine::note(Update::Swap);
                self.update(|_| value)
            }

            /// A compare-and-swap takes the line even if it fails, as on x86.
            fn compare_exchange(&self, current: $int, new: $int, _: Ordering, _: Ordering) -> Result<$int, $int> {
                machine::note(Update::CompareExchange);
                let old = self.update(|old| if old == current { new } else { old });
                if old == current { Ok(old) } else { Err(old) }
            }

            fn fetch_add(&self, value: $int, _: Ordering) -> $int {
                machine::note(Update::Add);
                self.update(|old| old.wrapping_add(value))
            }

            fn fetch_sub(&self, value: $int, _: Ordering) -> $int {
                machine::note(Update::Add);
                self.update(|old| old.wrapping_sub(value))
            }

            fn fetch_or(&self, value: $int, _: Ordering) -> $int {
                machine::note(Update::Or);
                self.update(|old| old | value)
            }

            fn fetch_and(&self, value: $int, _: Ordering) -> $int {
                machine::note(Update::And);
                self.update(|old| old & value)
            }

            fn pause_while(&self, seen: $int) {
                machine::spin(&[self.address()], self.0.get() == seen);
            }

            fn back_off_while<M: Memory>(&self, _: $int, pauses: u32) {
                machine::note_waiting();
                M::back_off(pauses);
            }

            /// The turns must really be taken, or the sleep would never come.
            fn pause_counted(&self, _: $int) {
                machine::delay(PAUSE_NS);
            }
        }
    )*};
}

model_atomic!(u8 u32 u64);

impl Cell for ModelWord<u64> {
    fn new(value: u64) -> Self {
        ModelWord(value.into())
    }

    fn get(&self) -> u64 {
        self.read()
    }

    fn set(&self, value: u64) {
        self.update(|_| value);
    }
}

/// A semaphore: a count, and a futex on it.
pub struct ModelSemaphore(ModelWord<u32>);

impl Fields for ModelSemaphore {}

impl Semaphore for ModelSemaphore {
    fn wait(&self) {
        while self.0.update(|count| count.saturating_sub(1)) == 0 {
            Model::futex_wait(&self.0, 0);
        }
    }

    fn post(&self) {
        self.0.update(|count| count + 1);
        Model::futex_wake(&self.0, 1);
    }
}
