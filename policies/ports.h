/* PortInfo: addresses, keys, MTU, VLs, lifetimes, enforcement and states. */
#pragma once

#include "policies/target.h"

/* Fills target->ports. The target's LIDs, P_Key tables and QoS plan are ready. */
bool ports_compute(struct target *target, const struct target_inputs *inputs, struct findings *findings,
		   GError **error);
