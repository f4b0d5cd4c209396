/*
 * The memory that every recorded process shares with `contend record`. `layout.rs` has the same
 * structures. All of it starts as zeros, and is written in place, so a process that is killed loses
 * nothing.
 */
#pragma once

#include <stdint.h>

enum {
	MODULES = 1 << 10,
	STACKS = 1 << 14,
	SEATS = 1 << 16,
	GROUPS = 1 << 13,
	TALLIES = 1 << 18,
	RUNS = 1 << 17,
	SEEN_WORDS = 1 << 16,
	/* The frames of a stack. */
	DEPTH = 8,
	/* The consecutive acquisitions in a run. */
	RUN_LENGTH = 32,
	/* The period of the slow clock, and the length from which that clock can catch a hold. */
	TICK_NS = 2000000,
	LONG_HOLD_NS = 100000,
	/* Long holds are summed in so many classes, each four times as long as the last. */
	HOLD_CLASSES = 8,
};

enum kind { MUTEX, ADAPTIVE, SPIN, RWLOCK, MARKED, CALIBRATION, KINDS };

/* A place in a file: the module's index, shifted left by this, and the address that it states. */
enum { MODULE_SHIFT = 48 };

/* The head of a slot in a hash table. Index 0 of each table stands for none. */
struct slot {
	/* The hash of the contents, or 0 while the slot is free. */
	uint64_t key;
	/* Whether the contents have been written. */
	uint64_t ready;
};

/* An executable or a library. */
struct module {
	struct slot slot;
	char path[1008];
};

struct stack {
	struct slot slot;
	/* Places of calls, innermost first, and then zeros. */
	uint64_t frames[DEPTH];
};

/* Locks that are counted together. Groups 1 to KINDS take those that find the table full. */
struct group {
	struct slot slot;
	/* The place of its first lock, if that is a static variable. */
	uint64_t variable;
	uint64_t locks;
	/* Acquisitions by threads for which no tally was left. */
	uint64_t untallied;
	/* The time of its waits that were seen to last a millisecond or more. */
	uint64_t long_wait_ns;
	uint32_t kind;
	/* The stacks that initialised its first lock, and that first took it. */
	uint32_t made, first_used;
	/* How many threads have a tally of it. */
	uint32_t threads;
	/* Whether its site has too many static locks for each to have a group. */
	uint32_t is_array;
	/* Whether it has more locks than could be counted. */
	uint32_t more_locks;
	/* What the marks call it. */
	char name[64];
};

/* One seat's use of one group. Only the thread in that seat writes it. */
struct tally {
	uint64_t acquisitions, reads, contended, wait_ns;
	/* Tries that found the lock held, and waits that timed out. */
	uint64_t failures;
	/* The acquisitions before the next run. */
	uint64_t countdown;
	uint64_t first_ns, last_ns;
	/* When the last timed acquisition was released, or 0 if the one before this was not timed. */
	uint64_t released_ns;
	/* The thread's time off the CPU by then, as `struct absence` has it. */
	uint64_t asleep_ns, preempted_ns;
	uint32_t group;
	/* The group's kind, with an adaptive mutex as any other. */
	uint32_t kind;
	/* The run that is being filled, if one is. */
	uint32_t run;
	/* The seat, and how many threads in it have used the group. */
	uint32_t seat, threads;
	/* One more than the mode, READ or 0, in which the thread is waiting now; or 0. */
	uint32_t waiting;
	/* Whether `wait_ns` is estimated from a sample of the waits. */
	uint32_t is_estimated;
	/* The thread's time in the recorder by `released_ns`. */
	uint32_t own_ns;
	/* The waits before the next that is timed, and how many that one stands for. */
	uint32_t untimed_waits, wait_weight;
};

enum { READ = 1, HOLD_SLEPT = 2, THINK_SLEPT = 4, NO_THINK = 8, WAITED = 16, WAIT_SLEPT = 32 };

/* One timed acquisition. Times are in nanoseconds, without any for which the thread was preempted. */
struct sample {
	/* From the thread's last release in the group to this request. */
	float think;
	/* From the request to the grant, and the time of the release. These do include preemption. */
	float acquire, release;
	float hold;
	/* The lock's address, moved by a number of cache lines that tells its process from others. */
	uint32_t lock;
	uint16_t stack;
	uint16_t flags;
};

struct run {
	/* How many acquisitions the tally had before it. */
	uint64_t position;
	uint64_t began_ns;
	uint32_t tally;
	uint32_t length;
	struct sample samples[RUN_LENGTH];
};

/* The long holds of one class that were not timed, as the slow clock estimates them. */
struct long_holds {
	uint64_t thousandths, ns;
};

/* What a thread has while it lives, and the next thread of its process then gets. */
struct seat {
	/* The lock that it is waiting for, or 0. */
	uint64_t awaited;
	/* Its time in the recorder's slower code, as of its last tick. */
	uint64_t own_ns;
	uint64_t unused[6];
};

struct header {
	/* How many programs have loaded the recorder. */
	uint64_t programs;
	/* How many groups are ready. */
	uint64_t groups;
	/* How many tallies, runs and seats were asked for, which may be more than there are. */
	uint64_t tallies, runs, seats;
	/* How many libraries were opened with RTLD_DEEPBIND. */
	uint64_t deep_bindings;
	/* The picoseconds that the recorder adds to an acquisition that it only counts. */
	uint64_t counting_ps;
	uint64_t unused[9];
	/* The slow clock: the last two times at which contend wrote here. */
	uint64_t tick_ns, previous_tick_ns;
	uint64_t unused_too[14];
};

struct recording {
	struct header header;
	/* The group that each is counted with, or 0. contend writes this, as it learns their names. */
	uint32_t joined[GROUPS];
	struct group groups[GROUPS];
	struct module modules[MODULES];
	struct stack stacks[STACKS];
	struct seat seats[SEATS];
	struct tally tallies[TALLIES];
	struct run runs[RUNS];
	/* By group, by the flags READ and HOLD_SLEPT, and by class. */
	struct long_holds long_holds[GROUPS][4][HOLD_CLASSES];
	/* How many static locks each stack has made or first taken. */
	uint32_t variables[STACKS];
	/* A bit for the hash of each lock between processes that some process has counted. */
	uint64_t seen[SEEN_WORDS];
};

_Static_assert(sizeof(struct tally) == 128, "no two threads' tallies share a pair of cache lines");
