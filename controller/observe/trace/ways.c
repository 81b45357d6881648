/* Follows a packet through the installed tables. */
#include "controller/observe/trace/trace.h"

/* The port by which the switch that owns `at` sends the LID on. NONE, and a fault, if it does not. */
static uint32_t forward(struct arena *arena, const struct scope *scope, struct way *way, uint32_t at, unsigned lid)
{
	const struct node *node = port_node(scope->fabric, at);
	const char *name = scope->identity->name[fabric_port(scope->fabric, at)->node];
	unsigned number = node_forwards(node, lid);

	for (unsigned i = 0; i < way->hop_count; i++) {
		if (port_node(scope->fabric, way->hops[i].port) == node) {
			way->fault = arena_printf(arena, "the route to LID %u comes back to %s: a forwarding loop", lid,
						  name);
			return NONE;
		}
	}
	if (number == LFT_NO_ROUTE || number > node->port_count)
		way->fault = arena_printf(arena, "%s has no route to LID %u", name, lid);
	else if (!number && node->first_port != way->to)
		way->fault = arena_printf(arena, "%s keeps packets for LID %u to itself", name, lid);
	return way->fault ? NONE : node->first_port + number;
}

static const char *check_cable(struct arena *arena, const struct scope *scope, uint32_t port)
{
	const struct port *end = fabric_port(scope->fabric, port);
	const char *name = port_name(arena, scope, port);

	if (end->peer == NONE)
		return arena_printf(arena, "the route leaves by %s, %s", name,
				    end->fault ? "whose far end could not be read" : "which has no link");
	unsigned state = MIN(port_get(scope->fabric, port, PI_STATE), port_get(scope->fabric, end->peer, PI_STATE));

	return state == PORT_ACTIVE
		       ? NULL
		       : arena_printf(arena, "the link at %s is %s, not Active", name, port_state_name(state));
}

static void follow(struct arena *arena, const struct scope *scope, struct way *way)
{
	const struct fabric *fabric = scope->fabric;
	unsigned lid = port_get(fabric, way->to, PI_LID);

	if (!lid || lid > LID_UNICAST_MAX) {
		way->fault = arena_printf(arena, "%s has no LID; no subnet manager has configured it",
					  port_name(arena, scope, way->to));
		return;
	}
	for (uint32_t at = way->from; at != way->to;) {
		if (!port_on_switch(fabric, at) && way->hop_count) {
			way->fault = arena_printf(arena, "the route to LID %u ends at %s instead", lid,
						  port_name(arena, scope, at));
			return;
		}
		uint32_t out = port_on_switch(fabric, at) ? forward(arena, scope, way, at, lid) : at;

		if (out == NONE || out == way->to || (way->fault = check_cable(arena, scope, out)))
			return;
		if (way->hop_count == G_N_ELEMENTS(way->hops)) {
			way->fault = "the route is longer than InfiniBand allows";
			return;
		}
		way->hops[way->hop_count++] = (struct hop){ out, NONE };
		at = fabric_port(fabric, out)->peer;
	}
}

static void take_map(const struct smp_request *request, const struct smp_reply *reply)
{
	struct way *way = request->context;

	if (reply->outcome == SMP_ANSWERED)
		way->hops[request->detail].vl = field_get(reply->data, sl2vl_entry(way->sl));
}

/* Only the maps on the way are read: a whole fabric has thousands for each switch. */
static void ask_lanes(const struct fabric *fabric, struct way *way, struct smp_pipeline *smp)
{
	for (unsigned i = 0; i < way->hop_count; i++) {
		uint32_t port = way->hops[i].port, modifier = 0;
		unsigned in = i ? fabric_port(fabric, fabric_port(fabric, way->hops[i - 1].port)->peer)->number : 0;
		struct smp_request request;

		if (port_on_switch(fabric, port))
			modifier = in << 8 | fabric_port(fabric, port)->number;
		/* A port that has just one lane needs no map. */
		if (vl_count(port_get(fabric, port, PI_VL_CAP)) == 1) {
			way->hops[i].vl = 0;
		} else if (smp_prepare(&request, fabric, port, UMAD_SM_ATTR_SLVL_TABLE, modifier)) {
			request.done = take_map;
			request.context = way;
			request.detail = i;
			smp_submit(smp, &request);
		}
	}
}

static void check_lanes(struct arena *arena, const struct scope *scope, struct way *way)
{
	for (const struct hop *hop = way->hops; hop < way->hops + way->hop_count && !way->fault; hop++) {
		unsigned lanes = vl_count(port_get(scope->fabric, hop->port, PI_OPERATIONAL_VLS));

		if (hop->vl == VL_DROP)
			way->fault = arena_printf(arena, "%s maps SL %u to VL 15, which discards it",
						  port_name(arena, scope, hop->port), way->sl);
		else if (hop->vl != NONE && lanes && hop->vl >= lanes)
			way->fault = arena_printf(arena, "%s maps SL %u to VL %u, which its link does not run",
						  port_name(arena, scope, hop->port), way->sl, hop->vl);
	}
}

unsigned trace_default_sl(const struct trace *trace, const struct target *target)
{
	const struct fabric *fabric = trace->scope->fabric;
	const struct shared_partition *carrier = trace->permission.carrier;
	unsigned sl = carrier && carrier->declared ? carrier->declared->settings.sl : 0;
	uint32_t first =
		port_on_switch(fabric, trace->ends[0]) ? trace->ends[0] : fabric_port(fabric, trace->ends[0])->peer;

	if (!target || first == NONE)
		return sl;
	const struct routes *routes = target->routing->routes;
	uint32_t row = routes->row[fabric_port(fabric, first)->node];
	unsigned lid = target->lids->base[trace->ends[1]];

	if (row == NONE || lid > routes->top)
		return sl;
	return qos_service_level(target->qos, sl,
				 routes_sl_between(routes, row, target->lids->base[trace->ends[0]], lid));
}

bool trace_ways(struct arena *arena, struct trace *trace, unsigned sl, struct smp_pipeline *smp, GError **error)
{
	for (unsigned i = 0; i < 2; i++) {
		trace->ways[i] = (struct way){ .from = trace->ends[i], .to = trace->ends[!i], .sl = sl };
		follow(arena, trace->scope, &trace->ways[i]);
		ask_lanes(trace->scope->fabric, &trace->ways[i], smp);
	}
	if (!smp_drain(smp, error))
		return false;
	for (unsigned i = 0; i < 2; i++)
		check_lanes(arena, trace->scope, &trace->ways[i]);
	return true;
}
