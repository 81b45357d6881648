/* A quiet point: no packet is lost, one manager is master, and it has sent no Set for some sweeps. */
#pragma once

#include "tests/unit/tenants/episode.h"

/* Waits for one, and checks that what was taken back is gone, and that what was granted is there or is reported. */
void quiet_reach(struct episode *episode);
