/* Programs whose costs have a known cause, chosen by the first argument. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

pthread_mutex_t innocent_mu = PTHREAD_MUTEX_INITIALIZER, slow_mu = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
pthread_barrier_t ready;
int event = 2;
/* The first two have a cache line in common, and the last two do not. */
_Alignas(128) pthread_mutex_t packed[2], spaced[2][16];

static inline __attribute__((always_inline)) void touch(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex); /* The line of the lock. */
	pthread_mutex_unlock(mutex);
}

static void in_threads(long count, void *(*job)(void *))
{
	pthread_t threads[count];
	for (long index = 0; index < count; index++)
		pthread_create(&threads[index], NULL, job, (void *)index);
	for (long index = 0; index < count; index++)
		pthread_join(threads[index], NULL);
}

/* Threads sleep under a lock, so all but one of them wait whatever the host does. */
static void *hold_asleep(void *unused)
{
	for (int turn = 0; turn < 20; turn++) {
		pthread_mutex_lock(&slow_mu);
		usleep(10000);
		syscall(SYS_futex, &event, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
		pthread_mutex_unlock(&slow_mu);
		usleep(100);
	}
	return unused;
}

static void *hold_once(void *unused)
{
	pthread_mutex_lock(&slow_mu);
	usleep(2000);
	pthread_mutex_unlock(&slow_mu);
	return unused;
}

void *write_log(void *unused)
{
	for (int turn = 0; turn < 20; turn++) {
		touch(&innocent_mu);
		flockfile(stdout);
		usleep(10000);
		funlockfile(stdout);
		usleep(100);
	}
	return unused;
}

static void *idle(void *unused)
{
	pthread_mutex_lock(&innocent_mu);
	for (;;)
		pthread_cond_wait(&never, &innocent_mu);
	return unused;
}

/* Waits for work on an event whose sleepers say 2, as a mutex's do. */
static void *await_event(void *unused)
{
	for (;;)
		syscall(SYS_futex, &event, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
	return unused;
}

static void *take_own(void *index)
{
	for (int phase = 0; phase < 20; phase++) {
		pthread_barrier_wait(&ready);
		for (int turn = 0; turn < 100; turn++) {
			touch(&packed[(long)index]);
			touch(&spaced[(long)index][0]);
		}
	}
	return NULL;
}

static void *visit(void *unused)
{
	touch(&innocent_mu);
	return unused;
}

int main(int count, char **words)
{
	const char *job = count == 2 ? words[1] : "";
	pthread_t pool;
	for (int index = 0; index < 4; index++)
		pthread_create(&pool, NULL, idle, NULL);
	pthread_create(&pool, NULL, await_event, NULL);
	pthread_barrier_init(&ready, NULL, 2);
	if (!strcmp(job, "seen"))
		in_threads(2, hold_asleep);
	for (int turn = 0; !strcmp(job, "brief") && turn < 60; turn++)
		in_threads(3, hold_once);
	if (!strcmp(job, "unseen"))
		in_threads(4, write_log);
	if (!strcmp(job, "neighbours"))
		in_threads(2, take_own);
	for (int turn = 0; !strcmp(job, "short") && turn < 500; turn++)
		in_threads(4, visit);
	/* A mutex is freed with no call, and one of another type takes its place. */
	if (!strcmp(job, "reuse")) {
		pthread_mutex_t *mutex = calloc(1, sizeof *mutex);
		for (int turn = 0; turn < 50000; turn++)
			touch(mutex);
		*mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
		for (int turn = 0; turn < 20000; turn++) {
			pthread_mutex_lock(mutex);
			touch(mutex);
			pthread_mutex_unlock(mutex);
		}
	}
	/* Three holds in half a million are long, and come when few are timed. */
	for (int turn = 1; !strcmp(job, "rare") && turn <= 500000; turn++) {
		pthread_mutex_lock(&slow_mu);
		if (turn > 400000 && turn % 30000 == 0)
			usleep(100000);
		pthread_mutex_unlock(&slow_mu);
	}
}
