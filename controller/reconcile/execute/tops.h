/* Whether a switch's LinearFDBTop can be raised before the blocks above it are written. */
#pragma once

#include "controller/fabric/mad/pipeline.h"
#include "controller/reconcile/plan/plan.h"

/*
 * Reads the blocks that these Sets will replace. Returns a bitset of the nodes on which none holds a stray route, or
 * NULL if the transport broke. Release with g_free().
 */
uint64_t *tops_find_harmless(const struct fabric *fabric, struct smp_pipeline *smp, const struct set *first,
			     const struct set *end, GError **error);
