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
