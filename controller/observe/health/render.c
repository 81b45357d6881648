/* Link health for people, for scripts, and as findings. */
#include "controller/observe/health/health.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

enum { SILENT_EXAMPLES = 3 };

static char *place_of(const struct port_health *port)
{
	if (*port->serial)
		return g_strdup_printf("%s (%s%scable %s)", port->name, port->label ? port->label : "",
				       port->label ? ", " : "", port->serial);
	return port->label ? g_strdup_printf("%s (%s)", port->name, port->label) : g_strdup(port->name);
}

void health_add_finding(struct findings *findings, const struct link_health *link, const char *sequel)
{
	g_autofree char *here = place_of(&link->ends[0]), *there = place_of(&link->ends[1]);

	if (!sequel)
		sequel = link->out_of_service ? HEALTH_OUT_OF_SERVICE : "reseat or replace the cable";
	findings_add(findings,
		     (struct finding){ .kind = FINDING_LINK_HEALTH,
				       .severity = SEVERITY_WARNING,
				       .subject = link->ends[0].name,
				       .at = link->at,
				       .node_guid = link->ends[0].node_guid,
				       .port_number = link->ends[0].number },
		     "the link from %s to %s has %s; %s", here, there, link->evidence, sequel);
}

static char *describe_silence(const struct health *health)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s port%s gave no counters, on ", text_count(health->ports_silent).text,
			text_plural(health->ports_silent));
	for (size_t i = 0; i < MIN(health->silent.count, SILENT_EXAMPLES); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", health->silent.items[i]);
	if (health->silent.count > SILENT_EXAMPLES)
		g_string_append_printf(text, " and %s more", text_count(health->silent.count - SILENT_EXAMPLES).text);
	g_string_append(
		text, "; counters need a route from here, and this port to be a full member of the default partition");
	return g_string_free(text, FALSE);
}

void health_note_gaps(struct findings *findings, const struct health *health)
{
	const struct finding gap = { .kind = FINDING_LINK_HEALTH, .severity = SEVERITY_WARNING, .subject = "counters" };

	if (health->ports_silent) {
		g_autofree char *text = describe_silence(health);

		findings_add(findings, gap, "%s", text);
	}
	if (health->rates_unknown)
		findings_add(findings, gap,
			     "no rate is known for %s saturated counter%s; clear with `perfquery -R LID PORT`",
			     text_count(health->rates_unknown).text, text_plural(health->rates_unknown));
}

static bool is_shown(const struct health *health, const struct counter_health *counter)
{
	return counter->saturated || (health->basis == JUDGE_SAMPLE ? counter->per_hour : counter->total);
}

void health_describe_port(const struct health *health, const struct port_health *port, GString *out)
{
	size_t start = out->len;

	for (enum counter c = 0; c < COUNTER_COUNT; c++) {
		const struct counter_health *counter = &port->counters[c];
		bool as_rate = health->basis == JUDGE_SAMPLE && !counter->saturated;

		if (is_shown(health, counter))
			g_string_append_printf(out, "%s%s %s%s", out->len > start ? ", " : "", counter_name(c),
					       text_count(as_rate ? counter->per_hour : counter->total).text,
					       counter->saturated ? "+"
					       : as_rate          ? "/h"
								  : "");
	}
	signal_describe(&port->signal, start, out);
	if (out->len == start)
		g_string_append(out, port->answered ? "clean" : "not read");
}

static size_t shown_links(const struct health *health, size_t limit)
{
	return MIN(health->links.count, MAX(limit, health->passed_links));
}

static void render_link(const struct health *health, const struct link_health *link, bool colour, GString *out)
{
	g_autofree char *here = place_of(&link->ends[0]), *there = place_of(&link->ends[1]);
	const char *paint = link->passed ? "\033[1;31m" : "\033[33m";

	g_string_append_printf(out, "%s%s%s  %s <-> %s%s\n", colour ? paint : "", link->passed ? "OVER " : "under",
			       colour ? "\033[0m" : "", here, there, link->out_of_service ? ", out of service" : "");
	if (link->passed && link->at.file)
		g_string_append_printf(out, "       %s (%s:%u)\n", link->evidence, link->at.file, link->at.line);
	else if (link->passed)
		g_string_append_printf(out, "       %s (built in)\n", link->evidence);
	for (const struct port_health *end = link->ends; end < link->ends + 2; end++) {
		g_string_append_printf(out, "       at %s: ", end->name);
		health_describe_port(health, end, out);
		g_string_append_c(out, '\n');
	}
	g_string_append_c(out, '\n');
}

static void render_congestion(const struct health *health, size_t limit, bool colour, GString *out)
{
	g_autoptr(arena_t) arena = arena_new();

	for (size_t i = 0; i < MIN(health->congested.count, limit); i++) {
		const struct congested_port *port = &health->congested.items[i];

		g_string_append_printf(out, "%s  %s -> %s\n       %s\n\n", colour ? "\033[33mwaits\033[0m" : "waits",
				       port->name, port->peer, waiting_evidence(arena, &port->waiting));
	}
}

