/*
 * Routes hosts as trees. Each LID gets a trunk, the least loaded path from the top of the fabric down to it, and every
 * switch joins that trunk as early as it can. Packets for one host then never meet those for another on the way down,
 * and on a regular tree neither do those of a shift pattern on the way up.
 */
#pragma once

#include "policies/routing/traffic.h"

/*
 * For each destination of the class, or with `lids` only those marked as arrived, sets the entries that carry hosts'
 * packets into its trunk and adds them to the load. The other entries are left to fill_all().
 */
void trunks_plant(struct traffic *traffic, const uint8_t *lids);
