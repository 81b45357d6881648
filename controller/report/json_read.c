/* Reads a plan's report back from its JSON. Numbers and texts that are absent read as 0 and NULL. */
#include "controller/report/json.h"
#include "controller/report/json_words.h"
#include "controller/report/rings.h"
#include "schema/base/json.h"

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static uint64_t count_of(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static uint64_t hex_of(const json_t *object, const char *key)
{
	return text_of(object, key) ? g_ascii_strtoull(text_of(object, key), NULL, 16) : 0;
}

static bool flag_of(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static struct position position_of(const json_t *object)
{
	return (struct position){ text_of(object, "file"), (uint32_t)count_of(object, "line"),
				  (uint32_t)count_of(object, "column") };
}

static uint32_t find_word(const char *const *words, unsigned count, const char *word)
{
	for (unsigned i = 0; i < count; i++)
		if (!g_strcmp0(words[i], word))
			return i;
	return NONE;
}

static uint32_t kind_of(const json_t *object)
{
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		if (!g_strcmp0(finding_kind_name(kind), text_of(object, "kind")))
			return kind;
	return NONE;
}

bool report_add_change_from_json(struct report *report, const json_t *json)
{
	uint32_t action = find_word(action_words, G_N_ELEMENTS(action_words), text_of(json, "action"));
	uint32_t origin = find_word(origin_words, G_N_ELEMENTS(origin_words), text_of(json, "origin"));
	uint32_t kind = kind_of(json);

	if (action == NONE || origin == NONE || kind == NONE || !text_of(json, "subject") || !text_of(json, "message"))
		return false;
	struct change change = {
		.action = (enum change_action)action_marks[action],
		.kind = kind,
		.port = NONE,
		.subject = text_of(json, "subject"),
		.text = text_of(json, "message"),
		.summary = text_of(json, "summary"),
		.disruption = text_of(json, "disruption"),
		.at = position_of(json),
		.pkey = (uint16_t)hex_of(json, "pkey"),
	};

	report_add_change(report, &change, origin);
	vec_last(&report->changes)->key = report_keep(report, text_of(json, "key"));
	return true;
}

bool findings_add_from_json(struct findings *findings, const json_t *json)
{
	const char *const severities[] = { severity_name(SEVERITY_INFO), severity_name(SEVERITY_WARNING),
					   severity_name(SEVERITY_ERROR) };
	uint32_t severity = find_word(severities, G_N_ELEMENTS(severities), text_of(json, "severity"));
	uint32_t kind = kind_of(json);

	if (severity == NONE || kind == NONE || !text_of(json, "message"))
		return false;
	struct finding finding = { .kind = kind,
				   .severity = severity,
				   .subject = text_of(json, "subject"),
				   .at = position_of(json),
				   .node_guid = hex_of(json, "node_guid"),
				   .port_number = (uint8_t)count_of(json, "port") };

	findings_add(findings, finding, "%s", text_of(json, "message"));
	return true;
}

static bool read_findings(struct findings *findings, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!findings_add_from_json(findings, json_array_get(list, i)))
			return false;
	return true;
}

static bool read_impact(struct report *report, const json_t *json)
{
	const json_t *groups = json_object_get(json, "groups");
	struct impact *impact = &report->impact;

	impact->pairs_gained = count_of(json, "pairs_gained");
	impact->pairs_lost = count_of(json, "pairs_lost");
	impact->groups_omitted = count_of(json, "groups_omitted");
	impact->groups.count = json_array_size(groups);
	impact->groups.items = arena_array(report->arena, struct impact_group, impact->groups.count);
	for (size_t i = 0; i < impact->groups.count; i++) {
		const json_t *group = json_array_get(groups, i);

		if (!text_of(group, "from") || !text_of(group, "to"))
			return false;
		impact->groups.items[i] = (struct impact_group){ .gained = flag_of(group, "gained"),
								 .within = flag_of(group, "within"),
								 .a.names = report_keep(report, text_of(group, "from")),
								 .b.names = report_keep(report, text_of(group, "to")),
								 .pairs = count_of(group, "pairs") };
	}
	return true;
}

static void read_routes(struct report *report, const json_t *json)
{
	report->engine = report_keep(report, text_of(json, "engine"));
	report->engine_reason = report_keep(report, text_of(json, "reason"));
	rings_from_json(report, json_object_get(json, "rings"));
	for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++) {
		const json_t *routes = json_object_get(json, moment_words[moment]);

		report->routes[moment] = (struct route_figures){
			.known = routes != NULL,
			.sound = flag_of(routes, "sound"),
			.unreachable_pairs = count_of(routes, "unreachable_pairs"),
			.busiest_load = count_of(routes, "busiest_link_load"),
			.busiest_link = report_keep(report, text_of(routes, "busiest_link")),
			.bandwidth = json_number_value(json_object_get(routes, "bandwidth")),
			.mean_hops = json_number_value(json_object_get(routes, "mean_hops")),
			.max_hops = (unsigned)count_of(routes, "max_hops"),
		};
	}
}

struct report *report_head_from_json(const json_t *json)
{
	const json_t *summary = json_object_get(json, "summary");
	const json_t *fabric = json_object_get(json, "fabric");
	const json_t *risks = json_object_get(json, "risks");

	if (!text_of(json, "file") || !text_of(json, "digest"))
		return NULL;
	g_autoptr(report_t) report = report_new(REPORT_PLAN, text_of(json, "file"), text_of(json, "digest"));

	report->sets = count_of(summary, "sets");
	report->disrupted_ports = count_of(summary, "disrupted_ports");
	report->refusal = report_keep(report, text_of(json, "refusal"));
	report->census = (struct census){ count_of(fabric, "hosts"), count_of(fabric, "switches"),
					  count_of(fabric, "routers"), count_of(fabric, "links") };
	read_routes(report, json_object_get(json, "routes"));
	report->headline = report_keep(report, text_of(json, "headline"));
	for (size_t i = 0; json_is_string(json_array_get(risks, i)); i++)
		report_add_risk(report, "%s", json_string_value(json_array_get(risks, i)));
	bool is_whole = read_findings(&report->findings, json_object_get(json, "findings")) &&
			read_findings(&report->refusals, json_object_get(json, "refusals")) &&
			read_impact(report, json_object_get(json, "impact"));

	return is_whole ? g_steal_pointer(&report) : NULL;
}

struct accepted_names accepted_names_from_json(const json_t *list)
{
	struct accepted_names names = { 0 };

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		struct accepted_name name = { .node_guid = g_ascii_strtoull(json_text_of(item, "node_guid"), NULL, 16),
					      .was_disputed = json_is_true(json_object_get(item, "disputed")) };

		if (name.node_guid &&
		    g_strlcpy(name.name, json_text_of(item, "name"), sizeof name.name) < sizeof name.name)
			vec_push(&names, name);
	}
	return names;
}
