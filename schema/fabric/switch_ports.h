/* Where each port lies among the switches. It is small, so following a cable through it rarely waits for memory. */
#pragma once

#include "schema/fabric/routes.h"

enum { NO_SWITCH_ROW = UINT16_MAX };

struct switch_port {
	uint16_t row; /* NO_SWITCH_ROW for a port of an adapter or a router */
	uint16_t number;
};

/* By port, for the rows of these routes. The caller frees it. */
struct switch_port *switch_ports_new(const struct fabric *fabric, const struct routes *routes);

/* For a pass over the ports of one switch after another: fetches those of a row, if there is such a row. */
void switch_ports_prefetch(const struct fabric *fabric, const struct routes *routes, uint32_t row);

/* Whether the adapter cabled to a switch's port is its aggregation node. For most ports, this reads neither. */
static inline bool switch_faces_aggregation(const struct fabric *fabric, const struct node *node, unsigned number)
{
	return number == node->port_count &&
	       node_is_aggregation(fabric,
				   fabric_port(fabric, fabric_port(fabric, node->first_port + number)->peer)->node);
}
