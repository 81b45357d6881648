/* Finds the groups of a dragonfly, or of a dragonfly+, from its cabling alone. */
#pragma once

#include "policies/routing/graph.h"

struct groups {
	uint32_t count;
	uint32_t *of; /* by row; NONE for a switch that is not routed */
	bool plus;    /* each group is a tree of leaves and spines */
};

/* In the arena. False unless the groups are of about one size, and most pairs of them have a cable. */
bool groups_find(struct arena *arena, const struct graph *graph, struct groups *groups);
