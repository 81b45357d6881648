/* The transport over libibumad. */
#pragma once

#include "controller/fabric/mad/transport.h"

/* A NULL device or a port of 0 means the first InfiniBand port whose link is up. */
struct transport *umad_transport_open(const char *device, unsigned port, GError **error);
/* The `name` of the transport that those would give, without opening it; NULL if there is none. Release with g_free().
 */
char *umad_port_name(const char *device, unsigned port);
