/* What the recorder reads from inside glibc's locks. Static initialisers make these fields part of its ABI. */
#pragma once

#include "state.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Bits of a mutex's kind, from glibc's nptl/pthreadP.h. */
enum { TYPE = 3, ROBUST = 16, INHERITS = 32, PROTECTS = 64, PROCESS_SHARED = 128 };

static uint32_t thread_id(void)
{
	if (!self.id)
		self.id = (uint32_t)syscall(SYS_gettid);
	return self.id;
}

static inline bool is_owner(const pthread_mutex_t *mutex)
{
	return LOAD(mutex->__data.__owner) == (int)thread_id();
}

/* Whether the holder of a recursive `mutex` has it more than once. Only the outermost hold counts. */
INLINE bool is_nested(const pthread_mutex_t *mutex)
{
	return LOAD(mutex->__data.__count) > 1;
}
