#include "controller/manager/monitor/route_log.h"

#include "controller/observe/explain/reroutes.h"
#include "schema/base/json.h"

struct route_log {
	struct daemon *daemon;
	struct archiver *archiver;
	GMutex lock;
	struct fabric *fabric; /* at the last update, or NULL */
	uint64_t revision, spec_since;
	int64_t last_event; /* its time */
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

/* A link may have come back before anyone looked. */
static struct idmap list_drops(const json_t *events, int64_t since)
{
	struct idmap dropped = { 0 };

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i), *ports = json_object_get(event, "ports");

		if (!g_str_equal(json_text_of(event, "event"), "link-down") || event_time(event) < since)
			continue;
		for (size_t end = 0; end < json_array_size(ports); end++)
			idmap_put(&dropped, port_place_id(event_port_place(json_array_get(ports, end))), 0);
	}
	return dropped;
}

static void store_difference(const struct route_log *log, const struct daemon_view *view)
{
	const struct daemon_state *state = view->state;
	struct idmap dropped = list_drops(view->events, log->last_event);
	const struct scope scope = { state->spec, state->fabric, state->target->identity };
	struct reroute reroute;

	reroute_between(log->fabric, &scope, &dropped, &reroute);
	idmap_clear(&dropped);
	if (state->head.spec_since != log->spec_since) {
		reroute_add_settings(log->fabric, state->fabric, &reroute);
		reroute.revision = state->head.spec_since;
	} else if (state->head.number != log->revision) {
		if (revision_is_by_clients(&state->head))
			reroute.is_routine = !reroute.lost.count;
		else
			reroute.revision = state->head.number;
	}
	if (reroute.moved_count || reroute.changed.count)
		archiver_add_old_routes(log->archiver, g_get_real_time(), reroute_encode(&reroute), reroute.is_routine);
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
		store_difference(log, view);
	if (log->fabric != state->fabric)
		log->last_event = event_time(json_array_get(view->events, json_array_size(view->events) - 1));
	fabric_unref(log->fabric);
	log->fabric = fabric_ref(state->fabric);
	log->revision = state->head.number;
	log->spec_since = state->head.spec_since;
}
