/* Finds the loaded file that has an address, for the recorder and for its private unwinder. */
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

/* The C library's `_dl_find_object`, if it has one. It takes none of the loader's locks. */
static int (*real_find_object)(void *address, struct found_file *found);

struct loaded {
	uintptr_t address;
	const char *name;
	/* What the loader added to the addresses that the file states. */
	uintptr_t bias;
	void *unwind_tables;
};

static int take_if_it_has_address(struct dl_phdr_info *file, size_t size, void *wanted)
{
	(void)size;
	struct loaded *loaded = wanted;
	*loaded = (struct loaded){loaded->address, file->dlpi_name, file->dlpi_addr, NULL};
	int has_address = 0;
	for (int index = 0; index < file->dlpi_phnum; index++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[index];
		uintptr_t start = file->dlpi_addr + segment->p_vaddr;
		has_address |= segment->p_type == PT_LOAD && loaded->address - start < segment->p_memsz;
		if (segment->p_type == PT_GNU_EH_FRAME)
			loaded->unwind_tables = (void *)start;
	}
	return has_address;
}

/* Fills in `loaded` from its address, and tells whether that is in any file. */
static int find_loaded(struct loaded *loaded)
{
	struct found_file found;
	if (!real_find_object)
		return dl_iterate_phdr(take_if_it_has_address, loaded);
	if (real_find_object((void *)loaded->address, &found) != 0)
		return 0;
	*loaded = (struct loaded){loaded->address, found.map->l_name, found.map->l_addr, found.unwind_tables};
	return 1;
}

/* The linker sends the unwinder's calls of `_dl_find_object` here, so that it works without one. */
int __wrap__dl_find_object(void *address, struct found_file *found)
{
	struct loaded loaded = {.address = (uintptr_t)address};
	int is_found = find_loaded(&loaded);
	*found = (struct found_file){.unwind_tables = loaded.unwind_tables};
	return is_found ? 0 : -1;
}
