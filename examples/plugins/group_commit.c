/* Group commit with a mutex and a condition variable: whoever finds nobody flushing flushes for all. */
#include <contend.h>
#include <pthread.h>

struct protocol {
	pthread_mutex_t mutex;
	pthread_cond_t flushed;
	uint64_t durable;
	int flushing;
};

size_t contend_commit_size(unsigned threads)
{
	(void)threads;
	return sizeof(struct protocol);
}

void contend_commit_init(void *protocol, unsigned threads)
{
	struct protocol *self = protocol;
	(void)threads;
	pthread_mutex_init(&self->mutex, NULL);
	pthread_cond_init(&self->flushed, NULL);
}

uint64_t contend_commit(void *protocol, unsigned thread, const struct contend_log *log)
{
	struct protocol *self = protocol;
	uint64_t position = log->append(log);
	(void)thread;
	pthread_mutex_lock(&self->mutex);
	while (self->durable < position) {
		if (self->flushing) {
			pthread_cond_wait(&self->flushed, &self->mutex);
			continue;
		}
		uint64_t end = log->end(log);
		self->flushing = 1;
		pthread_mutex_unlock(&self->mutex);
		log->flush(log, end);
		pthread_mutex_lock(&self->mutex);
		self->flushing = 0;
		self->durable = end;
		pthread_cond_broadcast(&self->flushed);
	}
	pthread_mutex_unlock(&self->mutex);
	return position;
}
