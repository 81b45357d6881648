#include "controller/manager/http/pages.h"

#include <microhttpd.h>

#include "controller/observe/map/map.h"
#include "controller/report/json.h"
#include "schema/base/json.h"

/* After making a map, no other is made for this many times as long, so that readers cannot take a core. */
enum { MAP_REST_FACTOR = 4, STUCK_SECONDS = 120, HEALTH_LINKS = 100 };

#define JSON_TYPE "application/json"

struct page page_of_text(unsigned status, const char *text)
{
	return (struct page){ status, "text/plain; charset=utf-8", g_bytes_new(text, strlen(text)), NULL };
}

struct page page_of_json(json_t *json, size_t layout)
{
	GString *text = g_string_new(NULL);

	json_append_to(text, json, layout | JSON_REAL_PRECISION(15));
	return (struct page){ MHD_HTTP_OK, JSON_TYPE, g_string_free_to_bytes(g_string_append_c(text, '\n')), NULL };
}

void pages_clear(struct pages *pages)
{
	g_clear_pointer(&pages->view, daemon_view_unref);
	g_clear_pointer(&pages->health, health_unref);
	g_clear_pointer(&pages->map_json, g_bytes_unref);
	g_clear_pointer(&pages->map_html, g_bytes_unref);
	g_clear_pointer(&pages->version, g_free);
}

static void refresh_map(struct pages *pages, struct daemon_view *view, struct health *health)
{
	int64_t began = g_get_monotonic_time();
	struct daemon_state state = *view->state;

	if (pages->view &&
	    ((pages->view->state == view->state && pages->health == health) || began < pages->fresh_until))
		return;
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) html = g_string_new(NULL);
	const struct scope scope = monitor_scope(&state, arena);
	const char *live = arena_printf(arena, "%s, %s", daemon_role_name(state.role),
					state.paused ? "paused" : sync_state_name(state.sync));
	GString *data = map_data(&(struct map_inputs){ &scope, &state.findings, health, state.sync != SYNC_UNKNOWN,
						       live, .holds = { state.holds.items, state.holds.count },
						       .quarantine = state.quarantine });

	map_page(data, html);
	pages_clear(pages);
	pages->view = daemon_view_ref(view);
	pages->health = health ? health_ref(health) : NULL;
	pages->map_json = g_string_free_to_bytes(data);
	pages->map_html = g_string_free_to_bytes(g_steal_pointer(&html));
	pages->version = g_strdup_printf("\"%" G_GINT64_MODIFIER "x\"", g_get_real_time());
	pages->fresh_until = began + (g_get_monotonic_time() - began) * (1 + MAP_REST_FACTOR);
}

/* Drift is no fault of the daemon's, and restarting it would not help. */
static struct page check_life(struct pages *pages, const struct daemon_state *state)
{
	unsigned pulse = daemon_pulse(pages->daemon);
	int64_t now = g_get_monotonic_time();
	bool is_well = state->role != DAEMON_DISCOVERING && state->sync != SYNC_FAILING;
	g_autofree char *text = g_strdup_printf("%s: %s, %s\n", is_well ? "ok" : "not ok",
						daemon_role_name(state->role), sync_state_name(state->sync));

	if (pulse != pages->pulse || !pages->pulse_seen) {
		pages->pulse = pulse;
		pages->pulse_seen = now;
	}
	if (now - pages->pulse_seen > STUCK_SECONDS * G_TIME_SPAN_SECOND)
		return page_of_text(MHD_HTTP_SERVICE_UNAVAILABLE, "not ok: the reconcile loop is stuck\n");
	return page_of_text(is_well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, text);
}

struct page pages_get(struct pages *pages, const char *path)
{
	struct monitor_counters polls;
	g_autoptr(daemon_view_t) view = daemon_view(pages->daemon);
	g_autoptr(health_t) health = monitor_health(pages->monitor, &polls);

	if (g_str_equal(path, "/metrics")) {
		GString *text = g_string_new(NULL);

		metrics_render(view, health, &polls, pages->api, text);
		return (struct page){ MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
				      g_string_free_to_bytes(text), NULL };
	}
	if (g_str_equal(path, "/healthz"))
		return check_life(pages, view->state);
	if (g_str_equal(path, "/status"))
		return page_of_json(daemon_view_status(view), JSON_INDENT(2));
	if (g_str_equal(path, "/events"))
		return page_of_json(json_pack("{si so}", "format_version", REPORT_FORMAT_VERSION, "events",
					      json_deep_copy(view->events)),
				    JSON_INDENT(2));
	if (g_str_equal(path, "/links"))
		return health ? page_of_json(health_to_json(health, HEALTH_LINKS), JSON_INDENT(2))
			      : page_of_text(MHD_HTTP_SERVICE_UNAVAILABLE, NO_COUNTERS);
	if (!g_str_equal(path, "/") && !g_str_equal(path, "/map.json"))
		return page_of_text(MHD_HTTP_NOT_FOUND,
				    "not found; try /, /metrics, /healthz, /status, /events or /links\n");
	refresh_map(pages, view, health);
	if (g_str_equal(path, "/"))
		return (struct page){ MHD_HTTP_OK, "text/html; charset=utf-8", g_bytes_ref(pages->map_html),
				      pages->version };
	return (struct page){ MHD_HTTP_OK, JSON_TYPE, g_bytes_ref(pages->map_json), pages->version };
}
