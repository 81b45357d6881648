/* One step of the daemon: whatever its role and its agenda call for. */
#pragma once

#include "controller/manager/daemon/parts.h"

/* Returns how long there is nothing more to do. */
unsigned loop_step(struct daemon *daemon);
