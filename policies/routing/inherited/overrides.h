/*
 * Makes room for multicast where another manager's routes have filled the lane of SL 0. An SL-to-VL override maps that
 * SL onto another lane at one turn. Packets that only ever step from an early lane into their own, and from there into
 * a late one, close no cycle however full each lane is; so a switch can join the spanning tree at its rim.
 */
#pragma once

#include "policies/routing/lanes/lane_draft.h"

/* Paths whose turns a draft holds. */
struct held_routes {
	uint8_t **columns; /* by destination */
	uint16_t *sls;     /* at [destination * size + row]: the set on which that path is held */
	unsigned twin;     /* an SL on which those of SL 0 would have the same lanes as now; or NO_SL */
};

typedef VEC(struct override) override_vec;

/* Leaves out those onto lanes that the scheme lacks. Any that suit no switch of its graph are only remembered. */
void overrides_add(struct arena *arena, struct scheme *scheme, const struct override *more, size_t count);

/*
 * Extends a part of a spanning tree to the whole, and adds to the draft's scheme the overrides that this
 * needs. Only if there is a twin can they lie on a held path, which must then move to it. A failure changes nothing.
 */
bool overrides_finish_tree(struct lane_draft *draft, struct scheme *scheme, const struct held_routes *routes,
			   uint32_t *root, uint8_t *tree);
/* Whether the path from a switch meets an override after its first hop. */
bool overrides_lie_on(const struct scheme *scheme, const uint8_t *column, uint32_t row);
