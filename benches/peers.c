/*
 * Concurrency Kit's locks in a bare loop, for peers.rs to set ours beside.
 *
 *   ck LOCK MILLISECONDS CPU...      prints operations a second, of all threads together
 *
 * As in contend, an operation increments a word on a line of its own under the lock,
 * and only those that end inside a steady window count.
 */
#define _GNU_SOURCE
#include <ck_pflock.h>
#include <ck_spinlock.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART _Alignas(128)

enum { WARMING, OPEN, STOPPED };

static APART atomic_int phase;
static APART volatile unsigned long data;
static APART ck_spinlock_fas_t fas;
static APART ck_spinlock_ticket_t ticket;
static APART ck_spinlock_mcs_t mcs;
static APART ck_spinlock_clh_t *clh;
static APART ck_pflock_t phase_fair;

struct worker {
	APART ck_spinlock_mcs_context_t mcs_node;
	APART ck_spinlock_clh_t clh_node;
	APART ck_spinlock_clh_t *clh_handle;
	unsigned long (*loop)(struct worker *, int);
	unsigned long in_window, in_all;
	pthread_t thread;
};

/* Defines a function that operates for as long as the phase is `current`. */
#define CONTENDER(name, lock, unlock)                                              \
	static unsigned long name(struct worker *worker, int current)                  \
	{                                                                          \
		unsigned long done = 0;                                            \
		(void)worker;                                                        \
		do {                                                               \
			lock;                                                      \
			data = data + 1;                                           \
			unlock;                                                    \
			done++;                                                    \
		} while (atomic_load_explicit(&phase, memory_order_relaxed) == current); \
		return done;                                                       \
	}

CONTENDER(run_ttas, ck_spinlock_fas_lock(&fas), ck_spinlock_fas_unlock(&fas))
CONTENDER(run_ticket, ck_spinlock_ticket_lock(&ticket), ck_spinlock_ticket_unlock(&ticket))
CONTENDER(run_mcs, ck_spinlock_mcs_lock(&mcs, &worker->mcs_node), ck_spinlock_mcs_unlock(&mcs, &worker->mcs_node))
CONTENDER(run_clh, ck_spinlock_clh_lock(&clh, worker->clh_handle), ck_spinlock_clh_unlock(&worker->clh_handle))
CONTENDER(run_phase_fair, ck_pflock_write_lock(&phase_fair), ck_pflock_write_unlock(&phase_fair))

static void *work(void *argument)
{
	struct worker *worker = argument;
	worker->in_all = worker->loop(worker, WARMING);
	worker->in_window = worker->loop(worker, OPEN);
	worker->in_all += worker->in_window;
	return NULL;
}

/* Changes the phase, and returns when that was, in seconds. */
static double enter(int next)
{
	struct timespec now;
	atomic_store(&phase, next);
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char **words)
{
	static const char *const names[] = {"ttas", "ticket", "mcs", "clh", "phase-fair"};
	unsigned long (*const loops[])(struct worker *, int) = {run_ttas, run_ticket, run_mcs, run_clh, run_phase_fair};
	static struct worker workers[3];
	int threads = count - 3, chosen = 0;
	while (count > 1 && chosen < 5 && strcmp(words[1], names[chosen]) != 0)
		chosen++;
	if (threads < 1 || threads > 2 || chosen == 5)
		return 2;

	ck_spinlock_clh_init(&clh, &workers[2].clh_node);
	for (int index = 0; index < threads; index++) {
		struct worker *worker = &workers[index];
		pthread_attr_t pinned;
		cpu_set_t cpus;
		CPU_ZERO(&cpus);
		CPU_SET(atoi(words[3 + index]), &cpus);
		pthread_attr_init(&pinned);
		pthread_attr_setaffinity_np(&pinned, sizeof cpus, &cpus);
		worker->clh_handle = &worker->clh_node;
		worker->loop = loops[chosen];
		if (pthread_create(&worker->thread, &pinned, work, worker) != 0)
			return 1;
	}
	usleep(5000);
	double opened = enter(OPEN);
	usleep(1000 * atoi(words[2]));
	double seconds = enter(STOPPED) - opened;

	unsigned long in_window = 0, in_all = 0;
	for (int index = 0; index < threads; index++) {
		pthread_join(workers[index].thread, NULL);
		in_window += workers[index].in_window;
		in_all += workers[index].in_all;
	}
	printf("%.0f\n", in_window / seconds);
	return in_all == data ? 0 : 1;
}
