#include <stdatomic.h>

#include "controller/reconcile/what_if/what_if.h"
#include "schema/base/parallel.h"

enum { NANOSECONDS_EACH = 5000000 }; /* on the smallest fabric */

struct trials {
	const struct baseline *baseline;
	failure_list failures;
	failure_progress *progress;
	atomic_size_t done;
};

static void try_one(void *context, size_t index, unsigned worker)
{
	struct trials *trials = context;

	failure_try(&trials->failures.items[index], trials->baseline);
	size_t done = atomic_fetch_add(&trials->done, 1) + 1;

	if (!worker)
		trials->progress(done, trials->failures.count);
}

failure_list single_failures_try(const struct baseline *baseline, failure_progress *progress)
{
	const struct fabric *fabric = baseline->fabric;
	struct trials trials = { baseline, .progress = progress };

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		bool is_switch = port_on_switch(fabric, p) && baseline->plan->target->lids->base[p];

		if (!is_switch && !(port_is_isl(fabric, p) && p < fabric_port(fabric, p)->peer))
			continue;
		vec_push(&trials.failures, (struct failure){ 0 });
		vec_push(&vec_last(&trials.failures)->places, p);
	}
	parallel_each(trials.failures.count, trials.failures.count * NANOSECONDS_EACH, try_one, &trials);
	return trials.failures;
}

void failure_list_clear(failure_list *failures)
{
	vec_each(failure, failures)
		failure_clear(failure);
	vec_free(failures);
}
