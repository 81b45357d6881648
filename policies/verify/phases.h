/* Divides the writes to switches that carry traffic into phases that are safe. */
#pragma once

#include "policies/verify/transition.h"
#include "policies/verify/turns.h"

struct schedule {
	struct arena *arena; /* for intermediate blocks and the disruption */
	const struct network *network;
	const struct tables *installed;
	const struct routes *intended;
	const struct routes *lanes; /* whose lanes are in force */
	const bool *live;           /* by row; the other switches hold their intended tables already */
	const uint64_t *changed;    /* the LIDs with an entry that differs at a live switch */
	struct turns *steady; /* the turns of all other LIDs, which get added to; or NULL if they are yet to be found */

	/* What schedule_phases() adds to. */
	VEC(struct lft_write) writes;
	unsigned phases;
	const char *disruption;
};

/* Writes each block of a live switch in which an entry that is in effect differs. Keeps the first disruption. */
void schedule_phases(struct schedule *schedule);
