/*
 * How a library of ours starts in a user's program: it finds the C library's own functions, and the
 * memory that it shares with contend. The recorder and the trial both include this.
 *
 * A program may have an older C library than this was built with. So it is linked without one, and
 * names only functions that glibc 2.28 has. That rules out fstat, strtol and pthread_atfork, which
 * headers or static libraries turn into something else.
 */
#pragma once

#include "groups.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

#define FUNCTIONS(EACH) \
	EACH(mutex_init) EACH(mutex_destroy) EACH(mutex_lock) EACH(mutex_trylock) EACH(mutex_timedlock) \
	EACH(mutex_clocklock) EACH(mutex_unlock) EACH(cond_wait) EACH(cond_timedwait) EACH(cond_clockwait) \
	EACH(spin_init) EACH(spin_destroy) EACH(spin_lock) EACH(spin_trylock) EACH(spin_unlock) \
	EACH(rwlock_init) EACH(rwlock_destroy) EACH(rwlock_rdlock) EACH(rwlock_tryrdlock) \
	EACH(rwlock_timedrdlock) EACH(rwlock_clockrdlock) EACH(rwlock_wrlock) EACH(rwlock_trywrlock) \
	EACH(rwlock_timedwrlock) EACH(rwlock_clockwrlock) EACH(rwlock_unlock)

/* These came with glibc 2.30, and older headers lack them. */
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);

/*
 * Exports one of those under its two versions in `versions.map`, and not under its bare name. A
 * program that asks whether its C library has the function is thus told the truth.
 */
#define EXPORT_AS(name, minor) \
	EXPORT __typeof__(name) name##_##minor __attribute__((alias(#name))); \
	__asm__(".symver " #name "_" #minor ", pthread_" #name "@GLIBC_2." #minor);
#define EXPORT_VERSIONS(name) EXPORT_AS(name, 30) EXPORT_AS(name, 34)

/* The C library's own functions. */
static struct {
#define DECLARE(name) __typeof__(pthread_##name) *name;
	FUNCTIONS(DECLARE)
} real;

/* Reads a number and the space after it from `text`. */
static uint64_t take_number(const char **text)
{
	uint64_t number = 0;
	while (**text >= '0' && **text <= '9')
		number = 10 * number + (uint64_t)(*(*text)++ - '0');
	*text += **text == ' ';
	return number;
}

/* The x of the running C library's version, 2.x. */
static uint64_t glibc_minor(void)
{
	const char *minor = gnu_get_libc_version() + 2;
	return take_number(&minor);
}

/* A lookup that fails calls the program's allocator, so this asks only for what the C library has. */
static void *next_function(const char *name)
{
	if (strstr(name, "_clock"))
		return glibc_minor() >= 30 ? dlsym(RTLD_NEXT, name) : NULL;
	void *newer = NULL;
#ifndef __aarch64__
	/* Before 2.36, dlsym gives the condition variables of 2002, which arm64 never had. */
	if (strstr(name, "cond_") && glibc_minor() < 36)
		newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
	return newer ? newer : dlsym(RTLD_NEXT, name);
}

static bool is_shared_file(int file, uint64_t inode, size_t size)
{
	struct stat about;
	return syscall(SYS_fstat, file, &about) == 0 && about.st_ino == inode && (size_t)about.st_size == size;
}

/*
 * Maps the memory that an environment `variable` names, as "DESCRIPTOR INODE PATH". The descriptor serves
 * a program that has changed its user, and the path one whose parent closed the descriptor.
 */
static void *map_shared(const char *variable, size_t size)
{
	const char *address = getenv(variable);
	if (!address)
		return MAP_FAILED;
	int inherited = (int)take_number(&address);
	uint64_t inode = take_number(&address);
	int file = is_shared_file(inherited, inode, size) ? inherited : open(address, O_RDWR | O_CLOEXEC);
	void *memory = MAP_FAILED;
	if (is_shared_file(file, inode, size))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
	if (file != inherited && file >= 0)
		close(file);
	return memory;
}

/* The child of a fork has one thread, which must not write to its parent's tallies. */
static void begin_process(void)
{
	self = (struct thread){0};
	process_id = (uint32_t)getpid();
}

static void attach_recording(void)
{
	void *memory = map_shared("CONTEND_RECORDING", sizeof *shared);
	if (memory == MAP_FAILED)
		return;
	entries = mmap(NULL, (ENTRIES + WINDOW) * sizeof *entries, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (entries == MAP_FAILED || readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
		return;
	/* A core dump would read all of it. */
	madvise(memory, sizeof *shared, MADV_DONTDUMP);
	begin_process();
	note_first_files();
	/* Release: a thread that sees it must see the rest. Its own loads depend on this pointer. */
	__atomic_store_n(&shared, memory, __ATOMIC_RELEASE);
}

/* The library that includes this maps its memory here. It may neither allocate nor lock. */
static void attach(void);

/* Volatile: the compiler is told that dlsym never calls back into this file, but an allocator does. */
static volatile enum { NEW, RESOLVING, RESOLVED, STARTED } stage;

/*
 * Another library's constructor may lock before ours has run, so the first call of any kind starts
 * the library. False while it looks up the real functions, which may allocate and so lock. The
 * process has one thread then, and those locks can be left alone.
 */
RARE bool start(void)
{
	int program_errno = errno;
	if (stage == NEW) {
		stage = RESOLVING;
#define RESOLVE(name) real.name = next_function("pthread_" #name);
		FUNCTIONS(RESOLVE)
		real_find_object = glibc_minor() >= 35 ? next_function("_dl_find_object") : NULL;
		/* By its version, which a library that is preloaded after us does not give its own. */
		void *clock = dlvsym(RTLD_NEXT, "clock_gettime", "GLIBC_2.17");
		real_clock_gettime = clock ? clock : next_function("clock_gettime");
		stage = RESOLVED;
	}
	if (stage == RESOLVED && environ) {
		stage = STARTED;
		attach();
	}
	errno = program_errno;
	return stage != RESOLVING;
}

#define START() \
	do { \
		if (UNLIKELY(stage != STARTED) && !start()) \
			return 0; \
	} while (0)

extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);

/* Whether the C library takes this deadline. It refuses some even if the lock is free. */
static inline bool is_valid(clockid_t clock, const struct timespec *time)
{
	return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && time && time->tv_nsec >= 0 &&
	       time->tv_nsec < 1000000000;
}
