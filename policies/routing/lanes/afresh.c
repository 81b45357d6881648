/*
 * Routes from nothing. The best routes are wished for with no thought of credit loops, and mended where they close one.
 * Where much needs mending, routes that fit a single lane are a better start: they are sound on any lanes.
 */
#include "policies/routing/lanes/weave.h"
#include "policies/routing/order.h"

/* Shares of the wished entries that are refused: up to which mending is trusted, and up to which it is tried. */
static const double FEW_GAPS = 0.05, MANY_GAPS = 1.0 / 3;
/* Turns wished for, over turns that there are: beyond this, more than a few wishes are refused. */
static const double CROWDED = 0.45;

enum { LARGE = 1500000 }; /* switches times links */

uint32_t weave_adopt(struct weave *weave, uint8_t *const *wishes, bool hold)
{
	size_t mark = dependencies_mark(weave->dependencies);
	uint32_t gaps = 0;

	if (hold)
		layers_assign(weave, wishes);
	for (uint32_t i = 0; i < weave->model_count; i++) {
		weave->gaps[i] = search_adopt(weave, weave->models[i], wishes[weave->models[i]]);
		gaps += weave->gaps[i];
	}
	dependencies_undo(weave->dependencies, mark);
	dependencies_forgive(weave->dependencies);
	return gaps;
}

bool weave_adopt_all(struct weave *weave, uint8_t *const *wishes, uint32_t *gaps)
{
	dependencies_trust(weave->dependencies);
	*gaps = weave_adopt(weave, wishes, false);
	return dependencies_settle(weave->dependencies);
}

/* A switch's own LIDs and its new hosts have the SLs of an earlier host there, so that one's routes suit them too. */
static bool copy_neighbour(struct weave *weave, uint32_t model)
{
	const struct graph *graph = weave->graph;

	graph_each_destination(destination, graph, graph->destinations[model].row) {
		uint32_t its = weave->model[destination - graph->destinations];

		if (weave->sls && its != model && !search_adopt(weave, model, weave->columns[its]))
			return true;
	}
	return false;
}

bool weave_fill_gaps(struct weave *weave, uint8_t *const *wishes)
{
	for (uint32_t i = 0; i < weave->model_count; i++) {
		uint32_t model = weave->models[i];

		if (!weave->gaps[i] || search_complete(weave, model, wishes[model]) || copy_neighbour(weave, model))
			continue;
		if (!weave->sls)
			return false;
		weave->stuck_sls |= weave_sls_towards(weave, model);
	}
	return !weave->stuck_sls;
}

static uint8_t **make_wishes(struct weave *weave)
{
	const struct scheme *scheme = weave->scheme;

	for (uint32_t i = 0; i < weave->model_count; i++) {
		uint32_t model = weave->models[i];

		if (scheme->wish)
			scheme->wish(scheme, weave->graph->destinations[model].row, model, weave->columns[model]);
		else
			search_complete(weave, model, NULL);
	}
	if (!scheme->wish)
		weave_improve(weave, 0, 0);
	return weave_restart(weave);
}

/* Grows the spanning tree, takes what it can of the wishes, and returns the entries left out. */
static uint32_t adopt_wishes(struct weave *weave, uint8_t *const *wishes)
{
	const struct scheme *scheme = weave->scheme;
	const struct graph *graph = weave->graph;
	uint32_t root = order_centre(graph), gaps;
	uint8_t *tree = NULL;

	if (scheme->wish) {
		tree = memset(arena_array(weave->arena, uint8_t, graph->size), NO_WAY, graph->size);
		scheme->wish(scheme, root, NONE, tree);
		escape_grow(weave, root, tree);
		if (weave_adopt_all(weave, wishes, &gaps))
			return gaps;
		weave_restart(weave);
	}
	/* The trials leave no trace, so that the same SLs give the same routes when they are only remembered. */
	if (scheme_has_open_pairs(scheme)) {
		escape_grow(weave, root, tree);
		dependencies_ration(weave->dependencies);
		layers_assign(weave, wishes);
		weave_restart(weave);
	}
	escape_grow(weave, root, tree);
	dependencies_ration(weave->dependencies);
	return weave_adopt(weave, wishes, true);
}

/* NULL if the wishes cannot be mended, or more than the share `most` of them are refused. */
static struct weave *mend_wishes(struct arena *arena, const struct scheme *scheme, double most, double *refused)
{
	struct weave *weave = weave_new(arena, scheme, weave_affordable_trees(scheme), NULL);
	uint8_t **wishes = make_wishes(weave);

	*refused = adopt_wishes(weave, wishes) / ((double)weave->model_count * scheme->graph->size + 1);
	return *refused <= most && weave_fill_gaps(weave, wishes) ? weave : NULL;
}

static struct weave *spread_from_one_lane(struct arena *arena, const struct scheme *scheme)
{
	const struct scheme one_lane = { .graph = scheme->graph, .sl_count = 1, .vl_count = 1 };
	double refused;
	struct weave *plain = mend_wishes(arena, &one_lane, 1, &refused);
	struct weave *weave = weave_new(arena, scheme, weave_affordable_trees(&one_lane), NULL);
	uint32_t gaps;

	weave_improve(plain, 0, 0);
	layers_deal(scheme);
	weave_restart(weave);
	escape_grow(weave, plain->root, plain->tree);
	weave_adopt_all(weave, plain->columns, &gaps);
	weave_improve(weave, 0, 1);
	return weave;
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
static double badness(const struct weave *weave)
{
	struct strain strain = weave_strain(weave);

	return strain.peak * strain.typical * strain.typical * strain.typical * strain.typical;
}

struct weave *weave_afresh(struct arena *arena, const struct scheme *scheme)
{
	bool one_lane = scheme->vl_count == 1, searched = !scheme->wish;
	/* A large fabric has time for only one of the two starts. */
	bool hurried = searched && (uint64_t)scheme->graph->size * scheme->graph->link_count > LARGE;

	if (hurried && !one_lane && lanes_are_crowded(scheme))
		return spread_from_one_lane(arena, scheme);
	double refused, most = one_lane ? 1 : hurried ? FEW_GAPS : MANY_GAPS;
	struct weave *mended = mend_wishes(arena, scheme, most, &refused);

	if (mended && (refused > 0 || !(searched || scheme->exact)))
		weave_improve(mended, 0, searched);
	if (mended && (refused <= FEW_GAPS || (one_lane && searched)))
		return mended;
	struct weave *spread = spread_from_one_lane(arena, scheme);

	return mended && badness(mended) <= badness(spread) ? mended : spread;
}
