#include "policies/routing/draft.h"

#include "schema/base/parallel.h"

/* A port's LIDs keep apart in groups of this many. More than that, few fabrics could. */
enum { SIBLING_GROUP = 16 };

uint32_t draft_approaches(const struct draft *draft, const struct paths *paths, uint32_t to)
{
	uint64_t digest = blob_mix(1, paths->digests[to]);

	graph_each_destination(destination, draft->graph, to)
		digest = blob_mix(digest, (uint32_t)destination->lid << 8 | destination->port);
	return (uint32_t)digest;
}

void draft_digest_paths(struct draft *draft)
{
	const struct graph *graph = draft->graph;

	draft->exits = arena_array(draft->job->arena, uint32_t, graph->size);
	draft->approaches = arena_array(draft->job->arena, uint32_t, graph->size);
	for (uint32_t row = 0; row < graph->size; row++) {
		uint64_t exits = 1;

		graph_each_link(link, graph, row)
			exits = blob_mix(blob_mix(exits, graph->switches[graph->links[link].to].guid),
					 graph->links[link].port * 2U + draft->paths.up[link]);
		draft->exits[row] = (uint32_t)exits;
	}
	for (uint32_t to = 0; to < graph->size; to++)
		draft->approaches[to] = draft_approaches(draft, &draft->paths, to);
}

bool draft_allows(const struct draft *draft, uint32_t row, unsigned port, const struct destination *destination)
{
	uint32_t link = draft->graph->link_at[row][port];

	if (row == destination->row)
		return port == destination->port;
	return link != NONE && paths_allow(&draft->paths, draft->graph, link, destination->row);
}

unsigned draft_overlap(const struct draft *draft, uint32_t link, const struct destination *destination)
{
	const struct link *links = draft->graph->links;
	unsigned group = MIN(1U << destination->lmc, SIBLING_GROUP), first = destination->lid & ~(group - 1);
	unsigned overlap = 0;

	for (unsigned lid = first; lid < first + group; lid++) {
		uint32_t other = lid == destination->lid ? NONE : draft_link(draft, links[link].from, lid);

		if (other != NONE)
			overlap += (other == link) + (links[other].to == links[link].to);
	}
	return overlap;
}

struct damage damage_new(const struct draft *draft)
{
	return (struct damage){ .lids = arena_array(draft->job->arena, uint8_t, draft->stride) };
}

void draft_clear(struct draft *draft, uint32_t row, const struct destination *destination, struct damage *damage)
{
	uint8_t entry = draft_table(draft, row)[destination->lid];

	damage->dead +=
		entry != LFT_NO_ROUTE && destination->endport != NONE && draft->graph->link_at[row][entry] == NONE;
	damage->cleared++;
	damage->lids[destination->lid] = LID_MENDED;
	/* Even where there was no route: fill_few() looks only at what was written. */
	routes_set(draft->routes, row, destination->lid, LFT_NO_ROUTE);
}

static void clear_forbidden_at(struct draft *draft, uint32_t row, const struct destination *destinations,
			       uint32_t count, struct damage *damage)
{
	const struct graph *graph = draft->graph;
	const uint8_t *here = paths_labels(&draft->paths, row), *there[PORT_NUMBERS];
	bool up[PORT_NUMBERS] = { 0 };

	/* A port with no link is taken to lead back here, which no path does. */
	for (unsigned port = 0; port < PORT_NUMBERS; port++)
		there[port] = here;
	graph_each_link(link, graph, row) {
		there[graph->links[link].port] = paths_labels(&draft->paths, graph->links[link].to);
		up[graph->links[link].port] = draft->paths.up[link];
	}
	for (const struct destination *destination = destinations; destination < destinations + count; destination++) {
		unsigned port = draft_table(draft, row)[destination->lid];
		uint32_t to = destination->row;

		if (G_UNLIKELY(!paths_step_allowed(here[to], there[port][to], up[port])) &&
		    (to != row || port != destination->port))
			draft_clear(draft, row, destination, damage);
	}
}

struct inspection {
	struct draft *draft;
	const uint8_t *doubt_from;
	struct destination *destinations; /* the most doubtful first */
	uint32_t counts[DOUBT_FULL + 1];  /* by the doubt about a switch: how many of them to check there */
	struct damage damages[PARALLEL_WORKERS];
};

