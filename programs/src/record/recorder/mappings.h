/* Reads the process's own mappings, with no allocation and no cancellation point. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

struct mapping {
	uintptr_t start, end;
	/* Its file, or nothing. */
	const char *path;
};

static uintptr_t take_hex(const char **text)
{
	uintptr_t number = 0;
	for (; **text && **text != '-' && **text != ' '; ++*text)
		number = 16 * number + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += !!**text;
	return number;
}

/* Calls `visit` for each, until that gives false. False if they cannot be read. */
static bool visit_mappings(bool (*visit)(struct mapping, void *), void *argument)
{
	long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), count;
	char chunk[256], line[1100];
	size_t length = 0;
	bool goes_on = true;
	while (goes_on && (count = syscall(SYS_read, file, chunk, sizeof chunk)) > 0) {
		for (long index = 0; goes_on && index < count; index++) {
			line[length] = chunk[index] == '\n' ? 0 : chunk[index];
			length += length < sizeof line - 1;
			if (chunk[index] != '\n')
				continue;
			struct mapping mapping = {.path = line};
			mapping.start = take_hex(&mapping.path);
			mapping.end = take_hex(&mapping.path);
			while (*mapping.path && *mapping.path != '/')
				mapping.path++;
			goes_on = visit(mapping, argument);
			length = 0;
		}
	}
	syscall(SYS_close, file);
	return file >= 0;
}
