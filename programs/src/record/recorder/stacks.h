/* Stacks, as places in files. Those are the same in every process, wherever it has the files. */
#pragma once

#include "files.h"
#include "glibc.h"
#include "mappings.h"
#include "side_stack.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

/* The loader has no name for the executable. */
static char executable[sizeof shared->modules[0].path];

static void copy_text(char *to, const char *from, size_t room)
{
	/* Volatile, so that this does not become a call of a function that a sanitizer watches. */
	for (volatile char *next = to; *from && room-- > 1;)
		*next++ = *from++;
}

struct naming {
	uintptr_t address;
	struct module *module;
};

static bool name_if_its_own(struct mapping mapping, void *argument)
{
	struct naming *naming = argument;
	if (naming->address < mapping.end)
		copy_text(naming->module->path, mapping.path, sizeof naming->module->path);
	return naming->address >= mapping.end;
}

static void name_from_mappings(void *naming)
{
	visit_mappings(name_if_its_own, naming);
}

/* The module that the loader calls `name`, and that has its first bytes at `start`. */
static uint32_t module_named(const char *name, uintptr_t start)
{
	bool is_new;
	uint32_t index = find_slot(shared->modules, sizeof(struct module), MODULES, 1, mix_text(0, name), &is_new);
	if (is_new) {
		struct module *module = &shared->modules[index];
		/* A relative path is from a folder that the program may have left since. */
		if (name[0] != '/')
			run_aside(name_from_mappings, &(struct naming){start, module});
		if (!module->path[0])
			copy_text(module->path, name, sizeof module->path);
		publish(&module->slot);
	}
	return index;
}

/* The place of `address`, or 0 if it is in no file. */
static uint64_t place_of(uintptr_t address)
{
	struct loaded loaded = {.address = address};
	if (!find_loaded(&loaded))
		return 0;
	uint64_t module = module_named(loaded.name[0] ? loaded.name : executable, loaded.bias);
	return module ? module << MODULE_SHIFT | (address - loaded.bias) : 0;
}

struct walk {
	/* Frames before this return address are the recorder's own. */
	uintptr_t caller;
	int depth;
	uint64_t frames[DEPTH];
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	uintptr_t address = _Unwind_GetIP(context);
	if (walk->depth == 0 && address != walk->caller)
		return _URC_NO_REASON;
	/* The call is just before where it returns to, which may be in the next function. */
	uint64_t place = address ? place_of(address - 1) : 0;
	walk->frames[walk->depth++] = place;
	return place && walk->depth < DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/*
 * The linker sends the unwinder's lookups here. Where there are no tables, it would read the code at
 * the address, and that may be any word at the end of a fiber's stack. So the walk ends there.
 */
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
	const void *tables = __real__Unwind_Find_FDE(address, bases);
	if (!tables && self.side)
		__builtin_longjmp(self.side->escape, 1);
	return tables;
}

static void walk_stack(void *walk)
{
	if (!__builtin_setjmp(self.side->escape))
		_Unwind_Backtrace(add_frame, walk);
}

/* The kernel reads the set of signals before it refuses the request. Abseil's AddressIsReadable has this trick. */
static bool is_readable(uintptr_t address)
{
	return syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -1 && errno != EFAULT;
}

extern void *__libc_stack_end;

/*
 * Whether the thread is on its own stack, and not on a fiber's, past whose end the unwinder might read.
 * A thread's variables lie at the top of its stack, but for the first thread's, and a guard lies below it.
 */
static bool is_on_own_stack(void)
{
	enum { DEEPEST = 8 << 20, PAGE = 4096 };
	uintptr_t top = thread_id() == process_id ? (uintptr_t)__libc_stack_end : (uintptr_t)&self;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);
	if (top - here >= DEEPEST)
		return false;
	self.known_stack = self.known_stack ? self.known_stack : top / PAGE * PAGE;
	while (here < self.known_stack && is_readable(self.known_stack - PAGE))
		self.known_stack -= PAGE;
	return here >= self.known_stack;
}

/* The index of this thread's stack, from the frame that `caller` is in. */
RARE uint32_t stack_from(const void *caller)
{
	struct walk walk = {.caller = (uintptr_t)caller};
	if (is_on_own_stack())
		run_aside(walk_stack, &walk);
	if (walk.depth == 0)
		walk.frames[0] = place_of(walk.caller - 1);
	uint64_t key = 0;
	for (int depth = 0; depth < DEPTH; depth++)
		key = mix(key, walk.frames[depth]);
	bool is_new;
	uint32_t index = find_slot(shared->stacks, sizeof(struct stack), STACKS, 1, key, &is_new);
	if (is_new) {
		for (int depth = 0; depth < DEPTH; depth++)
			STORE(shared->stacks[index].frames[depth], walk.frames[depth]);
		publish(&shared->stacks[index].slot);
	}
	return index;
}

/* Each has 32 bits of its key, a count of 16 bits, and a stack. */
enum { MEMOS = 1024 };
static uint64_t memos[MEMOS];

/*
 * Does as stack_from, but unwinds only the first times that a site is reached at one depth of the
 * stack. A program may make millions of locks, and unwinding takes a microsecond or two.
 */
static uint32_t usual_stack_from(const void *caller)
{
	enum { UNWINDINGS = 256 };
	/* A thread's variables lie at the top of its stack, so the depth is the same in each. */
	uint64_t key = mix((uintptr_t)caller, (uintptr_t)&self - (uintptr_t)__builtin_frame_address(0));
	uint64_t memo = LOAD(memos[key % MEMOS]);
	uint64_t count = memo >> 32 == key >> 32 ? (uint16_t)(memo >> 16) : 0;
	if (count >= UNWINDINGS)
		return (uint16_t)memo;
	uint32_t stack = stack_from(caller);
	STORE(memos[key % MEMOS], key >> 32 << 32 | (count + 1) << 16 | stack);
	return stack;
}