static void inspect_row(void *context, size_t row, unsigned worker)
{
	struct inspection *inspection = context;
	uint32_t count = inspection->counts[inspection->doubt_from[row]];

	if (count && graph_routes(inspection->draft->graph, (uint32_t)row))
		clear_forbidden_at(inspection->draft, (uint32_t)row, inspection->destinations, count,
				   &inspection->damages[worker]);
}

void draft_clear_forbidden(struct draft *draft, const uint8_t *doubt_from, const uint8_t *doubt_to,
			   struct damage *damage)
{
	const struct graph *graph = draft->graph;
	g_autofree struct destination *destinations = g_new(struct destination, graph->destination_count + 1);
	struct inspection inspection = { .draft = draft, .doubt_from = doubt_from, .destinations = destinations };
	size_t effort = (size_t)graph->size * draft->stride / 32;

	for (uint32_t doubt = DOUBT_NONE, count = 0; doubt <= DOUBT_FULL; inspection.counts[doubt++] = count)
		for (uint32_t to = 0; to < graph->size; to++)
			if (doubt + doubt_to[to] == DOUBT_FULL)
				graph_each_destination(destination, graph, to)
					destinations[count++] = *destination;
	for (uint32_t row = 0; row < graph->size; row++)
		effort += (size_t)inspection.counts[doubt_from[row]] * 4;
	for (unsigned i = 0; i < PARALLEL_WORKERS; i++)
		inspection.damages[i] = damage_new(draft);
	parallel_each(graph->size, effort, inspect_row, &inspection);
	for (const struct damage *found = inspection.damages; found < inspection.damages + PARALLEL_WORKERS; found++) {
		damage->cleared += found->cleared;
		damage->dead += found->dead;
		for (unsigned lid = 0; lid < draft->stride; lid++)
			damage->lids[lid] = MAX(damage->lids[lid], found->lids[lid]);
	}
}

static bool stray_does_harm(const struct draft *draft, uint32_t row, unsigned lid)
{
	const struct graph *graph = draft->graph;
	const struct routing_request *request = draft->job->request;
	unsigned port = draft_table(draft, row)[lid];
	uint32_t link = graph->link_at[row][port];

	if (!port || port > graph->switches[row].port_count)
		return false;
	/* A cable between switches that the graph lacks is drained, or loops back. */
	if (link == NONE) {
		const struct fabric *fabric = request->scope->fabric;
		uint32_t first = fabric_node(fabric, request->installed->switches[row])->first_port;
		uint32_t peer = fabric_port(fabric, first + port)->peer;

		return peer != NONE && port_on_switch(fabric, peer);
	}
	if (order_goes_up(&draft->order, &graph->links[link]))
		return false;
	uint32_t onward = draft_link(draft, graph->links[link].to, lid);

	return onward != NONE && order_goes_up(&draft->order, &graph->links[onward]);
}

static bool forwards_any(const uint8_t *table, const uint16_t *lids, size_t count)
{
	uint8_t all = LFT_NO_ROUTE;

	for (size_t i = 0; i < count; i++)
		all &= table[lids[i]];
	return all != LFT_NO_ROUTE;
}

void draft_clear_stray(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	VEC(uint16_t) stray = { 0 };

	for (unsigned lid = 1; lid < draft->stride; lid++)
		if (graph->destination_of[lid] == NONE)
			vec_push(&stray, (uint16_t)lid);
	for (uint32_t row = 0; stray.count && row < graph->size; row++) {
		__builtin_prefetch(draft_table(draft, MIN(row + 8, graph->size - 1)) + *vec_last(&stray));
		if (graph_routes(graph, row) && forwards_any(draft_table(draft, row), stray.items, stray.count))
			vec_each(lid, &stray)
				if (stray_does_harm(draft, row, *lid))
					draft_set(draft, row, *lid, LFT_NO_ROUTE);
	}
	vec_free(&stray);
}

size_t draft_changed_blocks(const struct draft *draft)
{
	size_t changed = 0;

	for (uint32_t row = 0; row < draft->graph->size; row++)
		table_each_difference(lid, draft_table(draft, row), draft_installed(draft, row), draft->stride) {
			changed++;
			lid |= LFT_BLOCK_SIZE - 1;
		}
	return changed;
}
