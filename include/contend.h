/*
 * The interface of a contend plugin: a shared library with your own lock, counter or commit
 * protocol. It exports the functions of one or more of the parts below.
 *
 *   cc -O2 -shared -fPIC mine.c -o mine.so
 *   contend run mutex --plugin mine.so          adds mutex/mine
 *
 * It is loaded only in the child processes that measure, afresh for each round. A lock
 * that fails to exclude, crashes or hangs is marked, and the others are still measured.
 *
 * Memory that a plugin asks for is zeroed, starts on a cache line, shares no line with
 * anything else, and is never moved or freed. Each piece may be up to 64 MiB. A thread holds one
 * lock at a time, and releases what it acquired, with the same node. Only with
 * `--set layout=inline` does the protected data follow a lock, on the same line if it fits.
 *
 * These declarations will not change.
 */
#ifndef CONTEND_H
#define CONTEND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These stay visible under -fvisibility=hidden. */
#pragma GCC visibility push(default)

/* ---- A lock, for the mutex suite and the entries of pgss ---- */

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

/* ---- A counter, for the counter suite ---- */

/* The bytes that a counter for so many threads needs. */
size_t contend_counter_size(unsigned threads);

/* Called once, before any thread uses it. The count starts at zero. */
void contend_counter_init(void *counter, unsigned threads);

/* Adds one. `thread` is the caller's own number, from 0 to `threads` - 1. */
void contend_counter_increment(void *counter, unsigned thread);

/* Returns the count. Any thread may call it, at any time. */
uint64_t contend_counter_read(void *counter);

/* Optional: the most finished increments that a read may miss. Without it, reads must be exact. */
uint64_t contend_counter_slack(unsigned threads);

/* ---- A commit protocol, for the commit suite ---- */

/* A write-ahead log, whose positions count from 1. Pass each function the log itself. */
struct contend_log {
	/* Adds a commit record, and returns its position. Any thread may, at any time. */
	uint64_t (*append)(const struct contend_log *log);
	/* Returns the position of the last record. */
	uint64_t (*end)(const struct contend_log *log);
	/* Makes every record up to `upto` durable. Only one thread may flush at a time. */
	void (*flush)(const struct contend_log *log, uint64_t upto);
};

/* The bytes that so many threads need to share. */
size_t contend_commit_size(unsigned threads);

/* Called once, before any thread commits. */
void contend_commit_init(void *protocol, unsigned threads);

/*
 * Has one record appended, by any thread, and returns its position once it is durable.
 * `log` is for the calling thread alone, and lasts until this returns.
 */
uint64_t contend_commit(void *protocol, unsigned thread, const struct contend_log *log);

/* ---- A critical section, for --section: every lock of the mutex and rwlock suites guards it ---- */

/*
 * Runs while the lock is held exclusively, perhaps on another thread than the one that asked.
 * Each lock has its own `data`. Keep all state there: under the control `mutex/none`, threads
 * run this at once, each with data of its own. `random` is for choosing a key.
 */
void contend_section_write(void *data, uint64_t random);

/* Optional: runs while the lock is held for reading. */
void contend_section_read(const void *data, uint64_t random);

/* Optional: the bytes of `data`, and what fills them before any thread uses them. */
size_t contend_section_size(void);
void contend_section_init(void *data);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
