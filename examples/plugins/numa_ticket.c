/*
 * A cohort lock: threads of one NUMA node take turns at a ticket lock of their own, and hand a
 * global lock around among themselves. It shows the node initialiser and the try function.
 *
 * Dice, Marathe and Shavit, "Lock Cohorting", PPoPP 2012.
 */
#include <contend.h>
#include <stdatomic.h>

#define NUMA_NODES 64
#define BATCH 64

struct cohort {
	_Alignas(64) atomic_uint next, serving;
	/* Holds in a row so far; 0 if the cohort does not have the global lock. */
	unsigned holds;
};

struct lock {
	atomic_int global;
	struct cohort cohorts[NUMA_NODES];
};

struct node {
	struct cohort *cohort;
};

size_t contend_lock_size(void) { return sizeof(struct lock); }

size_t contend_node_size(void) { return sizeof(struct node); }

/* Zeroed memory is an unlocked lock. */
void contend_lock_init(void *lock) { (void)lock; }

void contend_node_init(void *lock, void *node, unsigned thread, unsigned numa_node, unsigned threads)
{
	(void)thread, (void)threads;
	((struct node *)node)->cohort = &((struct lock *)lock)->cohorts[numa_node % NUMA_NODES];
}

static int try_global(struct lock *lock)
{
	return !atomic_load_explicit(&lock->global, memory_order_relaxed) &&
	       !atomic_exchange_explicit(&lock->global, 1, memory_order_acquire);
}

static void pass_on(struct cohort *cohort)
{
	unsigned serving = atomic_load_explicit(&cohort->serving, memory_order_relaxed);
	atomic_store_explicit(&cohort->serving, serving + 1, memory_order_release);
}

void contend_lock_acquire(void *lock, void *node)
{
	struct cohort *cohort = ((struct node *)node)->cohort;
	unsigned ticket = atomic_fetch_add_explicit(&cohort->next, 1, memory_order_relaxed);
	while (atomic_load_explicit(&cohort->serving, memory_order_acquire) != ticket)
		;
	while (cohort->holds == 0 && !try_global(lock))
		;
}

int contend_lock_try_acquire(void *lock, void *node)
{
	struct cohort *cohort = ((struct node *)node)->cohort;
	unsigned ticket = atomic_load_explicit(&cohort->serving, memory_order_acquire);
	if (!atomic_compare_exchange_strong(&cohort->next, &ticket, ticket + 1))
		return 0;
	if (try_global(lock))
		return 1;
	pass_on(cohort);
	return 0;
}

void contend_lock_release(void *lock, void *node)
{
	struct cohort *cohort = ((struct node *)node)->cohort;
	unsigned waiting = atomic_load_explicit(&cohort->next, memory_order_relaxed) -
			   atomic_load_explicit(&cohort->serving, memory_order_relaxed) - 1;
	if (waiting == 0 || ++cohort->holds == BATCH) {
		cohort->holds = 0;
		atomic_store_explicit(&((struct lock *)lock)->global, 0, memory_order_release);
	}
	pass_on(cohort);
}
