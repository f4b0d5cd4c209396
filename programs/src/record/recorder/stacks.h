/* Stacks, as places in files. Those are the same in every process, wherever it has the files. */
#pragma once

#include "files.h"
#include "glibc.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

/* The loader has no name for the executable. */
static char executable[sizeof shared->modules[0].path];

static uint32_t module_named(const char *name)
{
	bool is_new;
	uint32_t index = find_slot(shared->modules, sizeof(struct module), MODULES, 1, mix_text(0, name), &is_new);
	if (is_new) {
		struct module *module = &shared->modules[index];
		if (name[0] != '/' && getcwd(module->path, sizeof module->path - 1))
			strcat(module->path, "/");
		size_t start = strlen(module->path);
		memcpy(module->path + start, name, strnlen(name, sizeof module->path - 1 - start));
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
	uint64_t module = module_named(loaded.name[0] ? loaded.name : executable);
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

extern void *__libc_stack_end;

/*
 * Whether the thread seems to be on its own stack. A fiber's may end in a word that is no return
 * address, and the unwinder would crash on that. A thread's variables lie at the top of its stack,
 * but for the first thread's.
 */
static bool is_on_own_stack(void)
{
	enum { DEEPEST = 1 << 20 };
	uintptr_t top = thread_id() == process_id ? (uintptr_t)__libc_stack_end : (uintptr_t)&self;
	return top - (uintptr_t)__builtin_frame_address(0) < DEEPEST;
}

/* The index of this thread's stack, from the frame that `caller` is in. */
static uint32_t stack_from(const void *caller)
{
	struct walk walk = {.caller = (uintptr_t)caller};
	if (is_on_own_stack())
		_Unwind_Backtrace(add_frame, &walk);
	if (walk.depth == 0)
		walk.frames[0] = place_of(walk.caller - 1);
	uint64_t key = 0;
	for (int depth = 0; depth < DEPTH; depth++)
		key = mix(key, walk.frames[depth]);
	bool is_new;
	uint32_t index = find_slot(shared->stacks, sizeof(struct stack), STACKS, 1, key, &is_new);
	if (is_new) {
		memcpy(shared->stacks[index].frames, walk.frames, sizeof walk.frames);
		publish(&shared->stacks[index].slot);
	}
	return index;
}

/*
 * Does as stack_from, but unwinds only the first times that a site is reached at one depth of the
 * stack. A program may make millions of locks, and unwinding takes a microsecond or two.
 */
static uint32_t usual_stack_from(const void *caller)
{
	enum { MEMOS = 1024, UNWINDINGS = 256 };
	/* Each has 32 bits of its key, a count of 16 bits, and a stack. */
	static uint64_t memos[MEMOS];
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
