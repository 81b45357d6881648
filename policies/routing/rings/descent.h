/*
 * Lowers the rings' limits one step at a time. A flow that is one too many on a link moves, which may crowd another
 * link, whose earlier flow moves in turn. A chain that ends with no link crowded is kept, and any other is taken back,
 * so no ring ever gets slower. On a tree of two levels, these are the alternating paths by which the edges of a
 * bipartite graph are coloured.
 */
#pragma once

#include "policies/routing/rings/contention.h"

/* One way to move flows. Its moves show in the contention at once, and in the tables when they are kept. */
struct mover {
	struct contention *contention;
	int64_t effort; /* what is left, in links looked at */
	uint64_t random;
	bool is_retry; /* the first chains from this link have failed, so it should look further */
	/* Takes the flow off the link, by the way that adds the least excess. False if there is no way. */
	bool (*move)(struct mover *mover, uint32_t flow, uint32_t link);
	/* For the moves since either was last called. Unless it `must`, the first may refuse, for the pairs' load. */
	bool (*keep)(struct mover *mover, bool must);
	void (*take_back)(struct mover *mover);
	/* Or NULL. After the kept moves that were to make one ring faster, which it may undo if they have not. */
	void (*conclude)(struct mover *mover, bool has_gained);
};

/* The same numbers in every run, from 0 to `count` - 1. */
static inline uint32_t mover_draw(struct mover *mover, uint32_t count)
{
	return (uint32_t)((blob_mix(blob_mix(1, ++mover->random), 0) >> 32) * count >> 32);
}

/* Removes as much of the excess as it can, and raises the limits of the rings that are left with some. */
void descent_remove_excess(struct mover *mover);
/* Of the rings from `first` to before `end`: the slowest first, and among those the largest. */
void descent_lower_limits(struct mover *mover, uint32_t first, uint32_t end);
