/* Endports on a switch that answers no SMP. It holds its links up, so it still forwards by the tables that it had. */
#pragma once

#include "schema/base/arena.h"
#include "schema/fabric/routes.h"
#include "schema/state/memory.h"

struct hidden_endport {
	struct remembered_lid lids;
	/* No other switch's LIDs enter the silent part where its own do, so its packets should not come out again. */
	bool is_adjacent;
};

struct hidden_endports {
	const struct hidden_endport *items;
	size_t count;
	unsigned top; /* the highest of their LIDs, or 0 */
};

/* The remembered ports whose switch is out of sight, and whose LIDs some switch forwards to a silent device. */
struct hidden_endports hidden_find(struct arena *arena, const struct fabric *fabric, const struct lid_map *lids,
				   const struct memory *memory);

static inline unsigned hidden_last_lid(const struct hidden_endport *endport)
{
	return endport->lids.lid + (1U << endport->lids.lmc) - 1;
}
