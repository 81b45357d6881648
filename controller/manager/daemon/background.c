#include "controller/manager/daemon/background.h"

#include <stdatomic.h>

#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/storage.h"

struct job {
	const void *owner;
	uint64_t generation;
	struct responder *responder;
	GThread *thread;
	atomic_bool is_done;

	/* All that `request` points to. */
	struct request request;
	struct arena *arena;
	struct spec *spec, *outgoing;
	struct fabric *fabric;
	struct memory *memory;
	struct keyring keyring;

	struct plan *plan; /* NULL if that failed */
};

struct background {
	struct job *job; /* or NULL */
	bool uses_threads;
};

static void free_job(struct job *job)
{
	if (job->thread)
		g_thread_join(job->thread);
	plan_free(job->plan);
	arena_free(job->arena);
	spec_unref(job->spec);
	spec_unref(job->outgoing);
	fabric_unref(job->fabric);
	memory_free(job->memory);
	g_free(job);
}

struct background *background_new(void)
{
	return g_new0(struct background, 1);
}

void background_free(struct background *background)
{
	g_clear_pointer(&background->job, free_job);
	g_free(background);
}

void background_use_threads(struct daemon *daemon)
{
	daemon->background->uses_threads = true;
}

static bool is_current(const struct daemon *daemon, const struct job *job)
{
	return job->generation == model_generation(daemon) && !model_has_changed(daemon) &&
	       job->memory->roster == storage_memory(daemon)->roster;
}

enum background_state background_poll(struct daemon *daemon, const void *owner)
{
	const struct job *job = daemon->background->job;

	if (job && !job->is_done)
		return BACKGROUND_BUSY;
	bool is_good = job && job->owner == owner && is_current(daemon, job);

	if (is_good && job->plan)
		return BACKGROUND_READY;
	g_clear_pointer(&daemon->background->job, free_job);
	return is_good ? BACKGROUND_FAILED : BACKGROUND_FREE;
}

static void *run(void *data)
{
	struct job *job = data;

	job->plan = driver_plan(&job->request, NULL);
	job->is_done = true;
	responder_wake(job->responder, WAKE_LOOK);
	return NULL;
}

static void *copy_items(struct arena *arena, const void *items, size_t size)
{
	return size ? arena_copy(arena, items, size) : NULL;
}

void background_start(struct daemon *daemon, const void *owner, const struct request *request)
{
	struct job *job = daemon->background->job = g_new0(struct job, 1);
	struct target_inputs *inputs = &job->request.inputs.target;

	job->owner = owner;
	job->generation = model_generation(daemon);
	job->responder = daemon->responder;
	job->arena = arena_new();
	job->request.inputs = request->inputs;
	job->keyring = *inputs->keyring;
	inputs->keyring = &job->keyring;
	inputs->spec = job->spec = spec_ref(inputs->spec);
	inputs->gate.outgoing = job->outgoing = spec_ref((struct spec *)inputs->gate.outgoing);
	inputs->gate.names.items = copy_items(job->arena, inputs->gate.names.items,
					      inputs->gate.names.count * sizeof *inputs->gate.names.items);
	inputs->fabric = job->fabric = fabric_copy(inputs->fabric);
	inputs->memory = job->memory = memory_copy(inputs->memory);
	inputs->stuck = copy_items(job->arena, inputs->stuck, inputs->stuck_count * sizeof *inputs->stuck);
	inputs->multicast = sa_multicast_demand(daemon->sa, job->arena);
	inputs->previous = NULL;
	inputs->given_sls = NULL;
	if (daemon->background->uses_threads)
		job->thread = g_thread_new("planner", run, job);
	else
		run(job);
}

static bool asks_the_same(const struct plan_inputs *a, const struct plan_inputs *b)
{
	return g_str_equal(a->target.spec->digest, b->target.spec->digest) && a->target.today == b->target.today &&
	       a->target.gate.mode == b->target.gate.mode && a->reregistration == b->reregistration &&
	       a->target.keyring->manages_m_key == b->target.keyring->manages_m_key;
}

struct plan *background_take(struct daemon *daemon, const struct request *request)
{
	struct job *job = daemon->background->job;
	struct plan *plan = NULL;

	if (!job || !job->is_done)
		return NULL;
	if (job->plan && is_current(daemon, job) && asks_the_same(&job->request.inputs, &request->inputs)) {
		plan = g_steal_pointer(&job->plan);
		model_replace(daemon, g_steal_pointer(&job->fabric));
	}
	g_clear_pointer(&daemon->background->job, free_job);
	return plan;
}
