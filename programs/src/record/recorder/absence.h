/* Keeps track of a thread's time off its CPU, so that a preemption is not taken for work. */
#pragma once

#include "threads.h"

/* No thread leaves its CPU and returns in less than this, so only longer intervals are looked into. */
enum { LONG_NS = 4000 };

/*
 * Adds the time that this thread has been off its CPU since it last looked. That was asleep if the
 * thread has given up its CPU since, and preempted if not.
 */
RARE void note_absence(void)
{
	struct absence *absence = &self.thread->absence;
	/* Not on the program's stack, which may be small. */
	struct rusage *usage = &self.thread->usage;
	if (getrusage(RUSAGE_THREAD, usage) != 0)
		return;
	uint64_t cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID), wall_ns = now_ns();
	int64_t off_ns = (int64_t)(wall_ns - absence->wall_ns) - (int64_t)(cpu_ns - absence->cpu_ns);
	if (absence->wall_ns && off_ns > LONG_NS / 2) {
		*((uint64_t)usage->ru_nvcsw > absence->sleeps ? &absence->asleep_ns : &absence->preempted_ns) += (uint64_t)off_ns;
		absence->lapses.off_us += (uint32_t)(off_ns / 1000);
	}
	absence->wall_ns = wall_ns;
	absence->cpu_ns = cpu_ns;
	absence->sleeps = (uint64_t)usage->ru_nvcsw;
	absence->lapses.preemptions = (uint32_t)usage->ru_nivcsw;
}

/*
 * Takes any preemption out of an interval of `*ns`, and tells whether most of the rest was asleep.
 * The thread's absence was `asleep_ns` and `preempted_ns` when the interval began.
 */
static bool settle(float *ns, uint64_t asleep_ns, uint64_t preempted_ns)
{
	const struct absence *absence = &self.thread->absence;
	if (*ns < LONG_NS)
		return false;
	float preempted = (float)(absence->preempted_ns - preempted_ns);
	*ns = preempted < *ns ? *ns - preempted : 0;
	return 2 * (float)(absence->asleep_ns - asleep_ns) > *ns;
}
