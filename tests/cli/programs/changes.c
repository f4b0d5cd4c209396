/*
 * `changes CHANGES KINDS`: three threads count under one mutex until they have seen its lock changed so
 * often, and seen so many kinds of lock. A condition wait makes two changes, to the mutex's own lock and back.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t count_mu = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static volatile long count, holders;
static long changes, wanted_changes;
static unsigned last_kind, kinds_seen;
static int wanted_kinds;

/* The library keeps the kind of lock in the low bits of a field that a plain mutex does not use. */
static void count_one(void)
{
	if (holders++)
		abort();
	unsigned kind = count_mu.__data.__count & 15;
	changes += kind != last_kind;
	kinds_seen |= 1u << (last_kind = kind);
	count++;
	holders--;
}

static void *work(void *own_count)
{
	const struct timespec past = {0, 0};
	for (long turn = 0;; turn++) {
		if (turn % 3 || pthread_mutex_trylock(&count_mu) != 0)
			pthread_mutex_lock(&count_mu);
		count_one();
		++*(long *)own_count;
		if (turn % 2) {
			pthread_cond_timedwait(&never, &count_mu, &past);
			count_one();
			++*(long *)own_count;
		}
		int is_done = changes >= wanted_changes && __builtin_popcount(kinds_seen) >= wanted_kinds;
		pthread_mutex_unlock(&count_mu);
		if (is_done)
			return NULL;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	wanted_changes = atol(argv[1]);
	wanted_kinds = atoi(argv[2]);
	alarm(300);
	pthread_t threads[3];
	long counts[3] = {0}, sum = 0;
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work, &counts[i]);
	for (int i = 0; i < 3; i++) {
		pthread_join(threads[i], NULL);
		sum += counts[i];
	}
	puts(sum == count ? "exact" : "lost some");
	return sum != count;
}
