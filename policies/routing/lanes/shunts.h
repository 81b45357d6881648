/*
 * Makes room for multicast where another manager's routes have filled the lane of SL 0. A shunt maps that SL onto
 * another lane at one turn. Packets that only ever step from an early lane into their own, and from there into a late
 * one, close no cycle however full each lane is; so a switch can join the spanning tree at its rim.
 */
#pragma once

#include "policies/routing/lanes/weave.h"

/* Paths whose turns a weave holds. */
struct held_routes {
	uint8_t **columns; /* by destination */
	uint16_t *sls;     /* at [destination * size + row]: the set on which that path is held */
	unsigned twin;     /* an SL on which those of SL 0 would have the same lanes as now; or NO_SL */
};

typedef VEC(struct shunt) shunt_vec;

/* Leaves out those onto lanes that the scheme lacks. Any that suit no switch of its graph are only remembered. */
void shunts_add(struct arena *arena, struct scheme *scheme, const struct shunt *more, size_t count);

/*
 * Extends a part of a spanning tree to the whole, and adds to the weave's scheme the shunts that this
 * needs. Only if there is a twin can they lie on a held path, which must then move to it. A failure changes nothing.
 */
bool shunts_finish_tree(struct weave *weave, struct scheme *scheme, const struct held_routes *routes, uint32_t *root,
			uint8_t *tree);
/* Whether the path from a switch meets a shunt after its first hop. */
bool shunts_lie_on(const struct scheme *scheme, const uint8_t *column, uint32_t row);
