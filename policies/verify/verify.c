/* Turns what the flow and the trees show into a verdict and a few findings. */
#include "policies/verify/flow.h"
#include "policies/verify/trees.h"
#include "policies/verify/walk.h"
#include "schema/base/text.h"

enum { MAX_NAMED_SWITCHES = 3 };

struct inquiry {
	struct arena *arena;
	struct network *network;
	const struct tables *tables;
	enum severity lesser; /* of a fault that leaves the traffic between hosts alone */
	struct findings *findings;
};

static struct finding about(const struct inquiry *inquiry, uint32_t port, enum finding_kind kind,
			    enum severity severity)
{
	return port_finding(inquiry->arena, inquiry->network->scope, port, kind, severity);
}

static const char *name_of(const struct inquiry *inquiry, uint32_t port)
{
	return port_name(inquiry->arena, inquiry->network->scope, port);
}

static const char *lid_text(const struct inquiry *inquiry, unsigned lid)
{
	uint32_t owner = inquiry->tables->lids->owner[lid];

	if (owner == NONE)
		return arena_printf(inquiry->arena, "LID %u (no owner)", lid);
	return arena_printf(inquiry->arena, "%s (LID %u)", name_of(inquiry, owner), lid);
}

static unsigned entry_of(const struct routes *routes, uint32_t row, unsigned lid)
{
	return lid < routes->stride ? routes_table(routes, row)[lid] : LFT_NO_ROUTE;
}

/* What is wrong with the entry at which packets to a LID are lost. */
static const char *loss_text(const struct inquiry *inquiry, uint32_t row, unsigned lid)
{
	const struct scope *scope = inquiry->network->scope;
	const struct node *node = network_switch(inquiry->network, row);
	unsigned entry = entry_of(inquiry->tables->routes, row, lid);
	const char *target = lid_text(inquiry, lid), *why = "whose link is not Active";

	if (entry == LFT_NO_ROUTE)
		return arena_printf(inquiry->arena, "has no route to %s", target);
	if (!entry)
		return arena_printf(inquiry->arena, "keeps packets for %s to itself", target);
	if (entry > node->port_count)
		return arena_printf(inquiry->arena, "routes %s to port %u, which it does not have", target, entry);
	uint32_t port = node->first_port + entry, peer = fabric_port(scope->fabric, port)->peer;

	if (peer == NONE)
		why = "which has no link";
	else if (!port_on_switch(scope->fabric, peer))
		why = arena_printf(inquiry->arena, "which leads to %s", name_of(inquiry, peer));
	else if (!link_is_permitted(scope, port))
		why = "whose link is isolated or disabled";
	return arena_printf(inquiry->arena, "routes %s by %s, %s", target, name_of(inquiry, port), why);
}

static const char *pairs_text(const struct inquiry *inquiry, enum loss_kind kind, uint64_t pairs)
{
	return arena_printf(inquiry->arena,
			    kind == LOSS_HOST_PAIRS ? "%s host pair%s" : "%s path%s to or from switches",
			    text_count(pairs).text, text_plural(pairs));
}

/* The port by which a loss's example goes to a device that does not answer, or NONE. */
static uint32_t silent_exit(const struct inquiry *inquiry, uint32_t row, const struct loss *loss)
{
	const struct node *node = network_switch(inquiry->network, row);
	unsigned entry = loss->pairs ? entry_of(inquiry->tables->routes, row, loss->lid) : 0;

	return entry && entry <= node->port_count &&
			       port_hides_device(inquiry->network->scope->fabric, node->first_port + entry)
		       ? node->first_port + entry
		       : NONE;
}

/* Such a device may well be forwarding, so these pairs are unknown and not lost. Takes them out of the losses. */
static void report_unknown(const struct inquiry *inquiry, struct flow *flow, enum loss_kind kind)
{
	uint32_t example = NONE;
	uint64_t pairs = 0;

	for (uint32_t row = 0; row < inquiry->network->rows; row++) {
		uint32_t port = silent_exit(inquiry, row, &flow->losses[row][kind]);

		if (port == NONE)
			continue;
		example = MIN(example, port);
		pairs += flow->losses[row][kind].pairs;
		flow->losses[row][kind].pairs = 0;
	}
	if (pairs && kind == LOSS_HOST_PAIRS)
		findings_add(
			inquiry->findings, about(inquiry, example, FINDING_ROUTING, SEVERITY_WARNING),
			"routes lead to a device that does not answer, here and perhaps elsewhere, so %s could not "
			"be checked",
			pairs_text(inquiry, kind, pairs));
}

