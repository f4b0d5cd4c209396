/*
 * The library that `contend record` preloads. It stands in for the C library's lock functions, calls
 * them, and notes what they did in memory that it shares with contend.
 *
 * It takes no lock and calls no allocator, so it works under an allocator that locks. An acquisition
 * that is not timed writes only to cache lines of its own thread's.
 */
#define _GNU_SOURCE
#include "process_calls.h"
#include "timing.h"
#include "waits.h"

static void attach(void)
{
	if (getenv("CONTEND_RECORDING") && pthread_key_create(&thread_key, end_thread) == 0)
		attach_recording();
}

static void note_deep_binding(void)
{
	if (shared)
		ADD(shared->header.deep_bindings, 1);
}

/* ---- Taking and releasing any lock ---- */

INLINE bool is_recorded(void)
{
	return LIKELY(shared && !self.busy);
}

INLINE bool is_held(int result)
{
	return LIKELY(result == 0) || result == EOWNERDEAD;
}

/* The calling thread, if it has a seat and is not in the recorder. */
INLINE struct thread *recorded_thread(void)
{
	return LIKELY(!self.busy) ? self.thread : NULL;
}

/* Takes back the count and the grant of a request for `lock` that came to no new hold, and had this `result`. */
RARE void uncount(struct tally *tally, const void *lock, uint16_t flags, int result)
{
	take_grant(self.thread, lock);
	tally->acquisitions--;
	tally->reads -= flags & READ;
	tally->failures += result == EBUSY || result == ETIMEDOUT;
}

enum { IS_FREE = -1 };

/*
 * Stands in for trying a `lock` first, where that would be noticed. A sanitizer takes a try for no risk of
 * deadlock, and trying a special mutex has effects of its own, on a dead owner or on the thread's priority.
 */
RARE int look(const void *lock, enum kind kind, uint16_t flags)
{
	return seems_held(lock, kind, flags & READ) ? EBUSY : IS_FREE;
}

/* Counts a request in `tally`, and sets `result` to that of `call`. `ACQUIRE` has the rest. */
#define TAKE(wanted, flags, attempt, call) \
	count(tally, flags); \
	struct grant *grant = push_grant(self.thread, (wanted).address, tally, flags); \
	int result = attempt; \
	bool has_waited = result > 0; \
	if (has_waited) { \
		uint64_t began_ns = begin_wait(tally, (wanted).address, flags); \
		result = call; \
		end_wait(tally, began_ns, is_held(result), result == ETIMEDOUT); \
		renew_grant(self.thread, grant); \
	} else if (result) { \
		result = call; \
	}

/*
 * Returns the result of `call`, which takes the lock that is `wanted` in the `mode` READ or 0. If the call `may_wait`, then
 * `try_call` first takes the lock and gives 0, or else gives an error number.
 *
 * The request is counted beforehand, since any work under a contended lock slows all its threads.
 */
#define ACQUIRE(wanted, mode, may_wait, try_call, call) \
	do { \
		struct thread *thread = recorded_thread(); \
		struct tally *tally = thread ? counting_tally(thread, (wanted).address, (wanted).kind) : NULL; \
		if (LIKELY(tally)) { \
			TAKE(wanted, mode, (may_wait) ? try_call : IS_FREE, call) \
			if (UNLIKELY(result)) \
				uncount(tally, (wanted).address, mode, result); \
			return result; \
		} \
		START(); \
		struct request request; \
		if (!is_recorded() || !(tally = ask(&request, wanted, mode))) \
			return call; \
		bool is_special = request.use.is_special; \
		TAKE(wanted, mode, \
		     !(may_wait) ? IS_FREE : is_wrapped || is_special ? look((wanted).address, (wanted).kind, mode) : try_call, call) \
		request.sample.flags |= has_waited ? WAITED : 0; \
		if (!is_held(result) || (is_special && is_nested((wanted).address))) \
			uncount(tally, (wanted).address, mode, result); \
		else if (request.is_timed) \
			begin_hold(&request, grant); \
		return result; \
	} while (0)

/* Defines a function that returns the result of `call`, which releases its `lock` unless that `stays_held`. */
#define RELEASE(name, type, stays_held, call) \
	RARE int slowly_##name(type *lock) \
	{ \
		START(); \
		if (!recorded_thread() || (stays_held)) \
			return call; \
		struct release release = begin_release((const void *)lock); \
		int result = call; \
		if (release.held) \
			end_release(release); \
		return result; \
	} \
	EXPORT int name(type *lock) \
	{ \
		struct thread *thread = recorded_thread(); \
		return thread && !(stays_held) && pop_short_grant(thread, (const void *)lock) ? call : slowly_##name(lock); \
	}

/* Ends the hold of a lock whose release is not ours to time. */
INLINE void end_hold(const void *lock)
{
	struct thread *thread = recorded_thread();
	if (!thread || pop_short_grant(thread, lock))
		return;
	struct release release = begin_release(lock);
	if (release.held)
		end_release(release);
}

