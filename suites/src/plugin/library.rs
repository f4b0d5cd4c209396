//! A user's shared library, once a round's process has loaded it.

use contend_locks::memory::Context;
use contend_results::fingerprint;
use contend_round::{PluginFile, give_up};
use std::error::Error;

/// The most memory that a plugin may ask for, for one lock, node, counter, protocol or section.
const MOST_BYTES: usize = 64 << 20;

/// A library that stays loaded until the process ends.
#[derive(Clone, Copy)]
pub(super) struct Library(&'static libloading::Library);

impl Library {
    /// # Safety
    /// The library must keep to `contend.h`. If it does not, only this round's process suffers.
    pub unsafe fn load(plugin: &PluginFile) -> Self {
        let unchanged = std::fs::read(&plugin.path)
            .is_ok_and(|bytes| fingerprint(&bytes) == plugin.fingerprint);
        if !unchanged {
            give_up("the library changed during the run");
        }
        // SAFETY: by the caller's promise.
        match unsafe { libloading::Library::new(&plugin.path) } {
            Ok(library) => Library(Box::leak(Box::new(library))),
            // The source is the loader's own message, such as "undefined symbol: x".
            Err(error) => give_up(&format!("cannot load it: {}", error.source().unwrap_or(&error))),
        }
    }

    /// The library of the contender that `context` is for.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub unsafe fn of(context: &Context) -> Self {
        // SAFETY: by the caller's promise.
        unsafe { Self::load(context.plugin().expect("a plugin has its library")) }
    }

    /// The function called `name`, if the library has it.
    ///
    /// # Safety
    /// `F` must be the type that `contend.h` gives that function.
    pub unsafe fn optional<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: by the caller's promise; and the library is never unloaded.
        unsafe { self.0.get::<F>(name) }.ok().map(|function| *function)
    }

    /// The function called `name`, which inspection found.
    ///
    /// # Safety
    /// As for [`Self::optional`].
    pub unsafe fn required<F: Copy>(self, name: &str) -> F {
        // SAFETY: by the caller's promise.
        unsafe { self.optional(name) }.expect("it was inspected")
    }
}

/// The `bytes` that a plugin has asked for, if they are within the limit.
pub(super) fn within_limit(bytes: usize) -> usize {
    if bytes > MOST_BYTES {
        give_up("a plugin may ask for at most 64 MiB in one piece");
    }
    bytes
}
