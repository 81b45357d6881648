#include "policies/routing/inherited/internal.h"

#include "policies/qos_lanes.h"
#include "policies/routing/inherited/overrides.h"

enum { NO_LANE = UINT8_MAX };

static struct lane_budget real_lanes(const struct routing_job *job)
{
	const struct lane_budget granted = { job->request->max_sls, job->request->max_vls };

	return job->as_before ? granted : qos_unshifted_lanes(job->request->scope, granted);
}

static struct scheme *scheme_new(const struct routing_job *job, const struct scheme *own)
{
	struct scheme *scheme = arena_array(job->arena, struct scheme, 1);

	*scheme = (struct scheme){ .graph = job->graph,
				   .lane = arena_alloc(job->arena, PORT_KINDS, sizeof *scheme->lane),
				   .kind = arena_array(job->arena, uint8_t, job->graph->link_count + 1),
				   .grid = own->grid,
				   .position = own->position };
	return scheme;
}

/* For packets that come in by a port and leave by a link. NULL if it has not been read. */
static const uint8_t *installed_map(const struct routing_job *job, unsigned in, uint32_t out)
{
	const struct fabric *fabric = job->request->scope->fabric;
	const struct link *link = &job->graph->links[out];
	const struct port *port = fabric_port(
		fabric, fabric_node(fabric, job->request->installed->switches[link->from])->first_port + link->port);

	return port->sl2vl ? port->sl2vl[in] : NULL;
}

/* The port of a switch's last host; 0 if it has none. */
static unsigned host_port(const struct graph *graph, uint32_t row)
{
	unsigned port = 0;

	graph_each_destination(destination, graph, row)
		if (destination->kind != DESTINATION_SWITCH && destination->endport != NONE)
			port = destination->port;
	return port;
}

