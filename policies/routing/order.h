/*
 * An order of the switches in which each but the first, the root, has an earlier neighbour. A hop to an earlier switch
 * is "up". Routes that never go up after going down join every pair of switches, and cannot form a credit loop.
 *
 * The root of a fat tree is a leaf, so "up" is not "towards the cores". That makes the usual host routes legal and
 * also joins the top switches to each other, which an order by tiers cannot.
 */
#pragma once

#include "policies/routing/tiers.h"

struct order {
	uint32_t root;
	uint32_t *rank;   /* by row; NONE for a switch that is not routed */
	uint32_t *parent; /* by row: a link up, or NONE. Together they are a spanning tree */
};

/*
 * Whenever it takes a switch, it next takes all that are above it in the tree. So a switch that has lost its link
 * towards the root is entered from just one other switch below, and no route across it becomes illegal.
 */
struct order order_tree(struct arena *arena, const struct graph *graph, const struct tiers *tiers, uint32_t root);
/* By rising level, as far as the links allow. Levels that stay the same through a failure keep the order too. */
struct order order_levels(struct arena *arena, const struct graph *graph, const uint8_t *level, uint32_t root);

/* A switch that is near all hosts. */
uint32_t order_centre(const struct graph *graph);
/* By row: the hops from the root. */
uint8_t *order_levels_from(struct arena *arena, const struct graph *graph, uint32_t root);
/* Writes the spanning tree as `tree_port`. */
void order_export_tree(const struct graph *graph, const struct order *order, struct routes *routes);

static inline bool order_goes_up(const struct order *order, const struct link *link)
{
	return order->rank[link->to] < order->rank[link->from];
}
