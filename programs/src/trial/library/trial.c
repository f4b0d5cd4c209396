/*
 * The library that `contend try` preloads. This part stands in for the C library's functions, and has
 * what stable Rust cannot: a caller's address, thread-local variables that never allocate, and
 * versions of symbols. `lib.rs` does the rest.
 */
#define _GNU_SOURCE
#include "../../record/recorder/process_calls.h"

#include <stddef.h>

_Static_assert(offsetof(pthread_mutex_t, __data.__count) == 4 && offsetof(pthread_mutex_t, __data.__kind) == 16 &&
		       offsetof(pthread_mutex_t, __data.__list) == 24 && sizeof(pthread_mutex_t) <= 48,
	       "host_mutex.rs has this layout");

/* `lib.rs` describes these. */
size_t trial_board_size(void);
bool trial_begin(void *board);
void trial_withdraw(void *board);
void trial_after_fork(void **thread);
void trial_end_thread(void **thread);
void *trial_thread(void **thread);
int trial_lock(pthread_mutex_t *mutex, void *thread, const void *caller);
int trial_try_lock(pthread_mutex_t *mutex, void **thread, const void *caller);
int trial_timed_lock(pthread_mutex_t *mutex, void **thread, clockid_t clock, const struct timespec *time);
int trial_unlock(pthread_mutex_t *mutex, void *thread);
bool trial_before_wait(pthread_mutex_t *mutex, void **thread);
void trial_after_wait(pthread_mutex_t *mutex, void **thread);
void trial_progress(void **thread);

/* What `lib.rs` keeps for this thread. */
static __thread void *thread __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_key;
static void *board;
/* Until this is set, no mutex has been changed. */
static bool is_trying;

/* While this thread is in fork, the id of the process that called it. */
static __thread pid_t forking __attribute__((tls_model("initial-exec")));

static void before_fork(void)
{
	forking = getpid();
}

static void after_fork_in_parent(void)
{
	forking = 0;
}

/* A library that registered its handlers before ours unlocks in the child before ours is run, so any call may run this. */
static void begin_child(void)
{
	if (!forking || forking == getpid())
		return;
	forking = 0;
	begin_process();
	trial_after_fork(&thread);
}

static inline bool takes_part(void)
{
	if (UNLIKELY(forking))
		begin_child();
	/* Acquire: pairs with setting it. */
	return LIKELY(__atomic_load_n(&is_trying, __ATOMIC_ACQUIRE));
}

/* ---- What `lib.rs` calls ---- */

struct {
	__typeof__(pthread_mutex_lock) *lock, *try_lock, *unlock;
} trial_own;

int trial_own_timed_lock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	return clock == CLOCK_REALTIME ? real.mutex_timedlock(mutex, time) : real.mutex_clocklock(mutex, clock, time);
}

/* Has trial_end_thread called when the thread ends. */
void trial_watch_thread(void)
{
	pthread_setspecific(thread_key, &thread);
}

/* The recorder's group for `mutex`, or 0 if every mutex is tried. */
uint32_t trial_group(pthread_mutex_t *mutex, const void *caller)
{
	if (!shared)
		return 0;
	if (self.busy)
		return 1 + MUTEX;
	uint64_t *entry = entry_of(mutex, MUTEX);
	uint16_t value = entry ? (uint16_t)LOAD(*entry) : UNUSED;
	if (value & UNUSED)
		value = first_use((struct lock){.address = mutex, .kind = MUTEX, .caller = caller}, entry);
	return value % GROUPS;
}

/* The linker sends std's sleeps here. Unlike the C library's, these keep errno and are no cancellation points. */
int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
	int program_errno = errno;
	syscall(SYS_clock_nanosleep, clock, flags, time, left);
	errno = program_errno;
	return 0;
}

int __wrap_nanosleep(const struct timespec *time, struct timespec *left)
{
	return __wrap_clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
}

/* Only std's backtraces call these, and glibc exports them only from 2.33 on. */
int __wrap_stat64(void)
{
	return -1;
}
int __wrap_fstat64(void) __attribute__((alias("__wrap_stat64")));

/* ---- Starting ---- */

