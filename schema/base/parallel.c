#include "schema/base/parallel.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

enum {
	EFFORT_FOR_THREAD = 500000, /* below this, a thread costs about what it saves */
	BATCHES = 64,               /* so that neither worker waits long for the other */
	NICENESS = 10,
};

struct loop {
	size_t count, batch;
	parallel_step *step;
	void *context;
	atomic_size_t next;
};

static void work(struct loop *loop, unsigned worker)
{
	for (size_t first; (first = atomic_fetch_add(&loop->next, loop->batch)) < loop->count;)
		for (size_t index = first; index < MIN(first + loop->batch, loop->count); index++)
			loop->step(loop->context, index, worker);
}

static void *help(void *loop)
{
	work(loop, 1);
	return NULL;
}

void parallel_each(size_t count, size_t effort, parallel_step *step, void *context)
{
	struct loop loop = { .count = count, .batch = count / BATCHES + 1, .step = step, .context = context };
	GThread *helper = NULL;

	if (count > 1 && effort >= EFFORT_FOR_THREAD)
		helper = g_thread_try_new("helper", help, &loop, NULL);
	work(&loop, 0);
	if (helper)
		g_thread_join(helper);
}

/* On Linux this touches only the calling thread. */
void thread_yield_to_the_loop(void)
{
	static _Thread_local bool has_yielded;

	if (!has_yielded)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
	has_yielded = true;
}
