/* Stands in for the calls, other than those of locks, that would go wrong with a library of ours in the program. */
#pragma once

#include "loader.h"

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

struct locking {
	int flags, error;
};

static void lock_pages(uintptr_t start, uintptr_t end, struct locking *locking)
{
	if (start >= end)
		return;
	/* The first call fails if the limit is reached. The second fills the pages, and as in mlockall, may fail. */
	if (syscall(SYS_mlock2, start, end - start, MLOCK_ONFAULT) != 0)
		locking->error = errno;
	else if (!(locking->flags & MCL_ONFAULT))
		syscall(SYS_mlock, start, end - start);
}

/* Locks a `mapping`, but for any part of it that is the library's own. The kernel joins neighbours that are alike. */
static bool lock_mapping(struct mapping mapping, void *argument)
{
	struct locking *locking = argument;
	for (size_t index = 0; index < sizeof own_mappings / sizeof *own_mappings; index++) {
		struct span own = own_mappings[index];
		if (own.last >= mapping.start && own.first < mapping.end) {
			lock_pages(mapping.start, own.first, locking);
			mapping.start = own.last + 1;
		}
	}
	/* The vsyscall page is the kernel's. */
	if ((intptr_t)mapping.start > 0)
		lock_pages(mapping.start, mapping.end, locking);
	return !locking->error;
}

/* The kernel would count the library's memory against the program's limit, and fill all of it. */
EXPORT int mlockall(int flags)
{
	struct locking locking = {flags, 0};
	int program_errno = errno;
	if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || !own_mappings[0].last)
		return (int)syscall(SYS_mlockall, flags);
	/* This ends an earlier MCL_FUTURE, as the kernel would. */
	if (!(flags & MCL_FUTURE))
		syscall(SYS_munlockall);
	if (!visit_mappings(lock_mapping, &locking))
		return (int)syscall(SYS_mlockall, flags);
	if (locking.error)
		syscall(SYS_munlockall);
	errno = locking.error ? locking.error : program_errno;
	return locking.error ? -1 : flags & MCL_FUTURE ? (int)syscall(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}
