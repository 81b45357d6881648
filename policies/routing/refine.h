/* Local search: moves single entries to relieve the busiest links. Its effort is counted in steps, never in time. */
#pragma once

#include "policies/routing/traffic.h"

/* Any entry of the class may move. The load must be counted. */
void refine_all(struct traffic *traffic);
/*
 * Only the LIDs that `lids` marks. Entries that differ from the installed ones move freely; of the others, at most
 * *allowance, which is reduced.
 */
void refine_repair(struct traffic *traffic, const uint8_t *lids, size_t *allowance);
