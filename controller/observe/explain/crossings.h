/* The links that the routes among some endports cross, as the switches forward now. */
#pragma once

#include "schema/base/arena.h"
#include "schema/fabric/fabric.h"

/* Routes that do not arrive. */
struct dead_end {
	uint32_t port;     /* that they leave by, or port 0 of the switch that has no way for them */
	uint32_t from, to; /* the endports of one */
	uint64_t routes;
};

/* A route leads from one endport to one LID of another. It lives in an arena. */
struct crossings {
	uint64_t *routes;    /* by port: how many leave by it */
	uint64_t *ports;     /* a bitset: both ends of each link that is crossed, and port 0 of each switch */
	VEC(uint32_t) links; /* the lower port of each. The endports' own are always among them */
	VEC(struct dead_end) dead_ends;
	uint64_t route_count;
};

const struct crossings *crossings_find(struct arena *arena, const struct fabric *fabric, const uint32_t *endports,
				       size_t count);

/* One route, by the ports that it leaves by. */
struct route {
	uint32_t hops[SMP_MAX_HOPS + 1];
	unsigned hop_count;
};

/* As far as it gets, to the first LID of `to`. */
void route_follow(const struct fabric *fabric, uint32_t from, uint32_t to, struct route *route);
/* Whether a packet that leaves by the port reaches the other end. */
bool port_passes_traffic(const struct fabric *fabric, uint32_t port);
