/* P_Keys still within a host's reach because a revocation was withheld. Nobody else may gain one of those. */
#pragma once

#include "controller/reconcile/plan/plan.h"

enum { LINGERING_WORDS = (PKEY_BASE + 1) / 64 };

/* Adds to a set of keys those of the link at a port. The revocations that did go out must be done. */
void lingering_add(uint64_t *keys, const struct plan *plan, uint32_t index);
/* Whether a Set of a P_Key block gives its port one of them. */
bool lingering_is_granted(const uint64_t *keys, const struct plan *plan, const struct set *set);
