/* Which switches can be routed, and which of those only drained links lead to. See `stage` in graph.h. */
#pragma once

#include "policies/routing/routing.h"
#include "schema/fabric/switch_ports.h"

/* The other switch's port behind a switch's port, if the cable is no more restricted than drained; else NULL. */
static inline const struct switch_port *stages_far_end(const struct scope *scope, const struct switch_port *ports,
						       uint32_t port)
{
	uint32_t peer = fabric_port(scope->fabric, port)->peer;

	if (peer == NONE || scope->identity->use[port] > USE_DRAINED)
		return NULL;
	return ports[peer].row == NO_SWITCH_ROW || ports[peer].row == ports[port].row ? NULL : &ports[peer];
}

/* The stage of each row, in the arena. */
const uint32_t *stages_assign(struct arena *arena, const struct routing_request *request,
			      const struct switch_port *ports, struct findings *findings);
