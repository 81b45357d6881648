/* Finds the boldest fit of the routes to the stuck switches that the verifier accepts. */
#pragma once

#include "controller/reconcile/plan/plan.h"
#include "policies/verify/transition.h"

/* The manager's own switch, which is never isolated. The fabric must have one. */
uint32_t home_switch(const struct fabric *fabric);
/*
 * Turns the target's tables, which are sound, into ones that can be installed and have no loop of either kind. The
 * pairs that those lose become findings. If there is no such fit, the error blames a switch to isolate, if any can be.
 */
bool fit_tables(struct plan *plan, const struct multicast_demand *demand, GError **error);
/*
 * A stuck switch starts to send by a link as soon as that is Active. If that makes the way to the fitted tables unsafe,
 * replaces it with one on which such links come up last.
 */
void fit_transition(struct plan *plan, const struct tables *installed, const struct tables *intended,
		    struct transition *way);
/* Fits new trees, on the routes that fit_tables() left. */
bool fit_trees(const struct plan *plan, const struct multicast_demand *demand, struct multicast_routes *trees,
	       GError **error);
