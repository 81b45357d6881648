/*
 * Where a change of P_Key tables brings tenants together. A host's own tenants are the partitions, other than the
 * default one, of which it is a full member; or, if there is none, a limited one. So a host that only changes sides, or
 * that starts out as a limited member of shared storage, joins none.
 */
#pragma once

#include "policies/guardrails/cohorts.h"
#include "policies/guardrails/impact.h"

/* `before` and `after` are the cohorts' reach. Those with a bridge come first. The result lives in the arena. */
struct tenant_joins tenant_joins_find(struct arena *arena, const struct cohorts *cohorts, const struct reach *before,
				const struct reach *after);
