/* What snapshot_server.c reads from its standard input, a socket, and writes back to it. */
#pragma once

#include <stdint.h>

struct served_mad {
	uint32_t lid, qpn;
	uint8_t data[256];
};
