/*
 * Counts every wait, and sums their time.
 *
 * A failed attempt takes the lock's cache line from its holder. If a clock is read before the real
 * call, the line has gone back and is taken again, which slows a busy lock by a tenth. So once a
 * thread has had many waits, and while they stay short, it times only a sample. A rare long wait
 * would be missed or multiplied then, so all are watched by the slow clock that contend keeps.
 */
#pragma once

#include "threads.h"

enum { MANY_WAITS = 2048, SHORT_WAIT_NS = 5000, LONG_WAIT_NS = 1000000, ONE_WAIT_IN = 32 };

/* Gives the time at which a wait begins: exactly if it is timed, and otherwise by the slow clock. */
INLINE uint64_t begin_wait(struct tally *tally, const void *lock, uint16_t mode)
{
	tally->waiting = 1 + mode;
	STORE(self.thread->seat->awaited, (uintptr_t)lock);
	return LIKELY(tally->untimed_waits) ? LOAD(shared->header.tick_ns) : now_ns();
}

RARE void add_wait(struct tally *tally, uint64_t began_ns, bool is_long)
{
	uint64_t ns = now_ns() - began_ns;
	/* One that was not timed began between two ticks. */
	ns -= tally->untimed_waits && ns > TICK_NS ? TICK_NS / 2 : 0;
	if (ns >= LONG_WAIT_NS)
		ADD(shared->groups[tally->group].long_wait_ns, ns);
	tally->wait_ns += is_long || !tally->wait_weight ? ns : ns * tally->wait_weight;
	if (tally->untimed_waits) {
		tally->untimed_waits--;
		return;
	}
	bool is_sampled = tally->contended > MANY_WAITS && tally->wait_ns < tally->contended * SHORT_WAIT_NS;
	/* The gaps vary, so as to keep step with no pattern of the program's. */
	tally->untimed_waits = is_sampled ? (uint32_t)(mix(0, tally->contended) % (2 * ONE_WAIT_IN)) : 0;
	tally->wait_weight = tally->untimed_waits + 1;
	tally->is_estimated |= is_sampled;
}

INLINE void end_wait(struct tally *tally, uint64_t began_ns, bool was_granted, bool has_timed_out)
{
	tally->waiting = 0;
	STORE(self.thread->seat->awaited, 0);
	tally->contended += was_granted;
	if (!was_granted && !has_timed_out)
		return;
	bool is_long = LOAD(shared->header.previous_tick_ns) > began_ns;
	if (LIKELY(tally->untimed_waits && !is_long))
		tally->untimed_waits--;
	else
		add_wait(tally, began_ns, is_long);
}
