/* Path SLs, which only the master's SA can tell. It is asked as any host would ask, by Gets of PathRecords. */
#pragma once

#include "controller/mad/transport.h"
#include "schema/fabric/fabric.h"
#include "schema/fabric/path_sls.h"

/*
 * What the SA says of the paths between hosts, as far as it answers within a million queries and twenty seconds. NULL
 * if it tells none, or no master answered when the fabric's managers were read. The local port's P_Keys must be known.
 */
struct path_sls *discover_path_sls(const struct fabric *fabric, struct transport *transport);
