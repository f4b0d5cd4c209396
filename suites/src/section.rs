//! A user's critical section in the suites of locks: its closures, and its data for each lock.

use crate::plugin::SectionPlugin;
use contend_round::{SectionCode, SectionSource, Setup};
use std::alloc::Layout;

/// A section that a program adds: it makes a `T` for each lock, and writes or reads that.
pub struct Closures<T, New, Write> {
    pub new: New,
    pub write: Write,
    pub read: Option<fn(&T, u64)>,
}

impl<T, New, Write> SectionCode for Closures<T, New, Write>
where
    T: Send + Sync,
    New: Fn() -> T + Send + Sync,
    Write: Fn(&mut T, u64) + Send + Sync,
{
    fn layout(&self) -> Layout {
        Layout::new::<T>()
    }

    unsafe fn init(&self, data: *mut u8) {
        // SAFETY: by the caller's promise, the memory fits a `T`.
        unsafe { data.cast::<T>().write((self.new)()) }
    }

    unsafe fn write(&self, data: *mut u8, random: u64) {
        // SAFETY: by the caller's promise, it is a `T` that nothing else is using.
        (self.write)(unsafe { &mut *data.cast() }, random);
    }

    unsafe fn read(&self, data: *const u8, random: u64) {
        if let Some(read) = self.read {
            // SAFETY: by the caller's promise, it is a `T` that nothing is writing.
            read(unsafe { &*data.cast() }, random);
        }
    }
}

/// The code of the section that `setup` has, if it has one. It lasts until the process ends.
pub fn code_of(setup: &Setup) -> Option<&'static dyn SectionCode> {
    Some(match setup.section? {
        SectionSource::Library(library) => Box::leak(Box::new(SectionPlugin::load(library))),
        SectionSource::Linked(code) => &**Box::leak(Box::new(code.clone())),
    })
}

/// A section's code, and one lock's data for it.
pub struct Guarded {
    code: &'static dyn SectionCode,
    data: *mut u8,
}

// SAFETY: the data is made to be shared, and its lock orders every use.
unsafe impl Send for Guarded {}
// SAFETY: as above.
unsafe impl Sync for Guarded {}

impl Guarded {
    /// Places and initialises one lock's data.
    pub fn new(setup: &Setup, code: &'static dyn SectionCode) -> Self {
        let data = setup.allocate("section's data", code.layout(), None).as_ptr();
        // SAFETY: the memory is fresh, fits, and is never freed.
        unsafe {
            data.write_bytes(0, code.layout().size());
            code.init(data);
        }
        Guarded { code, data }
    }

    /// # Safety
    /// The caller must hold the data's lock exclusively.
    #[inline(always)]
    pub unsafe fn write(&self, random: u64) {
        // SAFETY: by the caller's promise.
        unsafe { self.code.write(self.data, random) }
    }

    /// # Safety
    /// The caller must hold the data's lock, in a way that keeps writers out.
    #[inline(always)]
    pub unsafe fn read(&self, random: u64) {
        // SAFETY: by the caller's promise.
        unsafe { self.code.read(self.data, random) }
    }
}
