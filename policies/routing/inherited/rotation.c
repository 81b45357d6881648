/*
 * OpenSM's `nue`, unless it is built with METIS, gives each destination one SL: it deals them out in rotation, in the
 * order in which it holds the ports. So with no SA to ask there are few candidates, and the routes show which is right.
 */
#include "policies/routing/inherited/internal.h"

struct player {
	uint64_t key;
	uint32_t destination; /* its first LID's */
	bool is_switch;
};

static int by_key(const void *left, const void *right)
{
	return COMPARE(((const struct player *)left)->key, ((const struct player *)right)->key);
}

/* By port GUID, with its bytes reversed. Returns the count. */
static uint32_t list_players(const struct routing_job *job, struct player *players)
{
	const struct fabric *fabric = job->request->scope->fabric;
	uint32_t count = 0;

	for (uint32_t i = 0; i < job->graph->destination_count; i++) {
		uint32_t port = job->graph->destinations[i].endport;

		if (port != NONE && !job->graph->destinations[i].offset && port_node(fabric, port)->type != NODE_ROUTER)
			players[count++] = (struct player){ GUINT64_SWAP_LE_BE(fabric_port(fabric, port)->guid), i,
							    port_on_switch(fabric, port) };
	}
	qsort(players, count, sizeof *players, by_key);
	return count;
}

/* Whether the routes between hosts close no credit loop on these SLs. Leaves no turn held. */
static bool routes_fit(struct lane_draft *draft, uint8_t *const *routes, const uint8_t *sls)
{
	const struct graph *graph = draft->graph;
	size_t mark = dependencies_mark(draft->dependencies);
	bool fit = true;

	for (uint32_t to = 0; fit && to < graph->destination_count; to++)
		for (uint32_t row = 0; fit && graph->destinations[to].kind != DESTINATION_SWITCH && row < graph->size;
		     row++)
			fit = !graph->switches[row].places || layers_hold_path(draft, routes[to], row, sls[to]);
	dependencies_undo(draft->dependencies, mark);
	dependencies_forgive(draft->dependencies);
	return fit;
}

const uint8_t *rotation_find(const struct routing_job *job, struct lane_draft *draft, uint8_t *const *routes)
{
	const struct graph *graph = job->graph;
	g_autofree struct player *players = g_new(struct player, graph->destination_count + 1);
	uint8_t *sls = arena_array(job->arena, uint8_t, graph->destination_count + 1);
	uint32_t count = list_players(job, players);

	lane_draft_restart(draft);
	for (unsigned layers = 2; layers <= MIN(draft->scheme->sl_count, draft->scheme->vl_count); layers++)
		/* Switches take a turn only with `nue_include_switches`. */
		for (unsigned with_switches = 0; with_switches < 2; with_switches++) {
			unsigned turn = 0;

			for (const struct player *player = players; player < players + count; player++)
				if (with_switches || !player->is_switch)
					sls[player->destination] = (uint8_t)(turn++ % layers);
			for (uint32_t i = 1; i < graph->destination_count; i++)
				if (graph->destinations[i].offset)
					sls[i] = sls[i - 1];
			if (routes_fit(draft, routes, sls))
				return sls;
		}
	return NULL;
}
