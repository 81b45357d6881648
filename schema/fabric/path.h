/* Directed routes through the observed fabric. */
#pragma once

#include "schema/fabric/fabric.h"

/* As on the wire: ports[1..hops] are the ports left by, and ports[0] is unused. */
struct dr_path {
	uint8_t hops;
	uint8_t ports[SMP_MAX_HOPS + 1];
};

/* Returns whether to go on through the switch that `peer` is on. For an adapter or a router, the answer is ignored. */
typedef bool cable_visitor(void *context, uint32_t port, uint32_t peer);

/*
 * Walks outwards from the local port, the nearest switches first. Visits each cable that leads to an adapter, a
 * router, or a switch that has not been entered yet.
 */
void fabric_walk(const struct fabric *fabric, cable_visitor *visit, void *context);

/* Sets each switch's `via` along a shortest route from the local port; NONE where there is none. */
void fabric_find_paths(struct fabric *fabric);

/* The route for reading or setting a port. An adapter's port is reached through its own link. False if none. */
bool fabric_path_to(const struct fabric *fabric, uint32_t port, struct dr_path *path);
/* The route that leaves by a port, to whatever is cabled there. */
bool fabric_path_through(const struct fabric *fabric, uint32_t port, struct dr_path *path);

/*
 * The end of a port's cable that is nearer to us: the one to set when the Set takes the link down, since its answer
 * does not cross it. *hops, unless NULL, is how far that end is.
 */
uint32_t fabric_near_end(const struct fabric *fabric, uint32_t port, unsigned *hops);
