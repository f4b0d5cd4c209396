/* What the recorder keeps for a process and for a thread, and the few operations that all of it uses. */
#pragma once

#include "layout.h"

#include <errno.h>
#include <stdbool.h>
#include <time.h>

#define INLINE static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Relaxed: each is a count, or a word that means something by itself. */
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define ADD(word, amount) __atomic_fetch_add(&(word), amount, __ATOMIC_RELAXED)
#define REPLACE(word, seen, value) \
	__atomic_compare_exchange_n(&(word), &(seen), value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)

/* A thread's variables come out of its stack, which may be small. So these are few, and `threads.h` has the rest. */
struct own {
	/* What the recorder keeps for it, once that is needed. */
	struct thread *thread;
	uint64_t random;
	/* The lowest address that is known to be in its stack, or 0. */
	uintptr_t known_stack;
	/* The side stack that it is on, if it is on one. */
	struct side_stack *side;
	/* The kernel's number for it, or 0 until that is needed. */
	uint32_t id;
	/* The time that it has spent in the recorder, which wraps. That is no part of any hold or think. */
	uint32_t own_ns;
	/* Whether it is in the recorder, whose own locking is not recorded. */
	bool busy;
	/* How often it has been told that it is ending. */
	uint8_t endings;
};

/* A preloaded library may use the model that needs no call, and so no allocation. */
static __thread struct own self __attribute__((tls_model("initial-exec")));

/* Null if this process is not being recorded. */
static struct recording *shared;
static uint32_t process_id;

/* The C library's own. Another preloaded library's may take a lock, or tell another time. */
static __typeof__(clock_gettime) *real_clock_gettime;

INLINE uint64_t read_clock(clockid_t clock)
{
	struct timespec time;
	real_clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

INLINE uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* What a thread had when it entered the recorder's slower code. */
struct visit {
	uint64_t began_ns;
	int program_errno;
};

INLINE struct visit enter(void)
{
	struct visit visit = {now_ns(), errno};
	self.busy = true;
	return visit;
}

/* Ends a `visit`, and gives the time. */
INLINE uint64_t leave(struct visit visit)
{
	self.busy = false;
	errno = visit.program_errno;
	uint64_t left_ns = now_ns();
	self.own_ns += (uint32_t)(left_ns - visit.began_ns);
	return left_ns;
}

/* Adds `value` to `hash`, with SplitMix64's finaliser (Steele, Lea and Flood, 2014). */
INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
	uint64_t x = hash + (value + 1) * 0x9E3779B97F4A7C15;
	x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
	x = (x ^ x >> 27) * 0x94D049BB133111EB;
	return x ^ x >> 31;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = hash * 0x100000001B3 + (unsigned char)*text;
	return mix(hash, 0);
}

/*
 * Finds the slot that has `key`, or claims a free one and sets `is_new`. `table` has `count` items
 * of `size` bytes, of which the first `reserved` are not used. Gives 0 if there is no room.
 */
static uint32_t find_slot(void *table, size_t size, uint32_t count, uint32_t reserved, uint64_t key,
			  bool *is_new)
{
	enum { PROBES = 64 };
	key |= (uint64_t)1 << 63;
	*is_new = false;
	for (uint32_t probe = 0; probe < PROBES; probe++) {
		uint32_t index = reserved + (uint32_t)((key + probe) % (count - reserved));
		struct slot *slot = (struct slot *)((char *)table + index * size);
		uint64_t seen = LOAD(slot->key);
		*is_new = !seen && REPLACE(slot->key, seen, key);
		if (*is_new || seen == key)
			return index;
	}
	return 0;
}

static void publish(struct slot *slot)
{
	/* Release: contend reads the contents only after it has seen this. */
	__atomic_store_n(&slot->ready, 1, __ATOMIC_RELEASE);
}
