/*
 * The extension that `contend pgbench` builds against each installation. Its backends take the
 * server's own spinlock or LWLock in a loop, while contend opens and closes slices through a file that
 * all of them map. `board.rs` has the same structures.
 *
 * The loop is that of contend's `mutex` and `rwlock` suites, with the data on a line of its own.
 */
#include "postgres.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"

PG_MODULE_MAGIC;

#define OWN_LINES __attribute__((aligned(128)))

enum Kind { SPINLOCK, EXCLUSIVE, SHARED };
enum Fault { NO_FAULT, LOST_UPDATE, READER_BESIDE_WRITER, STILL_HELD };

/* A lock's speed depends on where its line lies, so each slice takes another of so many. */
enum { PLACES = 1024 };

typedef struct
{
	OWN_LINES uint64 operations;
	uint32		cpu;
} Lane;

typedef struct
{
	/* The number of the slice that is open, or 0; and that of the last, on which backends sleep. */
	OWN_LINES uint32 slice;
	uint32		asked, kind, backends, draws, seed;
	/* The backends that have come, the slice whose lock is ready, those that have left it, and the last that all have left. */
	OWN_LINES uint32 arrived;
	uint32		prepared, left, finished, fault;
	/* A lane for each backend, and then the steps of so many holds and thinks in turn. */
	Lane		lanes[];
} Board;

typedef struct
{
	OWN_LINES slock_t spinlock;
	OWN_LINES volatile uint64 writes;
} Place;

static Place *places;
static LWLockPadded *lwlocks;
static shmem_startup_hook_type next_startup;

/* Acquire and release: whoever sees a slice's number or a count sees what was written before it. */
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define NEXT(word) __atomic_add_fetch(&(word), 1, __ATOMIC_ACQ_REL)

static void
request_memory(void)
{
	RequestAddinShmemSpace(PLACES * sizeof(Place));
	RequestNamedLWLockTranche("contend", PLACES);
}

#if PG_VERSION_NUM >= 150000
static shmem_request_hook_type next_request;

static void
on_request(void)
{
	if (next_request)
		next_request();
	request_memory();
}
#endif

static void
on_startup(void)
{
	bool		was_made;

	if (next_startup)
		next_startup();
	places = ShmemInitStruct("contend", PLACES * sizeof(Place), &was_made);
	lwlocks = GetNamedLWLockTranche("contend");
	for (int index = 0; !was_made && index < PLACES; index++)
		SpinLockInit(&places[index].spinlock);
}

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
#if PG_VERSION_NUM >= 150000
	next_request = shmem_request_hook;
	shmem_request_hook = on_request;
#else
	request_memory();
#endif
	next_startup = shmem_startup_hook;
	shmem_startup_hook = on_startup;
}

/* Starts nothing further until `value` and every earlier instruction have their results. */
static inline uint64
fenced(uint64 value)
{
#if defined(__x86_64__)
	__asm__ volatile("lfence" : "+r"(value) : : "memory");
#elif defined(__aarch64__)
	__asm__ volatile("cbz %0, 2f; 2: isb" : "+r"(value) : : "memory");
#else
	__asm__ volatile("" : "+r"(value) : : "memory");
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
	return value;
}

/* The chain of multiplications that contend has calibrated. */
static __attribute__((noinline, aligned(64))) void
work(uint64 steps)
{
	uint64		state = fenced(steps);

	while (steps--)
		state = state * state + 1;
	fenced(state);
}

