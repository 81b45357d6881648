/*
 * Routes from nothing. The preferred routes are found with no thought of credit loops, and mended where they close one.
 * Where much needs mending, routes that fit a single lane are a better start: they are sound on any lanes.
 */
#include "policies/routing/lanes/lane_draft.h"
#include "policies/routing/order.h"

/* Shares of the preferred entries that are refused: up to which mending is trusted, and up to which it is tried. */
static const double FEW_GAPS = 0.05, MANY_GAPS = 1.0 / 3;
/* Preferred turns, over turns that there are: beyond this, more than a few preferred routes are refused. */
static const double CROWDED = 0.45;

enum { LARGE = 1500000 }; /* switches times links */

uint32_t lane_draft_adopt(struct lane_draft *draft, uint8_t *const *preferences, bool hold)
{
	size_t mark = dependencies_mark(draft->dependencies);
	uint32_t gaps = 0;

	if (hold)
		layers_assign(draft, preferences);
	for (uint32_t i = 0; i < draft->model_count; i++) {
		draft->gaps[i] = search_adopt(draft, draft->models[i], preferences[draft->models[i]]);
		gaps += draft->gaps[i];
	}
	dependencies_undo(draft->dependencies, mark);
	dependencies_forgive(draft->dependencies);
	return gaps;
}

bool lane_draft_adopt_all(struct lane_draft *draft, uint8_t *const *preferences, uint32_t *gaps)
{
	dependencies_trust(draft->dependencies);
	*gaps = lane_draft_adopt(draft, preferences, false);
	return dependencies_settle(draft->dependencies);
}

/* A switch's own LIDs and its new hosts have the SLs of an earlier host there, so that one's routes suit them too. */
static bool copy_neighbour(struct lane_draft *draft, uint32_t model)
{
	const struct graph *graph = draft->graph;

	graph_each_destination(destination, graph, graph->destinations[model].row) {
		uint32_t its = draft->model[destination - graph->destinations];

		if (draft->sls && its != model && !search_adopt(draft, model, draft->columns[its]))
			return true;
	}
	return false;
}

bool lane_draft_fill_gaps(struct lane_draft *draft, uint8_t *const *preferences)
{
	for (uint32_t i = 0; i < draft->model_count; i++) {
		uint32_t model = draft->models[i];

		if (!draft->gaps[i] || search_complete(draft, model, preferences[model]) ||
		    copy_neighbour(draft, model))
			continue;
		if (!draft->sls)
			return false;
		draft->unrouted_sls |= lane_draft_sls_towards(draft, model);
	}
	return !draft->unrouted_sls;
}

static uint8_t **make_preferences(struct lane_draft *draft)
{
	const struct scheme *scheme = draft->scheme;

	for (uint32_t i = 0; i < draft->model_count; i++) {
		uint32_t model = draft->models[i];

		if (scheme->preference)
			scheme->preference(scheme, draft->graph->destinations[model].row, model, draft->columns[model]);
		else
			search_complete(draft, model, NULL);
	}
	if (!scheme->preference)
		lane_draft_improve(draft, 0, 0);
	return lane_draft_restart(draft);
}

/* Grows the spanning tree, takes what it can of the preferred routes, and returns the entries left out. */
static uint32_t adopt_preferences(struct lane_draft *draft, uint8_t *const *preferences)
{
	const struct scheme *scheme = draft->scheme;
	const struct graph *graph = draft->graph;
	uint32_t root = order_centre(graph), gaps;
	uint8_t *tree = NULL;

	if (scheme->preference) {
		tree = memset(arena_array(draft->arena, uint8_t, graph->size), NO_WAY, graph->size);
		scheme->preference(scheme, root, NONE, tree);
		escape_grow(draft, root, tree);
		if (lane_draft_adopt_all(draft, preferences, &gaps))
			return gaps;
		lane_draft_restart(draft);
	}
	/* The trials leave no trace, so that the same SLs give the same routes when they are only remembered. */
	if (scheme_has_open_pairs(scheme)) {
		escape_grow(draft, root, tree);
		dependencies_ration(draft->dependencies);
		layers_assign(draft, preferences);
		lane_draft_restart(draft);
	}
	escape_grow(draft, root, tree);
	dependencies_ration(draft->dependencies);
	return lane_draft_adopt(draft, preferences, true);
}

/* NULL if the preferred routes cannot be mended, or more than the share `most` of them are refused. */
static struct lane_draft *mend_preferences(struct arena *arena, const struct scheme *scheme, double most,
					   double *refused)
{
	struct lane_draft *draft = lane_draft_new(arena, scheme, lane_draft_affordable_trees(scheme), NULL);
	uint8_t **preferences = make_preferences(draft);

	*refused = adopt_preferences(draft, preferences) / ((double)draft->model_count * scheme->graph->size + 1);
	return *refused <= most && lane_draft_fill_gaps(draft, preferences) ? draft : NULL;
}

static struct lane_draft *spread_from_one_lane(struct arena *arena, const struct scheme *scheme)
{
	const struct scheme one_lane = { .graph = scheme->graph, .sl_count = 1, .vl_count = 1 };
	double refused;
	struct lane_draft *plain = mend_preferences(arena, &one_lane, 1, &refused);
	struct lane_draft *draft = lane_draft_new(arena, scheme, lane_draft_affordable_trees(&one_lane), NULL);
	uint32_t gaps;

	lane_draft_improve(plain, 0, 0);
	layers_deal(scheme);
	lane_draft_restart(draft);
	escape_grow(draft, plain->root, plain->tree);
	lane_draft_adopt_all(draft, plain->columns, &gaps);
	lane_draft_improve(draft, 0, 1);
	return draft;
}

/* Whether shortest paths would ask for too many of the turns that the lanes have, judging by those from one switch. */
static bool lanes_are_crowded(const struct scheme *scheme)
{
	const struct graph *graph = scheme->graph;
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	double wanted = 0, offered = 0;

	graph_distances(graph, order_centre(graph), distance);
	for (uint32_t row = 0; row < graph->size; row++) {
		double links = graph->switches[row].end_link - graph->switches[row].first_link;

		if (distance[row] && distance[row] != NONE)
			wanted += (double)(distance[row] - 1) * graph->size;
		offered += links * (links - 1) * scheme->vl_count;
	}
	return wanted > CROWDED * offered;
}

/* Random traffic suffers from every busy link, and all-to-all traffic from the busiest; the first counts for more. */
static double badness(const struct lane_draft *draft)
{
	struct strain strain = lane_draft_strain(draft);

	return strain.peak * strain.typical * strain.typical * strain.typical * strain.typical;
}

struct lane_draft *lane_draft_afresh(struct arena *arena, const struct scheme *scheme)
{
	bool one_lane = scheme->vl_count == 1, searched = !scheme->preference;
	/* A large fabric has time for only one of the two starts. */
	bool hurried = searched && (uint64_t)scheme->graph->size * scheme->graph->link_count > LARGE;

	if (hurried && !one_lane && lanes_are_crowded(scheme))
		return spread_from_one_lane(arena, scheme);
	double refused, most = one_lane ? 1 : hurried ? FEW_GAPS : MANY_GAPS;
	struct lane_draft *mended = mend_preferences(arena, scheme, most, &refused);

	if (mended && (refused > 0 || !(searched || scheme->exact)))
		lane_draft_improve(mended, 0, searched);
	if (mended && (refused <= FEW_GAPS || (one_lane && searched)))
		return mended;
	struct lane_draft *spread = spread_from_one_lane(arena, scheme);

	return mended && badness(mended) <= badness(spread) ? mended : spread;
}