/* Names the switches that lose the most, and sums up the rest. Empties the losses. */
static void report_losses(const struct inquiry *inquiry, struct flow *flow, enum loss_kind kind)
{
	const struct network *network = inquiry->network;
	enum severity severity = kind == LOSS_HOST_PAIRS ? SEVERITY_ERROR : inquiry->lesser;

	if (inquiry->lesser != SEVERITY_ERROR)
		report_unknown(inquiry, flow, kind);
	for (unsigned named = 0; named <= MAX_NAMED_SWITCHES; named++) {
		uint64_t total = 0;
		uint32_t worst = 0, switches = 0;

		for (uint32_t row = 0; row < network->rows; row++) {
			total += flow->losses[row][kind].pairs;
			switches += flow->losses[row][kind].pairs > 0;
			if (flow->losses[row][kind].pairs > flow->losses[worst][kind].pairs)
				worst = row;
		}
		if (!total)
			return;
		struct loss *loss = &flow->losses[worst][kind];
		const char *rest = "";

		if (named == MAX_NAMED_SWITCHES && switches > 1)
			rest = arena_printf(inquiry->arena, ", and %s at %s other switch%s",
					    text_count(total - loss->pairs).text, text_count(switches - 1).text,
					    switches > 2 ? "es" : "");
		findings_add(
			inquiry->findings,
			about(inquiry, network_switch(network, worst)->first_port, FINDING_ROUTE_UNREACHABLE, severity),
			"%s; in all it cuts off %s%s", loss_text(inquiry, worst, loss->lid),
			pairs_text(inquiry, kind, loss->pairs), rest);
		loss->pairs = 0;
	}
}

static void report_looping(const struct inquiry *inquiry, struct looping looping, enum severity severity)
{
	const struct network *network = inquiry->network;
	struct cycle cycle = { 0 };

	if (!looping.lid)
		return;
	g_autofree uint8_t *visits = g_new0(uint8_t, network->rows);

	/* The switches that are passed twice are the loop. */
	for (uint32_t row = looping.row; row != NO_ROW && visits[row] < 2;) {
		uint32_t channel = network_channel(network, row, entry_of(inquiry->tables->routes, row, looping.lid));

		if (visits[row]++)
			vec_push(&cycle.vertices, channel);
		row = network->next[channel];
	}
	if (cycle.vertices.count)
		findings_add(inquiry->findings,
			     about(inquiry, network_port(network, *cycle.vertices.items), FINDING_ROUTE_UNREACHABLE,
				   severity),
			     "forwarding loop towards %s: %s", lid_text(inquiry, looping.lid),
			     cycle_text(inquiry->arena, network, 1, &cycle));
	else
		findings_add(inquiry->findings,
			     about(inquiry, network_switch(network, looping.row)->first_port, FINDING_ROUTE_UNREACHABLE,
				   severity),
			     "the route to %s is too long to be of use", lid_text(inquiry, looping.lid));
	vec_free(&cycle.vertices);
}

static void report_trees(const struct inquiry *inquiry, const struct tree_faults *faults)
{
	if (faults->cyclic_groups)
		findings_add(inquiry->findings,
			     about(inquiry, faults->closing_port, FINDING_MULTICAST, inquiry->lesser),
			     "closes a cycle in the tree of multicast LID 0x%04x; in all, %zu group%s with a cycle",
			     faults->cyclic_mlid, faults->cyclic_groups, text_plural(faults->cyclic_groups));
	if (faults->incomplete_groups)
		findings_add(inquiry->findings, about(inquiry, faults->member, FINDING_MULTICAST, inquiry->lesser),
			     "is not joined to %s by the tree of multicast LID 0x%04x; in all, %zu incomplete group%s",
			     name_of(inquiry, faults->other_member), faults->incomplete_mlid, faults->incomplete_groups,
			     text_plural(faults->incomplete_groups));
}

/* Whether a port runs several VLs, and its SL2VL tables, if they were read, use more than one. */
static bool port_separates_lanes(const struct fabric *fabric, uint32_t port)
{
	const struct port *at = fabric_port(fabric, port);

	if (port_get(fabric, port, PI_OPERATIONAL_VLS) <= 1)
		return false;
	for (unsigned in = 0; at->sl2vl && in < port_sl2vl_count(fabric, port); in++)
		for (unsigned i = 0; i < SL2VL_SIZE; i++)
			if (at->sl2vl[in][i] != (at->sl2vl[0][0] & 0xf) * 0x11)
				return true;
	return !at->sl2vl;
}

static const char *lane_caveat(const struct inquiry *inquiry, const struct turns *turns, const struct cycle *cycle)
{
	if (inquiry->lesser == SEVERITY_ERROR || turns->lanes > 1)
		return "";
	vec_each(channel, &cycle->vertices)
		if (port_separates_lanes(inquiry->network->scope->fabric, network_port(inquiry->network, *channel)))
			return ". This assumes one lane: these links run several VLs, and a manager that separates "
			       "paths by VL may be safe";
	return "";
}

/* False if there is no loop to report. */
static bool report_credit_loop(const struct inquiry *inquiry, const struct turns *turns, enum severity severity,
			       const char *traffic)
{
	struct cycle cycle = { 0 };

	if (!turns_find_cycle(turns, &cycle))
		return false;
	uint32_t port = network_port(inquiry->network, *cycle.vertices.items / turns->lanes);

	findings_add(inquiry->findings, about(inquiry, port, FINDING_CREDIT_LOOP, severity),
		     "credit loop%s, which can deadlock the fabric: %s%s", traffic,
		     cycle_text(inquiry->arena, inquiry->network, turns->lanes, &cycle),
		     lane_caveat(inquiry, turns, &cycle));
	vec_free(&cycle.vertices);
	return true;
}

