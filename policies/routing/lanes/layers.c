/* A path record has one SL for both directions, so an SL is chosen for all the paths between two switches at once. */
#include "policies/routing/lanes/lane_draft.h"

bool layers_hold_path(struct lane_draft *draft, const uint8_t *column, uint32_t from, unsigned sl)
{
	const struct graph *graph = draft->graph;
	struct channel here = { NONE, 0 }, next;

	for (unsigned hops = 0; hops < MAX_HOPS && column[from] != NO_WAY; hops++, here = next) {
		next.link = column_link(graph, column, from);
		next.lane = scheme_lane(draft->scheme, here.link, next.link, sl);
		if (hops && !dependencies_hold(draft->dependencies, here, next))
			return false;
		from = graph->links[next.link].to;
	}
	return true;
}

/* Returns how many of the paths from one switch to another do not fit; it stops counting at `limit`. */
static unsigned hold_paths(struct lane_draft *draft, uint8_t *const *preferences, uint32_t from, uint32_t to,
			   unsigned sl, unsigned limit)
{
	const struct vertex *target = &draft->graph->switches[to];
	unsigned misfits = 0;

	for (uint32_t i = target->first_destination; i < target->end_destination && misfits < limit; i++) {
		size_t mark = dependencies_mark(draft->dependencies);

		if (draft->model[i] == i && !layers_hold_path(draft, preferences[i], from, sl)) {
			dependencies_undo(draft->dependencies, mark);
			misfits++;
		}
	}
	return misfits;
}

static unsigned hold_pair(struct lane_draft *draft, uint8_t *const *preferences, uint32_t a, uint32_t b, unsigned sl,
			  unsigned limit)
{
	unsigned misfits = hold_paths(draft, preferences, a, b, sl, limit);

	return misfits + hold_paths(draft, preferences, b, a, sl, limit - misfits);
}

/* The paths to and from one switch seldom conflict, so each switch has an SL that its pairs try first. */
static void assign_pair(struct lane_draft *draft, uint8_t *const *preferences, uint32_t a, uint32_t b)
{
	const struct scheme *scheme = draft->scheme;
	unsigned best = scheme_sl(scheme, a, b), fewest = UINT_MAX;
	size_t mark = dependencies_mark(draft->dependencies), size = draft->graph->size;

	if (best == NO_SL) {
		for (unsigned i = 0; i < scheme->sl_count && fewest; i++) {
			unsigned sl = (a + i) % scheme->sl_count,
				 misfits = hold_pair(draft, preferences, a, b, sl, fewest);

			if (misfits < fewest) {
				fewest = misfits;
				best = sl;
			}
			if (misfits)
				dependencies_undo(draft->dependencies, mark);
		}
		scheme->pair_sl[a * size + b] = scheme->pair_sl[b * size + a] = (uint8_t)best;
	}
	if (fewest)
		hold_pair(draft, preferences, a, b, best, UINT_MAX);
}

void layers_assign(struct lane_draft *draft, uint8_t *const *preferences)
{
	const struct graph *graph = draft->graph;

	/* Hosts have the first pick. */
	for (unsigned idle = 0; idle < 2; idle++)
		for (uint32_t a = 0; a < graph->size; a++)
			for (uint32_t b = a + 1; b < graph->size; b++)
				if ((graph->switches[a].places && graph->switches[b].places) != idle)
					assign_pair(draft, preferences, a, b);
}

void layers_deal(const struct scheme *scheme)
{
	size_t size = scheme->graph->size;

	for (uint32_t a = 0; scheme->pair_sl && a < size; a++)
		for (uint32_t b = 0; b < size; b++)
			if (scheme->pair_sl[a * size + b] == NO_SL)
				scheme->pair_sl[a * size + b] = (uint8_t)(MIN(a, b) % scheme->sl_count);
}
