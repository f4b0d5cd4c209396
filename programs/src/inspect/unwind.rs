//! Finds a sample's callers in its copy of the stack.

use crate::inspect::image::Image;
use framehop::{
    CacheNative, MayAllocateDuringUnwind, Module, UnwindRegsNative, Unwinder as _, UnwinderNative,
};
use std::ops::Range;
use std::sync::Arc;

/// What unwinding has learnt, which serves every process.
pub type Cache = CacheNative<MayAllocateDuringUnwind>;

/// The unwinding tables of one process.
#[derive(Clone, Default)]
pub struct Unwinder {
    tables: UnwinderNative<Arc<[u8]>, MayAllocateDuringUnwind>,
    /// The end of its highest mapping.
    highest: u64,
}

impl Unwinder {
    /// Adds `image`, which is mapped at `addresses`, and `bias` above those that it states.
    pub fn add(&mut self, addresses: Range<u64>, bias: u64, image: &Image) {
        self.highest = self.highest.max(addresses.end);
        self.tables.add_module(Module::new(
            String::new(),
            addresses,
            bias,
            image.unwinding.clone(),
        ));
    }

    /// The address of a thread, and then one in each of its callers. Its `registers` are the frame pointer, the
    /// link register if there is one, the stack pointer and the instruction pointer.
    pub fn addresses(&self, cache: &mut Cache, registers: &[u64], stack: &[u8]) -> Vec<u64> {
        #[cfg(target_arch = "aarch64")]
        let start = registers.first_chunk().map(|&[frame, link, stack, address]| {
            // A signed return address has its signature above the bits that any address uses.
            let mask =
                framehop::aarch64::PtrAuthMask::from_max_known_address(self.highest.max(stack));
            (UnwindRegsNative::new_with_ptr_auth_mask(mask, link, stack, frame), stack, address)
        });
        #[cfg(target_arch = "x86_64")]
        let start = registers.first_chunk().map(|&[frame, stack, address]| {
            (UnwindRegsNative::new(address, stack, frame), stack, address)
        });
        let Some((registers, top, address)) = start else { return Vec::new() };
        let mut read = |address: u64| {
            let rest = stack.get(address.wrapping_sub(top) as usize..);
            rest.and_then(|rest| rest.first_chunk()).map(|&word| u64::from_ne_bytes(word)).ok_or(())
        };
        let mut frames = self.tables.iter_frames(address, registers, cache, &mut read);
        let frames = std::iter::from_fn(|| frames.next().ok()?);
        frames.take(12).map(|frame| frame.address_for_lookup()).collect()
    }
}
