/*
 * Runs a function on a stack of the library's own. Unwinding takes some kilobytes, which the program's
 * stack may not have. Signals are blocked meanwhile, since a handler may need more, or look at its stack.
 */
#pragma once

#include "state.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIDE_STACKS = 32, SIDE_STACK_BYTES = 16 << 10 };

struct side_stack {
	_Alignas(64) char bytes[SIDE_STACK_BYTES];
	/* For __builtin_setjmp. */
	void *escape[5];
};

static struct side_stack *side_stacks;
/* A bit for each that is in use. */
static uint32_t taken_side_stacks;

/* Calls `function` on the stack that ends at `top`. The unwinder can find its way back through this. */
__attribute__((visibility("hidden"))) void call_on_stack(void *argument, void (*function)(void *), void *top);
#if defined(__x86_64__)
__asm__(".pushsection .text; .type call_on_stack, @function; call_on_stack: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"mov %rdx, %rsp; call *%rsi\n"
	"leave; .cfi_def_cfa %rsp, 8\n"
	"ret; .cfi_endproc; .popsection");
#elif defined(__aarch64__)
__asm__(".pushsection .text; .balign 4; .type call_on_stack, %function; call_on_stack: .cfi_startproc\n"
	"stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
	"mov x29, sp; .cfi_def_cfa_register x29\n"
	"mov sp, x2; blr x1; mov sp, x29\n"
	"ldp x29, x30, [sp], #16; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30\n"
	"ret; .cfi_endproc; .popsection");
#else
/* Elsewhere the function is not run, and its caller does without. */
#define call_on_stack(argument, function, top)
#endif

static int claim_side_stack(void)
{
	for (;;) {
		uint32_t taken = LOAD(taken_side_stacks);
		/* Acquire: pairs with giving it back, since the last user wrote all over it. */
		if (!~taken)
			syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20000}, NULL);
		else if (__atomic_compare_exchange_n(&taken_side_stacks, &taken, taken | (taken + 1), false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return __builtin_ctz(~taken);
	}
}

RARE void run_aside(void (*function)(void *), void *argument)
{
	if (self.side) {
		function(argument);
		return;
	}
	uint64_t all = UINT64_MAX, before;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
	int index = claim_side_stack();
	self.side = &side_stacks[index];
	call_on_stack(argument, function, self.side->bytes + SIDE_STACK_BYTES);
	self.side = NULL;
	__atomic_fetch_and(&taken_side_stacks, ~(1u << index), __ATOMIC_RELEASE);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}
