//! Arm's atomic instructions of version 8.1 (LSE), inline.
//!
//! The compiler assumes no more than version 8.0, and so makes each update a call to a function that
//! picks the instructions. A server that is built for its host pays for no such call.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

/// Whether the processor has the instructions.
#[inline(always)]
pub fn is_present() -> bool {
    std::arch::is_aarch64_feature_detected!("lse")
}

/// An integer that the instructions can update. Each method does as std's of that name does.
///
/// To call one, [`is_present`] must be true, and `word` must be aligned and live.
pub trait Lse: Sized {
    unsafe fn swap(word: *mut Self, value: Self, order: Ordering) -> Self;
    unsafe fn fetch_add(word: *mut Self, value: Self, order: Ordering) -> Self;
    unsafe fn fetch_sub(word: *mut Self, value: Self, order: Ordering) -> Self;
    unsafe fn fetch_or(word: *mut Self, value: Self, order: Ordering) -> Self;
    unsafe fn fetch_and(word: *mut Self, value: Self, order: Ordering) -> Self;
    unsafe fn compare_exchange(
        word: *mut Self,
        current: Self,
        new: Self,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Self, Self>;
}

/// Runs the instruction `$stem` in the form for `$order`. The rest is its size, operands and registers.
macro_rules! instruction {
    ($order:expr, $stem:literal, $($rest:tt)*) => {
        match $order {
            Relaxed => instruction!(@as $stem, "", $($rest)*),
            Acquire => instruction!(@as $stem, "a", $($rest)*),
            Release => instruction!(@as $stem, "l", $($rest)*),
            _ => instruction!(@as $stem, "al", $($rest)*),
        }
    };
    (@as $stem:literal, $form:literal, $size:literal, $register:literal, $($operands:tt)*) => {
        std::arch::asm!(
            ".arch_extension lse",
            concat!($stem, $form, $size, " {0:", $register, "}, {1:", $register, "}, [{2}]"),
            $($operands)*,
            options(nostack, preserves_flags),
        )
    };
}

macro_rules! lse {
    ($($int:ty: $size:literal, $register:literal;)*) => {$(
        impl Lse for $int {
            lse!(@update swap, "swp", |value| value, $size, $register);
            lse!(@update fetch_add, "ldadd", |value| value, $size, $register);
            lse!(@update fetch_sub, "ldadd", <$int>::wrapping_neg, $size, $register);
            lse!(@update fetch_or, "ldset", |value| value, $size, $register);
            lse!(@update fetch_and, "ldclr", |value: $int| !value, $size, $register);

            #[inline(always)]
            unsafe fn compare_exchange(
                word: *mut Self,
                current: Self,
                new: Self,
                success: Ordering,
                failure: Ordering,
            ) -> Result<Self, Self> {
                let order = if failure == Relaxed || failure == success { success } else { AcqRel };
                let mut old = current;
                // SAFETY: by the caller's promise.
                unsafe {
                    instruction!(order, "cas", $size, $register, inout(reg) old, in(reg) new, in(reg) word)
                };
                if old == current { Ok(old) } else { Err(old) }
            }
        }
    )*};
    (@update $method:ident, $stem:literal, $operand:expr, $size:literal, $register:literal) => {
        #[inline(always)]
        unsafe fn $method(word: *mut Self, value: Self, order: Ordering) -> Self {
            let (operand, old): (fn(Self) -> Self, Self);
            operand = $operand;
            // SAFETY: by the caller's promise.
            unsafe {
                instruction!(order, $stem, $size, $register, in(reg) operand(value), out(reg) old, in(reg) word)
            };
            old
        }
    };
}

lse! {
    u8: "b", "w";
    u16: "h", "w";
    u32: "", "w";
    u64: "", "x";
}
