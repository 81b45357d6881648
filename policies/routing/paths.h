/*
 * The links that each switch may take towards each other: those on the shortest paths that obey an order. Any one
 * choice among them at each switch, for each LID, reaches the destination with no loop of either kind.
 */
#pragma once

#include "policies/routing/order.h"

enum { PATHS_MAX_HOPS = 62, PATHS_NO_WAY = UINT8_MAX };

struct paths {
	size_t stride; /* a multiple of 64 */
	/*
	 * At [from * stride + to]: twice the hops, plus 1 if every way from here goes only down. Tables ignore the
	 * input port, so a hop down may only enter such a switch.
	 */
	uint8_t *labels;
	uint64_t *digests; /* by destination: of its labels */
	bool *up;          /* by link */
	/* By row: its labels or a neighbour's may differ from the earlier ones. NULL if it did not start from any. */
	bool *disturbed;
	bool complete;             /* no path would be longer than PATHS_MAX_HOPS */
	struct paths_basis *basis; /* private */
};

/* Without an order, all shortest paths: these can form credit loops. Any `earlier` paths, or NULL, only save time. */
struct paths paths_find(struct arena *arena, const struct graph *graph, const struct order *order,
			const struct paths *earlier);
/* Makes the paths last as long as another arena too. */
void paths_keep(struct arena *arena, const struct paths *paths);

static inline const uint8_t *paths_labels(const struct paths *paths, uint32_t from)
{
	return paths->labels + from * paths->stride;
}

static inline unsigned paths_hops(const struct paths *paths, uint32_t from, uint32_t to)
{
	return paths_labels(paths, from)[to] / 2;
}

/*
 * Whether a hop is allowed, from the labels of its two ends for one destination: it must get one hop nearer, and a
 * hop up must not start at an odd label, while a hop down must end at one.
 */
static inline bool paths_step_allowed(uint8_t here, uint8_t there, bool up)
{
	return (uint8_t)((there | up) + 2 - up) == (uint8_t)(here | !up);
}

static inline bool paths_allow(const struct paths *paths, const struct graph *graph, uint32_t link, uint32_t to)
{
	return paths_step_allowed(paths_labels(paths, graph->links[link].from)[to],
				  paths_labels(paths, graph->links[link].to)[to], paths->up[link]);
}
