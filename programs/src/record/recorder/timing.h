/*
 * Counts every acquisition, and times runs of them.
 *
 * A thread times RUN_LENGTH consecutive acquisitions of a group, and then none for a while. The
 * gaps are counted in acquisitions, so the choice favours neither long nor short ones, and they
 * grow with the count, so that the runs of any recording fit and its overhead falls.
 *
 * A timed acquisition reads the clock at its request, at its grant, and before and after its release.
 */
#pragma once

#include "long_holds.h"

/* After a think of this length, the time to unwind the stack does not matter. */
enum { LEISURELY_NS = 50000 };

/* An interval of `ns`, without the thread's time in the recorder since that stood at `own_ns`. */
static float without_own(uint64_t ns, uint32_t own_ns)
{
	uint32_t spent_ns = self.own_ns - own_ns;
	return ns > spent_ns ? (float)(ns - spent_ns) : 0;
}

/* Stops timing `tally`, and draws the gap before its next run. */
static void end_run(struct tally *tally)
{
	/* A group gets about so many runs each time that its count grows by the factor e. */
	enum { DENSITY = 256 };
	uint64_t runs = LOAD(shared->header.runs), users = LOAD(shared->groups[tally->group].threads);
	uint64_t gap = tally->acquisitions * (users < DENSITY / 8 ? users : DENSITY / 8) / DENSITY;
	/* As the pool empties, what is left of it is spread further. */
	if (runs > RUNS / 2)
		gap = runs < RUNS ? (gap + RUN_LENGTH) * RUNS / (RUNS - runs) : UINT64_MAX / 4;
	self.random = mix(self.random, (uintptr_t)tally);
	tally->countdown = gap < RUN_LENGTH ? 0 : self.random % (2 * gap);
	tally->run = 0;
	if (tally->countdown)
		tally->released_ns = 0;
}

static void drop_held(uint32_t index)
{
	self.thread->held[index] = self.thread->held[--self.thread->held_count];
}

/*
 * Whether the thread is timing a hold in the group of `tally` already. If it has taken many other
 * locks since, or asks for the same one again, then another thread must have released that one.
 */
static bool is_holding(struct tally *tally, struct lock lock, uint16_t flags)
{
	for (uint32_t index = 0; index < self.thread->held_count; index++) {
		const struct held *held = &self.thread->held[index];
		if (held->tally != tally)
			continue;
		const struct run *run = &shared->runs[tally->run];
		bool is_again = held->lock == lock.address && !(flags & READ) &&
				!(lock.kind == MUTEX && is_owner(lock.address));
		if (!is_again && tally->acquisitions - run->position < 64 * RUN_LENGTH)
			return true;
		drop_held(index);
		tally->released_ns = 0;
	}
	return false;
}

RARE void begin_timing(struct request *request, struct lock lock)
{
	struct visit visit = enter();
	uint64_t asked_ns = visit.began_ns;
	struct tally *tally = request->use.tally;
	struct sample *sample = &request->sample;
	if (is_holding(tally, lock, sample->flags)) {
		leave(visit);
		return;
	}
	sample->think = tally->released_ns ? without_own(asked_ns - tally->released_ns, tally->own_ns) : 0;
	if (!tally->released_ns || sample->think >= LONG_NS)
		note_absence();
	if (!tally->released_ns)
		sample->flags |= NO_THINK;
	else if (settle(&sample->think, tally->asleep_ns, tally->preempted_ns))
		sample->flags |= THINK_SLEPT;
	/* A lock that is taken a few times in all may have another caller each time. */
	bool is_early = tally->acquisitions < RUN_LENGTH && LOAD(shared->groups[tally->group].threads) <= 64;
	/* Under another lock there is never time to spare. */
	bool has_time = !self.thread->held_count && (sample->think >= LEISURELY_NS || is_early);
	if (!shared->runs[tally->run].length || has_time)
		sample->stack = (uint16_t)stack_from(lock.caller);
	if (!tally->run && (tally->run = take_from_pool(&shared->header.runs, RUNS))) {
		struct run *run = &shared->runs[tally->run];
		/* All of it is written now, so that no page fault falls into a later interval. */
		*run = (struct run){.position = tally->acquisitions, .began_ns = asked_ns,
				    .tally = (uint32_t)(tally - shared->tallies)};
	}
	if (!tally->run)
		end_run(tally);
	uint64_t space = mix((uintptr_t)lock.address >> 32, request->use.between_processes ? 0 : process_id);
	sample->lock = (uint32_t)((uintptr_t)lock.address + 64 * space);
	tally->last_ns = asked_ns;
	request->is_timed = tally->run;
	request->asleep_ns = self.thread->absence.asleep_ns;
	request->asked_ns = leave(visit);
}

