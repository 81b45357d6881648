#include "controller/manager/monitor/route_log.h"

#include "controller/observe/explain/reroutes.h"

struct route_log {
	struct daemon *daemon;
	struct archiver *archiver;
	GMutex lock;
	struct fabric *fabric; /* at the last update, or NULL */
	uint64_t revision, spec_since;
};

struct route_log *route_log_new(struct daemon *daemon, struct archiver *archiver)
{
	struct route_log *log = g_new(struct route_log, 1);

	*log = (struct route_log){ .daemon = daemon, .archiver = archiver };
	g_mutex_init(&log->lock);
	return log;
}

void route_log_free(struct route_log *log)
{
	fabric_unref(log->fabric);
	g_mutex_clear(&log->lock);
	g_free(log);
}

static void store_difference(const struct route_log *log, const struct daemon_state *state)
{
	const struct scope scope = { state->spec, state->fabric, state->target->identity };
	struct reroute reroute;

	reroute_between(log->fabric, &scope, &reroute);
	if (state->head.spec_since != log->spec_since) {
		reroute_add_settings(log->fabric, state->fabric, &reroute);
		reroute.revision = state->head.spec_since;
	} else if (state->head.number != log->revision) {
		reroute.revision = state->head.number;
	}
	if (reroute.moved_count || reroute.changed.count)
		archiver_add_old_routes(log->archiver, g_get_real_time(), reroute_encode(&reroute));
	reroute_clear(&reroute);
}

void route_log_update(struct route_log *log)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
	g_autoptr(daemon_view_t) view = daemon_view(log->daemon);
	const struct daemon_state *state = view->state;

	/* What another master has done in the meantime has no known time. */
	if (state->role != DAEMON_MASTER && state->role != DAEMON_OBSERVER)
		g_clear_pointer(&log->fabric, fabric_unref);
	if (state->sync == SYNC_UNKNOWN || state->sync == SYNC_CONVERGING || !state->target)
		return;
	if (log->fabric && log->fabric != state->fabric)
		store_difference(log, state);
	fabric_unref(log->fabric);
	log->fabric = fabric_ref(state->fabric);
	log->revision = state->head.number;
	log->spec_since = state->head.spec_since;
}
