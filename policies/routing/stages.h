/* Which switches can be routed, and which of those only drained links lead to. See `stage` in graph.h. */
#pragma once

#include "policies/routing/routing.h"

/* The other switch's port behind a switch's port, if the cable is no more restricted than drained; else NULL. */
static inline const struct switch_port *stages_far_end(const struct scope *scope, const struct wiring *wiring,
						       uint32_t port)
{
	uint32_t peer = wiring->peer[port];

	if (peer == NONE || scope->identity->use[port] > USE_DRAINED)
		return NULL;
	const struct switch_port *far = &wiring->switch_ports[peer];

	return far->row == NO_ROW || far->row == wiring->switch_ports[port].row ? NULL : far;
}

/* The stage of each row, in the arena. */
const uint32_t *stages_assign(struct arena *arena, const struct routing_request *request, const struct wiring *wiring,
			      struct findings *findings);
