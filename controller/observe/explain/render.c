/* An explanation for scripts, and from that for people, so that a daemon's answer reads like any other. */
#include "controller/observe/explain/analysis.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

const char *cause_kind_name(enum cause_kind kind)
{
	static const char *const names[] = {
		[CAUSE_MISSING] = "node-missing",   [CAUSE_UNREACHABLE] = "route-unreachable",
		[CAUSE_FLAPPING] = "link-flapping", [CAUSE_ERRORS] = "link-health",
		[CAUSE_DEGRADED] = "link-degraded", [CAUSE_COLLISION] = "colliding-flows",
		[CAUSE_CONGESTION] = "congestion",  [CAUSE_REROUTE] = "reroute",
		[CAUSE_REVISION] = "revision",      [CAUSE_UNKNOWN] = "unknown",
	};

	return names[kind];
}

static json_t *count_to_json(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static json_t *end_to_json(const struct analysis *analysis, uint32_t port, const uint64_t *counters)
{
	json_t *counted = counters ? json_object() : NULL;

	for (enum counter counter = 0; counters && counter < COUNTER_COUNT; counter++)
		if (counters[counter])
			json_object_set_new(counted, counter_name(counter), count_to_json(counters[counter]));
	return json_pack("{ss so si so so*}", "name", port_name(analysis->arena, analysis->scope, port), "node_guid",
			 json_guid(port_node(analysis->fabric, port)->guid), "port",
			 fabric_port(analysis->fabric, port)->number, "routes",
			 count_to_json(analysis->inputs->crossings->routes[port]), "counters", counted);
}

static json_t *ends_to_json(const struct analysis *analysis, uint32_t port, const uint64_t *const counters[2])
{
	uint32_t peer = fabric_port(analysis->fabric, port)->peer;

	return json_pack("[o o*]", end_to_json(analysis, port, counters[0]),
			 peer == NONE ? NULL : end_to_json(analysis, peer, counters[1]));
}

/* "leaf02:4 <-> spine02:2" */
static const char *title_of(const struct analysis *analysis, const struct cause *cause)
{
	uint32_t peer = cause->port == NONE ? NONE : fabric_port(analysis->fabric, cause->port)->peer;

	if (peer == NONE)
		return cause->subject;
	return arena_printf(analysis->arena, "%s %s %s", analysis_place(analysis, cause->port),
			    cause_has_direction(cause) ? "->" : "<->", analysis_place(analysis, peer));
}

static json_t *cause_to_json(const struct analysis *analysis, const struct cause *cause)
{
	const char *title = title_of(analysis, cause);
	json_t *shared = json_array();
	json_t *json = json_pack("{ss ss ss ss ss ss ss?}", "kind", cause_kind_name(cause->kind), "severity",
				 severity_name(cause->rank == RANK_CONTEXT   ? SEVERITY_INFO
					       : cause->rank == RANK_CUT_OFF ? SEVERITY_ERROR
									     : SEVERITY_WARNING),
				 "subject", cause->subject, "title", title, "message",
				 arena_printf(analysis->arena, "%s: %s%s%s", title, cause->evidence,
					      cause->remedy ? "; " : "", cause->remedy ? cause->remedy : ""),
				 "evidence", cause->evidence, "remedy", cause->remedy);

	if (cause->port != NONE)
		json_object_update_new(json, json_pack("{so si so}", "node_guid",
						       json_guid(port_node(analysis->fabric, cause->port)->guid),
						       "port", fabric_port(analysis->fabric, cause->port)->number,
						       "ends", ends_to_json(analysis, cause->port, cause->counters)));
	if (cause->time_ms)
		json_object_set_new(json, "time", json_string(analysis_time(analysis->arena, cause->time_ms)));
	vec_each(name, &cause->shared_with)
		json_array_append_new(shared, json_string(*name));
	json_object_set_new(json, "shared_with", shared);
	return json;
}

static json_t *summary_to_json(const struct analysis *analysis, const struct explanation *explanation)
{
	const struct explain_inputs *inputs = analysis->inputs;
	const struct explain_history *history = inputs->history;
	bool has_rises = history && history->periods.count;

	return json_pack("{ss sI so sI ss? ss? sb sb}", "hosts", inputs->hosts->title, "adapters",
			 (json_int_t)inputs->hosts->ports.count, "routes",
			 count_to_json(inputs->crossings->route_count), "links",
			 (json_int_t)inputs->crossings->links.count, "since",
			 history ? analysis_time(analysis->arena, history->since_ms) : NULL, "history_begins",
			 has_rises ? analysis_time(analysis->arena, history->periods.items[0].begins_ms) : NULL,
			 "totals_judged", explanation->counts_totals, "complete", !explanation->incomplete);
}

json_t *explanation_to_json(const struct explanation *explanation, bool with_links)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct explain_inputs *inputs = &explanation->inputs;
	const struct analysis analysis = { arena, inputs->scope, inputs->scope->fabric, .inputs = inputs };
	json_t *findings = json_array(), *context = json_array(), *links = with_links ? json_array() : NULL;

	vec_each(cause, &explanation->causes)
		json_array_append_new(cause->rank == RANK_CONTEXT ? context : findings,
				      cause_to_json(&analysis, cause));
	for (size_t i = 0; with_links && i < inputs->crossings->links.count; i++)
		json_array_append_new(links, json_pack("{so}", "ends",
						       ends_to_json(&analysis, inputs->crossings->links.items[i],
								    (const uint64_t *const[2]){ NULL })));
	return json_pack("{si so so so so*}", "format_version", REPORT_FORMAT_VERSION, "summary",
			 summary_to_json(&analysis, explanation), "findings", findings, "context", context, "links",
			 links);
}

