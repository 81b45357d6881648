/*
 * Fits the engine's routes to the tables that cannot be written: those of stuck switches, and of silent ones. One rule
 * does it. A switch whose route does not arrive takes the shortest way that does; and each such entry, like each that
 * leads across a stuck switch, is made only if it closes no loop. Entries for hosts have the first claim.
 */
#pragma once

#include "policies/target.h"

/* The manager's own switch, which is never isolated. The fabric must have one. */
uint32_t home_switch(const struct fabric *fabric);
/*
 * For a target in the making, whose tables are sound. The pairs that are lost become findings. If the stuck switches
 * have a loop among themselves, the error's misfit is one to isolate, if any can be.
 */
bool fit_tables(struct target *target, const struct target_inputs *inputs, const struct routes *installed,
		struct findings *findings, GError **error);
/* In place of multicast_compute(), for a target that has stuck switches. */
struct multicast_routes *fit_trees(const struct target *target, const struct scope *scope,
				   const struct multicast_demand *demand, GError **error);
