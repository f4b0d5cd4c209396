//! The real machine.

use super::context::Context;
use super::fields::Fields;
#[cfg(target_arch = "aarch64")]
use super::lse::{self, Lse};
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
use super::traits::Subword;
use super::traits::{Atomic, Cell, Memory, Semaphore};
use contend_round::Work;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

/// Real atomics, and the kernel's waits.
pub struct Native;

impl Memory for Native {
    type U8 = NativeWord<AtomicU8>;
    type U32 = NativeWord<AtomicU32>;
    type U64 = NativeWord<AtomicU64>;
    type Cell = NativeCell;
    type Semaphore = PosixSemaphore;

    fn semaphore(context: &Context) -> &'static PosixSemaphore {
        let semaphore =
            context.place("semaphore", PosixSemaphore(UnsafeCell::new(MaybeUninit::uninit())));
        // Shared between processes, as PostgreSQL's are: the kernel takes longer to find those.
        // SAFETY: the memory is ours, and will never move.
        assert_eq!(unsafe { libc::sem_init(semaphore.raw(), 1, 0) }, 0, "no POSIX semaphores");
        semaphore
    }

    #[inline]
    fn sleep(time: Duration) {
        std::thread::sleep(time);
    }

    #[inline(always)]
    fn contended() {
        contend_round::mark_waiting();
    }

    #[inline]
    fn now() -> u64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        EPOCH.elapsed().as_nanos() as u64
    }

    #[inline(always)]
    fn current_cpu() -> usize {
        // SAFETY: takes no arguments and has no preconditions.
        unsafe { libc::sched_getcpu() as usize }
    }

    #[inline(always)]
    fn fence(order: Ordering) {
        std::sync::atomic::fence(order);
    }

    #[inline]
    fn yield_now() {
        Self::contended();
        std::thread::yield_now();
    }

    /// The least of several timings, since an interrupt only ever adds to one.
    #[inline]
    fn pause_ns() -> f64 {
        const PAUSES: u32 = 1000;
        let timing = |_| {
            let start = Instant::now();
            (0..PAUSES).for_each(|_| std::hint::spin_loop());
            start.elapsed().as_nanos() as f64 / f64::from(PAUSES)
        };
        // A turn of any spin takes a nanosecond or so, even where a pause is no instruction at all.
        (0..5).map(timing).fold(f64::INFINITY, f64::min).max(1.0)
    }

    #[inline(always)]
    fn back_off(pauses: u32) {
        pause();
        (1..pauses).for_each(|_| std::hint::spin_loop());
    }

    #[inline(always)]
    fn work(work: Work) {
        work.run();
    }

    #[inline]
    fn futex_wait(word: &Self::U32, expected: u32) {
        Self::contended();
        futex(word, libc::FUTEX_WAIT, expected);
    }

    #[inline]
    fn futex_wake(word: &Self::U32, count: u32) {
        futex(word, libc::FUTEX_WAKE, count.min(i32::MAX as u32));
    }

    #[inline(always)]
    fn pause_while_both(_: (&Self::U32, u32), _: (&Self::U32, u32)) {
        pause();
    }

    /// In assembly, since Rust's atomics may not overlap with other sizes. Both
    /// processors allow it, and Linux relies on that.
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    #[inline(always)]
    fn clear_low_byte(word: &Self::U32) {
        // SAFETY: an atomic releasing store within a live word.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov byte ptr [{}], 0", in(reg) word.0.as_ptr(), options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("stlrb wzr, [{}]", in(reg) word.0.as_ptr(), options(nostack, preserves_flags));
        }
    }

    /// In assembly, as [`Self::clear_low_byte`] is.
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    #[inline(always)]
    fn store_part(word: &Self::U32, part: Subword, value: u16) {
        macro_rules! store {
            ($offset:literal, $x86:literal, $arm:literal) => {{
                let address = word.0.as_ptr().wrapping_byte_add($offset);
                // SAFETY: an aligned, and so atomic, store within a live word.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    std::arch::asm!($x86, in(reg) address, in(reg) value, options(nostack, preserves_flags));
                    #[cfg(target_arch = "aarch64")]
                    std::arch::asm!($arm, in(reg) address, in(reg) value, options(nostack, preserves_flags));
                }
            }};
        }
        match part {
            Subword::LowByte => store!(0, "mov [{0}], {1:l}", "strb {1:w}, [{0}]"),
            Subword::SecondByte => store!(1, "mov [{0}], {1:l}", "strb {1:w}, [{0}]"),
            Subword::LowHalf => store!(0, "mov [{0}], {1:x}", "strh {1:w}, [{0}]"),
            Subword::HighHalf => store!(2, "mov [{0}], {1:x}", "strh {1:w}, [{0}]"),
        }
    }

    /// In assembly, as [`Self::clear_low_byte`] is.
    #[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_endian = "little")))]
    #[inline(always)]
    fn swap_high_half(word: &Self::U32, value: u16) -> u16 {
        let old: u32;
        let address = word.0.as_ptr().wrapping_byte_add(2);
        #[cfg(target_arch = "aarch64")]
        if lse::is_present() {
            // SAFETY: the processor has the instruction, and the half is within a live word.
            return unsafe { Lse::swap(address.cast::<u16>(), value, Ordering::AcqRel) };
        }
        // SAFETY: an atomic exchange within a live word.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                "xchg [{0}], {1:x}",
                in(reg) address, inout(reg) u32::from(value) => old, options(nostack, preserves_flags),
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(
                "2: ldaxrh {old:w}, [{0}]", "stlxrh {failed:w}, {1:w}, [{0}]", "cbnz {failed:w}, 2b",
                in(reg) address, in(reg) value, old = out(reg) old, failed = out(reg) _,
                options(nostack, preserves_flags),
            );
        }
        old as u16
    }

    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[inline(always)]
    fn prefetch_for_write(word: &Self::U32) {
        // SAFETY: a hint, which changes no register or memory.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetchw [{}]", in(reg) word.0.as_ptr(), options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pstl1strm, [{}]", in(reg) word.0.as_ptr(), options(nostack, preserves_flags));
        }
    }
}

