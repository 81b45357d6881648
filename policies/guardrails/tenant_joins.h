/*
 * Where a change of P_Key tables brings tenants together. A host's own tenants are the partitions, other than the
 * default one, of which it is a full member; or, if there is none, a limited one. So a host that only changes sides
 * joins none. Nor does a limited member of a shared partition: one that has more limited members than full ones, and
 * is new or had so before.
 */
#pragma once

#include "policies/cabling/identity.h"

/* Hosts that come to be in several tenants, or tenants whose hosts come to talk through a third partition. */
struct tenant_join {
	uint16_t bridge;        /* that third partition; or 0 */
	LIST(uint16_t) tenants; /* ascending */
	const char *hosts;      /* those in several tenants, or that gain a partner; folded, and cut short if long */
};

struct tenant_joins {
	struct tenant_join *items;
	size_t count;
};

/* The tables are as for impact_compute(). Those with a bridge come first. The result lives in the arena. */
struct tenant_joins tenant_joins_find(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
				      const uint16_t *const *after);
