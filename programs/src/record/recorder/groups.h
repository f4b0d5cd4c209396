/*
 * From a lock's address to its group.
 *
 * Locks are grouped by the stack that initialised them, or else by the one that first took them.
 * A static variable has a group to itself, unless its site has many. These groups are finer than
 * a report's rows: contend joins those that it finds to have one name.
 */
#pragma once

#include "glibc.h"
#include "stacks.h"

/*
 * Each process has its own table of locks. An entry has the low 48 bits of an address above its
 * value, which is a group or, for a lock that nobody has taken yet, UNUSED and the stack that made it.
 */
enum { ENTRIES = 1 << 20, WINDOW = 8, UNUSED = 1 << 15, BETWEEN_PROCESSES = 1 << 14, INDEX = (1 << 14) - 1 };
/* With a group: the lock is a mutex that is recursive, is robust or has a priority protocol. */
enum { SPECIAL = 1 << 13 };
/* The entry of a lock that was destroyed. */
enum { FORGOTTEN = 1 };
static uint64_t *entries;

/* The addresses between which each module has static locks that were used. */
static struct span {
	uintptr_t first, last;
} statics[MODULES];

/* A lock, as one call sees it. */
struct lock {
	const void *address;
	enum kind kind;
	/* Whether other processes can have it too. */
	bool between_processes;
	/* Where the call returns to. */
	const void *caller;
	/* What its marks call it. */
	const char *name;
};

/* Neighbouring locks have neighbouring entries, so an array of them costs few cache lines. */
INLINE uint64_t *window_of(const void *address, enum kind kind)
{
	uintptr_t bits = (uintptr_t)address;
	int least_size = kind == SPIN || kind == MARKED ? 2 : 5;
	return &entries[((bits >> least_size) + ((bits >> 16) * 0x9E3779B97F4A7C15 >> 44)) % ENTRIES];
}

INLINE uint64_t entry_for(const void *address, uint16_t value)
{
	return (uint64_t)(uintptr_t)address << 16 | value;
}

INLINE uint64_t *entry_of(const void *address, enum kind kind)
{
	uint64_t *window = window_of(address, kind);
	for (int probe = 0; probe < WINDOW; probe++)
		if (LIKELY(LOAD(window[probe]) >> 16 == entry_for(address, 0) >> 16))
			return &window[probe];
	return NULL;
}

/* Gives `lock` an entry, unless it has one. False if there is no room. */
static bool add_entry(const struct lock *lock, uint16_t value, bool *is_new)
{
	uint64_t *window = window_of(lock->address, lock->kind);
	uint64_t entry = entry_for(lock->address, value);
	*is_new = false;
	for (int probe = 0; probe < WINDOW; probe++) {
		uint64_t seen = LOAD(window[probe]);
		*is_new = seen <= FORGOTTEN && REPLACE(window[probe], seen, entry);
		if (*is_new || seen >> 16 == entry >> 16)
			return true;
	}
	return false;
}

/*
 * Frees an entry for `lock`, whose window is full. A lock that is in use must have one, or each of its
 * acquisitions would be slow. The lock that loses its entry is no longer counted as an instance.
 */
static void evict_for(const struct lock *lock)
{
	self.random = mix(self.random, 0);
	uint64_t *entry = window_of(lock->address, lock->kind) + self.random % WINDOW, seen = LOAD(*entry);
	if (seen > FORGOTTEN && REPLACE(*entry, seen, FORGOTTEN) && !(seen & UNUSED)) {
		struct group *group = &shared->groups[seen % GROUPS];
		STORE(group->more_locks, 1);
		if (LOAD(group->locks) > 1)
			ADD(group->locks, -1);
	}
}

static void forget(const void *address, enum kind kind)
{
	uint64_t *entry = shared ? entry_of(address, kind) : NULL;
	if (entry)
		STORE(*entry, FORGOTTEN);
}

/* Notes where `lock` was initialised. It is a new lock, whatever had its address before. */
static void note_made(struct lock lock)
{
	if (!shared || self.busy)
		return;
	struct visit visit = enter();
	bool is_new;
	forget(lock.address, lock.kind);
	uint32_t sharing = lock.between_processes ? BETWEEN_PROCESSES : 0;
	add_entry(&lock, (uint16_t)(UNUSED | sharing | usual_stack_from(lock.caller)), &is_new);
	leave(visit);
}

/* The group that has `key`. If it is new, `lock` is its first, and was `made` by that stack. */
static uint32_t find_group(uint64_t key, const struct lock *lock, uint32_t made, uint64_t variable, bool is_array)
{
	bool is_new;
	uint32_t index = find_slot(shared->groups, sizeof(struct group), GROUPS, 1 + KINDS, key, &is_new);
	if (is_new) {
		struct group *group = &shared->groups[index];
		group->kind = lock->kind;
		group->variable = variable;
		group->made = made;
		group->first_used = stack_from(lock->caller);
		group->is_array = is_array;
		copy_text(group->name, lock->name ? lock->name : "", sizeof group->name);
		publish(&group->slot);
		/* Release: contend looks for the groups that this count tells it of. */
		__atomic_fetch_add(&shared->header.groups, 1, __ATOMIC_RELEASE);
	}
	return index ? index : 1 + lock->kind;
}

