/* A trace for people, and for scripts. */
#include "controller/observe/trace/trace.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/fabric/vendor_facts.h"

static const char *const membership_names[] = { "none", "limited", "full" };

struct printer {
	struct arena *arena;
	const struct trace *trace;
	const struct fabric *fabric;
};

/* What a cable carries. */
struct cable {
	unsigned mtu;
	struct link_rate rate;
};

static struct cable cable_at(const struct fabric *fabric, uint32_t port)
{
	unsigned far = port_get(fabric, fabric_port(fabric, port)->peer, PI_NEIGHBOR_MTU);

	return (struct cable){ mtu_bytes(MIN(port_get(fabric, port, PI_NEIGHBOR_MTU), far)),
			       port_exact_rate(fabric, port) };
}

static const char *rate_text(const struct printer *printer, struct link_rate rate)
{
	return arena_strdup(printer->arena, link_rate_text(rate).text);
}

static const char *end_name(const struct printer *printer, uint32_t port)
{
	return port_name(printer->arena, printer->trace->scope, port);
}

static const char *node_name(const struct printer *printer, uint32_t port)
{
	return printer->trace->scope->identity->name[fabric_port(printer->fabric, port)->node];
}

static const char *place_of(const struct printer *printer, uint32_t port)
{
	const char *label = port_label(printer->arena, printer->fabric, port);
	const char *name = arena_printf(printer->arena, "%s:%u", node_name(printer, port),
					fabric_port(printer->fabric, port)->number);

	return label ? arena_printf(printer->arena, "%s (%s)", name, label) : name;
}

static const char *cite(const struct printer *printer, struct position at)
{
	return at.file ? arena_printf(printer->arena, "%s:%u", at.file, at.line) : NULL;
}

static const char *partition_title(const struct printer *printer, const struct shared_partition *shared)
{
	if (!shared->declared)
		return arena_printf(printer->arena, "0x%04x", shared->pkey);
	return arena_printf(printer->arena, "%s (0x%04x)", shared->declared->name, shared->pkey);
}

static const char *explain_apart(const struct printer *printer)
{
	const struct permission *permission = &printer->trace->permission;
	const char *reason = "they share no partition";

	for (size_t i = 0; i < permission->partition_count; i++) {
		const struct shared_partition *shared = &permission->partitions[i];

		if (shared->blocked)
			return arena_printf(printer->arena, "both are in %s, but %s", partition_title(printer, shared),
					    shared->blocked);
		if (shared->held[0] && shared->held[1])
			reason = "both are limited members of every partition that they share, and one must be a full "
				 "member";
	}
	return reason;
}

static const char *explain_fabric(const struct printer *printer)
{
	const struct trace *trace = printer->trace;

	if (trace->ways[0].fault || trace->ways[1].fault)
		return trace->ways[!trace->ways[0].fault].fault;
	if (!trace->permission.carrier)
		return explain_apart(printer);
	return arena_printf(printer->arena, "they share partition %s",
			    partition_title(printer, trace->permission.carrier));
}

/* Why the fabric does not do as the file says; or "". */
static const char *explain_difference(const struct printer *printer)
{
	const struct trace *trace = printer->trace;

	if (!trace->permission.allowance == !trace->permission.carrier)
		return "";
	for (unsigned i = 0; i < 2 && !trace->permission.carrier; i++)
		if (port_is_quarantined(trace->scope, trace->ends[i]))
			return arena_printf(printer->arena, "; but %s is in quarantine until `fabctl release`",
					    end_name(printer, trace->ends[i]));
	return "; the fabric differs, see `fabctl plan`";
}

/* NULL without a file. */
static const char *explain_file(const struct printer *printer)
{
	const struct permission *permission = &printer->trace->permission;
	const struct spec_reach_rule *rule = permission->forbidden;
	const char *drift = explain_difference(printer);

	if (!printer->trace->has_file)
		return NULL;
	if (rule)
		return arena_printf(printer->arena, "forbids it at %s%s%s%s", cite(printer, rule->at),
				    rule->reason ? ": " : "", rule->reason ? rule->reason : "", drift);
	if (!permission->allowance)
		return arena_printf(printer->arena, "gives them no partition in common with a full member among them%s",
				    drift);
	const char *line = cite(printer, permission->allowance->declared->at);

	return arena_printf(printer->arena, "allows it in %s, %s%s%s", partition_title(printer, permission->allowance),
			    line ? "at " : "which every port is in", line ? line : "", drift);
}