/* Forgets a lock if the `result` of destroying it says that it is gone. */
static int forget_if(int result, const void *address, enum kind kind)
{
	if (result == 0)
		forget(address, kind);
	return result;
}

/* ---- Mutexes ---- */

#define MUTEX_LOCK(mutex) ((struct lock){.address = mutex, .kind = MUTEX, .caller = CALLER})

EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
	if (UNLIKELY(stage != STARTED) && !start())
		return memset(mutex, 0, sizeof *mutex), 0;
	note_made(MUTEX_LOCK(mutex));
	return real.mutex_init(mutex, attributes);
}

EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	START();
	return forget_if(real.mutex_destroy(mutex), mutex, MUTEX);
}

RARE int lock_slowly(pthread_mutex_t *mutex, const void *caller)
{
	ACQUIRE(((struct lock){.address = mutex, .kind = MUTEX, .caller = caller}), 0, true, real.mutex_trylock(mutex), real.mutex_lock(mutex));
}

/* Goes on from a counted request that found `mutex` held. */
RARE int wait_for(pthread_mutex_t *mutex, struct tally *tally)
{
	uint64_t began_ns = begin_wait(tally, mutex, 0);
	int result = real.mutex_lock(mutex);
	end_wait(tally, began_ns, is_held(result), false);
	renew_grant(self.thread, &self.thread->grants[(self.thread->depth - 1) % MOST_HELD]);
	if (UNLIKELY(result))
		uncount(tally, mutex, 0, result);
	return result;
}

/* Some programs make ten million of these calls a second, so the usual case is apart, and saves few registers. */
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	struct thread *thread = recorded_thread();
	struct tally *tally = LIKELY(thread) ? counting_tally(thread, mutex, MUTEX) : NULL;
	if (UNLIKELY(!tally))
		return lock_slowly(mutex, CALLER);
	count(tally, 0);
	push_grant(thread, mutex, tally, 0);
	return LIKELY(real.mutex_trylock(mutex) == 0) ? 0 : wait_for(mutex, tally);
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, false, 0, real.mutex_trylock(mutex));
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, true, real.mutex_trylock(mutex), real.mutex_timedlock(mutex, time));
}

int mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, is_valid(clock, time), real.mutex_trylock(mutex),
		real.mutex_clocklock(mutex, clock, time));
}
EXPORT_VERSIONS(mutex_clocklock)

RELEASE(pthread_mutex_unlock, pthread_mutex_t, is_nested(lock), real.mutex_unlock(lock))

/* ---- Condition variables: a wait ends one hold, and its return begins another ---- */

static int reacquired(struct lock lock, int result)
{
	if (is_recorded() && (result == 0 || result == ETIMEDOUT || result == EOWNERDEAD)) {
		struct request request;
		ask(&request, lock, 0);
		grant(&request, lock.address);
	}
	return result;
}

#define WAIT_IN(call) \
	START(); \
	end_hold(mutex); \
	return reacquired(MUTEX_LOCK(mutex), call)
#define WAIT(function) WAIT_IN(function(condition, mutex))
#define TIMED_WAIT(function) WAIT_IN(function(condition, mutex, time))

EXPORT_CONDITION(wait, (pthread_cond_t *condition, pthread_mutex_t *mutex), WAIT)
EXPORT_CONDITION(timedwait, (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *time), TIMED_WAIT)

int cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	WAIT_IN(real.cond_clockwait(condition, mutex, clock, time));
}
EXPORT_VERSIONS(cond_clockwait)

/* ---- Spinlocks ---- */

#define SPIN_LOCK(spin) ((struct lock){.address = (const void *)spin, .kind = SPIN, .caller = CALLER})

EXPORT int pthread_spin_init(pthread_spinlock_t *spin, int sharing)
{
	START();
	struct lock lock = SPIN_LOCK(spin);
	lock.between_processes = sharing == PTHREAD_PROCESS_SHARED;
	note_made(lock);
	return real.spin_init(spin, sharing);
}

EXPORT int pthread_spin_destroy(pthread_spinlock_t *spin)
{
	START();
	return forget_if(real.spin_destroy(spin), (const void *)spin, SPIN);
}

EXPORT int pthread_spin_lock(pthread_spinlock_t *spin)
{
	ACQUIRE(SPIN_LOCK(spin), 0, true, real.spin_trylock(spin), real.spin_lock(spin));
}

EXPORT int pthread_spin_trylock(pthread_spinlock_t *spin)
{
	ACQUIRE(SPIN_LOCK(spin), 0, false, 0, real.spin_trylock(spin));
}

RELEASE(pthread_spin_unlock, pthread_spinlock_t, false, real.spin_unlock(lock))

/* ---- Reader-writer locks ---- */

#define RW_LOCK(rwlock) ((struct lock){.address = rwlock, .kind = RWLOCK, .caller = CALLER})

EXPORT int pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attributes)
{
	START();
	note_made(RW_LOCK(rwlock));
	return real.rwlock_init(rwlock, attributes);
}

