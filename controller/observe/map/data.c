/* The fabric, its findings and its health as the JSON that the page draws. */
#include "controller/observe/map/map.h"
#include "controller/report/json.h"
#include "policies/verify/flow.h"
#include "schema/base/date.h"
#include "schema/base/json.h"

struct drawing {
	struct arena *arena;
	const struct scope *scope;
	uint32_t *load;     /* by port: the host pairs that leave by it */
	GHashTable *places; /* of the words */
	json_t *words;
	bool cabling_only;
};

static uint32_t *measure_load(struct arena *arena, const struct scope *scope)
{
	uint32_t *load = arena_array(arena, uint32_t, scope->fabric->ports.count);
	g_autoptr(lid_map_t) lids = lid_map_installed(scope->fabric);
	g_autoptr(routes_t) routes = routes_installed(scope->fabric, lids->top);

	if (!lids->top || !routes->switch_count)
		return load;
	const struct network *network =
		network_new(arena, scope, &(struct tables){ .lids = lids, .routes = routes }, VIEW_INSTALLED);
	g_autoptr(flow_t) flow = flow_run(network, routes, FLOW_QUICK, NULL);

	for (uint32_t channel = 0; channel < network->channels; channel++)
		if (network->next[channel] != NO_ROW)
			load[network_port(network, channel)] = flow->load[channel];
	return load;
}

/* Text that many ports share is sent once, and named by its place in a list. */
static unsigned word(struct drawing *drawing, const char *text)
{
	const unsigned *known = g_hash_table_lookup(drawing->places, text);
	unsigned place = known ? *known : (unsigned)json_array_size(drawing->words);

	if (!known) {
		json_array_append_new(drawing->words, json_string(text));
		g_hash_table_insert(drawing->places, arena_strdup(drawing->arena, text),
				    arena_copy(drawing->arena, &place, sizeof place));
	}
	return place;
}

static const char *guid_text(struct drawing *drawing, uint64_t guid)
{
	return guid ? arena_printf(drawing->arena, "0x%016" G_GINT64_MODIFIER "x", guid) : "";
}

static unsigned describe_link(struct drawing *drawing, uint32_t port)
{
	const struct fabric *fabric = drawing->scope->fabric;
	struct link_rate rate = port_rate(fabric, port);
	unsigned state = port_get(fabric, port, PI_STATE);
	char text[96];

	if (!fabric_port(fabric, port)->number)
		return word(drawing, "");
	if (port_get(fabric, port, PI_PHYSICAL_STATE) == PHYSICAL_DISABLED)
		return word(drawing, "Disabled");
	if (state <= PORT_DOWN)
		return word(drawing, "Down");
	if (drawing->cabling_only)
		g_snprintf(text, sizeof text, "Cabled, %s", link_rate_text(rate).text);
	else
		g_snprintf(text, sizeof text, "%s, %s, MTU %u, %u VL", port_state_name(state),
			   link_rate_text(rate).text, mtu_bytes(port_get(fabric, port, PI_NEIGHBOR_MTU)),
			   vl_count(port_get(fabric, port, PI_OPERATIONAL_VLS)));
	return word(drawing, text);
}

/* As in "ffff 0010". */
static unsigned describe_pkeys(struct drawing *drawing, const struct port *port)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; !drawing->cabling_only && port->pkeys && i < port->pkey_count; i++)
		if (port->pkeys[i] & PKEY_BASE)
			g_string_append_printf(text, "%s%04x", text->len ? " " : "", port->pkeys[i]);
	return word(drawing, text->str);
}

static void append_port(struct drawing *drawing, uint32_t index, GString *out)
{
	static const char *const uses[] = { "", "drained", "isolated", "disabled" };
	const struct fabric *fabric = drawing->scope->fabric;
	const struct port *port = fabric_port(fabric, index);
	const struct port *peer = port->peer == NONE ? NULL : fabric_port(fabric, port->peer);
	const char *label = port_label(drawing->arena, fabric, index);

	g_string_append_printf(out, "[%u,%d,%u,%u,%u,%u,%u", port->number, peer ? (int)peer->node : -1,
			       peer ? peer->number : 0, describe_link(drawing, index),
			       word(drawing, label ? label : ""),
			       word(drawing, uses[drawing->scope->identity->use[index]]), drawing->load[index]);
	if (port_is_endport(fabric, index))
		g_string_append_printf(out, ",%u,\"%s\",%u,%u", port_get(fabric, index, PI_LID),
				       guid_text(drawing, port->guid), describe_pkeys(drawing, port),
				       port_get(fabric, index, PI_LMC));
	g_string_append_c(out, ']');
}

static const char *kind_name(enum node_type type)
{
	return type == NODE_ADAPTER ? "host" : type == NODE_SWITCH ? "switch" : "router";
}

