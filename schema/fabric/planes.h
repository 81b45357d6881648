/*
 * A multi-plane adapter has a port for each plane, and they share a GUID and a LID. One plane leads: it is the port
 * that the GUID stands for, and the only one that fabctl gives a LID and routes. See port_leading_plane().
 */
#pragma once

#include "schema/fabric/fabric.h"

static inline bool port_is_further_plane(const struct fabric *fabric, uint32_t port)
{
	return fabric->has_planes && port_is_endport(fabric, port) && port_leading_plane(fabric, port) != port;
}

/* Both ends count, since root on a host can write its own. */
static inline bool plane_is_running(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_get(fabric, port, PI_STATE) == PORT_ACTIVE &&
	       port_get(fabric, peer, PI_STATE) == PORT_ACTIVE;
}

/* Some other manager has brought a further plane up. */
static inline bool fabric_runs_planes(const struct fabric *fabric)
{
	for (uint32_t p = 0; fabric->has_planes && p < fabric->ports.count; p++)
		if (port_is_further_plane(fabric, p) && plane_is_running(fabric, p))
			return true;
	return false;
}
