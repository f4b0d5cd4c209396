/*
 * What the recorder keeps for each thread, and the way from a lock to the thread's tally of it.
 *
 * When a thread ends, the next of its process gets its seat and goes on with its tallies. So a program
 * that starts thousands of short threads has only as many seats as it has threads at one time.
 */
#pragma once

#include "loader.h"

#include <sys/resource.h>

enum { MOST_HELD = 16, MOST_THREADS = 1 << 15, TALLY_BITS = 18 };
_Static_assert(TALLIES == 1 << TALLY_BITS, "a thread's table has the index of a tally in these bits");

/* A lock's group, and the calling thread's tally of that. */
struct use {
	/* Null if no tally was left. */
	struct tally *tally;
	uint32_t group;
	bool between_processes, is_special;
};

/* An acquisition that has been asked for. */
struct request {
	struct use use;
	bool is_timed;
	/* When it asked, and how long the thread had slept by then. */
	uint64_t asked_ns, asleep_ns;
	struct sample sample;
};

/* A timed acquisition that has not been released. */
struct held {
	const void *lock;
	struct tally *tally;
	struct sample sample;
	uint64_t granted_ns, asleep_ns, preempted_ns;
	uint32_t own_ns;
};

/* A thread's time off the CPU and how often it was preempted. Both wrap. */
struct lapses {
	uint32_t off_us, preemptions;
};

/* Any acquisition that has not been released. */
struct grant {
	const void *lock;
	/* The slow clock when it began, or 0 if it is timed. */
	uint64_t tick_ns;
	struct lapses lapses;
	uint32_t group;
	uint16_t flags;
};

/* A thread's time off the CPU, summed over the long intervals that it has timed. */
struct absence {
	struct lapses lapses;
	uint64_t asleep_ns, preempted_ns;
	/* The clock, the thread's CPU time and its voluntary context switches, when last read. */
	uint64_t wall_ns, cpu_ns, sleeps;
};

struct thread {
	/* The slow clock, as it last saw that. */
	uint64_t tick_ns;
	/* Tells it from the earlier threads in its seat. It lies in the bits above a tally's index, and is never 0. */
	uint32_t tenancy;
	/* How many `grants` it has. Beyond MOST_HELD, the oldest are lost. */
	uint32_t depth;
	struct seat *seat;
	struct absence absence;
	struct grant grants[MOST_HELD];
	uint32_t held_count;
	struct held held[MOST_HELD];
	/* How much of its `own_ns` its seat has been told of. */
	uint32_t told_ns;
	bool is_live;
	/* The request that its last mark made, and that one's lock if it has not been granted. */
	const void *marked_lock;
	struct request marked;
	struct rusage usage;
	/* By group, a tally and the tenancy that last used it. */
	uint32_t tallies[GROUPS];
};

static struct thread *threads[MOST_THREADS];
static uint32_t thread_count;
static pthread_key_t thread_key;

/* Takes an item from a pool of `count`. Gives 0 if there is none left. */
static uint32_t take_from_pool(uint64_t *taken, uint32_t count)
{
	uint64_t index = LOAD(*taken) < count ? ADD(*taken, 1) + 1 : count;
	return index < count ? (uint32_t)index : 0;
}

static void tell_own_time(struct thread *thread)
{
	thread->seat->own_ns += self.own_ns - thread->told_ns;
	thread->told_ns = self.own_ns;
}

/* The program's own destructors may lock, so the seat is given up only in the round after theirs. */
static void end_thread(void *argument)
{
	struct thread *thread = argument;
	if (thread != self.thread)
		return;
	if (self.endings++ == 0) {
		pthread_setspecific(thread_key, thread);
		return;
	}
	tell_own_time(thread);
	self.thread = NULL;
	/* Release: its successor goes on from its tallies. */
	__atomic_store_n(&thread->is_live, false, __ATOMIC_RELEASE);
}

static struct thread *vacant_thread(void)
{
	for (uint32_t index = 0; index < LOAD(thread_count) && index < MOST_THREADS; index++) {
		/* Acquire, on both: they pair with adding it, and with end_thread. */
		struct thread *thread = __atomic_load_n(&threads[index], __ATOMIC_ACQUIRE);
		if (thread && !LOAD(thread->is_live) && !__atomic_exchange_n(&thread->is_live, true, __ATOMIC_ACQUIRE))
			return thread;
	}
	uint32_t seat = take_from_pool(&shared->header.seats, SEATS);
	struct thread *thread = seat ? new_pages(sizeof *thread) : NULL;
	if (!thread)
		return NULL;
	thread->seat = &shared->seats[seat];
	thread->is_live = true;
	uint32_t index = ADD(thread_count, 1);
	if (index < MOST_THREADS)
		__atomic_store_n(&threads[index], thread, __ATOMIC_RELEASE);
	return thread;
}