/* Ports are printed directly: as Jansson values, those of a large fabric would take hundreds of megabytes. */
static void append_node(struct drawing *drawing, uint32_t index, GString *out)
{
	const struct fabric *fabric = drawing->scope->fabric;
	const struct identity *identity = drawing->scope->identity;
	const struct node *node = fabric_node(fabric, index);
	const char *name = identity->name[index];
	const char *separator = "";

	g_string_append_c(out, '[');
	json_append_to(out,
		       json_pack("[sssss]", name, guid_text(drawing, node->guid),
				 node->type == NODE_ADAPTER && node_is_aggregation(fabric, index)
					 ? "aggregation"
					 : kind_name(node->type),
				 identity->role[index] ? role_name(identity->role[index]) : "",
				 g_str_equal(name, node->description) ? "" : node->description),
		       JSON_COMPACT);
	g_string_append(out, ",[");
	fabric_each_port(port, node) {
		if (node->type != NODE_SWITCH && !port_is_endport(fabric, port))
			continue;
		g_string_append(out, separator);
		append_port(drawing, port, out);
		separator = ",";
	}
	g_string_append(out, "]]");
}

static int node_number(const struct fabric *fabric, uint64_t guid)
{
	uint32_t node = guid ? fabric_find_node(fabric, guid) : NONE;

	return node == NONE ? -1 : (int)node;
}

static const char *place_in_file(struct drawing *drawing, struct position at)
{
	const char *text = at.file ? arena_printf(drawing->arena, "%s:%u", at.file, at.line) : "";

	return arena_adopt(drawing->arena, g_utf8_make_valid(text, -1), g_free);
}

static json_t *list_findings(struct drawing *drawing, const struct findings *findings)
{
	json_t *list = json_array();

	vec_each(finding, &findings->list) {
		json_array_append_new(
			list, json_pack("{ss ss ss? ss ss si si}", "kind", finding_kind_name(finding->kind), "severity",
					severity_name(finding->severity), "subject", finding->subject, "message",
					finding->message, "at", place_in_file(drawing, finding->at), "node",
					node_number(drawing->scope->fabric, finding->node_guid), "port",
					finding->port_number));
	}
	return list;
}

static json_t *list_health(const struct fabric *fabric, const struct health *health)
{
	json_t *list = json_array();

	vec_each(link, &health->links) {
		for (const struct port_health *end = link->ends; end < link->ends + 2; end++) {
			g_autoptr(GString) counters = g_string_new(NULL);

			health_describe_port(health, end, counters);
			json_array_append_new(list, json_pack("[iibs]", node_number(fabric, end->node_guid),
							      end->number, link->passed, counters->str));
		}
	}
	return list;
}

static json_t *list_congested(struct drawing *drawing, const struct health *health)
{
	json_t *list = json_array();

	for (size_t i = 0; health && i < health->congested.count; i++) {
		const struct congested_port *port = &health->congested.items[i];

		json_array_append_new(
			list, json_pack("[iis]", node_number(drawing->scope->fabric, port->place.node_guid),
					port->place.port_number, waiting_evidence(drawing->arena, &port->waiting)));
	}
	return list;
}

static json_t *list_partitions(const struct spec *spec)
{
	json_t *list = json_array();

	vec_each(partition, &spec->partitions)
		json_array_append_new(list, json_pack("[is]", partition->pkey, partition->name));
	return list;
}

static bool has_cable(const struct scope *scope, struct spec_port here, struct spec_port there)
{
	const struct fabric *fabric = scope->fabric;
	uint32_t node = scope->identity->found[here.node];

	if (node == NONE || here.number > fabric_node(fabric, node)->port_count)
		return false;
	uint32_t peer = fabric_port(fabric, fabric_node(fabric, node)->first_port + here.number)->peer;

	return peer != NONE && fabric_port(fabric, peer)->node == scope->identity->found[there.node] &&
	       fabric_port(fabric, peer)->number == there.number;
}

/* Returns each declared node's number on the page, where those that are absent follow those of the fabric. */
static int *number_declared(struct drawing *drawing, json_t *absent)
{
	const struct scope *scope = drawing->scope;
	int *numbers = arena_array(drawing->arena, int, scope->spec->topology.nodes.count);

	for (size_t i = 0; i < scope->spec->topology.nodes.count; i++) {
		const struct spec_node *node = &scope->spec->topology.nodes.items[i];
		uint32_t found = scope->identity->found[i];

		numbers[i] = (int)(found != NONE ? found : scope->fabric->nodes.count + json_array_size(absent));
		if (found == NONE)
			json_array_append_new(absent, json_pack("[sssss]", node->name, guid_text(drawing, node->guid),
								kind_name(node->type),
								node->role ? role_name(node->role) : "", ""));
	}
	return numbers;
}

