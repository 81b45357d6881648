/*
 * Routes from nothing. The best routes are wished for with no thought of credit loops, and mended where they close one.
 * Where much needs mending, routes that fit a single lane are a better start: they are sound on any lanes.
 */
#include "policies/routing/lanes/weave.h"
#include "policies/routing/order.h"

/* Shares of the wished entries that are refused: up to which mending is trusted, and up to which it is tried. */
static const double FEW_GAPS = 0.05, MANY_GAPS = 1.0 / 3;

/* In links looked at, of which a tree takes one look at each. Beyond that, the hosts of a switch share trees. */
enum { WISHING_EFFORT = 60000000, SEARCHING_EFFORT = 6000000 };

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

bool weave_fill_gaps(struct weave *weave, uint8_t *const *wishes)
{
	for (uint32_t i = 0; i < weave->model_count; i++)
		if (weave->gaps[i] && !search_complete(weave, weave->models[i], wishes[weave->models[i]]))
			return false;
	return true;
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
		weave_improve(weave, 0);
	return weave_restart(weave);
}

/* NULL if the wishes cannot be mended, or that is not worth trying. Never on one lane. */
static struct weave *mend_wishes(struct arena *arena, const struct scheme *scheme, uint64_t trees, double *refused)
{
	const struct graph *graph = scheme->graph;
	struct weave *weave = weave_new(arena, scheme, trees);
	uint8_t **wishes = make_wishes(weave), *tree = NULL;
	uint32_t root = order_centre(graph);

	if (scheme->wish) {
		tree = memset(arena_array(arena, uint8_t, graph->size), NO_WAY, graph->size);
		scheme->wish(scheme, root, NONE, tree);
	}
	/* The trials leave no trace, so that the same SLs give the same routes when they are only remembered. */
	if (scheme_has_open_pairs(scheme)) {
		escape_grow(weave, root, tree);
		layers_assign(weave, wishes);
		weave_restart(weave);
	}
	escape_grow(weave, root, tree);
	*refused = weave_adopt(weave, wishes, true) / ((double)weave->model_count * graph->size + 1);
	if ((scheme->vl_count > 1 && *refused > MANY_GAPS) || !weave_fill_gaps(weave, wishes))
		return NULL;
	if (*refused > 0 || (scheme->wish && !scheme->exact))
		weave_improve(weave, 0);
	return weave;
}

static struct weave *spread_from_one_lane(struct arena *arena, const struct scheme *scheme, uint64_t trees)
{
	const struct scheme one_lane = { .graph = scheme->graph, .sl_count = 1, .vl_count = 1 };
	double refused;
	const struct weave *plain = mend_wishes(arena, &one_lane, trees, &refused);
	struct weave *weave = weave_new(arena, scheme, trees);

	weave_restart(weave);
	escape_grow(weave, plain->root, plain->tree);
	weave_adopt(weave, plain->columns, false);
	weave_improve(weave, 0);
	return weave;
}

/* Random traffic suffers from every busy link, and all-to-all traffic from the busiest; the first counts for more. */
static double badness(const struct weave *weave)
{
	struct strain strain = weave_strain(weave);

	return strain.peak * strain.typical * strain.typical * strain.typical * strain.typical;
}

struct weave *weave_afresh(struct arena *arena, const struct scheme *scheme)
{
	uint64_t effort = scheme->wish ? WISHING_EFFORT : SEARCHING_EFFORT;
	uint64_t trees = MAX(effort / ((uint64_t)scheme->graph->size * scheme->graph->link_count + 1), 1);
	double refused;
	struct weave *mended = mend_wishes(arena, scheme, trees, &refused);

	if (mended && (refused <= FEW_GAPS || (scheme->vl_count == 1 && !scheme->wish)))
		return mended;
	struct weave *spread = spread_from_one_lane(arena, scheme, trees);

	return mended && badness(mended) <= badness(spread) ? mended : spread;
}