#[inline]
fn futex(word: &NativeWord<AtomicU32>, operation: libc::c_int, value: u32) {
    let no_timeout = std::ptr::null::<libc::timespec>();
    // SAFETY: the word is live. Every error only means that the caller should look again.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            word.0.as_ptr(),
            operation | libc::FUTEX_PRIVATE_FLAG,
            value,
            no_timeout,
        )
    };
}

impl<A> Fields for NativeWord<A> {}
impl Fields for NativeCell {}
impl Fields for PosixSemaphore {}

impl Native {
    /// The atomic instructions that it uses, on a processor that has a choice of them.
    pub fn atomics() -> Option<&'static str> {
        #[cfg(target_arch = "aarch64")]
        return Some(if lse::is_present() { "lse" } else { "ll/sc" });
        #[cfg(not(target_arch = "aarch64"))]
        None
    }

    /// Takes a library's lock, marking the wait if the first `attempt` fails.
    #[inline(always)]
    pub fn try_first<G>(attempt: Option<G>, wait: impl FnOnce() -> G) -> G {
        attempt.unwrap_or_else(|| {
            Self::contended();
            wait()
        })
    }
}

/// One turn of a spin: `PAUSE` on x86, `ISB` on Arm.
#[inline(always)]
fn pause() {
    Native::contended();
    if contend_round::draining() {
        contend_round::give_way();
    }
    std::hint::spin_loop();
}

/// One of std's atomics.
#[repr(transparent)]
pub struct NativeWord<A>(A);

macro_rules! native_atomic {
    ($atomic:ty, $int:ty) => {
        impl Atomic<$int> for NativeWord<$atomic> {
            fn new(value: $int) -> Self {
                NativeWord(<$atomic>::new(value))
            }

            #[inline(always)]
            fn load(&self, order: Ordering) -> $int {
                self.0.load(order)
            }

            #[inline(always)]
            fn store(&self, value: $int, order: Ordering) {
                self.0.store(value, order);
            }

            #[inline(always)]
            fn compare_exchange(&self, current: $int, new: $int, success: Ordering, failure: Ordering) -> Result<$int, $int> {
                #[cfg(target_arch = "aarch64")]
                if lse::is_present() {
                    // SAFETY: the processor has the instruction, and the word is live.
                    return unsafe { Lse::compare_exchange(self.0.as_ptr(), current, new, success, failure) };
                }
                self.0.compare_exchange(current, new, success, failure)
            }

            #[inline(always)]
            fn pause_while(&self, _: $int) {
                pause();
            }

            native_atomic!(@updates $int: swap fetch_add fetch_sub fetch_or fetch_and);
        }
    };
    (@updates $int:ty: $($method:ident)*) => {$(
        #[inline(always)]
        fn $method(&self, value: $int, order: Ordering) -> $int {
            #[cfg(target_arch = "aarch64")]
            if lse::is_present() {
                // SAFETY: the processor has the instruction, and the word is live.
                return unsafe { Lse::$method(self.0.as_ptr(), value, order) };
            }
            self.0.$method(value, order)
        }
    )*};
}

native_atomic!(AtomicU8, u8);
native_atomic!(AtomicU32, u32);
native_atomic!(AtomicU64, u64);

/// Ordinary data.
pub struct NativeCell(AtomicU64);

// Relaxed: these compile to plain loads and stores, and the lock does the ordering.
impl Cell for NativeCell {
    fn new(value: u64) -> Self {
        NativeCell(AtomicU64::new(value))
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }
}

/// An unnamed POSIX semaphore, which is what PostgreSQL sleeps on under Linux.
pub struct PosixSemaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: semaphores exist to be used from several threads.
unsafe impl Sync for PosixSemaphore {}

impl PosixSemaphore {
    #[inline]
    fn raw(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}

impl Semaphore for PosixSemaphore {
    #[inline]
    fn wait(&self) {
        // SAFETY: `Native::semaphore` initialised it. The call fails only when interrupted.
        while unsafe { libc::sem_wait(self.raw()) } != 0 {}
    }

    #[inline]
    fn post(&self) {
        // SAFETY: `Native::semaphore` initialised it.
        unsafe { libc::sem_post(self.raw()) };
    }
}
