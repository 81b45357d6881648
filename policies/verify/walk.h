/* The turns that packets to one LID can take, lane by lane, where each switch may use either of two entries. */
#pragma once

#include "policies/verify/turns.h"

/* The entries of a switch are at [row * step]. */
struct choices {
	const uint8_t *entries[2];
	size_t step;
};

struct walk;

/* Takes only the lanes from `routes`. Lives in the arena. */
struct walk *walk_new(struct arena *arena, struct turns *turns, const struct routes *routes);
/* Adds the turns to the graph. */
void walk_lid(struct walk *walk, unsigned lid, const struct choices *choices);

/* Whether every SL and lane of the routes is within their own counts, and those are possible. */
bool lanes_in_range(const struct network *network, const struct routes *routes);