/* Looks again, at less of the traffic, to say which of it makes the loop. True if the loop is an error. */
static bool explain_credit_loop(const struct inquiry *inquiry, const struct turns *all)
{
	inquiry->network->hosts_only = true;
	g_autoptr(flow_t) hosts = flow_run(inquiry->network, inquiry->tables->routes, FLOW_QUICK, NULL);

	inquiry->network->hosts_only = false;
	if (report_credit_loop(inquiry, hosts->turns, SEVERITY_ERROR, " in the traffic between hosts"))
		return true;
	g_autoptr(flow_t) unicast = inquiry->tables->multicast
					    ? flow_run(inquiry->network, inquiry->tables->routes, FLOW_QUICK, NULL)
					    : NULL;

	if (!report_credit_loop(inquiry, unicast ? unicast->turns : all, inquiry->lesser,
				" once the traffic of switches and unowned LIDs counts"))
		report_credit_loop(inquiry, all, inquiry->lesser, " once multicast counts");
	return inquiry->lesser == SEVERITY_ERROR;
}

static void measure(const struct network *network, const struct flow *flow, struct verdict *verdict)
{
	verdict->unreachable_host_pairs = flow->lost[LOSS_HOST_PAIRS];
	verdict->unreachable_service_pairs = flow->lost[LOSS_SERVICE_PAIRS];
	verdict->forwarding_loop = flow->looping[LOOPING_FROM_HOSTS].lid || flow->looping[LOOPING_OTHER].lid;
	verdict->mean_hops = flow->delivered ? (double)flow->hops / (double)flow->delivered : 0;
	verdict->max_hops = flow->max_hops;
	for (uint32_t channel = 0; channel < network->channels; channel++)
		if (flow->load[channel] > verdict->busiest_link_load) {
			verdict->busiest_link_load = flow->load[channel];
			verdict->busiest_link = network_port(network, channel);
		}
}

/* Replaces a quick flow that shows a fault with one that shows all of it. */
static void look_closer(const struct inquiry *inquiry, struct flow **flow)
{
	struct flow *full = flow_run(inquiry->network, inquiry->tables->routes, FLOW_FULL, NULL);

	turns_merge(full->turns, (*flow)->turns);
	flow_free(*flow);
	*flow = full;
}

bool verify_tables(const struct scope *scope, const struct tables *tables, enum tables_origin origin,
		   struct verdict *verdict, struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	struct inquiry inquiry = { arena, network_new(arena, scope, tables, (enum network_view)origin), tables,
				   origin == TABLES_INTENDED ? SEVERITY_ERROR : SEVERITY_WARNING, findings };

	*verdict = (struct verdict){ .busiest_link = NONE };
	if (!lanes_in_range(inquiry.network, tables->routes)) {
		findings_add(findings, about(&inquiry, scope->fabric->local_port, FINDING_ROUTING, SEVERITY_ERROR),
			     "the routes use an SL or a lane beyond the %u and %u that they declare",
			     tables->routes->lanes.sl_count, tables->routes->lanes.vl_count);
		return false;
	}
	g_autoptr(flow_t) flow = flow_run(inquiry.network, tables->routes, FLOW_QUICK, NULL);
	struct tree_faults trees = trees_check(flow->turns, tables);

	verdict->multicast_fault = trees.cyclic_groups || trees.incomplete_groups;
	verdict->credit_loop = turns_find_cycle(flow->turns, NULL);
	if (verdict->credit_loop || flow->lost[LOSS_HOST_PAIRS] || flow->lost[LOSS_SERVICE_PAIRS])
		look_closer(&inquiry, &flow);
	measure(inquiry.network, flow, verdict);
	report_losses(&inquiry, flow, LOSS_HOST_PAIRS);
	report_losses(&inquiry, flow, LOSS_SERVICE_PAIRS);
	report_looping(&inquiry, flow->looping[LOOPING_FROM_HOSTS], SEVERITY_ERROR);
	report_looping(&inquiry, flow->looping[LOOPING_OTHER], inquiry.lesser);
	report_trees(&inquiry, &trees);
	bool deadlocks = verdict->credit_loop && explain_credit_loop(&inquiry, flow->turns);

	if (deadlocks || verdict->unreachable_host_pairs || flow->looping[LOOPING_FROM_HOSTS].lid)
		return false;
	return origin == TABLES_INSTALLED ||
	       !(verdict->unreachable_service_pairs || verdict->forwarding_loop || verdict->multicast_fault);
}

uint64_t verify_count_unreachable(const struct scope *scope, const struct tables *tables, enum tables_origin origin)
{
	g_autoptr(arena_t) arena = arena_new();
	struct network *network = network_new(arena, scope, tables, (enum network_view)origin);

	network->hosts_only = true;
	g_autoptr(flow_t) flow = flow_run(network, tables->routes, FLOW_FULL, NULL);

	return flow->lost[LOSS_HOST_PAIRS];
}
