/*
 * Finds the loaded file that has an address, for the recorder and for its private unwinder.
 *
 * It never takes the loader's lock once the program runs. A thread that asks may hold one of the
 * program's locks, which another may want from inside dl_iterate_phdr. glibc 2.35 has a way to do
 * without. Before that, only the files that were loaded at the start are known.
 */
#pragma once

#include <link.h>
#include <stdint.h>

/* glibc's `struct dl_find_object`, which came with 2.35. */
struct found_file {
	unsigned long long flags;
	void *start, *end;
	struct link_map *map;
	void *unwind_tables;
	unsigned long long reserved[7];
};

/* The C library's `_dl_find_object`, if it has one. */
static int (*real_find_object)(void *address, struct found_file *found);

/* The files that were loaded at the start, each as two segments: all of it, and its unwinding tables. */
enum { FIRST_FILES = 1024 };
static struct first_file {
	struct dl_phdr_info about;
	ElfW(Phdr) segments[2];
} first_files[FIRST_FILES];
static int first_file_count;

typedef int file_visitor(struct dl_phdr_info *file, size_t size, void *data);
int __real_dl_iterate_phdr(file_visitor *visit, void *data);

static int note_first_file(struct dl_phdr_info *file, size_t size, void *unused)
{
	(void)size, (void)unused;
	struct first_file *first = &first_files[first_file_count++];
	ElfW(Phdr) *all = &first->segments[0];
	for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
		if (segment->p_type == PT_GNU_EH_FRAME)
			first->segments[1] = *segment;
		/* Those that are loaded come in the order of their addresses. */
		if (segment->p_type == PT_LOAD && all->p_type != PT_LOAD)
			*all = *segment;
		if (segment->p_type == PT_LOAD)
			all->p_memsz = segment->p_vaddr + segment->p_memsz - all->p_vaddr;
	}
	first->about = *file;
	first->about.dlpi_phdr = first->segments;
	first->about.dlpi_phnum = 2;
	return first_file_count == FIRST_FILES;
}

/* Call it once, before the program has taken any lock. */
static void note_first_files(void)
{
	__real_dl_iterate_phdr(note_first_file, NULL);
}

struct loaded {
	uintptr_t address;
	const char *name;
	/* What the loader added to the addresses that the file states. */
	uintptr_t bias;
	void *unwind_tables;
};

/* Fills in `loaded` from its address, and tells whether that is in a known file. */
static int find_loaded(struct loaded *loaded)
{
	struct found_file found;
	if (real_find_object && real_find_object((void *)loaded->address, &found) == 0) {
		*loaded = (struct loaded){loaded->address, found.map->l_name, found.map->l_addr, found.unwind_tables};
		return 1;
	}
	for (int index = 0; !real_find_object && index < first_file_count; index++) {
		const struct first_file *file = &first_files[index];
		uintptr_t bias = file->about.dlpi_addr, tables = file->segments[1].p_vaddr;
		if (loaded->address - bias - file->segments[0].p_vaddr < file->segments[0].p_memsz) {
			*loaded = (struct loaded){loaded->address, file->about.dlpi_name, bias, tables ? (void *)(bias + tables) : NULL};
			return 1;
		}
	}
	return 0;
}

/* The linker sends the unwinder's calls to these two. Which it makes depends on the glibc that it was built for. */
int __wrap__dl_find_object(void *address, struct found_file *found)
{
	struct loaded loaded = {.address = (uintptr_t)address};
	int is_found = find_loaded(&loaded);
	*found = (struct found_file){.unwind_tables = loaded.unwind_tables};
	return is_found ? 0 : -1;
}

int __wrap_dl_iterate_phdr(file_visitor *visit, void *data)
{
	/* This size ends before the counts of files loaded, so the unwinder keeps no cache, which would need a lock. */
	size_t size = __builtin_offsetof(struct dl_phdr_info, dlpi_adds);
	int result = 0;
	for (int index = 0; !result && index < first_file_count; index++)
		result = visit(&first_files[index].about, size, data);
	return result;
}
