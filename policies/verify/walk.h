/* The turns that packets to one LID can take, lane by lane, where each switch may use either of two entries. */
#pragma once

#include "policies/verify/turn_order.h"

/* The packets to one LID. A way out of a switch is numbered row * 2 + which of its entries. */
struct trail {
	unsigned lid;
	const uint8_t *entries[2]; /* those of a switch are at [row * step] */
	size_t step;
	const uint64_t *sources; /* the set of rows whose senders count; at first, all */
	uint16_t *lanes;         /* the set on which packets leave, at [way * sl_count + sl] */
};

struct walk;

/* Takes only the lanes from `routes`. Both live in the arena; the caller fills in the trail's LID and entries. */
struct walk *walk_new(struct arena *arena, const struct network *network, const struct routes *routes);
struct trail walk_new_trail(struct arena *arena, const struct walk *walk, size_t step);

/* Follows the packets of the sources by the first entries alone, and adds their turns to the graph. */
void walk_lid(struct walk *walk, struct trail *trail, struct turns *turns);
/*
 * After walk_lid(), once a switch has gained a second entry: follows, on trial, what may now leave by it. `feeders` are
 * the ways that lead to that switch. False if `order`, which guards `turns`, refuses a turn.
 */
bool walk_branch(struct walk *walk, struct trail *trail, uint32_t row, const uint32_t *feeders, size_t feeder_count,
		 struct turns *turns, struct turn_order *order);
/* Ends the trial: the trails keep what it added, or lose it. */
void walk_settle(struct walk *walk, bool keep);

/* Whether every SL and lane of the routes is within their own counts, and those are possible. */
bool lanes_in_range(const struct network *network, const struct routes *routes);
