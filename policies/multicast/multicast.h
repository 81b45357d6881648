/* Multicast trees. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/routes.h"

/*
 * Cuts each group's tree from the spanning tree of `routes`, so that a join or a leave changes only its own branch.
 * Covers every MLID that a switch holds now, so that stale trees are cleared. Members that are absent are left out.
 */
struct multicast_routes *multicast_compute(const struct scope *scope, const struct routes *routes,
					   const struct multicast_demand *demand, struct findings *findings);
