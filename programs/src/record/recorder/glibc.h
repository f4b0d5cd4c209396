/* What the recorder reads from inside glibc's locks. Static initialisers make these fields part of its ABI. */
#pragma once

#include "state.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bits of a mutex's kind, from glibc's nptl/pthreadP.h. */
enum { TYPE = 3, ROBUST = 16, INHERITS = 32, PROTECTS = 64, PROCESS_SHARED = 128 };

/* Whether a mutex of this `kind` is recursive, is robust or has a priority protocol. */
INLINE bool is_special_kind(int kind)
{
	return (kind & TYPE) == PTHREAD_MUTEX_RECURSIVE || kind & (ROBUST | INHERITS | PROTECTS);
}

static uint32_t thread_id(void)
{
	if (!self.id)
		self.id = (uint32_t)syscall(SYS_gettid);
	return self.id;
}

INLINE bool is_owner(const pthread_mutex_t *mutex)
{
	return LOAD(mutex->__data.__owner) == (int)thread_id();
}

/* Whether the holder of a recursive `mutex` has it more than once. Only the outermost hold counts. */
INLINE bool is_nested(const pthread_mutex_t *mutex)
{
	return (int)LOAD(mutex->__data.__count) > 1;
}

/*
 * Only a special mutex uses its count, and every initialiser clears it. The recorder stamps the others
 * there, and so can tell a new mutex from the one that was freed at its address with no call. A stamp
 * is 1, and then STAMPED and the mutex's group, which spares looking that up.
 */
#define STAMPED (1u << 31)

/* Stamps a `mutex` that is not special, and tells whether this call was the one to do so. */
INLINE bool stamp(pthread_mutex_t *mutex)
{
	unsigned none = 0;
	return !LOAD(mutex->__data.__count) && REPLACE(mutex->__data.__count, none, 1);
}

/* Whether a lock of this `kind` seems to be held against a request. The bits are from nptl/pthread_rwlock_common.c. */
static inline bool seems_held(const void *lock, enum kind kind, bool is_read)
{
	enum { WRITE_LOCKED = 2, READER_SHIFT = 3 };
	if (kind == RWLOCK) {
		unsigned readers = LOAD(((const pthread_rwlock_t *)lock)->__data.__readers);
		return readers & WRITE_LOCKED || (!is_read && readers >> READER_SHIFT);
	} else if (kind == SPIN) {
#ifdef __x86_64__
		return LOAD(*(const int *)lock) <= 0;
#else
		return LOAD(*(const int *)lock);
#endif
	}
	const pthread_mutex_t *mutex = lock;
	int word = LOAD(mutex->__data.__lock) & (LOAD(mutex->__data.__kind) & PROTECTS ? 3 : FUTEX_TID_MASK);
	return word && !is_owner(mutex);
}
