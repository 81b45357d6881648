#include "policies/routing/keep.h"

#include "policies/routing/balance.h"
#include "policies/routing/channels.h"
#include "policies/routing/repair.h"

enum fate { UNKNOWN, ARRIVES, CARRIES_HOSTS, FAILS };

/* Whether a packet gets any further. A drained link will do only where there is no other way. */
static bool is_passable(const struct draft *draft, uint32_t link, const struct destination *destination)
{
	return link != NONE && (!link_is_drained(draft->graph, link) ||
				paths_allow(&draft->paths, draft->graph, link, destination->row));
}

/* Finds the fate of each switch's entry. A walk counts as failing while it is under way, which catches loops. */
static void follow(const struct draft *draft, const struct destination *destination, uint8_t *fate, uint32_t *walk)
{
	const struct graph *graph = draft->graph;

	memset(fate, UNKNOWN, graph->size);
	fate[destination->row] = ARRIVES;
	for (uint32_t first = 0; first < graph->size; first++) {
		uint32_t row = first, length = 0;

		while (fate[row] == UNKNOWN) {
			uint32_t link = draft_link(draft, row, destination->lid);

			fate[row] = FAILS;
			walk[length++] = row;
			if (is_passable(draft, link, destination))
				row = graph->links[link].to;
		}
		while (length && fate[row] == ARRIVES)
			fate[walk[--length]] = ARRIVES;
	}
}

/* Condemns the entries that carry no host's packets to a host. */
static void narrow_to_hosts(const struct draft *draft, const struct destination *destination, uint8_t *fate)
{
	const struct graph *graph = draft->graph;

	for (uint32_t first = 0; destination->kind != DESTINATION_SWITCH && first < graph->size; first++)
		for (uint32_t row = first;
		     graph->switches[first].hosts && row != destination->row && fate[row] == ARRIVES;
		     row = graph->links[draft_link(draft, row, destination->lid)].to)
			fate[row] = CARRIES_HOSTS;
	for (uint32_t row = 0; row < graph->size; row++)
		if (fate[row] == ARRIVES)
			fate[row] = FAILS;
}

static void clear_failing(struct draft *draft, enum keep_scope scope, struct damage *damage)
{
	const struct graph *graph = draft->graph;
	g_autofree uint8_t *fate = g_malloc(graph->size);
	g_autofree uint32_t *walk = g_new(uint32_t, graph->size);

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *destination = &graph->destinations[i];

		follow(draft, destination, fate, walk);
		if (scope != KEEP_ALL)
			narrow_to_hosts(draft, destination, fate);
		/* An allowed entry stays even so: it will arrive, once those further on are mended. */
		for (uint32_t row = 0; row < graph->size; row++)
			if ((fate[row] == FAILS || row == destination->row) && graph_routes(graph, row) &&
			    (scope == KEEP_HOST_ROUTES_BY_TREE ||
			     !draft_allows(draft, row, draft_table(draft, row)[destination->lid], destination)))
				draft_clear(draft, row, destination, damage);
	}
}

static void fill_along_tree(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	const uint32_t *parent = draft->order.parent;
	g_autofree uint32_t *towards = g_new(uint32_t, graph->size);

	for (uint32_t to = 0; to < graph->size; to++) {
		memcpy(towards, parent, graph->size * sizeof *towards);
		for (uint32_t row = to; parent[row] != NONE; row = graph->links[parent[row]].to)
			towards[graph->links[parent[row]].to] = graph->links[parent[row]].back;
		for (uint32_t row = 0; row < graph->size; row++)
			graph_each_destination(destination, graph, to)
				if (draft_table(draft, row)[destination->lid] == LFT_NO_ROUTE &&
				    graph_routes(graph, row))
					draft_set(draft, row, destination->lid,
						  row == to ? destination->port : graph->links[towards[row]].port);
	}
}

static bool make_room_for_tree(struct draft *draft)
{
	g_auto(channels_t) turns = channels_collect(draft);

	return channels_find_loop(&turns) == NONE && channels_fit_tree(&turns, &draft->order);
}

bool keep_tables(struct draft *draft, const struct comparison *comparison, enum keep_scope scope)
{
	struct damage damage = damage_new(draft);

	routes_take_tables(draft->routes, draft->installed);
	draft->tally = NULL;
	clear_failing(draft, scope, &damage);
	draft_clear_stray(draft);
	if (scope == KEEP_HOST_ROUTES_BY_TREE) {
		if (!make_room_for_tree(draft))
			return false;
		fill_along_tree(draft);
	} else {
		repair_mark_arrivals(draft, comparison, &damage);
		balance_mend(draft, &damage, false);
	}
	return make_room_for_tree(draft);
}