static void render_coverage(const struct health *health, size_t limit, GString *out)
{
	g_string_append_printf(out, "Congested ports: %s%s", text_count(health->congested.count).text,
			       health->congested.count > limit ? " (--top shows more)" : "");
	if (health->waits_unknown.count)
		g_string_append_printf(out, "; %s unknown, since a counter is saturated",
				       text_count(health->waits_unknown.count).text);
	g_string_append(out, ".\n");
	if (health->fast_ports)
		g_string_append_printf(out, "Bit error rates of the ports at HDR or above: %s judged, %s unknown.\n",
				       text_count(health->rated_ports).text,
				       text_count(health->fast_ports - health->rated_ports).text);
	if (health->temperatures_read)
		g_string_append_printf(out, "Temperatures: %s judged, %s over a limit.\n",
				       text_count(health->temperatures_read).text,
				       text_count(health->heat.list.count).text);
	else
		g_string_append(out, "Temperatures: unknown.\n");
}

void health_render_text(const struct health *health, size_t limit, bool colour, GString *out)
{
	size_t shown = shown_links(health, limit), under = health->links.count - health->passed_links;
	g_auto(findings_t) gaps = { 0 };

	for (size_t i = 0; i < shown; i++)
		render_link(health, &health->links.items[i], colour, out);
	vec_each(finding, &health->heat.list)
		g_string_append_printf(out, "%s    %s\n\n", colour ? "\033[1;31mHOT\033[0m" : "HOT", finding->message);
	render_congestion(health, limit, colour, out);
	g_string_append_printf(out, "Judged %s port%s by ", text_count(health->ports_read).text,
			       text_plural(health->ports_read));
	if (health->basis == JUDGE_SAMPLE)
		g_string_append_printf(out, "their rates over %.1f s", (double)health->sample_ms / 1000);
	else
		g_string_append(out, "their totals");
	g_string_append_printf(out, ": %s link%s over a threshold, %s more with errors%s.\n",
			       text_count(health->passed_links).text, text_plural(health->passed_links),
			       text_count(under).text, shown < health->links.count ? " (--top shows more)" : "");
	render_coverage(health, limit, out);
	health_note_gaps(&gaps, health);
	vec_each(gap, &gaps.list)
		g_string_append_printf(out, "Incomplete: %s.\n", gap->message);
}

static json_t *count_to_json(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static json_t *port_to_json(const struct health *health, const struct port_health *port)
{
	json_t *counters = json_object();
	char guid[sizeof "0x" + 16];

	for (enum counter c = 0; c < COUNTER_COUNT; c++) {
		const struct counter_health *counter = &port->counters[c];

		if (counter->total)
			json_object_set_new(
				counters, counter_name(c),
				json_pack("{so so* sb sb}", "total", count_to_json(counter->total), "per_hour",
					  health->basis == JUDGE_TOTALS ? NULL : count_to_json(counter->per_hour),
					  "stuck", counter->saturated, "over", counter->passed));
	}
	g_snprintf(guid, sizeof guid, "0x%016" G_GINT64_MODIFIER "x", port->node_guid);
	json_t *json = json_pack("{ss ss? ss si sb so ss?}", "name", port->name, "label", port->label, "node_guid",
				 guid, "port", port->number, "answered", port->answered, "counters", counters, "serial",
				 *port->serial ? port->serial : NULL);

	signal_add_to_json(&port->signal, json);
	return json;
}

static json_t *congestion_to_json(const struct health *health, size_t limit)
{
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(health->congested.count, limit); i++) {
		const struct congested_port *port = &health->congested.items[i];

		json_array_append_new(list, json_pack("{ss ss so si so sf sf}", "name", port->name, "peer", port->peer,
						      "node_guid", json_guid(port->place.node_guid), "port",
						      port->place.port_number, "transmit_wait",
						      count_to_json(port->waiting.ticks), "share", port->waiting.share,
						      "seconds", port->waiting.seconds));
	}
	return list;
}

json_t *health_to_json(const struct health *health, size_t limit)
{
	static const char *const bases[] = { "totals", "sample", "last-hour" };
	json_t *links = json_array(), *silent = json_array(), *list = json_array();
	g_auto(findings_t) findings = { 0 };

	for (size_t i = 0; i < shown_links(health, limit); i++) {
		const struct link_health *link = &health->links.items[i];

		json_array_append_new(links, json_pack("{sb sb ss s[oo]}", "over", link->passed, "out_of_service",
						       link->out_of_service, "evidence", link->evidence, "ends",
						       port_to_json(health, &link->ends[0]),
						       port_to_json(health, &link->ends[1])));
		if (link->passed)
			health_add_finding(&findings, link, NULL);
	}
	vec_each(name, &health->silent)
		json_array_append_new(silent, json_string(*name));
	findings_append(&findings, &health->heat);
	health_note_gaps(&findings, health);
	vec_each(finding, &findings.list)
		json_array_append_new(list, finding_to_json(finding));
	return json_pack("{si s{ss sI sI sI sI sI sI sI sI sI sI} so so so so}", "format_version",
			 REPORT_FORMAT_VERSION, "summary", "basis", bases[health->basis], "ports_read",
			 (json_int_t)health->ports_read, "ports_silent", (json_int_t)health->ports_silent, "links_over",
			 (json_int_t)health->passed_links, "links_with_errors", (json_int_t)health->links.count,
			 "error_rates_read", (json_int_t)health->rated_ports, "error_rates_unknown",
			 (json_int_t)(health->fast_ports - health->rated_ports), "temperatures_read",
			 (json_int_t)health->temperatures_read, "temperatures_over",
			 (json_int_t)health->heat.list.count, "ports_congested", (json_int_t)health->congested.count,
			 "congestion_unknown", (json_int_t)health->waits_unknown.count, "links", links, "congestion",
			 congestion_to_json(health, limit), "silent", silent, "findings", list);
}
