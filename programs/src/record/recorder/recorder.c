/*
 * The library that `contend record` preloads. It stands in for the C library's lock functions, calls
 * them, and notes what they did in memory that it shares with contend.
 *
 * It takes no lock and calls no allocator, so it works under an allocator that locks. An acquisition
 * that is not timed writes only to cache lines of its own thread's.
 */
#define _GNU_SOURCE
#include "loader.h"
#include "timing.h"
#include "waits.h"

#include <linux/futex.h>

static void attach(void)
{
	attach_recording();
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

/* Takes back the count of a request that came to no new hold, and had this `result`. */
RARE void uncount(struct tally *tally, uint16_t flags, int result)
{
	tally->acquisitions--;
	tally->reads -= flags & READ;
	tally->failures += result == EBUSY || result == ETIMEDOUT;
}

/*
 * Returns the result of `call`, which takes the lock that is `wanted`. `attempt` must take it and
 * give 0, or give IS_FREE if the call will not wait, or else an error number. It may use `is_special`.
 *
 * The request is counted beforehand, since any work under a contended lock slows all its threads.
 */
enum { IS_FREE = -1 };
#define ACQUIRE(wanted, flags, attempt, call) \
	do { \
		struct request request; \
		bool is_timed = false, is_special = false; \
		struct tally *tally = counting_tally((wanted).address, (wanted).kind); \
		if (UNLIKELY(!tally)) { \
			START(); \
			if (!is_recorded() || !(tally = ask(&request, wanted, flags))) \
				return call; \
			is_timed = request.is_timed; \
			is_special = request.use.is_special; \
		} \
		count(tally, flags); \
		int result = attempt; \
		if (result > 0) { \
			uint64_t began_ns = begin_wait(tally); \
			result = call; \
			end_wait(tally, began_ns, is_held(result), result == ETIMEDOUT); \
		} else if (result) { \
			result = call; \
		} \
		if (UNLIKELY(!is_held(result) || (is_special && is_nested((wanted).address)))) \
			uncount(tally, flags, result); \
		else if (UNLIKELY(is_timed)) \
			begin_hold(&request, (wanted).address); \
		return result; \
	} while (0)

/* Returns the result of `call`, which releases the lock at `address` unless it `stays_held`. */
#define RELEASE(address, stays_held, call) \
	do { \
		START(); \
		if (LIKELY(!self.held_count)) \
			return call; \
		struct release release = begin_release((const void *)(address)); \
		if (stays_held) \
			return call; \
		int result = call; \
		if (release.held) \
			end_release(release); \
		return result; \
	} while (0)

/* Ends the hold of a lock whose release is not ours to time. */
INLINE void end_hold(const void *lock)
{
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

INLINE int attempt_mutex(pthread_mutex_t *mutex, bool is_special)
{
	int kind = is_special ? LOAD(mutex->__data.__kind) : 0;
	if (LIKELY(!(kind & (ROBUST | INHERITS | PROTECTS))))
		return real.mutex_trylock(mutex);
	/* Trying these has effects of its own, on a dead owner's mutex or on the thread's priority. */
	int word = LOAD(mutex->__data.__lock) & (kind & PROTECTS ? 3 : FUTEX_TID_MASK);
	return word && !is_owner(mutex) ? EBUSY : IS_FREE;
}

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

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, attempt_mutex(mutex, is_special), real.mutex_lock(mutex));
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, IS_FREE, real.mutex_trylock(mutex));
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, attempt_mutex(mutex, is_special), real.mutex_timedlock(mutex, time));
}

int mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	ACQUIRE(MUTEX_LOCK(mutex), 0, is_valid(clock, time) ? attempt_mutex(mutex, is_special) : IS_FREE,
		real.mutex_clocklock(mutex, clock, time));
}
EXPORT_VERSIONS(mutex_clocklock)

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	RELEASE(mutex, is_nested(mutex), real.mutex_unlock(mutex));
}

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

EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	START();
	end_hold(mutex);
	return reacquired(MUTEX_LOCK(mutex), real.cond_wait(condition, mutex));
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *time)
{
	START();
	end_hold(mutex);
	return reacquired(MUTEX_LOCK(mutex), real.cond_timedwait(condition, mutex, time));
}

int cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	START();
	end_hold(mutex);
	return reacquired(MUTEX_LOCK(mutex), real.cond_clockwait(condition, mutex, clock, time));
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
	ACQUIRE(SPIN_LOCK(spin), 0, real.spin_trylock(spin), real.spin_lock(spin));
}

EXPORT int pthread_spin_trylock(pthread_spinlock_t *spin)
{
	ACQUIRE(SPIN_LOCK(spin), 0, IS_FREE, real.spin_trylock(spin));
}

EXPORT int pthread_spin_unlock(pthread_spinlock_t *spin)
{
	RELEASE(spin, false, real.spin_unlock(spin));
}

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
		ACQUIRE(RW_LOCK(rwlock), flags, real.rwlock_try##mode##lock(rwlock), real.rwlock_##mode##lock(rwlock)); \
	} \
	EXPORT int pthread_rwlock_try##mode##lock(pthread_rwlock_t *rwlock) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, IS_FREE, real.rwlock_try##mode##lock(rwlock)); \
	} \
	EXPORT int pthread_rwlock_timed##mode##lock(pthread_rwlock_t *rwlock, const struct timespec *time) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, \
			is_valid(CLOCK_REALTIME, time) ? real.rwlock_try##mode##lock(rwlock) : IS_FREE, \
			real.rwlock_timed##mode##lock(rwlock, time)); \
	} \
	int rwlock_clock##mode##lock(pthread_rwlock_t *rwlock, clockid_t clock, const struct timespec *time) \
	{ \
		ACQUIRE(RW_LOCK(rwlock), flags, is_valid(clock, time) ? real.rwlock_try##mode##lock(rwlock) : IS_FREE, \
			real.rwlock_clock##mode##lock(rwlock, clock, time)); \
	} \
	EXPORT_VERSIONS(rwlock_clock##mode##lock)

RWLOCK_MODE(rd, READ)
RWLOCK_MODE(wr, 0)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
	RELEASE(rwlock, false, real.rwlock_unlock(rwlock));
}

/* ---- Marks: `contend_marks.h` finds these by name, so their names and types are fixed ---- */

/* Stands for a marked lock, whose own address may be that of a mutex inside it. It is never read through. */
INLINE const void *key_of_marked(const void *lock)
{
	return (const void *)((uintptr_t)lock ^ (uintptr_t)1 << 47);
}

/* The request that the thread's last mark made, and its lock if that has not been granted. */
static __thread struct {
	const void *lock;
	struct request request;
} marked __attribute__((tls_model("initial-exec")));

EXPORT void contend_recorder_asked(const void *lock, const char *name, int is_shared)
{
	if (!is_recorded())
		return;
	marked.lock = lock = key_of_marked(lock);
	if (LIKELY(marked.request.use.tally = counting_tally(lock, MARKED))) {
		marked.request.is_timed = false;
		marked.request.sample.flags = is_shared ? READ : 0;
		return;
	}
	ask(&marked.request, (struct lock){lock, MARKED, true, CALLER, name ? name : ""}, is_shared ? READ : 0);
}

EXPORT void contend_recorder_granted(const void *lock)
{
	lock = key_of_marked(lock);
	if (!is_recorded() || marked.lock != lock)
		return;
	marked.lock = NULL;
	grant(&marked.request, lock);
}

EXPORT void contend_recorder_released(const void *lock)
{
	end_hold(key_of_marked(lock));
}

/* ---- The recorder's own cost ---- */

RARE int take_for_calibration(pthread_mutex_t *mutex)
{
	ACQUIRE(((struct lock){mutex, CALIBRATION, false, CALLER, ""}), 0, attempt_mutex(mutex, is_special), real.mutex_lock(mutex));
}

/* The first program times a lock with no hold and no think. contend takes what that reads from all others. */
__attribute__((constructor)) static void begin_program(void)
{
	if (!start() || !shared)
		return;
	__register_atfork(NULL, NULL, begin_process, NULL);
	if (ADD(shared->header.programs, 1) > 0)
		return;
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	for (int turn = 0; turn < 16 * RUN_LENGTH; turn++) {
		take_for_calibration(&mutex);
		pthread_mutex_unlock(&mutex);
	}
}
