//! Tells from a stack which kind of lock a thread is in, and whose lock that is.

use crate::inspect::image::Place;

/// The keys of a profile's `cpu_share`.
pub const KINDS: [&str; 7] = ["spin", "lwlock", "pthread", "rust", "openmp", "kernel", "other"];
/// The kind of a wait that is for no lock.
pub const NO_LOCK: &str = "other";
/// The kind of a blocked wait on a condition variable, which is most often a thread with nothing to do.
pub const CONDITION: &str = "condition";

/// The kind of lock that `function` is a part of, or [`NO_LOCK`].
pub fn of_function(function: Option<&str>) -> &'static str {
    // Without a Rust path, or a compiler's suffix such as `.part.0`.
    let name =
        function.and_then(|name| name.rsplit("::").next()?.split('.').next()).unwrap_or_default();
    let library = [
        "pthread_mutex_",
        "pthread_spin_",
        "pthread_rwlock_",
        "pthread_cond_",
        "lll_lock",
        "lll_mutex",
    ];
    match name {
        "lock_contended" | "read_contended" | "write_contended" | "lock_slow" => "rust",
        "s_lock" | "perform_spin_delay" | "finish_spin_delay" | "spin_delay" | "tas" => "spin",
        _ if name.starts_with("LWLock") => "lwlock",
        _ if library.iter().any(|part| name.contains(part)) => "pthread",
        _ => NO_LOCK,
    }
}

/// Whether `place` is one of the leaves into which a compiler for Arm turns each atomic update.
pub fn is_outline_atomic(place: &Place) -> bool {
    place.function.as_ref().is_some_and(|name| name.starts_with("__aarch64_"))
}

/// The kind of lock that `place` is a part of, or [`NO_LOCK`]. OpenMP's runtime is as a rule stripped,
/// so its locks cannot be told from its barriers.
pub fn kind(place: &Place) -> &'static str {
    match ["libgomp", "libomp"].iter().any(|name| place.image.starts_with(name)) {
        true => "openmp",
        false => of_function(place.function.as_deref()),
    }
}

/// Whether the frame at `index` of `stack` is OpenMP's own business, as when its pool is idle.
fn is_idle_pool(stack: &[Place], index: usize) -> bool {
    kind(&stack[index]) == "openmp"
        && (stack[index..].iter().all(Place::is_library)
            || !stack[..index].iter().all(Place::is_library))
}

/// The kind of lock that a blocked thread at `place` waits for. Some locks have no share of CPU time
/// of their own, and are known only here.
fn kind_of_wait(place: &Place) -> &'static str {
    match place.function.as_deref().unwrap_or_default() {
        "ProcSleep" | "WaitOnLock" | "LockAcquireExtended" | "LockAcquire" => "heavyweight",
        _ => kind(place),
    }
}

/// Whether `place` is one of the functions through which PostgreSQL sleeps, whatever it waits for.
fn is_sleep(place: &Place) -> bool {
    const SLEEPS: [&str; 4] = ["WaitEventSetWait", "WaitLatch", "PGSemaphoreLock", "pg_usleep"];
    place.function.as_ref().is_some_and(|name| SLEEPS.iter().any(|start| name.starts_with(start)))
}

/// The first frame of `stack` after the one at `index` that is neither a lock's nor a library's.
/// Where the stack has none, it is the library's function that took the lock for itself.
fn caller(stack: &[Place], index: usize) -> String {
    let outside = || stack.iter().skip(index).filter(|place| kind_of_wait(place) == NO_LOCK);
    outside()
        .find(|place| !place.is_library() && !is_sleep(place))
        .or(outside().next())
        .or(stack.get(index))
        .map_or("unknown".into(), Place::label)
}

/// The kind of lock in which a running thread has this `stack`, and its caller, if it is in any.
pub fn of_running(stack: &[Place]) -> Option<(&'static str, String)> {
    let index = stack.iter().position(|place| !is_outline_atomic(place))?;
    Some((kind(&stack[index]), caller(stack, index)))
        .filter(|(kind, _)| *kind != NO_LOCK && !is_idle_pool(stack, index))
}

