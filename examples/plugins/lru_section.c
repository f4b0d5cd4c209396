/* The critical section of a cache: a write moves a random entry to the front of an LRU list, and a read looks one up. */
#include <contend.h>

#define ENTRIES 1024

/* Entry 0 is the head of a circular list. */
struct cache {
	struct {
		uint32_t newer, older;
		uint64_t uses;
	} entries[1 + ENTRIES];
};

size_t contend_section_size(void) { return sizeof(struct cache); }

void contend_section_init(void *data)
{
	struct cache *cache = data;
	for (uint32_t entry = 0; entry <= ENTRIES; entry++) {
		cache->entries[entry].older = (entry + 1) % (1 + ENTRIES);
		cache->entries[entry].newer = (entry + ENTRIES) % (1 + ENTRIES);
	}
}

void contend_section_write(void *data, uint64_t random)
{
	struct cache *cache = data;
	uint32_t entry = 1 + random % ENTRIES;
	uint32_t newer = cache->entries[entry].newer, older = cache->entries[entry].older;
	cache->entries[newer].older = older;
	cache->entries[older].newer = newer;
	uint32_t front = cache->entries[0].older;
	cache->entries[entry].newer = 0;
	cache->entries[entry].older = front;
	cache->entries[entry].uses++;
	cache->entries[front].newer = cache->entries[0].older = entry;
}

void contend_section_read(const void *data, uint64_t random)
{
	const struct cache *cache = data;
	/* Volatile, or the compiler would drop a read that nobody uses. */
	volatile uint64_t uses = cache->entries[1 + random % ENTRIES].uses;
	(void)uses;
}
