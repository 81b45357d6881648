/* The load on each link, from that of the last routing and the entries that differ. */
#pragma once

#include "policies/routing/traffic.h"

/* Sets `load` as traffic_count() of all hosts would. False, with `load` undefined, if that is the quicker way. */
bool recount_traffic(struct traffic *traffic);