/// What a thread that blocked with this `stack` is waiting for, and who asked for that.
pub fn of_blocked(stack: &[Place]) -> (&'static str, String) {
    /// A lock sleeps through at most so many functions, such as a semaphore's.
    const DEEPEST: usize = 6;
    let is_condition =
        |place: &Place| place.function.as_ref().is_some_and(|name| name.contains("pthread_cond_"));
    let lock = stack.iter().take(DEEPEST).position(|place| kind_of_wait(place) != NO_LOCK);
    match lock.filter(|&index| !is_idle_pool(stack, index)) {
        Some(index) if is_condition(&stack[index]) => (CONDITION, caller(stack, index)),
        Some(index) => (kind_of_wait(&stack[index]), caller(stack, index)),
        None => (NO_LOCK, caller(stack, 0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The stack of these frames, each `image:function`, of which the function may be missing.
    fn stack(frames: &str) -> Vec<Place> {
        let place = |frame: &str| {
            let (image, function) = frame.split_once(':').unwrap();
            let function = Some(function).filter(|name| !name.is_empty()).map(Into::into);
            Place { image: image.into(), function, address: Some(0x1a2b), source: None }
        };
        frames.split(' ').map(place).collect()
    }

    #[test]
    fn functions_are_sorted_by_whole_names() {
        let names = [
            "s_lock",
            "a::SpinLock<M>::s_lock",
            "tasks_lock",
            "LWLockAttemptLock.isra.0",
            "__GI___lll_lock_wait",
            "pthread_create",
        ];
        assert_eq!(
            names.map(|name| of_function(Some(name))),
            ["spin", "spin", "other", "lwlock", "pthread", "other"]
        );
    }

    #[test]
    fn a_wait_belongs_to_the_lock_above_its_sleep() {
        for (frames, kind, caller) in [
            (
                "libc.so.6: libc.so.6:pthread_mutex_lock app:std::mutex::lock app:Table::insert",
                "pthread",
                "Table::insert",
            ),
            (
                "libc.so.6: postgres:PGSemaphoreLock postgres:LWLockAcquire postgres:XLogFlush",
                "lwlock",
                "XLogFlush",
            ),
            (
                "libc.so.6:select postgres:pg_usleep postgres:perform_spin_delay postgres:s_lock postgres:",
                "spin",
                "postgres+0x1a2b",
            ),
            (
                "libc.so.6: postgres:WaitEventSetWait postgres:WaitLatch postgres:ProcSleep postgres:LockAcquireExtended postgres:LockRelationOid",
                "heavyweight",
                "LockRelationOid",
            ),
            ("libc.so.6: postgres:WaitEventSetWait postgres:secure_read", "other", "secure_read"),
            (
                "libc.so.6:syscall app:<std::sys::Mutex>::lock_contended app:app::flush",
                "rust",
                "app::flush",
            ),
            ("libc.so.6: libc.so.6:pthread_cond_wait app:idle", "condition", "idle"),
            (
                "libc.so.6:clock_nanosleep libc.so.6:nanosleep app:write_journal",
                "other",
                "write_journal",
            ),
        ] {
            assert_eq!(of_blocked(&stack(frames)), (kind, caller.into()));
        }
    }

    #[test]
    fn rust_and_openmp_spin_in_locks_but_an_idle_pool_does_not() {
        let found = [
            "app:std::sys::Mutex::lock_contended app:update",
            "libgomp.so.1: app:tally libgomp.so.1:",
            "libgomp.so.1: libc.so.6:",
        ];
        assert_eq!(
            found.map(|frames| of_running(&stack(frames))),
            [Some(("rust", "update".into())), Some(("openmp", "tally".into())), None]
        );
    }

    #[test]
    fn an_outline_atomic_belongs_to_its_caller() {
        let in_lock =
            stack("postgres:__aarch64_cas4_acq_rel postgres:LWLockAcquire postgres:XLogFlush");
        assert_eq!(of_running(&in_lock), Some(("lwlock", "XLogFlush".into())));
        assert_eq!(of_running(&stack("app:__aarch64_ldadd8_relax app:count")), None);
    }
}