/* Notes that a static lock lies at `address`, which is this `place`. */
static void note_static(uintptr_t address, uint64_t place)
{
	struct span *span = &statics[place >> MODULE_SHIFT];
	for (uintptr_t seen = LOAD(span->first); (!seen || address < seen) && !REPLACE(span->first, seen, address);)
		;
	for (uintptr_t seen = LOAD(span->last); address > seen && !REPLACE(span->last, seen, address);)
		;
}

static void forget_between(uintptr_t first, uintptr_t last)
{
	bool is_wide = last - first > ENTRIES / 8;
	for (uint64_t *entry = entries; is_wide && entry < entries + ENTRIES + WINDOW; entry++)
		if ((LOAD(*entry) >> 16) - first <= last - first)
			STORE(*entry, FORGOTTEN);
	for (uintptr_t address = first; !is_wide && address <= last; address += sizeof(pthread_spinlock_t)) {
		forget((const void *)address, MUTEX);
		forget((const void *)address, SPIN);
	}
}

/* Forgets the static locks and the sites of files that are no longer loaded, since others may take their place. */
static void forget_unloaded(void)
{
	for (struct span *span = statics; span < statics + MODULES; span++) {
		uintptr_t first = LOAD(span->first), last = LOAD(span->last);
		if (!first || find_loaded(&(struct loaded){.address = first}))
			continue;
		forget_between(first, last);
		STORE(span->first, 0);
		STORE(span->last, 0);
	}
	for (int index = 0; index < MEMOS; index++)
		STORE(memos[index], 0);
}

static uint32_t choose_group(const struct lock *lock, uint32_t made)
{
	/* More static locks than this from one site are taken to be an array. */
	enum { MOST_VARIABLES = 16 };
	if (lock->name)
		return find_group(mix_text(lock->kind, lock->name), lock, 0, 0, false);
	uint32_t stack = made ? made : usual_stack_from(lock->caller);
	uint64_t site = mix(mix(lock->kind, !made), stack), variable = place_of((uintptr_t)lock->address);
	if (variable)
		note_static((uintptr_t)lock->address, variable);
	if (!variable || LOAD(shared->variables[stack]) > MOST_VARIABLES)
		return find_group(mix(site, !!variable), lock, made, variable, variable);
	uint32_t own = find_group(mix(mix(lock->kind, variable), 0), lock, made, variable, false);
	/* Another process may have been here with the same variable, which is then no further one. */
	if (stack && !LOAD(shared->groups[own].locks))
		ADD(shared->variables[stack], 1);
	return own;
}

/* Gives the flags that only the lock itself can tell. That is done once, since it fetches the lock's cache line. */
static uint16_t examine(struct lock *lock)
{
	bool is_special = false;
	if (lock->kind == MUTEX) {
		int kind = LOAD(((const pthread_mutex_t *)lock->address)->__data.__kind);
		is_special = is_special_kind(kind);
		lock->between_processes = kind & PROCESS_SHARED;
		lock->kind = (kind & TYPE) == PTHREAD_MUTEX_ADAPTIVE_NP ? ADAPTIVE : MUTEX;
	} else if (lock->kind == RWLOCK) {
		lock->between_processes = ((const pthread_rwlock_t *)lock->address)->__data.__shared;
	}
	return (is_special ? SPECIAL : 0) | (lock->between_processes ? BETWEEN_PROCESSES : 0);
}

/* Whether some process has asked this before, of the lock in `group` that has this `address`. */
static bool was_seen(const void *address, uint32_t group)
{
	uint64_t hash = mix(group, (uintptr_t)address), bit = (uint64_t)1 << (hash >> 58);
	/* Relaxed: the bit means something by itself. */
	return __atomic_fetch_or(&shared->seen[hash % SEEN_WORDS], bit, __ATOMIC_RELAXED) & bit;
}

/* Gives the value of the entry of a `lock` that is taken for the first time, or has lost its entry. */
RARE uint16_t first_use(struct lock lock, uint64_t *entry)
{
	struct visit visit = enter();
	uint64_t seen = entry ? LOAD(*entry) : 0;
	uint16_t value = (uint16_t)seen;
	if (!entry || seen == FORGOTTEN || value & UNUSED) {
		uint16_t flags = examine(&lock) | (value & BETWEEN_PROCESSES);
		uint32_t index = choose_group(&lock, value & UNUSED ? value & INDEX : 0);
		value = (uint16_t)(index | flags);
		bool is_new = seen > FORGOTTEN && REPLACE(*entry, seen, entry_for(lock.address, value));
		while (!entry && !add_entry(&lock, value, &is_new))
			evict_for(&lock);
		if (is_new && !(flags & BETWEEN_PROCESSES && was_seen(lock.address, index)))
			ADD(shared->groups[index].locks, 1);
	}
	leave(visit);
	return value;
}