/* Call this before taking `lock`. `flags` is READ or 0. Gives the tally, if one was left. */
RARE struct tally *ask(struct request *request, struct lock lock, uint16_t flags)
{
	*request = (struct request){.use = use_of(lock), .sample.flags = flags};
	if (!request->use.tally) {
		ADD(shared->groups[request->use.group].untallied, 1);
		return NULL;
	}
	if (self.thread->tick_ns != LOAD(shared->header.tick_ns))
		note_tick();
	if (!request->use.tally->countdown)
		begin_timing(request, lock);
	return request->use.tally;
}

/* Starts timing the hold of a `request`, which has this `grant`. */
RARE void begin_hold(const struct request *request, struct grant *grant)
{
	const void *lock = grant->lock;
	grant->tick_ns = 0;
	/* The outer holds are the longer ones, so an inner one makes way. */
	if (self.thread->held_count == MOST_HELD)
		self.thread->held[--self.thread->held_count].tally->released_ns = 0;
	struct held *held = &self.thread->held[self.thread->held_count++];
	*held = (struct held){lock, request->use.tally, request->sample, .granted_ns = now_ns()};
	held->sample.acquire = (float)(held->granted_ns - request->asked_ns);
	/* Time off the CPU while waiting must not be taken for the holder's. */
	if (held->sample.acquire >= LONG_NS) {
		struct visit visit = enter();
		note_absence();
		held->sample.flags |= 2 * (float)(self.thread->absence.asleep_ns - request->asleep_ns) > held->sample.acquire ? WAIT_SLEPT : 0;
		held->granted_ns = leave(visit);
	}
	held->own_ns = self.own_ns;
	held->asleep_ns = self.thread->absence.asleep_ns;
	held->preempted_ns = self.thread->absence.preempted_ns;
}

INLINE void count(struct tally *tally, uint16_t flags)
{
	tally->acquisitions++;
	tally->reads += flags & READ;
	tally->countdown -= tally->countdown > 0;
}

/* Counts a `request` that has been granted, and starts timing its hold if that is due. */
INLINE void grant(const struct request *request, const void *lock)
{
	if (!request->use.tally)
		return;
	count(request->use.tally, request->sample.flags);
	struct grant *grant = push_grant(self.thread, lock, request->use.tally, request->sample.flags & READ);
	renew_grant(self.thread, grant);
	if (request->is_timed)
		begin_hold(request, grant);
}

/* A timed hold that is ending. */
struct release {
	/* Null if the hold was not timed. */
	struct held *held;
	uint64_t began_ns;
};

/* Call this before releasing `lock`, and end_release afterwards if it was timed. */
RARE struct release begin_release(const void *lock)
{
	struct thread *thread = self.thread;
	struct grant grant = take_grant(thread, lock);
	if (grant.tick_ns)
		catch_long_hold(&grant);
	for (uint32_t index = thread->held_count; index--;)
		if (thread->held[index].lock == lock)
			return (struct release){&thread->held[index], now_ns()};
	return (struct release){0};
}

RARE void end_release(struct release release)
{
	struct visit visit = enter();
	uint64_t released_ns = visit.began_ns;
	struct tally *tally = release.held->tally;
	struct sample sample = release.held->sample;
	sample.hold = without_own(release.began_ns - release.held->granted_ns, release.held->own_ns);
	uint64_t release_ns = released_ns - release.began_ns, preempted_ns = release.held->preempted_ns;
	sample.release = (float)release_ns;
	if (released_ns - release.held->granted_ns >= LONG_NS)
		note_absence();
	/* Waking a waiter often costs the releaser its CPU. That is no part of the hold. */
	if (release_ns >= LONG_NS) {
		preempted_ns += release_ns;
		preempted_ns = preempted_ns < self.thread->absence.preempted_ns ? preempted_ns : self.thread->absence.preempted_ns;
	}
	if (settle(&sample.hold, release.held->asleep_ns, preempted_ns))
		sample.flags |= HOLD_SLEPT;
	drop_held((uint32_t)(release.held - self.thread->held));

	struct run *run = &shared->runs[tally->run];
	uint32_t length = run->length % RUN_LENGTH;
	run->samples[length] = sample;
	/* Release: contend may be reading, and takes only the samples that this counts. */
	__atomic_store_n(&run->length, length + 1, __ATOMIC_RELEASE);
	tally->asleep_ns = self.thread->absence.asleep_ns;
	tally->preempted_ns = self.thread->absence.preempted_ns;
	tally->last_ns = tally->released_ns = released_ns;
	if (length + 1 == RUN_LENGTH)
		end_run(tally);
	/* The think begins only now, so that none of this work is in it. */
	uint64_t left_ns = leave(visit);
	tally->own_ns = self.own_ns;
	if (tally->released_ns)
		tally->released_ns = left_ns;
}
