/* Needs glibc 2.28. It hangs or fails if the recorder takes that for a newer C library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>

/* It came with 2.30, so a program that looks for it must not find it. */
__attribute__((weak)) int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);

pthread_mutex_t turn_mu = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t turned = PTHREAD_COND_INITIALIZER;
long turn;

/* That C library's dlsym allocates, and this allocator locks, as jemalloc does. */
void *calloc(size_t count, size_t size)
{
	extern void *__libc_calloc(size_t, size_t);
	static pthread_mutex_t heap_mu = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&heap_mu);
	void *block = __libc_calloc(count, size);
	pthread_mutex_unlock(&heap_mu);
	return block;
}

/* Two threads take turns, each waking the other. The condition variables of 2002 would lose that. */
void *take_turns(void *own)
{
	for (int count = 0; count < 500; count++) {
		pthread_mutex_lock(&turn_mu);
		while (turn != (long)own)
			pthread_cond_wait(&turned, &turn_mu);
		turn = !turn;
		pthread_cond_signal(&turned);
		pthread_mutex_unlock(&turn_mu);
	}
	return NULL;
}

pthread_mutex_t outer_mu = PTHREAD_MUTEX_INITIALIZER, inner_mu;
sem_t loader_is_locked;

int lock_under_the_loaders_lock(struct dl_phdr_info *file, size_t size, void *unused)
{
	sem_post(&loader_is_locked);
	pthread_mutex_lock(&outer_mu);
	pthread_mutex_unlock(&outer_mu);
	return 1;
}

void *list_files(void *unused)
{
	dl_iterate_phdr(lock_under_the_loaders_lock, NULL);
	return NULL;
}

int main(void)
{
	pthread_t other;
	/* The recorder notes where a lock is made. It must not need the loader's lock for that. */
	sem_init(&loader_is_locked, 0, 0);
	pthread_mutex_lock(&outer_mu);
	pthread_create(&other, NULL, list_files, NULL);
	sem_wait(&loader_is_locked);
	pthread_mutex_init(&inner_mu, NULL);
	pthread_mutex_unlock(&outer_mu);
	pthread_join(other, NULL);

	pthread_create(&other, NULL, take_turns, (void *)1);
	take_turns(NULL);
	pthread_join(other, NULL);
	return dlerror() || pthread_mutex_clocklock || dlsym(RTLD_DEFAULT, "pthread_cond_clockwait");
}
