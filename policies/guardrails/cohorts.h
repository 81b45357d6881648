/* A change of P_Key tables, worked out once for the hosts that it treats alike. */
#pragma once

#include "policies/guardrails/reach.h"

/* The ports that hold the same keys as each other, both before and after. */
struct cohorts {
	struct arena *arena; /* scratch */
	const struct scope *scope;
	uint32_t *of_port; /* NONE for all but the ports of hosts and routers */
	size_t count;
	struct key_set *before, *after;
	uint64_t *size;
};

/* The tables are as for impact_compute(). */
struct cohorts cohorts_find(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
			    const uint16_t *const *after);
/* An empty bitset of cohorts, in their arena. */
uint64_t *cohorts_none(const struct cohorts *cohorts);
/* The names of the ports of a bitset of cohorts, folded and cut short. */
const char *cohorts_summary(struct arena *arena, const struct cohorts *cohorts, const uint64_t *set);
