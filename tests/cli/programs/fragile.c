/* Programs that a preloaded library could harm, chosen by the first argument. Each prints what it finds. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

pthread_mutex_t first_mu = PTHREAD_MUTEX_INITIALIZER, second_mu = PTHREAD_MUTEX_INITIALIZER;

static void take(void)
{
	pthread_mutex_lock(&first_mu);
	pthread_mutex_unlock(&first_mu);
}

static void in_thread(void *(*job)(void *), pthread_attr_t *attributes)
{
	pthread_t thread;
	printf("created: %d\n", pthread_create(&thread, attributes, job, NULL));
	pthread_join(thread, NULL);
}

/* Locks with a kilobyte of its stack left. */
static void *use_most(void *unused)
{
	pthread_attr_t own;
	void *bottom;
	size_t size;
	pthread_getattr_np(pthread_self(), &own);
	pthread_attr_getstack(&own, &bottom, &size);
	volatile char used[(char *)&own - (char *)bottom - 1200];
	used[0] = 1;
	take();
	return used[0] ? unused : NULL;
}

static void small_stack(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, sysconf(_SC_THREAD_STACK_MIN));
	in_thread(use_most, &attributes);
}

static ucontext_t outside;

/* Its frame's return address is no address, as at the end of a fiber that is made by hand. */
static void __attribute__((noinline, optimize("no-omit-frame-pointer"))) fiber_body(void)
{
	((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x5A5A5A5A5A5A;
	take();
	setcontext(&outside);
}

static void *run_fiber(void *unused)
{
	char carved[32768];
	char *stacks[] = {carved, mmap(NULL, sizeof carved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
	for (volatile int index = 0; index < 2; index++) {
		ucontext_t fiber;
		getcontext(&fiber);
		fiber.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof carved};
		pthread_mutex_init(&first_mu, NULL);
		makecontext(&fiber, fiber_body, 0);
		swapcontext(&outside, &fiber);
	}
	return unused;
}

static void fiber(void)
{
	in_thread(run_fiber, NULL);
}

static void *map_and_unmap(void *unused)
{
	for (;;)
		munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	return unused;
}

static void locked_memory(void)
{
	struct rlimit limit;
	getrlimit(RLIMIT_MEMLOCK, &limit);
	limit.rlim_cur = limit.rlim_max < 8 << 20 ? limit.rlim_max : 8 << 20;
	setrlimit(RLIMIT_MEMLOCK, &limit);
	/* Root has no limit. */
	if (getuid() == 0 && setuid(65534) != 0)
		puts("still root");
	pthread_t other;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 18);
	pthread_create(&other, &small, map_and_unmap, NULL);
	int result = 0;
	for (int turn = 0; turn < 50; turn++)
		result |= mlockall(MCL_CURRENT | MCL_FUTURE);
	take();
	/* The kernel will not drop pages that are locked. */
	void *page = (void *)((long)&outside & -sysconf(_SC_PAGESIZE));
	printf("locked: %d, %d\n", result, result == 0 && madvise(page, 1, MADV_DONTNEED) != 0);
}

#ifdef __x86_64__
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
#endif
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;

static void *take_turns(void *own)
{
	for (int count = 0; count < 100; count++) {
		pthread_mutex_lock(&first_mu);
		while (turn != (long)own)
			pthread_cond_wait(&changed, &first_mu);
		turn = !turn;
		pthread_cond_signal(&changed);
		pthread_mutex_unlock(&first_mu);
	}
	return NULL;
}

static void old_condition(void)
{
	pthread_t other;
	pthread_create(&other, NULL, take_turns, (void *)1);
	take_turns(NULL);
	pthread_join(other, NULL);
}

static volatile int counts[NSIG];

static void count_signal(int number)
{
	counts[number]++;
}

/* The parent passes signals on in order, so once the second is here, no copy of the first can follow. */
static void signals(void)
{
	printf("SIGPIPE is ignored: %d\n", signal(SIGPIPE, SIG_DFL) == SIG_IGN);
	signal(SIGUSR1, count_signal);
	signal(SIGUSR2, count_signal);
	kill(0, SIGUSR1);
	kill(getppid(), SIGUSR2);
	while (!counts[SIGUSR2])
		usleep(1000);
	printf("%d and %d\n", counts[SIGUSR1], counts[SIGUSR2]);
}

static void inversion(void)
{
	pthread_mutex_t *both[] = {&first_mu, &second_mu};
	for (int outer = 0; outer < 2; outer++) {
		pthread_mutex_lock(both[outer]);
		pthread_mutex_lock(both[!outer]);
		pthread_mutex_unlock(both[!outer]);
		pthread_mutex_unlock(both[outer]);
	}
}

/* Opens two libraries in turn, by this program's own search path and by a relative one, and leaves the folder. */
static void libraries(int flags)
{
	const char *names[] = {"alpha.so", "./beta.so"};
	for (int index = 0; index < 2; index++) {
		void *library = dlopen(names[index], RTLD_NOW | flags);
		if (!library || (index && chdir("/") != 0))
			puts(dlerror());
		((void (*)(int))dlsym(library, "work"))(1000 + index);
		dlclose(library);
	}
}

int main(int count, char **words)
{
	const char *names[] = {"small-stack", "fiber", "locked-memory", "old-condition", "signals", "inversion"};
	void (*jobs[])(void) = {small_stack, fiber, locked_memory, old_condition, signals, inversion};
	alarm(120);
	for (size_t index = 0; count == 2 && index < sizeof names / sizeof *names; index++)
		if (!strcmp(words[1], names[index]))
			jobs[index]();
	if (strstr(words[1], "libraries"))
		libraries(words[1][0] == 'd' ? RTLD_DEEPBIND : 0);
	if (!strcmp(words[1], "crash"))
		raise(SIGSEGV);
	puts("done");
}
