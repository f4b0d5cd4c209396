/* Small programs for `contend try`, chosen by the first argument. Each goes on until it has seen what it waits for. */
#define _GNU_SOURCE
#include "contend_marks.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(truth) ((truth) ? (void)0 : (printf("line %d: not %s\n", __LINE__, #truth), exit(1)))

pthread_mutex_t hot_mu = PTHREAD_MUTEX_INITIALIZER, other_mu = PTHREAD_MUTEX_INITIALIZER,
		early_mu = PTHREAD_MUTEX_INITIALIZER, recursive_mu = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Takes and releases `mutex`, and tells whether a contender guarded it. See changes.c. */
static int is_changed(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	int kind = mutex->__data.__count & 15;
	pthread_mutex_unlock(mutex);
	return kind != 0;
}

static void *hammer(void *is_marked)
{
	for (;;) {
		is_changed(&hot_mu);
		if (is_marked)
			contend_progress();
	}
}

static void start(void *(*job)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, job, argument);
}

/*
 * Two threads are busy until the mutex has gone to a contender and back so many `times`. On a busy
 * machine the contenders may leave the rotation first, so ten seconds without a change end it too.
 */
static void race(int times, int is_marked)
{
	start(hammer, is_marked ? &hot_mu : NULL);
	for (int turn = 0; turn < 2 * times; turn++)
		for (time_t since = time(NULL); is_changed(&hot_mu) == turn % 2;) {
			if (turn > 0 && time(NULL) > since + 10)
				return;
			is_changed(&recursive_mu);
			CHECK(!is_changed(&other_mu) || !getenv("ONLY_HOT"));
		}
}

static void *time_out(void *unused)
{
	struct timespec limit;
	clock_gettime(CLOCK_REALTIME, &limit);
	CHECK(pthread_mutex_timedlock(&other_mu, &limit) == ETIMEDOUT);
	CHECK(pthread_mutex_trylock(&other_mu) == EBUSY);
	return unused;
}

static void *lock_once(void *mutex)
{
	is_changed(mutex);
	return NULL;
}

static void *unlock(void *mutex)
{
	pthread_mutex_unlock(mutex);
	return NULL;
}

/* The mutex is a semaphore, which another thread releases while this one asks for it again. */
static void hand_over(void)
{
	for (int turn = 0; turn < 20; turn++) {
		pthread_t thread;
		pthread_mutex_lock(&hot_mu);
		pthread_create(&thread, NULL, unlock, &hot_mu);
		is_changed(&hot_mu);
		pthread_join(thread, NULL);
	}
}

static void lock_early(void)
{
	pthread_mutex_lock(&early_mu);
	usleep(1000);
}

static void unlock_early(void)
{
	pthread_mutex_unlock(&early_mu);
}

/* This runs before any constructor, so these handlers come before the library's. */
static void register_early(void)
{
	pthread_atfork(lock_early, unlock_early, unlock_early);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void *hammer_early(void *unused)
{
	for (;;)
		is_changed(&early_mu);
	return unused;
}

/* Each child gets two mutexes held, with waiters that it leaves behind. */
static void forks(void)
{
	start(hammer, NULL);
	start(hammer_early, NULL);
	while (!is_changed(&hot_mu)) {
	}
	for (int turn = 0, status; turn < 6; turn++) {
		pthread_mutex_lock(&hot_mu);
		usleep(1000);
		pid_t child = fork();
		/* Another thread of the child may lock before the mutex is released. */
		if (child == 0 && turn % 2) {
			pthread_t thread;
			pthread_create(&thread, NULL, lock_once, &other_mu);
			pthread_join(thread, NULL);
		}
		pthread_mutex_unlock(&hot_mu);
		if (child == 0) {
			alarm(60);
			is_changed(&early_mu);
			is_changed(&hot_mu);
			_exit(!is_changed(&hot_mu));
		}
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
}

int main(int argc, char **argv)
{
	const char *job = argc > 1 ? argv[1] : "";
	alarm(300);
	setlinebuf(stdout);
	if (!strcmp(job, "race") || !strcmp(job, "marked")) {
		race(20, job[0] == 'm');
	} else if (!strcmp(job, "once")) {
		is_changed(&other_mu);
		is_changed(&hot_mu);
	} else if (!strcmp(job, "forks")) {
		forks();
	} else if (!strcmp(job, "hand-over")) {
		hand_over();
	} else if (!strcmp(job, "timed")) {
		pthread_t thread;
		CHECK(is_changed(&other_mu));
		pthread_mutex_lock(&other_mu);
		pthread_create(&thread, NULL, time_out, NULL);
		pthread_join(thread, NULL);
		pthread_mutex_unlock(&other_mu);
		CHECK(!is_changed(&other_mu));
	} else if (!strcmp(job, "outlive")) {
		start(hammer, NULL);
		CHECK(is_changed(&hot_mu));
		puts("changed");
		while (is_changed(&hot_mu)) {
		}
	}
	puts("done");
	return 0;
}