/* Goes round until the `slice` closes, and tells whether it has read beside a writer. */
static inline __attribute__((always_inline)) bool
go_round(Board *board, Lane *lane, uint32 slice, int index, const enum Kind kind)
{
	const uint64 *steps = (const uint64 *) &board->lanes[board->backends];
	Place	   *place = &places[index];
	LWLock	   *lwlock = &lwlocks[index].lock;
	uint32		mask = board->draws - 1;
	/* Backends must not go through the draws in step. */
	uint32		position = (board->seed + (uint32) (lane - board->lanes)) * 2654435761u >> 8;
	uint64		operations = 0, seen = 0;

	while (__atomic_load_n(&board->slice, __ATOMIC_RELAXED) == slice)
	{
		uint64		hold = steps[2 * (position & mask)], think = steps[2 * (position & mask) + 1], writes;

		position++;
		if (kind == SPINLOCK)
			SpinLockAcquire(&place->spinlock);
		else
			LWLockAcquire(lwlock, kind == SHARED ? LW_SHARED : LW_EXCLUSIVE);
		/* The work falls between the read and the write, so that any overlap loses an update. */
		writes = place->writes;
		if (hold)
			work(hold);
		if (kind == SHARED)
			seen |= writes;
		else
			place->writes = writes + 1;
		if (kind == SPINLOCK)
			SpinLockRelease(&place->spinlock);
		else
			LWLockRelease(lwlock);
		if (think)
			work(think);
		/* Relaxed: a count that is a little stale falls in the next reading. */
		__atomic_store_n(&lane->operations, ++operations, __ATOMIC_RELAXED);
	}
	return seen != 0;
}

/* Lets the backends in. Readers first meet a writer, who must keep them out. */
static void
prepare(Board *board, uint32 slice, int index)
{
	if (board->kind == SHARED)
		LWLockAcquire(&lwlocks[index].lock, LW_EXCLUSIVE);
	places[index].writes = board->kind == SHARED;
	STORE(board->prepared, slice);
	if (board->kind == SHARED)
	{
		pg_usleep(200);
		places[index].writes = 0;
		LWLockRelease(&lwlocks[index].lock);
	}
}

/* Checks the invariant, once every backend has left. */
static void
check(Board *board, int index)
{
	uint64		operations = 0;

	for (uint32 lane = 0; lane < board->backends; lane++)
		operations += board->lanes[lane].operations;
	if (board->kind != SHARED && places[index].writes != operations)
		board->fault = LOST_UPDATE;
	if (LWLockConditionalAcquire(&lwlocks[index].lock, LW_EXCLUSIVE))
		LWLockRelease(&lwlocks[index].lock);
	else
		board->fault = STILL_HELD;
}

static void
take_part(Board *board, Lane *lane, uint32 slice)
{
	int			index = board->seed % PLACES;

	if (lane == board->lanes)
		prepare(board, slice, index);
	while (LOAD(board->prepared) != slice)
		sched_yield();
	if (board->kind == SPINLOCK)
		go_round(board, lane, slice, index, SPINLOCK);
	else if (board->kind == EXCLUSIVE)
		go_round(board, lane, slice, index, EXCLUSIVE);
	else if (go_round(board, lane, slice, index, SHARED))
		board->fault = READER_BESIDE_WRITER;
	if (NEXT(board->left) == board->backends)
	{
		check(board, index);
		STORE(board->finished, slice);
	}
}

PG_FUNCTION_INFO_V1(contend_loop);

/* Takes part in every slice, until the server stops. */
Datum
contend_loop(PG_FUNCTION_ARGS)
{
	int			file = open("../board", O_RDWR);
	struct stat about;
	Board	   *board = MAP_FAILED;
	Lane	   *lane;
	cpu_set_t	cpus[16];

	if (file >= 0 && fstat(file, &about) == 0)
		board = mmap(NULL, about.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
	if (board == MAP_FAILED)
		elog(ERROR, "cannot map contend's board: %m");
	close(file);
	lane = &board->lanes[(NEXT(board->arrived) - 1) % board->backends];
	CPU_ZERO_S(sizeof cpus, cpus);
	CPU_SET_S(lane->cpu, sizeof cpus, cpus);
	if (sched_setaffinity(0, sizeof cpus, cpus) != 0)
		elog(ERROR, "cannot pin a backend to CPU %u: %m", lane->cpu);
	for (uint32 done = 0;;)
	{
		uint32		asked = LOAD(board->asked);

		CHECK_FOR_INTERRUPTS();
		if (asked == done)
			syscall(SYS_futex, &board->asked, FUTEX_WAIT, done, &(struct timespec) {.tv_sec = 1}, NULL, 0);
		else
			take_part(board, lane, done = asked);
	}
	PG_RETURN_VOID();
}
