//! A user's own critical section, which every lock of a suite then guards.

use super::plugin_file::PluginFile;
use std::alloc::Layout;
use std::sync::Arc;

/// The code of a critical section. Each lock has its own data for it.
pub trait SectionCode: Send + Sync {
    /// The size and alignment of one lock's data.
    fn layout(&self) -> Layout;

    /// Initialises one lock's `data`.
    ///
    /// # Safety
    /// `data` must be zeroed, fit [`Self::layout`], and never be moved or freed.
    unsafe fn init(&self, data: *mut u8);

    /// Changes the `data`. `random` differs for each operation.
    ///
    /// # Safety
    /// `data` must be initialised, and nothing else may be using it.
    unsafe fn write(&self, data: *mut u8, random: u64);

    /// Reads the `data`, or does nothing if the section has no read.
    ///
    /// # Safety
    /// `data` must be initialised, and nothing may be writing it.
    unsafe fn read(&self, data: *const u8, random: u64);
}

/// Where the code of a critical section is.
#[derive(Clone)]
pub enum SectionSource {
    /// In a shared library, which only a round's process loads.
    Library(PluginFile),
    /// In this program.
    Linked(Arc<dyn SectionCode>),
}

/// A user's critical section.
#[derive(Clone)]
pub struct Section {
    /// The value of the parameter `section` in results.
    pub name: String,
    /// Where its code is.
    pub source: SectionSource,
    /// Whether it has a read as well as a write.
    pub reads: bool,
}

impl Section {
    /// The library that it is in, if it is in one.
    pub fn library(&self) -> Option<&PluginFile> {
        match &self.source {
            SectionSource::Library(library) => Some(library),
            SectionSource::Linked(_) => None,
        }
    }
}
