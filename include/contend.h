/*
 * The interface of a contend plugin: a shared library with your own lock.
 *
 *   cc -O2 -shared -fPIC mine.c -o mine.so
 *   contend run mutex --plugin mine.so          adds mutex/mine
 *
 * It is loaded only in the child processes that measure, afresh for each round. A lock
 * that fails to exclude, crashes or hangs is marked, and the others are still measured.
 *
 * Memory for locks and nodes is zeroed, starts on a cache line, shares no line with
 * anything else, and is never moved or freed. Each may be up to 64 MiB. A thread holds one
 * lock at a time, and releases what it acquired, with the same node. Only with
 * `--set layout=inline` does the protected data follow a lock, on the same line if it fits.
 *
 * These declarations will not change.
 */
#ifndef CONTEND_H
#define CONTEND_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These stay visible under -fvisibility=hidden. */
#pragma GCC visibility push(default)

/* The bytes that one lock needs. */
size_t contend_lock_size(void);

/* Called once for each lock, before any thread uses it. */
void contend_lock_init(void *lock);

/* `node` is this thread's own for this lock, and keeps its contents between calls. */
void contend_lock_acquire(void *lock, void *node);
void contend_lock_release(void *lock, void *node);

/* Optional: the bytes that one node needs. Without it, nodes are empty. */
size_t contend_node_size(void);

/* Optional, both or neither: they add the lock to the rwlock suite too. */
void contend_lock_acquire_shared(void *lock, void *node);
void contend_lock_release_shared(void *lock, void *node);

/*
 * Optional: called for each thread's node, one at a time, after contend_lock_init and before
 * any thread uses the lock. `thread` runs from 0 to `threads` - 1. `numa_node` is the kernel's
 * number for the node that the thread is pinned to, or 0 if it has none.
 */
void contend_node_init(void *lock, void *node, unsigned thread, unsigned numa_node, unsigned threads);

/*
 * Optional: take the lock if that needs no wait, and return nonzero if it was taken. They are
 * called only while time is sampled, to tell spinning from acquiring a lock that is free.
 */
int contend_lock_try_acquire(void *lock, void *node);
int contend_lock_try_acquire_shared(void *lock, void *node);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
