/*
 * PortInfo: addresses, keys, MTU, VLs, lifetimes, enforcement and states. A port's wanted settings are worked out when
 * asked for, since nearly all ports have them already.
 */
#pragma once

#include "policies/target.h"

/* Fills target->port_policy. The target's LIDs, P_Key tables and QoS plan are ready. */
bool ports_prepare(struct target *target, const struct target_inputs *inputs, struct findings *findings,
		   GError **error);

/*
 * PortInfo as observed, with the managed fields and states as they should be. False, with nothing changed from what is
 * observed, for a port that is to be left alone. `fabric` is the target's own or a copy. Safe from any thread.
 */
bool port_wanted(const struct target *target, const struct fabric *fabric, uint32_t port, uint8_t info[SMP_DATA_SIZE]);
/* The NeighborMTU of that, for a port with a cable. */
unsigned port_wanted_mtu(const struct target *target, const struct fabric *fabric, uint32_t port);
