/*
 * What routing and its verification need of the switches' ports, read in one pass. The ports themselves are too large
 * to visit more than once, or to follow a cable through.
 */
#pragma once

#include "schema/fabric/routes.h"

enum { NO_ROW = UINT16_MAX };

struct switch_port {
	uint16_t row; /* NO_ROW for a port of an adapter or a router */
	uint16_t number;
};

/* All by port. But for `row`, they are 0 for the ports of adapters and routers. */
struct wiring {
	size_t count;
	struct switch_port *switch_ports;
	bool *active;
	uint32_t *peer;
	uint32_t *mbps; /* of a cable's end; never 0 */
};

/* For the rows of these routes. It is not told of later changes to the fabric. */
struct wiring *wiring_read(const struct fabric *fabric, const struct routes *routes);
/* Whether all is the same, but for which ports are Active. */
bool wiring_same_cables(const struct wiring *a, const struct wiring *b);
/* Another reference, for wiring_free() to drop. */
struct wiring *wiring_ref(const struct wiring *wiring);
void wiring_free(struct wiring *wiring);
typedef struct wiring wiring_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(wiring_t, wiring_free)

/* Whether the adapter cabled to a switch's port is its aggregation node. For most ports, this reads neither. */
static inline bool switch_faces_aggregation(const struct fabric *fabric, const struct node *node, unsigned number)
{
	return number == node->port_count &&
	       node_is_aggregation(fabric,
				   fabric_port(fabric, fabric_port(fabric, node->first_port + number)->peer)->node);
}
