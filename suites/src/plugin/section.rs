//! A critical section from a shared library.

use super::library::{Library, within_limit};
use super::symbols::{SECTION_INIT, SECTION_READ, SECTION_SIZE, SECTION_WRITE};
use contend_round::{PluginFile, SectionCode};
use std::alloc::Layout;

/// A library's critical section.
pub struct SectionPlugin {
    bytes: usize,
    init: Option<unsafe extern "C" fn(*mut u8)>,
    write: unsafe extern "C" fn(*mut u8, u64),
    read: Option<unsafe extern "C" fn(*const u8, u64)>,
}

impl SectionPlugin {
    /// Loads `library`, in a round's process.
    pub fn load(library: &PluginFile) -> Self {
        // SAFETY: the user vouches for the library, and each function has the type that
        // `contend.h` gives it.
        unsafe {
            let library = Library::load(library);
            let size = library.optional::<unsafe extern "C" fn() -> usize>(SECTION_SIZE);
            SectionPlugin {
                bytes: within_limit(size.map_or(0, |size| size())),
                init: library.optional(SECTION_INIT),
                write: library.required(SECTION_WRITE),
                read: library.optional(SECTION_READ),
            }
        }
    }
}

impl SectionCode for SectionPlugin {
    fn layout(&self) -> Layout {
        Layout::array::<u8>(self.bytes).expect("the size is within its limit")
    }

    unsafe fn init(&self, data: *mut u8) {
        if let Some(init) = self.init {
            // SAFETY: the caller promises what `contend.h` does.
            unsafe { init(data) }
        }
    }

    unsafe fn write(&self, data: *mut u8, random: u64) {
        // SAFETY: as in `init`.
        unsafe { (self.write)(data, random) }
    }

    unsafe fn read(&self, data: *const u8, random: u64) {
        if let Some(read) = self.read {
            // SAFETY: as in `init`.
            unsafe { read(data, random) }
        }
    }
}
