/* Shares a loop between two cores. */
#pragma once

#include <stddef.h>

enum { PARALLEL_WORKERS = 2 };

/* No two steps run at once with the same `worker`, which is below PARALLEL_WORKERS. */
typedef void parallel_step(void *context, size_t index, unsigned worker);

/*
 * Runs a step for each index below `count`, and returns when all are done. Which worker gets which is left to chance,
 * so no result may depend on it. `effort` is roughly the nanoseconds of all steps: a short loop starts no thread.
 */
void parallel_each(size_t count, size_t effort, parallel_step *step, void *context);

/* Lowers the calling thread's priority, once: when cores are short, the daemon's loop comes first. */
void thread_yield_to_the_loop(void);
