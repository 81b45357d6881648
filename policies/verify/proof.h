/* A verdict that keeps its dependency graph, so that a transition need not follow the same routes again. */
#pragma once

#include "policies/verify/turns.h"

struct proof {
	struct verdict *verdict;
	struct findings *findings;
	const uint64_t *changing; /* a set of LIDs, or NULL */
	/* Gets the turns of all other LIDs, unless NULL. It has the lanes of the routes, if those are in range. */
	struct turns *steady;
};

/* As verify_tables(). */
bool proof_make(const struct scope *scope, const struct tables *tables, enum tables_origin origin,
		const struct proof *proof);
