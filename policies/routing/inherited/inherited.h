/*
 * Lanes that another manager laid out. Its routes are sound only on its SL-to-VL maps and with its path SLs, which
 * running connections go on using; so under `rebalance: manual` both take the place of the engine's own. Nothing
 * outside this directory includes any other header of it.
 */
#pragma once

#include "policies/routing/lanes/installed.h"
#include "policies/routing/lanes/record.h"

/* What `rebalance: manual` makes of the installed routes on one scheme. */
struct kept {
	const struct lane_draft *draft; /* or NULL */
	uint64_t moved;                 /* entries on the routes between hosts */
};

/* The remembered lanes, in the job's arena. NULL if the file no longer grants them. */
struct scheme *inherited_from_record(const struct routing_job *job, const struct scheme *own,
				     const struct record *past);
/*
 * Replaces what was kept on the engine's `own` lanes, unless those are the ones that the switches and the hosts use
 * anyway. `past` may be NULL.
 */
void inherited_take_over(struct routing_job *job, const struct installed *own, const struct record *past,
			 struct kept *kept);
