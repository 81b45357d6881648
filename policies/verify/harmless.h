/* Most changes are safe at any moment and in any order, which the entries around them suffice to show. */
#pragma once

#include "policies/verify/phases.h"

/*
 * Adds to `delicate`, a set of LIDs, those of the schedule's differences that need an order. Adds to `turns`, which
 * keep to the proof's order before and after, all that packets to the other LIDs can take on the way.
 */
void harmless_sift(const struct schedule *schedule, struct turns *turns, uint64_t *delicate);
