/* The transport over libibumad. */
#pragma once

#include "controller/mad/transport.h"

/* A NULL device or a port of 0 means the first InfiniBand port whose link is up. */
struct transport *umad_transport_open(const char *device, unsigned port, GError **error);
