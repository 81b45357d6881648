#include "controller/report/json.h"

#include <inttypes.h>

#include "controller/report/formats.h"
#include "controller/report/json_words.h"
#include "controller/report/rings.h"
#include "controller/report/what_if.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

static json_t *inert_string(const char *text)
{
	if (!text)
		return json_null();
	g_autofree char *copy = g_strdup(text);

	text_make_inert(copy);
	return json_string(copy);
}

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static json_t *with_position(json_t *object, struct position at)
{
	if (at.file) {
		json_object_set_new(object, "file", inert_string(at.file));
		json_object_set_new(object, "line", count(at.line));
		json_object_set_new(object, "column", count(at.column));
	}
	return object;
}

json_t *finding_to_json(const struct finding *finding)
{
	json_t *object = json_pack("{s:s, s:s, s:o, s:o}", "kind", finding_kind_name(finding->kind), "severity",
				   severity_name(finding->severity), "subject", inert_string(finding->subject),
				   "message", inert_string(finding->message));

	if (finding->node_guid)
		json_object_set_new(object, "node_guid", json_guid(finding->node_guid));
	if (finding->port_number)
		json_object_set_new(object, "port", count(finding->port_number));
	return with_position(object, finding->at);
}

json_t *findings_to_json(const struct findings *findings)
{
	json_t *list = json_array();

	vec_each(finding, &findings->list)
		json_array_append_new(list, finding_to_json(finding));
	return list;
}

json_t *change_to_json(const struct change *change)
{
	const char *action = action_words[strchr(action_marks, (int)change->action) - action_marks];
	json_t *object =
		json_pack("{s:s, s:s, s:o, s:o, s:o, s:b}", "action", action, "kind", finding_kind_name(change->kind),
			  "subject", inert_string(change->subject), "message", inert_string(change->text), "summary",
			  inert_string(change->summary), "disruptive", change->disruption != NULL);

	if (change->disruption)
		json_object_set_new(object, "disruption", inert_string(change->disruption));
	if (change->pkey)
		json_object_set_new(object, "pkey", json_sprintf("0x%04x", change->pkey));
	return with_position(object, change->at);
}

json_t *reported_change_to_json(const struct reported_change *item)
{
	json_t *object = change_to_json(&item->change);

	json_object_set_new(object, "origin", json_string(origin_words[item->origin]));
	if (item->key)
		json_object_set_new(object, "key", json_string(item->key));
	return object;
}

static json_t *summary_to_json(const struct report *report)
{
	struct change_counts counts = report_count_changes(report);

	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "sets", count(report->sets),
			 "failed_sets", count(report->failed_sets), "add", count(counts.add), "change",
			 count(counts.modify), "remove", count(counts.remove), "drift", count(counts.drift),
			 "disruptive", count(counts.disruptive), "disrupted_ports", count(report->disrupted_ports),
			 "errors", count(findings_count(&report->findings, SEVERITY_ERROR)), "warnings",
			 count(findings_count(&report->findings, SEVERITY_WARNING)));
}

static json_t *impact_to_json(const struct impact *impact)
{
	json_t *groups = json_array();

	vec_each(group, &impact->groups) {
		const struct impact_side *other = group->within ? &group->a : &group->b;

		json_array_append_new(groups, json_pack("{s:b, s:b, s:o, s:o, s:o}", "gained", group->gained, "within",
							group->within, "from", inert_string(group->a.names), "to",
							inert_string(other->names), "pairs", count(group->pairs)));
	}
	return json_pack("{s:o, s:o, s:o, s:o}", "pairs_gained", count(impact->pairs_gained), "pairs_lost",
			 count(impact->pairs_lost), "groups", groups, "groups_omitted", count(impact->groups_omitted));
}

static json_t *routes_to_json(const struct report *report)
{
	json_t *object = json_pack("{s:s?, s:s?}", "engine", report->engine, "reason", report->engine_reason);

	for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++) {
		const struct route_figures *routes = &report->routes[moment];

		if (routes->known)
			json_object_set_new(object, moment_words[moment],
					    json_pack("{s:b, s:o, s:o, s:o, s:f, s:f, s:o}", "sound", routes->sound,
						      "unreachable_pairs", count(routes->unreachable_pairs),
						      "busiest_link", inert_string(routes->busiest_link),
						      "busiest_link_load", count(routes->busiest_load), "bandwidth",
						      routes->bandwidth, "mean_hops", routes->mean_hops, "max_hops",
						      count(routes->max_hops)));
	}
	if (report->rings.count)
		json_object_set_new(object, "rings", rings_to_json(report));
	return object;
}

json_t *report_head_to_json(const struct report *report)
{
	const struct census *census = &report->census;
	json_t *findings = json_array();

	vec_each(finding, &report->findings.list) {
		json_t *object = finding_to_json(finding);

		json_object_set_new(object, "kind", json_string(report_finding_kind(report, finding)));
		json_array_append_new(findings, object);
	}
	json_t *risks = json_array();

	vec_each(risk, &report->risks)
		json_array_append_new(risks, json_string(*risk));
	return json_pack("{s:i, s:s, s:s, s:s, s:s?, s:o, s:s?, s:o, s:o, s:{s:o, s:o, s:o, s:o}, s:o, s:o, s:o}",
			 "format_version", REPORT_FORMAT_VERSION, "command", report_kind_name(report->kind), "file",
			 report->file, "digest", report->digest, "headline", report->headline, "summary",
			 summary_to_json(report), "refusal", report->refusal, "refusals",
			 findings_to_json(&report->refusals), "risks", risks, "fabric", "hosts", count(census->hosts),
			 "switches", count(census->switches), "routers", count(census->routers), "links",
			 count(census->links), "impact", impact_to_json(&report->impact), "routes",
			 routes_to_json(report), "findings", findings);
}

static json_t *delegations_to_json(const struct report *report)
{
	json_t *list = json_array();

	vec_each(delegation, &report->delegations)
		json_array_append_new(list, json_pack("{s:s, s:o, s:o}", "name", delegation->name, "partitions",
						      count(delegation->count.partitions), "members",
						      count(delegation->count.members)));
	return list;
}

void render_json(const struct report *report, GString *out)
{
	json_t *head = report_head_to_json(report);

	if (report->revision)
		json_object_set_new(head, "revision", json_integer((json_int_t)report->revision));
	if (report->delegations.count)
		json_object_set_new(head, "delegations", delegations_to_json(report));
	if (report->what_if)
		json_object_set_new(head, "what_if", what_if_to_json(report->what_if));
	json_append_to(out, head, JSON_INDENT(2));
	g_string_truncate(out, out->len - strlen("\n}"));
	g_string_append(out, ",\n  \"changes\": [");
	vec_each(item, &report->changes) {
		g_string_append(out, item == report->changes.items ? "\n    " : ",\n    ");
		json_append_to(out, reported_change_to_json(item), 0);
	}
	g_string_append(out, report->changes.count ? "\n  ]\n}\n" : "]\n}\n");
}

json_t *accepted_names_to_json(const struct accepted_names *names)
{
	json_t *list = json_array();

	vec_each(name, names)
		json_array_append_new(list, json_pack("{s:o, s:s, s:b}", "node_guid", json_guid(name->node_guid),
						      "name", name->name, "disputed", name->was_disputed));
	return list;
}
