//! Tells which waits on futexes were for locks that the recorder cannot wrap, and names those.

use super::places::is_wrapper;
use crate::inspect::image::{Image, Place};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// A stack, as files and the addresses that they state. It is named only at the end, as that is slow.
pub type Frames = Vec<(Rc<Image>, u64)>;

/// Parts of the names of functions that wait for a lock.
const LOCKING: [&str; 12] = [
    "lll_lock_wait",
    "pthread_mutex_lock",
    "pthread_rwlock_",
    "mtx_lock",
    "lock_contended",
    "read_contended",
    "write_contended",
    "::lock_slow",
    "::lock_exclusive_slow",
    "::lock_shared_slow",
    "gomp_mutex_lock",
    "__kmp_acquire_",
];
/// Whose a lock is, by parts of the names of the library's functions and files. The first that fits stands.
const OWNERS: [(&str, &[&str]); 6] = [
    ("a mutex after a condition wait", &["pthread_cond_"]),
    ("stdio's lock", &["_IO_", "printf", "puts", "putc", "fwrite", "fread", "fflush", "flockfile"]),
    ("malloc's lock", &["alloc", "free", "memalign"]),
    ("an OpenMP lock", &["libgomp", "libomp"]),
    ("a Rust lock", &["_contended", "parking_lot"]),
    ("a C11 mutex", &["mtx_lock"]),
];

/// The waits on futexes that have one stack.
pub struct FutexWait {
    frames: Frames,
    /// Whether each has waited as a mutex does.
    pub is_like_a_mutex: bool,
    /// Whether one thread waited on a futex like that, and another did after it had woken. The counter
    /// of a condition variable may look like a mutex's word, but only once, and an event has one waiter.
    pub recurs: bool,
    /// The indexes of waits that were seen on one of its futexes.
    pub shares_futex_with: BTreeSet<usize>,
}

/// What is said of a lock: whose it is if that is known, which file has it, and who took it.
struct Naming {
    owner: Option<&'static str>,
    image: Rc<str>,
    caller: Option<String>,
}

impl FutexWait {
    pub fn new(frames: Frames) -> Self {
        FutexWait {
            frames,
            is_like_a_mutex: true,
            recurs: false,
            shares_futex_with: BTreeSet::new(),
        }
    }

    /// The lock that it waits for, unless it is no wait for a lock.
    fn naming(&self) -> Option<Naming> {
        let has = |place: &Place, parts: &[&str]| {
            let function = place.function.as_deref().unwrap_or_default();
            parts.iter().any(|part| {
                function.contains(part)
                    || (part.starts_with("lib") && place.image.starts_with(part))
            })
        };
        let places = self.frames.iter().flat_map(|(image, address)| image.frames(*address));
        let places: Vec<_> =
            places.filter(|place| !place.image.starts_with("contend-library")).collect();
        let is_inner =
            |place: &&Place| is_wrapper(place) || has(place, &["parking_lot", "lock_api"]);
        let (inner, outer) = places.split_at(places.iter().take_while(is_inner).count());
        let is_of_openmp =
            self.is_like_a_mutex && inner.iter().any(|place| has(place, &["libgomp"]));
        if !self.recurs && !is_of_openmp && !inner.iter().any(|place| has(place, &LOCKING)) {
            return None;
        }
        let owner = OWNERS.iter().find(|(_, parts)| inner.iter().any(|place| has(place, parts)));
        let caller = outer.first().map(Place::label);
        Some(Naming {
            owner: owner.map(|one| one.0),
            image: inner
                .last()
                .filter(|place| place.function.as_deref() != Some("syscall"))
                .or(outer.first())
                .or(places.first())?
                .image
                .clone(),
            caller,
        })
    }
}

/// The names of the locks among `waits`, each with its time of what was `blocked` in each wait. The longest is first.
pub fn locks(waits: &[FutexWait], blocked_ns: &HashMap<usize, f64>) -> Vec<(String, f64)> {
    let mut found: Vec<_> = blocked_ns
        .iter()
        .filter_map(|(&index, &ns)| Some((index, ns, waits[index].naming()?)))
        .collect();
    found.sort_by(|a, b| b.2.owner.is_some().cmp(&a.2.owner.is_some()).then(b.1.total_cmp(&a.1)));
    // Waits on one futex are one lock, which has the best of their names.
    let (mut locks, mut names) = (HashMap::<String, f64>::new(), Vec::<(usize, String)>::new());
    for (index, ns, Naming { owner, image, caller }) in found {
        let shares = |a: usize, b: usize| waits[a].shares_futex_with.contains(&b);
        let same = names.iter().find(|&&(other, _)| shares(index, other) || shares(other, index));
        let name = same.map(|(_, name)| name.clone()).unwrap_or_else(|| {
            let lock = owner.map_or_else(|| format!("a lock of {image}"), String::from);
            caller.map_or(lock.clone(), |caller| format!("{lock} in {caller}"))
        });
        *locks.entry(name.clone()).or_default() += ns;
        names.push((index, name));
    }
    let mut locks: Vec<_> = locks.into_iter().collect();
    locks.sort_by(|a, b| b.1.total_cmp(&a.1));
    locks
}
