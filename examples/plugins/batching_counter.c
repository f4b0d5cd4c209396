/* A counter in which each thread publishes its increments sixteen at a time. */
#include <contend.h>
#include <stdatomic.h>

#define BATCH 16

struct counter {
	_Atomic uint64_t published;
	/* Two cache lines for each thread, since processors fetch lines in pairs. */
	struct {
		_Alignas(64) uint64_t pending;
		char padding[120];
	} threads[];
};

size_t contend_counter_size(unsigned threads)
{
	return sizeof(struct counter) + threads * sizeof(((struct counter *)0)->threads[0]);
}

/* Zeroed memory is a count of zero. */
void contend_counter_init(void *counter, unsigned threads) { (void)counter, (void)threads; }

void contend_counter_increment(void *counter, unsigned thread)
{
	struct counter *self = counter;
	if (++self->threads[thread].pending == BATCH) {
		self->threads[thread].pending = 0;
		atomic_fetch_add_explicit(&self->published, BATCH, memory_order_relaxed);
	}
}

uint64_t contend_counter_read(void *counter)
{
	return atomic_load_explicit(&((struct counter *)counter)->published, memory_order_relaxed);
}

/* An exact counter leaves this out. */
uint64_t contend_counter_slack(unsigned threads) { return (uint64_t)threads * (BATCH - 1); }
