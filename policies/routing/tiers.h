/* The levels of a fat tree: from declared roles, else from where the hosts are. */
#pragma once

#include "policies/routing/graph.h"

enum { TIER_MAX = 63 };

struct tiers {
	uint8_t *tier; /* by row; 0 for a leaf */
	bool *spur;    /* by row: on a branch that hangs from one neighbour, so that no choice of route depends on it */
	uint32_t *hosts; /* by row: host places, with those of the spurs that hang here */
};

struct tiers tiers_find(struct arena *arena, const struct graph *graph);
/* Whether nearly all hosts reach each other by climbing and then descending. *why describes the finding. */
bool tiers_form_tree(struct arena *arena, const struct graph *graph, const struct tiers *tiers, const char **why);
/* The leaf that climbs to the most switches. */
uint32_t tiers_best_leaf(const struct graph *graph, const struct tiers *tiers);
/*
 * By row: the lowest row among the top switches above it. Switches in the same place in different pods get the same
 * number, however they are cabled.
 */
uint32_t *tiers_planes(struct arena *arena, const struct graph *graph, const struct tiers *tiers);
/* Adds to each switch's amount its share of those below it, each of which divides its own by link bandwidth. */
void tiers_share_upwards(const struct graph *graph, const struct tiers *tiers, double *amounts);