static void attach(void)
{
	board = map_shared("CONTEND_TRIAL", trial_board_size());
	if (board != MAP_FAILED)
		attach_recording();
}

/* Such a library would take a mutex's own lock while a contender guards it. */
static void note_deep_binding(void)
{
	if (board && board != MAP_FAILED)
		trial_withdraw(board);
}

static void end_thread(void *own)
{
	trial_end_thread(own);
}

/* Loading a plugin allocates, so that waits until here. Before it, every mutex is left as it is. */
__attribute__((constructor)) static void begin_program(void)
{
	int program_errno = errno;
	/* A sanitizer would not see a contender, and would report races that are none. */
	if (start() && is_wrapped && board && board != MAP_FAILED)
		trial_withdraw(board);
	else if (board && board != MAP_FAILED && pthread_key_create(&thread_key, end_thread) == 0) {
		trial_own = (__typeof__(trial_own)){real.mutex_lock, real.mutex_trylock, real.mutex_unlock};
		bool has_begun = trial_begin(board) && __register_atfork(before_fork, after_fork_in_parent, begin_child, NULL) == 0;
		/* Release: whoever sees it must see the contenders. */
		__atomic_store_n(&is_trying, has_begun, __ATOMIC_RELEASE);
	}
	errno = program_errno;
}

/* ---- Mutexes ---- */

EXPORT int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
	if (UNLIKELY(stage != STARTED) && !start())
		return memset(mutex, 0, sizeof *mutex), 0;
	note_made((struct lock){.address = mutex, .kind = MUTEX, .caller = CALLER});
	return real.mutex_init(mutex, attributes);
}

EXPORT int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
	START();
	forget(mutex, MUTEX);
	return real.mutex_destroy(mutex);
}

RARE int lock_first(pthread_mutex_t *mutex, const void *caller)
{
	if (takes_part())
		return trial_lock(mutex, trial_thread(&thread), caller);
	START();
	return real.mutex_lock(mutex);
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	return LIKELY(thread && !forking) ? trial_lock(mutex, thread, CALLER) : lock_first(mutex, CALLER);
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	if (takes_part())
		return trial_try_lock(mutex, &thread, CALLER);
	START();
	return real.mutex_trylock(mutex);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
	if (takes_part())
		return trial_timed_lock(mutex, &thread, CLOCK_REALTIME, time);
	START();
	return real.mutex_timedlock(mutex, time);
}

int mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	if (takes_part() && (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC))
		return trial_timed_lock(mutex, &thread, clock, time);
	START();
	return real.mutex_clocklock(mutex, clock, time);
}
EXPORT_VERSIONS(mutex_clocklock)

RARE int unlock_first(pthread_mutex_t *mutex)
{
	if (takes_part())
		return trial_unlock(mutex, trial_thread(&thread));
	START();
	return real.mutex_unlock(mutex);
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	return LIKELY(thread && !forking) ? trial_unlock(mutex, thread) : unlock_first(mutex);
}

/* ---- Condition variables ---- */

/* A wait that began before the trial did may end in it. */
static void after_wait(void *mutex)
{
	if (takes_part())
		trial_after_wait(mutex, &thread);
}

/* Returns the result of `call`. A thread that is cancelled in it must hold the mutex too. */
#define WAIT_IN(call) \
	do { \
		START(); \
		if (takes_part() && !trial_before_wait(mutex, &thread)) \
			return call; \
		int result; \
		pthread_cleanup_push(after_wait, mutex); \
		result = call; \
		pthread_cleanup_pop(1); \
		return result; \
	} while (0)

#define WAIT(function) WAIT_IN(function(condition, mutex))
#define TIMED_WAIT(function) WAIT_IN(function(condition, mutex, time))

EXPORT_CONDITION(wait, (pthread_cond_t *condition, pthread_mutex_t *mutex), WAIT)
EXPORT_CONDITION(timedwait, (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *time), TIMED_WAIT)

int cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
	WAIT_IN(real.cond_clockwait(condition, mutex, clock, time));
}
EXPORT_VERSIONS(cond_clockwait)

/* ---- `contend_marks.h` finds this by name, so its name and type are fixed ---- */

EXPORT void contend_trial_progress(void)
{
	if (takes_part())
		trial_progress(&thread);
}
