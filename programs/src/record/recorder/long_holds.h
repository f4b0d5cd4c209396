/*
 * Catches the long holds that are not timed, by the slow clock that contend keeps.
 *
 * A hold that is rare and long, such as a flush, can be most of a lock's time and be in no timed run.
 * But the ticks that fall into holds sample them by their length. Each tick that comes more than
 * LONG_HOLD_NS before a release thus stands for a tick's worth of the time by which holds exceed that.
 */
#pragma once

#include "absence.h"

/* Call this when the slow clock has moved, so that the thread's absence is never older than a tick. */
RARE void note_tick(void)
{
	struct visit visit = enter();
	self.thread->tick_ns = LOAD(shared->header.tick_ns);
	note_absence();
	tell_own_time(self.thread);
	leave(visit);
}

/* Notes that `thread` has `lock`, or is about to. */
INLINE struct grant *push_grant(struct thread *thread, const void *lock, const struct tally *tally, uint16_t flags)
{
	struct grant *grant = &thread->grants[thread->depth++ % MOST_HELD];
	*grant = (struct grant){lock, thread->tick_ns, thread->absence.lapses, tally->group, flags};
	return grant;
}

/* Has a `grant` that was waited for begin now. */
INLINE void renew_grant(struct thread *thread, struct grant *grant)
{
	if (UNLIKELY(thread->tick_ns != LOAD(shared->header.tick_ns)))
		note_tick();
	grant->tick_ns = thread->tick_ns;
	grant->lapses = thread->absence.lapses;
}

/* Drops the newest grant if that is an untimed one of `lock`, into which no tick has fallen. */
INLINE bool pop_short_grant(struct thread *thread, const void *lock)
{
	struct grant *grant = &thread->grants[(thread->depth - 1) % MOST_HELD];
	if (UNLIKELY(grant->lock != lock || grant->tick_ns != LOAD(shared->header.tick_ns)))
		return false;
	grant->lock = NULL;
	thread->depth--;
	return true;
}

/* Takes out the newest grant of `lock`. Its `lock` is null if there is none, as when another thread took it. */
static struct grant take_grant(struct thread *thread, const void *lock)
{
	for (uint32_t index = thread->depth - 1; thread->depth - index <= MOST_HELD; index--) {
		struct grant found = thread->grants[index % MOST_HELD];
		if (found.lock != lock)
			continue;
		for (thread->depth--; index != thread->depth; index++)
			thread->grants[index % MOST_HELD] = thread->grants[(index + 1) % MOST_HELD];
		thread->grants[index % MOST_HELD].lock = NULL;
		return found;
	}
	return (struct grant){0};
}

/* Counts the hold of an untimed `grant` that ends now, if it was long. */
RARE void catch_long_hold(const struct grant *grant)
{
	uint64_t previous_ns = LOAD(shared->header.previous_tick_ns), tick_ns = LOAD(shared->header.tick_ns);
	if (tick_ns == grant->tick_ns)
		return;
	uint64_t ended_ns = now_ns(), last_ns = ended_ns > tick_ns + LONG_HOLD_NS ? tick_ns : previous_ns;
	if (last_ns <= grant->tick_ns)
		return;
	uint64_t excess_ns = last_ns - grant->tick_ns, surely_ns = ended_ns - last_ns;
	bool has_several_ticks = excess_ns > 3 * TICK_NS / 2 && previous_ns > grant->tick_ns;
	surely_ns += has_several_ticks ? excess_ns - TICK_NS : 0;
	note_tick();
	struct lapses lapses = self.thread->absence.lapses;
	bool was_away = 2000 * (uint64_t)(lapses.off_us - grant->lapses.off_us) > surely_ns;
	if (was_away && lapses.preemptions != grant->lapses.preemptions)
		return;
	/* One tick falls halfway through a hold, on average. */
	uint64_t each_ns = has_several_ticks || 2 * surely_ns > excess_ns ? excess_ns : 2 * surely_ns - LONG_HOLD_NS;
	int class = 0;
	while (class < HOLD_CLASSES - 1 && each_ns >> 2 * (class + 1) >= LONG_HOLD_NS)
		class++;
	struct long_holds *holds = &shared->long_holds[grant->group][grant->flags | (was_away ? HOLD_SLEPT : 0)][class];
	ADD(holds->thousandths, 1000 * excess_ns / each_ns);
	ADD(holds->ns, excess_ns + excess_ns * LONG_HOLD_NS / each_ns);
}
