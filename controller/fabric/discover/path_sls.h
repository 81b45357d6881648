/* Path SLs, which only the master's SA can tell. It is asked as any host would ask, by Gets of PathRecords. */
#pragma once

#include "controller/fabric/mad/transport.h"
#include "schema/fabric/fabric.h"
#include "schema/fabric/path_sls.h"

/*
 * Replaces *held, which may be NULL, by what the SA says of the paths between hosts, as far as it answers within a
 * million queries and twenty seconds. *held stays if the SA tells none, or if it is set and the SA falls silent. The
 * local port's P_Keys must be known.
 */
void discover_path_sls(const struct fabric *fabric, struct transport *transport, struct path_sls **held);
