/* What a change of P_Key tables does to people: who gains and who loses the ability to talk to whom. */
#pragma once

#include "policies/cabling/identity.h"

/* Some hosts and routers. */
struct impact_side {
	const char *names; /* folded, and cut short if long: "gpu[001-032] mlx5_[0-7], stor01 and 12 more" */
	size_t ports;
};

/* Each port of `a` gains, or loses, each port of `b`. */
struct impact_group {
	bool gained;
	bool within; /* `b` is `a`: they gain or lose one another */
	struct impact_side a, b;
	uint64_t pairs;
};

struct impact {
	uint64_t pairs_gained, pairs_lost; /* unordered pairs of ports, in all */
	LIST(struct impact_group) groups;  /* losses first, then the largest; at most IMPACT_MAX_GROUPS of each */
	size_t groups_omitted;
};

enum { IMPACT_MAX_GROUPS = 10 };

/*
 * Compares two sets of tables, each by port and laid out like the port's own. A NULL set, or a NULL table in one,
 * stands for what the fabric holds; there, a port that is not yet Active talks to nobody before. Switches and
 * aggregation nodes are left out. The result lives in the arena.
 */
struct impact *impact_compute(struct arena *arena, const struct scope *scope, const uint16_t *const *before,
			      const uint16_t *const *after);