/* The first switch on the way that need not forward by the table that was followed; or NULL. */
static const char *adaptive_switch(const struct printer *printer, const struct way *way)
{
	for (const struct hop *hop = way->hops; hop < way->hops + way->hop_count; hop++) {
		uint32_t arrival = fabric_port(printer->fabric, hop->port)->peer;

		if (node_adaptive_routing(printer->fabric, port_node(printer->fabric, arrival)) == ADAPTIVE_ON)
			return node_name(printer, arrival);
	}
	return NULL;
}

/* A bad cable is bad both ways, but congestion has a direction. */
static bool marks(const struct printer *printer, const struct cause *cause, const struct hop *hop)
{
	if (cause->rank == RANK_CONTEXT || cause->rank == RANK_CUT_OFF)
		return false;
	return cause->port == hop->port ||
	       (!cause_has_direction(cause) && cause->port == fabric_port(printer->fabric, hop->port)->peer);
}

/* The evidence against a hop. */
static json_t *faults_of(const struct printer *printer, const struct hop *hop)
{
	const struct explanation *explanation = printer->trace->explanation;
	json_t *faults = json_array();

	for (size_t i = 0; explanation && i < explanation->causes.count; i++) {
		const struct cause *cause = &explanation->causes.items[i];

		if (marks(printer, cause, hop))
			json_array_append_new(faults, json_pack("{ss ss}", "kind", cause_kind_name(cause->kind),
								"evidence", cause->evidence));
	}
	return faults;
}

static void render_way(const struct printer *printer, const struct way *way, GString *out)
{
	const struct fabric *fabric = printer->fabric;
	int width[2] = { sizeof "FROM", sizeof "TO" };

	g_string_append_printf(out, "%s (LID %u) to %s (LID %u), SL %u\n", end_name(printer, way->from),
			       port_get(fabric, way->from, PI_LID), end_name(printer, way->to),
			       port_get(fabric, way->to, PI_LID), way->sl);
	for (const struct hop *hop = way->hops; hop < way->hops + way->hop_count; hop++) {
		width[0] = MAX(width[0], (int)strlen(place_of(printer, hop->port)));
		width[1] = MAX(width[1], (int)strlen(place_of(printer, fabric_port(fabric, hop->port)->peer)));
	}
	if (way->hop_count)
		g_string_append_printf(out, "  HOP  %-*s  %-*s  VL   MTU  RATE\n", width[0], "FROM", width[1], "TO");
	for (unsigned i = 0; i < way->hop_count; i++) {
		const struct hop *hop = &way->hops[i];
		struct cable cable = cable_at(fabric, hop->port);
		json_auto_t *faults = faults_of(printer, hop);

		g_string_append_printf(
			out, "  %3u  %-*s  %-*s  %2s  %4u  %s, %g Gb/s%s\n", i + 1, width[0],
			place_of(printer, hop->port), width[1], place_of(printer, fabric_port(fabric, hop->port)->peer),
			hop->vl == NONE ? "?" : arena_printf(printer->arena, "%u", hop->vl), cable.mtu,
			rate_text(printer, cable.rate), link_rate_mbps(cable.rate) / 1000.0,
			printer->trace->scope->identity->use[hop->port] == USE_DRAINED ? ", drained" : "");
		for (size_t f = 0; f < json_array_size(faults); f++)
			g_string_append_printf(out, "       BAD: %s\n",
					       json_text_of(json_array_get(faults, f), "evidence"));
	}
	if (adaptive_switch(printer, way))
		g_string_append_printf(out,
				       "  Adaptive routing is on at %s, so packets may take another way from there.\n",
				       adaptive_switch(printer, way));
	if (way->fault)
		g_string_append_printf(out, "  Lost: %s.\n", way->fault);
	g_string_append_c(out, '\n');
}

static void render_partition(const struct printer *printer, const struct shared_partition *shared, GString *out)
{
	g_string_append_printf(out, "  %s\n", partition_title(printer, shared));
	for (unsigned i = 0; i < 2; i++) {
		const struct selector *ground = shared->grounds[i];

		g_string_append_printf(out, "    %s: %s", end_name(printer, printer->trace->ends[i]),
				       shared->held[i] ? membership_names[shared->held[i]] : "not a member");
		if (printer->trace->has_file && shared->granted[i] != shared->held[i])
			g_string_append_printf(out, ", but the file says %s", membership_names[shared->granted[i]]);
		if (ground)
			g_string_append_printf(out, ", by `%s` at %s", ground->text, cite(printer, ground->at));
		g_string_append_c(out, '\n');
	}
}