EXPORT int pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
	START();
	return forget_if(real.rwlock_destroy(rwlock), rwlock, RWLOCK);
}

/* Defines the four ways to take a reader-writer lock in the mode `rd` or `wr`. */
#define RWLOCK_MODE(mode, flags) \
	EXPORT int pthread_rwlock_##mode##lock(pthread_rwlock_t *rwlock) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, true, real.rwlock_try##mode##lock(rwlock), real.rwlock_##mode##lock(rwlock)); \
	} \
	EXPORT int pthread_rwlock_try##mode##lock(pthread_rwlock_t *rwlock) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, false, 0, real.rwlock_try##mode##lock(rwlock)); \
	} \
	EXPORT int pthread_rwlock_timed##mode##lock(pthread_rwlock_t *rwlock, const struct timespec *time) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, \
			is_valid(CLOCK_REALTIME, time), real.rwlock_try##mode##lock(rwlock), \
			real.rwlock_timed##mode##lock(rwlock, time)); \
	} \
	int rwlock_clock##mode##lock(pthread_rwlock_t *rwlock, clockid_t clock, const struct timespec *time) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, is_valid(clock, time), real.rwlock_try##mode##lock(rwlock), \
			real.rwlock_clock##mode##lock(rwlock, clock, time)); \
	} \
	EXPORT_VERSIONS(rwlock_clock##mode##lock)

RWLOCK_MODE(rd, READ)
RWLOCK_MODE(wr, 0)

RELEASE(pthread_rwlock_unlock, pthread_rwlock_t, false, real.rwlock_unlock(lock))

/* ---- Marks: `contend_marks.h` finds these by name, so their names and types are fixed ---- */

/* Stands for a marked lock, whose own address may be that of a mutex inside it. It is never read through. */
INLINE const void *key_of_marked(const void *lock)
{
	return (const void *)((uintptr_t)lock ^ (uintptr_t)1 << 47);
}

EXPORT void contend_recorder_asked(const void *lock, const char *name, int is_shared)
{
	if (!is_recorded())
		return;
	const void *key = key_of_marked(lock);
	struct request request = {.use.tally = self.thread ? counting_tally(self.thread, key, MARKED) : NULL, .sample.flags = is_shared ? READ : 0};
	if (UNLIKELY(!request.use.tally) && !ask(&request, (struct lock){key, MARKED, true, CALLER, name ? name : ""}, request.sample.flags))
		return;
	self.thread->marked = request;
	self.thread->marked_lock = key;
	STORE(self.thread->seat->awaited, (uintptr_t)lock);
}

EXPORT void contend_recorder_granted(const void *lock)
{
	struct thread *thread = recorded_thread();
	if (!thread || thread->marked_lock != key_of_marked(lock))
		return;
	thread->marked_lock = NULL;
	STORE(thread->seat->awaited, 0);
	grant(&thread->marked, key_of_marked(lock));
}

EXPORT void contend_recorder_released(const void *lock)
{
	end_hold(key_of_marked(lock));
}

/* ---- The recorder's own cost ---- */

RARE int take_for_calibration(pthread_mutex_t *mutex)
{
	ACQUIRE(((struct lock){mutex, CALIBRATION, false, CALLER, ""}), 0, true, real.mutex_trylock(mutex), real.mutex_lock(mutex));
}

/* A program or a sanitizer may have its own function of the exported name. */
static __typeof__(pthread_mutex_unlock) release_for_calibration __attribute__((alias("pthread_mutex_unlock"), nothrow));

/* The least time that 64 turns of taking and releasing `mutex` take, by these functions. */
static uint64_t time_turns(pthread_mutex_t *mutex, int (*take)(pthread_mutex_t *), int (*release)(pthread_mutex_t *))
{
	uint64_t least_ns = UINT64_MAX;
	for (int trial = 0; trial < 8; trial++) {
		uint64_t began_ns = now_ns();
		for (int turn = 0; turn < 64; turn++)
			take(mutex), release(mutex);
		uint64_t ns = now_ns() - began_ns;
		least_ns = ns < least_ns ? ns : least_ns;
	}
	return least_ns;
}

/* The first program times a lock with no hold and no think. contend takes what that reads from all others. */
__attribute__((constructor)) static void begin_program(void)
{
	if (!start() || !shared)
		return;
	__register_atfork(NULL, NULL, begin_child, NULL);
	if (ADD(shared->header.programs, 1) > 0)
		return;
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	time_turns(&mutex, take_for_calibration, release_for_calibration);
	struct tally *tally = use_of((struct lock){&mutex, CALIBRATION, false, NULL, ""}).tally;
	if (!tally)
		return;
	tally->countdown = UINT32_MAX;
	uint64_t counted_ns = time_turns(&mutex, take_for_calibration, release_for_calibration);
	uint64_t bare_ns = time_turns(&mutex, real.mutex_trylock, real.mutex_unlock);
	shared->header.counting_ps = counted_ns > bare_ns ? 1000 * (counted_ns - bare_ns) / 64 : 0;
}
