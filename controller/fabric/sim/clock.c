/* The lock, the clock, and the events that wait on it. */
#include "controller/fabric/sim/internal.h"

enum {
	/* A thread that has not touched its transport for this long no longer holds a virtual clock back. */
	BUSY_GRACE_US = 500000,
	BUSY_SLICE_MS = 5,
};

static void free_event(void *data)
{
	struct event *event = data;

	g_free(event->message);
	g_free(event);
}

static int compare_events(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct event *a = left;
	const struct event *b = right;

	return a->due != b->due ? COMPARE(a->due, b->due) : COMPARE(a->serial, b->serial);
}

void clock_init(struct sim *sim)
{
	pthread_mutexattr_t nesting;
	pthread_condattr_t monotonic;

	pthread_mutexattr_init(&nesting);
	pthread_mutexattr_settype(&nesting, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&sim->mutex, &nesting);
	pthread_mutexattr_destroy(&nesting);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&sim->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	sim->events = g_sequence_new(free_event);
	sim->started = g_get_monotonic_time();
	sim->now = SIM_EPOCH_MS;
	sim->next_due = UINT64_MAX;
}

void clock_clear(struct sim *sim)
{
	g_sequence_free(sim->events);
	pthread_cond_destroy(&sim->changed);
	pthread_mutex_destroy(&sim->mutex);
}

struct event *clock_schedule(struct sim *sim, uint64_t delay_ms, struct event event)
{
	struct event *copy = g_memdup2(&event, sizeof event);

	copy->due = sim->now + delay_ms;
	copy->serial = sim->event_serial++;
	copy->place = g_sequence_insert_sorted(sim->events, copy, compare_events, NULL);
	if (copy->due < sim->next_due) {
		sim->next_due = copy->due;
		pthread_cond_broadcast(&sim->changed);
	}
	return copy;
}

void clock_cancel(struct event *event)
{
	g_sequence_remove(event->place);
}

static void run_event(struct sim *sim, struct event *event)
{
	switch (event->kind) {
	case EVENT_DEPARTURE:
		forward_now(sim, event->message);
		break;
	case EVENT_TIMEOUT:
		attachment_time_out(event);
		break;
	case EVENT_TRAINING:
		if (sim->ports[event->subject].trained_at == event->due)
			link_train(sim, event->subject);
		break;
	case EVENT_LINK_TRAP:
		sim->nodes[event->subject].trap_due = false;
		agent_raise_trap(sim, fabric_node(sim->fabric, event->subject)->first_port,
				 UMAD_SM_LINK_STATE_CHANGED_TRAP, 0);
		break;
	}
}

/* Each event runs at its own time, so that what it schedules does not depend on how late it was noticed. */
static void advance(struct sim *sim, uint64_t time)
{
	while (sim->next_due <= time) {
		GSequenceIter *first = g_sequence_get_begin_iter(sim->events);
		struct event *stored = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);

		sim->next_due = stored ? stored->due : UINT64_MAX;
		if (!stored || stored->due > time)
			break;
		struct event event = *stored;

		stored->message = NULL;
		g_sequence_remove(first);
		sim->now = MAX(sim->now, event.due);
		run_event(sim, &event);
	}
	sim->now = MAX(sim->now, time);
}

static void catch_up(struct sim *sim)
{
	advance(sim, sim->clock == SIM_CLOCK_REAL
			     ? SIM_EPOCH_MS + (uint64_t)(g_get_monotonic_time() - sim->started) / 1000
			     : sim->now);
}

void sim_lock(struct sim *sim)
{
	pthread_mutex_lock(&sim->mutex);
	if (!sim->depth++)
		catch_up(sim);
}

void sim_unlock(struct sim *sim)
{
	if (sim->depth == 1)
		advance(sim, sim->now);
	sim->depth--;
	pthread_mutex_unlock(&sim->mutex);
}

uint64_t sim_skip(struct sim *sim, unsigned wait_ms)
{
	g_assert(sim->clock == SIM_CLOCK_VIRTUAL);
	sim_lock(sim);
	if (wait_ms)
		advance(sim, MIN(sim->next_due, sim->now + wait_ms));
	uint64_t now = sim->now;

	sim_unlock(sim);
	return now;
}

/* True if the whole time passed. */
static bool sleep_unlocked(struct sim *sim, uint64_t milliseconds)
{
	int64_t end = g_get_monotonic_time() + (int64_t)milliseconds * 1000;
	struct timespec until = { .tv_sec = end / G_USEC_PER_SEC, .tv_nsec = end % G_USEC_PER_SEC * 1000 };

	g_assert(sim->depth == 1);
	sim->depth = 0;
	bool expired = pthread_cond_timedwait(&sim->changed, &sim->mutex, &until) != 0;

	sim->depth = 1;
	return expired;
}

static bool thread_is_idle(const struct sim *sim, pthread_t thread)
{
	vec_each(each, &sim->attachments) {
		const struct attachment *other = *each;

		if (other->waiting && pthread_equal(other->thread, thread))
			return !other->inbox.length && !other->broken && other->deadline > sim->now;
	}
	return false;
}

/* A transport that has just begun to serve counts too: the thread that will read it may still be starting. */
static bool another_thread_is_busy(const struct sim *sim)
{
	int64_t real = g_get_monotonic_time();

	vec_each(each, &sim->attachments) {
		const struct attachment *other = *each;

		if ((other->waiting || real - other->last_used < BUSY_GRACE_US) &&
		    (other->has_reader ? !thread_is_idle(sim, other->thread) : other->serving))
			return true;
	}
	return false;
}

static void wait_virtually(struct sim *sim)
{
	uint64_t next = sim->next_due;

	vec_each(each, &sim->attachments)
		if ((*each)->waiting && (*each)->deadline > sim->now)
			next = MIN(next, (*each)->deadline);
	if (another_thread_is_busy(sim)) {
		next = MIN(next, sim->now + BUSY_SLICE_MS);
		if (!sleep_unlocked(sim, next - sim->now))
			return;
	}
	advance(sim, next);
	pthread_cond_broadcast(&sim->changed);
}

void clock_wait(struct sim *sim, struct attachment *attachment)
{
	attachment->waiting = true;
	if (sim->clock == SIM_CLOCK_VIRTUAL)
		wait_virtually(sim);
	else
		sleep_unlocked(sim, MIN(sim->next_due, attachment->deadline) - sim->now);
	attachment->waiting = false;
	catch_up(sim);
}