static void render_finding(const json_t *finding, size_t number, bool colour, GString *out)
{
	const json_t *ends = json_object_get(finding, "ends"), *shared = json_object_get(finding, "shared_with");
	uint64_t routes =
		json_count_of(json_array_get(ends, 0), "routes") + json_count_of(json_array_get(ends, 1), "routes");

	g_string_append_printf(out, "%2zu. %s%s%s  %s", number, colour ? "\033[1;31m" : "",
			       json_text_of(finding, "kind"), colour ? "\033[0m" : "", json_text_of(finding, "title"));
	if (routes)
		g_string_append_printf(out, ", on %s route%s", text_count(routes).text, text_plural(routes));
	g_string_append_printf(out, "\n    %s\n", json_text_of(finding, "evidence"));
	for (size_t i = 0; i < json_array_size(shared); i++)
		g_string_append_printf(out, "%s%s%s", i ? ", " : "    shared with ",
				       json_string_value(json_array_get(shared, i)),
				       i + 1 == json_array_size(shared) ? "\n" : "");
	g_string_append_printf(out, "    Remedy: %s.\n\n", json_text_of(finding, "remedy"));
}

static void render_context(const json_t *context, size_t limit, GString *out)
{
	size_t count = json_array_size(context);

	if (!count)
		return;
	g_string_append(out, "Context\n");
	for (size_t i = 0; i < MIN(count, limit); i++)
		g_string_append_printf(out, "  %s\n", json_text_of(json_array_get(context, i), "message"));
	if (count > limit)
		g_string_append_printf(out, "  and %s more (--top shows more)\n", text_count(count - limit).text);
	g_string_append_c(out, '\n');
}

static void render_summary(const json_t *summary, size_t causes, size_t limit, GString *out)
{
	uint64_t adapters = json_count_of(summary, "adapters"), links = json_count_of(summary, "links");
	const char *since = json_text_of(summary, "since"), *begins = json_text_of(summary, "history_begins");

	g_string_append_printf(out, "%s cause%s on the %s link%s of %s adapter%s%s.\n",
			       causes ? text_count(causes).text : "No", causes ? text_plural(causes) : "",
			       text_count(links).text, text_plural(links), text_count(adapters).text,
			       text_plural(adapters), causes > limit ? " (--top shows more)" : "");
	if (!*since)
		g_string_append(out, "Judged by the rise between two readings.\n");
	else if (!*begins)
		g_string_append(out, "Judged by the ports' totals; `fabctl run` keeps a history.\n");
	else if (json_is_true(json_object_get(summary, "totals_judged")))
		g_string_append_printf(
			out, "Judged by the history since %s, and by the ports' totals for what it lacks.\n", begins);
	else
		g_string_append_printf(out, "Judged by the history since %s.\n", begins);
	if (!json_is_true(json_object_get(summary, "complete")))
		g_string_append(out, "Incomplete: see the context.\n");
}

void explanation_render_text(const json_t *json, size_t limit, bool colour, GString *out)
{
	const json_t *findings = json_object_get(json, "findings");

	for (size_t i = 0; i < MIN(json_array_size(findings), limit); i++)
		render_finding(json_array_get(findings, i), i + 1, colour, out);
	render_context(json_object_get(json, "context"), limit, out);
	render_summary(json_object_get(json, "summary"), json_array_size(findings), limit, out);
}
