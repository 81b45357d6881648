/*
 * Moves single flows, by changing their destination's entries on their own path and nowhere else. That costs a Set or
 * two for each, and moves few other senders.
 */
#pragma once

#include "policies/routing/rings/flows.h"

/*
 * The flows' draft has the engine's `own` tables, with the detours so far. Places the flows that are new, at no cost to
 * the others if that can be, and then moves any that may move if that makes a ring faster. `uniform_peak` is the
 * pair_load_peak() of uniform routes, or 0 for that of `own`. Unless it `may_pack`, a new flow leaves its path only to
 * avoid another.
 */
void detours_choose(struct flows *flows, const struct routes *own, uint32_t uniform_peak, bool may_pack);
