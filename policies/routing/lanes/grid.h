/* Finds the coordinates of a torus, mesh or hypercube from its cabling alone, even if some of it is missing. */
#pragma once

#include "policies/routing/lanes/record.h"

struct layout {
	struct grid grid;
	uint32_t cells;
	uint32_t step[MAX_DIMENSIONS]; /* what a coordinate counts for in a position */
	uint32_t *position;            /* by row; NONE for a switch that is not routed */
	uint32_t *row;                 /* by position, or NONE */
};

/* Each lives in the arena, and is NULL if the cabling does not fit. This one leaves known switches where they were. */
const struct layout *layout_recall(struct arena *arena, const struct graph *graph, const struct record *past);
/* In up to three dimensions. */
const struct layout *layout_find_grid(struct arena *arena, const struct graph *graph);
const struct layout *layout_find_hypercube(struct arena *arena, const struct graph *graph);

static inline unsigned layout_coordinate(const struct layout *layout, uint32_t position, unsigned dimension)
{
	return position / layout->step[dimension] % layout->grid.size[dimension];
}

/* The next position up or down a dimension; NONE past the edge of a mesh. */
uint32_t layout_neighbour(const struct layout *layout, uint32_t position, unsigned dimension, bool up);
/* The first dimension in which two different positions differ. */
unsigned layout_first_difference(const struct layout *layout, uint32_t a, uint32_t b);
