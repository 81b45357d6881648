/* Divides the writes to switches that carry traffic into phases that are safe. */
#pragma once

#include "policies/verify/transition.h"

struct entry {
	uint16_t row, lid;
};

typedef VEC(struct entry) entry_list;

struct schedule {
	struct arena *arena; /* for intermediate blocks and the disruption */
	const struct network *network;
	const struct tables *installed;
	const struct routes *intended;
	const struct routes *lanes;    /* whose lanes are in force */
	const bool *live;              /* by row; the other switches hold their intended tables already */
	const uint64_t *changed;       /* the LIDs with an entry that differs at a live switch */
	const uint64_t *in_effect;     /* the blocks to write, at [block * rows + row] */
	const struct proof *proof;     /* of the intended tables over these links, or NULL */
	const entry_list *differences; /* with a proof: every entry that differs at a live switch */
	const struct multicast_routes *intended_trees; /* or NULL */
	bool trees_change; /* the installed trees take turns that the intended ones do not */

	/* What schedule_phases() adds to. */
	VEC(struct lft_write) writes;
	unsigned phases, links_phase;
	const struct multicast_routes
		*trees; /* in force during the phases: the installed ones, unless it prunes them */
	uint64_t paused_pairs;
	const char *disruption;
};

/* Keeps the first disruption. */
void schedule_phases(struct schedule *schedule);
/* Adds the write of a whole block, as it is intended. */
void schedule_write(struct schedule *schedule, uint32_t row, unsigned block, unsigned phase);
