/* Needs glibc 2.28. It hangs or fails if the recorder takes that for a newer C library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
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

int main(void)
{
	pthread_t other;
	pthread_create(&other, NULL, take_turns, (void *)1);
	take_turns(NULL);
	pthread_join(other, NULL);
	return dlerror() || pthread_mutex_clocklock || dlsym(RTLD_DEFAULT, "pthread_cond_clockwait");
}
