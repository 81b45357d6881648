/*
 * What tells the engines with lanes apart: how paths get their SLs, how switches turn those into lanes, and which
 * routes they would like. Everything else is shared, and admits a route only if it closes no credit loop.
 */
#pragma once

#include "policies/routing/engine.h"

enum {
	MAX_DIMENSIONS = 12,
	PORT_KINDS = MAX_DIMENSIONS + 1, /* kind 0 is any port that leads to no switch */
	MAX_HOPS = 64,                   /* a preferred route may have a loop */
	NO_WAY = UINT8_MAX,
};

/* A column has each switch's way towards one destination: a link, counted from the switch's first; or NO_WAY. */
static inline uint32_t column_link(const struct graph *graph, const uint8_t *column, uint32_t row)
{
	return column[row] == NO_WAY ? NONE : graph->switches[row].first_link + column[row];
}

static inline uint8_t way_of(const struct graph *graph, uint32_t link)
{
	return link == NONE ? NO_WAY : (uint8_t)(link - graph->switches[graph->links[link].from].first_link);
}

/* Whether a tree, given as the column towards its root, has this link's cable. */
static inline bool tree_has_branch(const struct graph *graph, const uint8_t *tree, uint32_t link)
{
	return column_link(graph, tree, graph->links[link].from) == link ||
	       column_link(graph, tree, graph->links[link].to) == graph->links[link].back;
}

/* Of the cables that join the same two switches as `first` does, one for each `turn` in rotation. */
static inline uint32_t parallel_link(const struct graph *graph, uint32_t first, uint32_t turn)
{
	uint32_t count = 1;

	while (first + count < graph->link_count && link_is_parallel(graph, first + count))
		count++;
	return first + turn % count;
}

/* The outline of a torus or mesh. A position is a number whose digits are the coordinates, the first one lowest. */
struct grid {
	uint8_t dimensions;
	uint16_t size[MAX_DIMENSIONS];
	bool wraps[MAX_DIMENSIONS];
};

/* A turn at which SL 0 takes another lane than the kinds of its ports say: see inherited/overrides.h. */
struct override {
	uint64_t guid;   /* of the switch */
	uint8_t in, out; /* port numbers. In-port 0 stands for all that lead to no switch */
	uint8_t lane;
};

struct overrides {
	const struct override *list;
	uint32_t count;
};

struct scheme {
	unsigned sl_count, vl_count;
	/* NULL where each SL keeps to one lane. Else by the kinds of the ports that a packet enters and leaves by. */
	uint8_t (*lane)[PORT_KINDS][SL_COUNT];
	uint8_t *kind;    /* by link, the same in both directions; only with `lane` */
	uint8_t *pair_sl; /* at [row * size + row], symmetric; NO_SL leaves the choice open. NULL: one SL */
	bool exact;       /* the preferred routes are as good as routes can be */

	/* In place of `pair_sl`, where the lanes are another manager's. */
	const struct path_sls *path_sls;
	bool both_ways;          /* the routes are sound too if each SL is used for the way back */
	const uint16_t *sl_sets; /* at [destination * size + row]: the SLs that take that path */
	struct overrides overrides;
	uint8_t **override_lanes; /* the same: NULL, or by row: NULL, or at [in * (port_count + 1) + out] a lane or 0 */

	/*
	 * Fills in a column, which may have gaps, for an index in graph->destinations; or for the spanning tree if that
	 * is NONE. Without it, balanced shortest paths are preferred.
	 */
	void (*preference)(const struct scheme *scheme, uint32_t row, uint32_t destination, uint8_t *column);
	const struct graph *graph;
	const void *context;

	/* Remembered for the engine. */
	struct grid grid;
	const uint32_t *position; /* by row, or NULL */
};

static inline unsigned scheme_sl(const struct scheme *scheme, uint32_t from, uint32_t to)
{
	return scheme->pair_sl ? scheme->pair_sl[(size_t)to * scheme->graph->size + from] : 0;
}

static inline bool scheme_has_open_pairs(const struct scheme *scheme)
{
	return scheme->pair_sl && memchr(scheme->pair_sl, NO_SL, (size_t)scheme->graph->size * scheme->graph->size);
}

/* By port numbers; 0 if the turn has none. */
static inline unsigned scheme_override(const struct scheme *scheme, uint32_t row, unsigned in, unsigned out)
{
	if (!scheme->override_lanes || !scheme->override_lanes[row])
		return 0;
	return scheme->override_lanes[row][in * (scheme->graph->switches[row].port_count + 1U) + out];
}

/* `in` is NONE at the switch where a packet starts. */
static inline unsigned scheme_lane(const struct scheme *scheme, uint32_t in, uint32_t out, unsigned sl)
{
	if (!scheme->lane)
		return sl;
	if (!sl && scheme->override_lanes) {
		const struct link *links = scheme->graph->links;
		unsigned lane =
			scheme_override(scheme, links[out].from, in == NONE ? 0 : links[in].far_port, links[out].port);

		if (lane)
			return lane;
	}
	return scheme->lane[in == NONE ? 0 : scheme->kind[in]][scheme->kind[out]][sl];
}
