/* Finds the boldest fit of the routes to the stuck switches that the verifier accepts. */
#pragma once

#include "policies/target.h"
#include "policies/verify/transition.h"

/* The manager's own switch, which is never isolated. The fabric must have one. */
uint32_t home_switch(const struct fabric *fabric);
/*
 * For a target in the making: turns its tables, which are sound, into ones that can be installed and have no loop of
 * either kind. The pairs that those lose become findings. If there is no such fit, the error's misfit is a switch to
 * isolate, if any can be.
 */
bool fit_tables(struct target *target, const struct target_inputs *inputs, const struct routes *installed,
		struct findings *findings, GError **error);
/* Fits new trees, on the routes that fit_tables() left. */
bool fit_trees(const struct target *target, const struct scope *scope, const struct multicast_demand *demand,
	       struct multicast_routes *trees, GError **error);
