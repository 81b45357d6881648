#include "controller/manager/monitor/explainer.h"

#include "controller/observe/explain/recall.h"

json_t *explainer_answer(struct daemon *daemon, struct monitor *monitor, const char *state_dir,
			 const char *const *words, int64_t since_ms, bool with_links, GError **error)
{
	monitor_catch_up(monitor);
	g_autoptr(daemon_view_t) view = daemon_view(daemon);
	const struct daemon_state *state = view->state;
	struct monitor_counters counters;
	g_autoptr(health_t) health = monitor_health(monitor, &counters);
	g_autoptr(arena_t) arena = arena_new();
	struct host_list hosts;

	if (!health || !state->fabric || state->sync == SYNC_UNKNOWN)
		return json_object();
	const struct scope scope = monitor_scope(state, arena);

	if (!host_list_select(arena, &scope, state->jobs, state->roster, words, &hosts, error))
		return NULL;
	const struct explain_inputs inputs = { &scope,
					       &hosts,
					       crossings_find(arena, scope.fabric, hosts.ports.items,
							      hosts.ports.count),
					       .health = health,
					       .jobs = state->jobs,
					       .history_has_stopped = counters.history_fails };

	return explanation_to_json(explain_with_history(arena, &inputs, state_dir, since_ms), with_links);
}