/* Gives the calling thread a seat, unless it is ending or none is left. */
RARE void begin_thread(void)
{
	struct visit visit = enter();
	struct thread *thread = self.endings ? NULL : vacant_thread();
	if (thread) {
		thread->tenancy += 1u << TALLY_BITS;
		thread->tenancy += thread->tenancy ? 0 : 1u << TALLY_BITS;
		thread->depth = thread->held_count = thread->told_ns = 0;
		thread->tick_ns = thread->absence.wall_ns = 0;
		pthread_setspecific(thread_key, thread);
	}
	self.thread = thread;
	self.endings |= !thread;
	leave(visit);
}

/* The child of a fork has one thread, which must not write to its parent's tallies. */
static void begin_child(void)
{
	begin_process();
	for (; thread_count; thread_count--)
		threads[(thread_count - 1) % MOST_THREADS] = NULL;
}

/* The `thread`'s tally of a `lock` that it knows, if this acquisition is only to be counted. */
INLINE struct tally *counting_tally(const struct thread *thread, const void *lock, enum kind kind)
{
	uint32_t value;
	if (kind == MUTEX) {
		value = LOAD(((const pthread_mutex_t *)lock)->__data.__count) ^ STAMPED;
	} else {
		const uint64_t *entry = entry_of(lock, kind);
		value = LIKELY(entry) ? (uint16_t)LOAD(*entry) & ~BETWEEN_PROCESSES : UNUSED;
	}
	uint32_t index = LIKELY(value < GROUPS) ? thread->tallies[value] ^ thread->tenancy : TALLIES;
	if (UNLIKELY(index >= TALLIES))
		return NULL;
	struct tally *tally = &shared->tallies[index];
	bool is_due = !tally->countdown || thread->tick_ns != LOAD(shared->header.tick_ns);
	return UNLIKELY(is_due || (kind != MUTEX && (tally->kind != kind || (is_wrapped && kind != MARKED)))) ? NULL : tally;
}

static struct tally *tally_of(struct thread *thread, uint32_t group, enum kind kind)
{
	uint32_t known = thread->tallies[group], index = known % TALLIES;
	if (!index || shared->tallies[index].group != group) {
		if (!(index = take_from_pool(&shared->header.tallies, TALLIES)))
			return NULL;
		ADD(shared->groups[group].threads, 1);
		shared->tallies[index] = (struct tally){.group = group, .kind = kind, .first_ns = now_ns(),
							.seat = (uint32_t)(thread->seat - shared->seats)};
	}
	thread->tallies[group] = index | thread->tenancy;
	shared->tallies[index].threads += known != thread->tallies[group];
	return &shared->tallies[index];
}

/* Whether the entry with this `value` is that of a freed lock, in whose place `lock` lies. It stamps a new mutex. */
static bool is_of_earlier_lock(uint16_t value, struct lock lock)
{
	const struct group *group = &shared->groups[value % GROUPS];
	bool is_new = false;
	if (lock.kind == MUTEX) {
		pthread_mutex_t *mutex = (pthread_mutex_t *)lock.address;
		/* What lies beneath this library may use a mutex's bytes in its own way. */
		is_new = is_special_kind(LOAD(mutex->__data.__kind)) ? !(value & SPECIAL) : !is_wrapped && stamp(mutex);
	}
	/* Acquire: pairs with publishing the group. */
	if (value & UNUSED || !__atomic_load_n(&group->slot.ready, __ATOMIC_ACQUIRE))
		return false;
	return is_new || (group->kind == ADAPTIVE ? MUTEX : group->kind) != lock.kind;
}

static struct use use_of(struct lock lock)
{
	uint64_t *entry = entry_of(lock.address, lock.kind);
	uint16_t value = entry ? (uint16_t)LOAD(*entry) : UNUSED;
	if (UNLIKELY(is_of_earlier_lock(value, lock))) {
		STORE(*entry, FORGOTTEN);
		entry = NULL;
		value = UNUSED;
	}
	if (UNLIKELY(value & UNUSED))
		value = first_use(lock, entry);
	/* One between processes may lie in a file, and outlast the recording. */
	unsigned first_stamp = 1;
	pthread_mutex_t *mutex = (pthread_mutex_t *)lock.address;
	if (lock.kind == MUTEX && value < GROUPS && !is_wrapped && LOAD(mutex->__data.__count) == first_stamp)
		REPLACE(mutex->__data.__count, first_stamp, STAMPED | value);
	if (UNLIKELY(!self.thread) && !self.endings)
		begin_thread();
	uint32_t joined = LOAD(shared->joined[value % GROUPS]);
	uint32_t group = joined ? joined % GROUPS : value % GROUPS;
	struct tally *tally = self.thread ? tally_of(self.thread, group, lock.kind) : NULL;
	if (tally)
		self.thread->tallies[value % GROUPS] = self.thread->tallies[group];
	return (struct use){tally, group, value & BETWEEN_PROCESSES, value & SPECIAL};
}
