//! Names the places and stacks that the recorder has noted.

use super::layout::{MODULE_SHIFT, until_nul};
use super::memory::SharedMemory;
use crate::inspect::image::{Image, Place};
use std::collections::hash_map::{Entry, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

/// The files and the stacks that have been looked up so far.
#[derive(Default)]
pub struct Places {
    images: HashMap<usize, Image>,
    callers: HashMap<usize, Place>,
}

/// Where a static lock is.
#[derive(Clone)]
pub struct Variable {
    pub place: Place,
    /// The symbol that it lies in, and the place of that symbol's start.
    pub symbol: Option<(Rc<str>, u64)>,
}

/// Whether `place` only takes or makes a lock for its caller, as `port::Mutex::Lock` does.
pub fn is_wrapper(place: &Place) -> bool {
    const CLASSES: [&str; 6] = ["Mutex", "mutex", "Lock", "_lock", "Guard", "CondVar"];
    const FUNCTIONS: [&str; 14] = [
        "mutex_lock",
        "mutex_trylock",
        "mutex_timedlock",
        "mutex_init",
        "spin_lock",
        "spin_init",
        "rwlock_rdlock",
        "rwlock_wrlock",
        "rwlock_init",
        "cond_wait",
        "cond_timedwait",
        "MutexEnter",
        "CRYPTO_THREAD_",
        "PyThread_",
    ];
    let name = place.function.as_deref().unwrap_or_default();
    let class = name.split('<').next().filter(|_| name.contains('<'));
    let class = class.or(name.rsplit_once("::").map(|(class, _)| class)).unwrap_or_default();
    place.is_library()
        || CLASSES.iter().any(|end| class.ends_with(end))
        || FUNCTIONS.iter().any(|part| name.contains(part))
}

impl Places {
    /// The file that has `place`, and the address in it.
    fn image(&mut self, memory: &SharedMemory, place: u64) -> Option<(&Image, u64)> {
        let index = (place >> MODULE_SHIFT) as usize;
        let image = match self.images.entry(index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => {
                let module = memory.module(index)?;
                let path = Path::new(OsStr::from_bytes(until_nul(&module.path)));
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let file = path.is_file().then(|| std::fs::File::open(path).ok()).flatten();
                free.insert(Image::new(name.into(), file))
            }
        };
        Some((image, place & ((1 << MODULE_SHIFT) - 1)))
    }

    /// The functions at `place`, of which all but the last were inlined.
    fn frames(&mut self, memory: &SharedMemory, place: u64) -> Option<Vec<Place>> {
        let (image, address) = self.image(memory, place)?;
        Some(
            image
                .frames(address)
                .into_iter()
                .map(|frame| Place { address: Some(address), ..frame })
                .collect(),
        )
    }

    /// The variable at `place`, unless that is 0.
    pub fn variable(&mut self, memory: &SharedMemory, place: u64) -> Option<Variable> {
        let (image, address) = self.image(memory, place)?;
        let symbol = image.symbol_at(address).map(|(name, start)| (name, place - address + start));
        Some(Variable { place: Place { address: Some(address), ..image.place(address) }, symbol })
    }

    /// The innermost frame of the stack at `index` that is not a lock's wrapper.
    pub fn caller(&mut self, memory: &SharedMemory, index: usize) -> Option<Place> {
        if !self.callers.contains_key(&index) {
            let frames = memory.stack(index)?.frames;
            let mut places =
                frames.into_iter().map_while(|frame| self.frames(memory, frame)).flatten();
            let first = places.next()?;
            let own = is_wrapper(&first).then(|| places.find(|place| !is_wrapper(place))).flatten();
            self.callers.insert(index, own.unwrap_or(first));
        }
        self.callers.get(&index).cloned()
    }

    /// Each file that has been looked into.
    pub fn files(&self) -> impl Iterator<Item = &Image> {
        self.images.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_told_from_functions_that_have_work_of_their_own() {
        let wraps = |name: &str| {
            is_wrapper(&Place {
                image: "a.out".into(),
                function: Some(name.into()),
                ..Place::default()
            })
        };
        let wrappers = [
            "rocksdb::port::Mutex::Lock",
            "my::Guard<a::B>::Guard",
            "uv_mutex_lock",
            "std::mutex::lock",
        ];
        let others = ["item_lock", "use_mutex", "LockManager::Acquire", "Table<a::Mutex>::insert"];
        assert_eq!((wrappers.map(wraps), others.map(wraps)), ([true; 4], [false; 4]));
    }
}
