/*
 * Three marks that let `contend record` see a lock which is not one of the C library's.
 *
 *   contend_asked(&table->lock, "table_lock");
 *   my_acquire(&table->lock);
 *   contend_granted(&table->lock);
 *   ...
 *   my_release(&table->lock);
 *   contend_released(&table->lock);
 *
 * There is nothing to link, though a glibc older than 2.34 needs -ldl. The program must be linked
 * dynamically. When it is not being recorded, a mark is one load and a branch that is never taken.
 *
 * Locks that have one name are one row of the report, and its first 63 bytes are kept. Locks at one
 * address in several processes are taken to be one lock, in shared memory. A request that fails
 * needs no further mark. Between a request and its grant, a thread marks no other request.
 *
 * A fourth, contend_progress(), tells `contend try` that the program has done one unit of its work.
 *
 * These declarations will not change.
 */
#ifndef CONTEND_MARKS_H
#define CONTEND_MARKS_H

#include <dlfcn.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The recorder's functions, or nulls. Each executable and library has one copy. */
struct contend_marks {
	void (*asked)(const volatile void *lock, const char *name, int is_shared);
	void (*granted)(const volatile void *lock);
	void (*released)(const volatile void *lock);
};
extern struct contend_marks contend_marks;
__attribute__((weak, visibility("hidden"))) struct contend_marks contend_marks;
extern void (*contend_on_progress)(void);
__attribute__((weak, visibility("hidden"))) void (*contend_on_progress)(void);

__attribute__((constructor)) static void contend_find_recorder(void)
{
	if (!contend_marks.asked && getenv("CONTEND_RECORDING")) {
		/* A null handle is RTLD_DEFAULT, which is declared only with _GNU_SOURCE. */
		*(void **)&contend_marks.released = dlsym(NULL, "contend_recorder_released");
		*(void **)&contend_marks.granted = dlsym(NULL, "contend_recorder_granted");
		*(void **)&contend_marks.asked = dlsym(NULL, "contend_recorder_asked");
	}
	if (!contend_on_progress && getenv("CONTEND_TRIAL"))
		*(void **)&contend_on_progress = dlsym(NULL, "contend_trial_progress");
}

#define CONTEND_MARK static __inline__ __attribute__((always_inline, unused)) void

/* Just before the thread asks for `lock`, to have it alone. */
CONTEND_MARK contend_asked(const volatile void *lock, const char *name)
{
	if (__builtin_expect(contend_marks.asked != NULL, 0))
		contend_marks.asked(lock, name, 0);
}

/* In place of contend_asked, where the thread asks as a reader. */
CONTEND_MARK contend_asked_shared(const volatile void *lock, const char *name)
{
	if (__builtin_expect(contend_marks.asked != NULL, 0))
		contend_marks.asked(lock, name, 1);
}

/* Just after the thread has got `lock`. */
CONTEND_MARK contend_granted(const volatile void *lock)
{
	if (__builtin_expect(contend_marks.granted != NULL, 0))
		contend_marks.granted(lock);
}

/* Just after the thread has released `lock`. */
CONTEND_MARK contend_released(const volatile void *lock)
{
	if (__builtin_expect(contend_marks.released != NULL, 0))
		contend_marks.released(lock);
}

/* After each unit of the program's real work, such as a request that it has served. */
CONTEND_MARK contend_progress(void)
{
	if (__builtin_expect(contend_on_progress != NULL, 0))
		contend_on_progress();
}

#ifdef __cplusplus
}
#endif

#endif
