/* Which switches can be routed, and which of those only drained links lead to. See `stage` in graph.h. */
#pragma once

#include "policies/routing/routing.h"

/* The row of another switch behind a switch's port, if the cable is no more restricted than `limit`; else NONE. */
static inline uint32_t stages_far_row(const struct routing_request *request, uint32_t port, enum port_use limit)
{
	const struct fabric *fabric = request->scope->fabric;
	const struct port *here = fabric_port(fabric, port);

	if (here->peer == NONE || request->scope->identity->use[port] > limit)
		return NONE;
	uint32_t far = fabric_port(fabric, here->peer)->node;

	return far == here->node ? NONE : request->installed->row[far];
}

/* The stage of each row, in the arena. */
const uint32_t *stages_assign(struct arena *arena, const struct routing_request *request, struct findings *findings);
