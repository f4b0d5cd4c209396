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
	__typeof__(pthread_cond_wait) *old_cond_wait;
	__typeof__(pthread_cond_timedwait) *old_cond_timedwait;
	__typeof__(dlopen) *dlopen;
	__typeof__(dlclose) *dlclose;
} real;

/* Whether those are not the C library's after all, but another library's that wraps them, as a sanitizer's are. */
static bool is_wrapped;

/*
 * Exports `pthread_cond_NAME`. On x86-64 the C library has two, and the one of 2002 has another layout,
 * so each is given only to the programs that ask for it. `body` gets the real function.
 */
#ifdef __x86_64__
#define EXPORT_CONDITION(name, parameters, body) \
	EXPORT int cond_##name##_2003 parameters { body(real.cond_##name); } \
	EXPORT int cond_##name##_2002 parameters { body(real.old_cond_##name); } \
	__asm__(".symver cond_" #name "_2003, pthread_cond_" #name "@@GLIBC_2.3.2"); \
	__asm__(".symver cond_" #name "_2002, pthread_cond_" #name "@GLIBC_2.2.5");
#else
#define EXPORT_CONDITION(name, parameters, body) EXPORT int pthread_cond_##name parameters { body(real.cond_##name); }
#endif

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

static bool are_in_one_file(const void *one, const void *other)
{
	Dl_info files[2];
	return dladdr(one, &files[0]) && dladdr(other, &files[1]) && files[0].dli_fbase == files[1].dli_fbase;
}

static bool is_shared_file(int file, uint64_t inode, size_t size)
{
	struct stat about;
	return syscall(SYS_fstat, file, &about) == 0 && about.st_ino == inode && (size_t)about.st_size == size;
}

/* The library's large mappings, which `mlockall` must leave out. */
static struct span own_mappings[3];

static void *note_own(void *memory, size_t size)
{
	struct span *vacant = own_mappings;
	while (vacant->last)
		vacant++;
	if (memory != MAP_FAILED)
		*vacant = (struct span){(uintptr_t)memory, (uintptr_t)memory + size - 1};
	return memory;
}

/* So many bytes of zeros, or null. It asks the kernel itself, since an allocator may stand in for mmap, and lock. */
static void *new_pages(size_t size)
{
	long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return address == -1 ? NULL : (void *)address;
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
	return note_own(memory, size);
}

/* Is called at the start, and in the child of a fork, which has one thread. */
static void begin_process(void)
{
	self = (struct own){0};
	taken_side_stacks = 0;
	process_id = (uint32_t)getpid();
}

static void attach_recording(void)
{
	void *memory = map_shared("CONTEND_RECORDING", sizeof *shared);
	if (memory == MAP_FAILED)
		return;
	size_t size = SIDE_STACKS * sizeof *side_stacks + (ENTRIES + WINDOW) * sizeof *entries;
	if (!(side_stacks = new_pages(size)) || readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
		return;
	note_own(side_stacks, size);
	entries = (uint64_t *)(side_stacks + SIDE_STACKS);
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
#ifdef __x86_64__
		real.old_cond_wait = dlvsym(RTLD_NEXT, "pthread_cond_wait", "GLIBC_2.2.5");
		real.old_cond_timedwait = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.2.5");
#endif
		real.dlopen = next_function("dlopen");
		real.dlclose = next_function("dlclose");
		/* No wrapper has a use for these two. Before 2.34 they were in two files, which both had the lock. */
		is_wrapped = !are_in_one_file(real.mutex_lock, next_function("pthread_mutexattr_setprotocol")) &&
			     !are_in_one_file(real.mutex_lock, next_function("gnu_get_libc_version"));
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