/* What the file declares and the fabric lacks. */
static json_t *list_absent(struct drawing *drawing)
{
	const struct scope *scope = drawing->scope;
	json_t *nodes = json_array(), *cables = json_array();

	if (scope->identity) {
		const int *numbers = number_declared(drawing, nodes);

		vec_each(link, &scope->spec->topology.links)
			if (!has_cable(scope, link->ends[0], link->ends[1]))
				json_array_append_new(
					cables, json_pack("[iiii]", numbers[link->ends[0].node], link->ends[0].number,
							  numbers[link->ends[1].node], link->ends[1].number));
	}
	return json_pack("{so so}", "nodes", nodes, "cables", cables);
}

static json_t *describe_exception(struct drawing *drawing, const struct spec_exception *exception)
{
	const struct scope *scope = drawing->scope;
	const char *name = exception->node;
	uint32_t port = NONE;

	if (spec_find_node(scope->spec, name) == NONE && identity_lookup(scope, name, &port, NULL))
		name = scope->identity->name[fabric_port(scope->fabric, port)->node];
	return json_pack("[sisssi]", name, exception->port_number, exception_state_name(exception->state),
			 place_in_file(drawing, exception->at), exception->reason, 0);
}

static void add_reason(json_t *list, const struct scope *scope, struct port_place place, const char *state,
		       const char *cause, const char *reason, int64_t since)
{
	uint32_t node = fabric_find_node(scope->fabric, place.node_guid);

	if (node != NONE)
		json_array_append_new(list, json_pack("[sisssI]", scope->identity->name[node], place.port_number, state,
						      cause, reason, (json_int_t)since));
}

/* Why ports are out of service. */
static json_t *list_reasons(struct drawing *drawing, const struct map_inputs *inputs)
{
	static const char *const causes[] = { [HOLD_OPERATOR] = "an operator",
					      [HOLD_HEALTH] = "the health rule",
					      [HOLD_FLAPPING] = "the rule on flapping" };
	const struct scope *scope = drawing->scope;
	json_t *list = json_array();

	if (!scope->identity)
		return list;
	vec_each(exception, &scope->spec->topology.exceptions)
		if (!exception->until || exception->until >= date_today())
			json_array_append_new(list, describe_exception(drawing, exception));
	vec_each(hold, &inputs->holds)
		add_reason(list, scope, (struct port_place){ hold->node_guid, hold->port_number },
			   hold->disabled ? "disabled" : "drained", causes[hold->cause], hold->reason, hold->since);
	vec_each(entry, &inputs->quarantine)
		add_reason(list, scope, entry->place, "quarantined", causes[HOLD_OPERATOR], entry->reason,
			   entry->since);
	return list;
}

static json_t *list_texts(const char *const *texts)
{
	json_t *list = json_array();

	for (; texts && *texts; texts++) {
		g_autofree char *valid = g_utf8_make_valid(*texts, -1);

		json_array_append_new(list, json_string(valid));
	}
	return list;
}

/* Takes over the words, so it comes last. */
static json_t *describe_rest(struct drawing *drawing, const struct map_inputs *inputs)
{
	const struct scope *scope = drawing->scope;
	g_autofree char *file = inputs->has_file && scope->spec->sources.count
					? g_utf8_make_valid(scope->spec->sources.items[0].path, -1)
					: NULL;
	json_t *about = json_pack("{si sI ss? ss? sb sb so so}", "format_version", REPORT_FORMAT_VERSION, "made",
				  (json_int_t)(g_get_real_time() / G_USEC_PER_SEC), "file", file, "live", inputs->live,
				  "cabling_only", inputs->cabling_only, "planned", inputs->planned, "without",
				  list_texts(inputs->without), "words", drawing->words);

	json_object_set_new(about, "partitions", list_partitions(scope->spec));
	json_object_set_new(about, "reasons", list_reasons(drawing, inputs));
	json_object_set_new(about, "findings", list_findings(drawing, inputs->findings));
	json_object_set_new(about, "health", inputs->health ? list_health(scope->fabric, inputs->health) : json_null());
	json_object_set_new(about, "congested", list_congested(drawing, inputs->health));
	json_object_set_new(about, "answers", inputs->answers ? json_incref(inputs->answers) : json_object());
	return about;
}

GString *map_data(const struct map_inputs *inputs)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GString) json = g_string_new("{\"nodes\":[");
	const struct scope *scope = inputs->scope;
	struct drawing drawing = {
		arena, scope, measure_load(arena, scope), places, json_array(), inputs->cabling_only
	};

	for (uint32_t node = 0; node < scope->fabric->nodes.count; node++) {
		g_string_append(json, node ? "," : "");
		append_node(&drawing, node, json);
	}
	g_string_append(json, "],\"absent\":");
	json_append_to(json, list_absent(&drawing), JSON_COMPACT);
	g_string_append(json, ",\"about\":");
	json_append_to(json, describe_rest(&drawing, inputs), JSON_COMPACT);
	g_string_append_c(json, '}');
	/* In JSON this character occurs only within strings, and without it no text can end the script element. */
	g_auto(GStrv) pieces = g_strsplit(json->str, "<", -1);
	g_autofree char *inert = g_strjoinv("\\u003c", pieces);

	return g_string_new(inert);
}
