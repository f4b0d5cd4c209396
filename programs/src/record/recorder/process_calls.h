/* Stands in for the calls, other than those of locks, that would go wrong with a library of ours in the program. */
#pragma once

#include "loader.h"

#include <sys/resource.h>

/* The library that includes this learns here of one that will call the C library directly. */
static void note_deep_binding(void);

/* The loader searches by its caller's paths, so this must end in a jump. `build.rs` sees to that. */
EXPORT void *dlopen(const char *path, int flags)
{
	if (stage != STARTED)
		start();
	if (path && flags & RTLD_DEEPBIND)
		note_deep_binding();
	return real.dlopen(path, flags);
}

EXPORT int dlclose(void *library)
{
	START();
	int result = real.dlclose(library);
	if (shared)
		forget_unloaded();
	return result;
}

/* Is called for each stretch of the program's own memory. */
struct stretches {
	void (*visit)(uintptr_t start, size_t size, struct stretches *);
	int flags;
	size_t total;
};

/* Visits a `mapping`, but for any part of it that is the library's own. The kernel joins neighbours that are alike. */
static bool visit_stretches(struct mapping mapping, void *argument)
{
	struct stretches *stretches = argument;
	for (size_t index = 0; index < sizeof own_mappings / sizeof *own_mappings; index++) {
		struct span own = own_mappings[index];
		if (own.last < mapping.start || own.first >= mapping.end)
			continue;
		if (own.first > mapping.start)
			stretches->visit(mapping.start, own.first - mapping.start, stretches);
		mapping.start = (own.last | ((uintptr_t)getpagesize() - 1)) + 1;
	}
	/* The vsyscall page is the kernel's. */
	if ((intptr_t)mapping.start > 0 && mapping.start < mapping.end)
		stretches->visit(mapping.start, mapping.end - mapping.start, stretches);
	return true;
}

static void add_up(uintptr_t start, size_t size, struct stretches *stretches)
{
	(void)start;
	stretches->total += size;
}

/* As in mlockall, it is no error if pages cannot be filled, or have just been unmapped by another thread. */
static void lock_pages(uintptr_t start, size_t size, struct stretches *stretches)
{
	syscall(SYS_mlock2, start, size, stretches->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

/* Whether the process may lock so many bytes in all. Beyond its limit, the kernel is asked with pages that are never filled. */
static bool may_lock(size_t size)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || size <= limit.rlim_cur)
		return true;
	size = limit.rlim_cur + (size_t)getpagesize();
	long pages = syscall(SYS_mmap, NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_LOCKED, -1, 0);
	if (pages != -1)
		syscall(SYS_munmap, pages, size);
	errno = errno == EPERM ? EPERM : ENOMEM;
	return pages != -1;
}

/* The kernel would count the library's memory against the program's limit, and fill all of it. */
EXPORT int mlockall(int flags)
{
	struct stretches stretches = {add_up, flags, 0};
	int program_errno = errno;
	bool is_usual = flags & MCL_CURRENT && !(flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
	if (!is_usual || !own_mappings[0].last || !visit_mappings(visit_stretches, &stretches))
		return (int)syscall(SYS_mlockall, flags);
	if (!may_lock(stretches.total))
		return -1;
	/* Either way this replaces an earlier MCL_FUTURE, as the kernel would. */
	if (flags & MCL_FUTURE)
		syscall(SYS_mlockall, flags & ~MCL_CURRENT);
	else
		syscall(SYS_munlockall);
	stretches.visit = lock_pages;
	visit_mappings(visit_stretches, &stretches);
	errno = program_errno;
	return 0;
}