static uint8_t lane_of(const uint8_t *map, unsigned sl)
{
	return map[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf;
}

/* False if another map has been noted for the same kinds of port. */
static bool note_map(uint8_t lanes[SL_COUNT], const uint8_t *map)
{
	uint8_t read[SL_COUNT];

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		read[sl] = lane_of(map, sl);
	if (lanes[0] == NO_LANE)
		memcpy(lanes, read, SL_COUNT);
	return !memcmp(lanes, read, SL_COUNT);
}

/* Links are of one kind if they map the packets of hosts alike. */
static bool sort_links(const struct routing_job *job, struct scheme *scheme)
{
	const struct graph *graph = job->graph;

	for (uint32_t link = 0; link < graph->link_count; link++) {
		const uint8_t *map = installed_map(job, host_port(graph, graph->links[link].from), link);
		uint8_t kind = 1;

		while (map && kind < PORT_KINDS && !note_map(scheme->lane[0][kind], map))
			kind++;
		if (!map || kind == PORT_KINDS)
			return false;
		scheme->kind[link] = kind;
	}
	return true;
}

/* False unless the lane of a turn depends on nothing but the kinds of its two links. */
static bool note_turns(const struct routing_job *job, struct scheme *scheme)
{
	const struct graph *graph = job->graph;

	for (uint32_t in = 0; in < graph->link_count; in++) {
		if (scheme->kind[in] != scheme->kind[graph->links[in].back])
			return false;
		graph_each_link(out, graph, graph->links[in].to)
			if (!note_map(scheme->lane[scheme->kind[in]][scheme->kind[out]],
				      installed_map(job, graph->links[in].far_port, out)))
				return false;
	}
	return true;
}

/*
 * For maps in which each SL keeps to one lane but for another fabctl's overrides. Those show in SL 0 and in the SLs
 * that it had no use for. Returns the count of SLs before these; 0 if the maps are not of this sort.
 */
static unsigned read_overrides(const struct routing_job *job, struct scheme *scheme, override_vec *overrides)
{
	const struct graph *graph = job->graph;
	const uint8_t *first = NULL;
	unsigned varying = 1U << SL_COUNT;

	memset(scheme->lane, NO_LANE, PORT_KINDS * sizeof *scheme->lane);
	memset(scheme->kind, 1, graph->link_count);
	for (uint32_t out = 0; out < graph->link_count; out++)
		graph_each_link(back, graph, graph->links[out].from) {
			uint32_t row = graph->links[out].from;
			uint8_t in = back == out ? 0 : graph->links[back].port;
			const uint8_t *map = installed_map(job, in ? in : host_port(graph, row), out);

			if (!map)
				return 0;
			first = first ? first : map;
			for (unsigned sl = 0; sl < SL_COUNT; sl++)
				varying |= (unsigned)(lane_of(map, sl) != lane_of(first, sl)) << sl;
			if (lane_of(map, 0))
				vec_push(overrides, (struct override){ graph->switches[row].guid, in,
								       graph->links[out].port, lane_of(map, 0) });
		}
	if (!(varying & 1))
		return 0;
	note_map(scheme->lane[0][1], first);
	scheme->lane[0][1][0] = 0;
	return (unsigned)__builtin_ctz(varying - 1);
}

/* A turn that no switch has is mapped like a host's packet, and a kind that no link has onto lane 0. */
static void map_other_turns(struct scheme *scheme)
{
	for (unsigned in = 0; in < PORT_KINDS; in++)
		for (unsigned out = 0; out < PORT_KINDS; out++)
			for (unsigned sl = 0; sl < SL_COUNT; sl++)
				if (scheme->lane[in][out][sl] == NO_LANE)
					scheme->lane[in][out][sl] = in ? scheme->lane[0][out][sl] : 0;
}

/* Takes the SLs from 0 up, for as long as they keep within the budget. */
static void count_lanes(struct scheme *scheme, struct lane_budget budget)
{
	for (unsigned sl = 0; sl < budget.sls; sl++) {
		unsigned lanes = scheme->vl_count;

		for (unsigned in = 0; in < PORT_KINDS; in++)
			for (unsigned out = 0; out < PORT_KINDS; out++)
				lanes = MAX(lanes, scheme->lane[in][out][sl] + 1U);
		if (lanes > budget.vls)
			return;
		scheme->vl_count = lanes;
		scheme->sl_count++;
	}
}

struct scheme *inherited_from_maps(const struct routing_job *job, const struct scheme *own)
{
	struct scheme *scheme = scheme_new(job, own);
	struct lane_budget budget = real_lanes(job);
	override_vec overrides = { 0 };

	memset(scheme->lane, NO_LANE, PORT_KINDS * sizeof *scheme->lane);
	unsigned sls =
		sort_links(job, scheme) && note_turns(job, scheme) ? SL_COUNT : read_overrides(job, scheme, &overrides);

	map_other_turns(scheme);
	count_lanes(scheme, (struct lane_budget){ MIN(budget.sls, sls), budget.vls });
	/* Where the SLs are to be guessed, it is on the lanes that the first manager had. */
	if (job->request->given_sls)
		overrides_add(job->arena, scheme, overrides.items, overrides.count);
	vec_free(&overrides);
	return scheme->vl_count > 1 ? scheme : NULL;
}

static bool is_twin(const struct scheme *scheme, unsigned sl)
{
	for (unsigned in = 0; in < PORT_KINDS; in++)
		for (unsigned out = 0; out < PORT_KINDS; out++)
			if (scheme->lane[in][out][sl] != scheme->lane[in][out][0])
				return false;
	return true;
}

unsigned inherited_twin_sl(const struct routing_job *job, struct scheme *scheme)
{
	if (scheme->overrides.count)
		return NO_SL;
	for (unsigned sl = 1; sl < scheme->sl_count; sl++)
		if (is_twin(scheme, sl))
			return sl;
	if (scheme->sl_count >= real_lanes(job).sls)
		return NO_SL;
	for (unsigned in = 0; in < PORT_KINDS; in++)
		for (unsigned out = 0; out < PORT_KINDS; out++)
			scheme->lane[in][out][scheme->sl_count] = scheme->lane[in][out][0];
	return scheme->sl_count;
}

static uint8_t recall_kind(const struct record *past, const struct link *link)
{
	const struct switch_record *record = past->of[link->from];

	return record && link->port <= record->port_count ? record->kinds[link->port] : 0;
}

struct scheme *inherited_from_record(const struct routing_job *job, const struct scheme *own, const struct record *past)
{
	const struct link *links = job->graph->links;
	struct lane_budget budget = real_lanes(job);
	struct scheme *scheme = scheme_new(job, own);

	memcpy(scheme->lane, past->inherited.lane, PORT_KINDS * sizeof *scheme->lane);
	count_lanes(scheme, (struct lane_budget){ MIN(budget.sls, past->sl_count), budget.vls });
	if (!scheme->sl_count || path_sls_span(past->inherited.path_sls) > scheme->sl_count)
		return NULL;
	for (uint32_t link = 0; link < job->graph->link_count; link++) {
		uint8_t near = recall_kind(past, &links[link]), far = recall_kind(past, &links[links[link].back]);

		scheme->kind[link] = MAX(MAX(near, far), 1);
	}
	scheme->both_ways = past->inherited.both_ways;
	overrides_add(job->arena, scheme, past->inherited.overrides.list, past->inherited.overrides.count);
	inherited_set_sls(job, scheme, past->inherited.path_sls);
	return scheme;
}

/* An SL that the engine has no use for is mapped like SL 0. */
static bool same_lanes(const struct scheme *maps, const struct scheme *own)
{
	const struct graph *graph = own->graph;

	for (uint32_t out = 0; out < graph->link_count; out++)
		graph_each_link(back, graph, graph->links[out].from) {
			uint32_t in = back == out ? NONE : graph->links[back].back;

			for (unsigned sl = 0; sl < MAX(maps->sl_count, own->sl_count); sl++)
				if (scheme_lane(maps, in, out, sl) !=
				    scheme_lane(own, in, out, sl < own->sl_count ? sl : 0))
					return false;
		}
	return true;
}

bool inherited_is_own(const struct routing_job *job, const struct scheme *maps, const struct scheme *own)
{
	const struct path_sls *given = job->request->given_sls;
	const struct destination *first = job->graph->destinations, *end = first + job->graph->destination_count;

	for (const struct destination *from = first; given && from < end; from++)
		for (const struct destination *to = first; to < end; to++) {
			unsigned sl = path_sls_get(given, from->lid, to->lid);

			if (sl != NO_SL && from->row != to->row && sl != scheme_sl(own, from->row, to->row))
				return false;
		}
	return same_lanes(maps, own);
}

/* The first host on a switch that has SLs, else anything there that has; or 0. */
static uint16_t stand_in(const struct graph *graph, uint32_t row, const struct path_sls *sls)
{
	uint16_t lid = 0;

	graph_each_destination(destination, graph, row) {
		if (destination->lid > sls->top || !sls->from[destination->lid])
			continue;
		if (destination->kind != DESTINATION_SWITCH)
			return destination->lid;
		lid = lid ? lid : destination->lid;
	}
	return lid;
}

static struct path_sls *cover_all_lids(const struct routing_job *job, const struct path_sls *sls)
{
	const struct graph *graph = job->graph;
	unsigned top = MAX(sls->top, job->request->installed->top);
	g_autofree uint16_t *like = g_new(uint16_t, top + 1);

	for (unsigned lid = 0; lid <= top; lid++)
		like[lid] = (uint16_t)lid;
	for (uint32_t row = 0; row < graph->size; row++)
		graph_each_destination(destination, graph, row)
			if (destination->lid > sls->top || !sls->from[destination->lid])
				like[destination->lid] = stand_in(graph, row, sls);
	return path_sls_extend(sls, top, like);
}

/* A connection between hosts uses the SL of one record both ways, so that SL counts for the way back too. */
static uint16_t *collect_sl_sets(struct arena *arena, const struct scheme *scheme)
{
	const struct graph *graph = scheme->graph;
	size_t size = graph->size;
	uint16_t *sets = arena_array(arena, uint16_t, graph->destination_count * size + 1);
	g_autofree uint16_t *back = g_new0(uint16_t, size);

	for (uint32_t a = 0; a < graph->destination_count; a++) {
		const struct destination *from = &graph->destinations[a];
		const uint8_t *sls = scheme->path_sls->from[from->lid];

		if (!a || from[-1].row != from->row || scheme->path_sls->from[from[-1].lid] != sls) {
			memset(back, 0, size * sizeof *back);
			for (uint32_t b = 0; b < graph->destination_count; b++) {
				uint16_t sl = (uint16_t)(1U << sls[graph->destinations[b].lid]);

				sets[b * size + from->row] |= sl;
				back[graph->destinations[b].row] |= sl;
			}
		}
		for (uint32_t row = 0; scheme->both_ways && graph->switches[from->row].places && row < size; row++)
			if (graph->switches[row].places)
				sets[a * size + row] |= back[row];
	}
	return sets;
}

void inherited_set_sls(const struct routing_job *job, struct scheme *scheme, const struct path_sls *sls)
{
	scheme->path_sls = arena_adopt(job->arena, cover_all_lids(job, sls), (GDestroyNotify)path_sls_free);
	scheme->sl_sets = collect_sl_sets(job->arena, scheme);
}