void trace_render_text(const struct trace *trace, GString *out)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct printer printer = { arena, trace, trace->scope->fabric };
	const struct permission *permission = &trace->permission;

	render_way(&printer, &trace->ways[0], out);
	render_way(&printer, &trace->ways[1], out);
	g_string_append(out, "Partitions\n");
	for (size_t i = 0; i < permission->partition_count; i++) {
		const struct shared_partition *shared = &permission->partitions[i];

		/* Where they can talk, what only one of them is in explains nothing. */
		if (!permission->carrier || (shared->held[0] && shared->held[1]) || shared == permission->allowance)
			render_partition(&printer, shared, out);
	}
	g_string_append_printf(out, "\nThey %s talk: %s.\n", trace_connects(trace) ? "can" : "cannot",
			       explain_fabric(&printer));
	if (trace->has_file)
		g_string_append_printf(out, "The file %s.\n", explain_file(&printer));
	else
		g_string_append(out, "With -f, this cites the lines of the file that say so.\n");
}

static json_t *port_to_json(const struct printer *printer, uint32_t port)
{
	const struct fabric *fabric = printer->fabric;

	return json_pack("{ss ss si ss? si}", "node", node_name(printer, port), "node_guid",
			 arena_printf(printer->arena, "0x%016" G_GINT64_MODIFIER "x", port_node(fabric, port)->guid),
			 "port", fabric_port(fabric, port)->number, "label", port_label(printer->arena, fabric, port),
			 "lid", port_get(fabric, port_endport(fabric, port), PI_LID));
}

static json_t *way_to_json(const struct printer *printer, const struct way *way)
{
	json_t *hops = json_array();

	for (const struct hop *hop = way->hops; hop < way->hops + way->hop_count; hop++) {
		struct cable cable = cable_at(printer->fabric, hop->port);

		json_array_append_new(
			hops, json_pack("{so so so si ss sf so}", "from", port_to_json(printer, hop->port), "to",
					port_to_json(printer, fabric_port(printer->fabric, hop->port)->peer), "vl",
					hop->vl == NONE ? json_null() : json_integer(hop->vl), "mtu", cable.mtu, "rate",
					rate_text(printer, cable.rate), "gbps", link_rate_mbps(cable.rate) / 1000.0,
					"faults", faults_of(printer, hop)));
	}
	return json_pack("{so so si so ss? ss?}", "from", port_to_json(printer, way->from), "to",
			 port_to_json(printer, way->to), "sl", way->sl, "hops", hops, "fault", way->fault,
			 "adaptive_from", adaptive_switch(printer, way));
}

static json_t *member_to_json(const struct printer *printer, const struct shared_partition *shared, unsigned end)
{
	const struct selector *ground = shared->grounds[end];

	return json_pack("{ss ss? ss? ss?}", "held", membership_names[shared->held[end]], "declared",
			 printer->trace->has_file ? membership_names[shared->granted[end]] : NULL, "selector",
			 ground ? ground->text : NULL, "at", ground ? cite(printer, ground->at) : NULL);
}

json_t *trace_to_json(const struct trace *trace)
{
	g_autoptr(arena_t) arena = arena_new();
	const struct printer printer = { arena, trace, trace->scope->fabric };
	json_t *partitions = json_array();

	for (size_t i = 0; i < trace->permission.partition_count; i++) {
		const struct shared_partition *shared = &trace->permission.partitions[i];

		json_array_append_new(partitions, json_pack("{ss ss? sb s[oo]}", "pkey",
							    arena_printf(arena, "0x%04x", shared->pkey), "name",
							    shared->declared ? shared->declared->name : NULL, "usable",
							    memberships_talk(shared->held) && !shared->blocked,
							    "members", member_to_json(&printer, shared, 0),
							    member_to_json(&printer, shared, 1)));
	}
	return json_pack("{si sb ss ss? s[oo] so}", "format_version", REPORT_FORMAT_VERSION, "can_talk",
			 trace_connects(trace), "reason", explain_fabric(&printer), "file", explain_file(&printer),
			 "ways", way_to_json(&printer, &trace->ways[0]), way_to_json(&printer, &trace->ways[1]),
			 "partitions", partitions);
}
