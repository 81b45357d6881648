/*
 * Which entries to withdraw, that is to set to no route, when no pending entry can be written safely. A withdrawal only
 * takes turns away, and with every pending entry withdrawn only intended turns are left. So there always is a way on.
 */
#pragma once

#include "policies/verify/mixture.h"

struct withdrawal {
	uint32_t column, row;
	uint32_t senders; /* whose packets take the entry now */
};

typedef VEC(struct withdrawal) withdrawal_list;

/* Adds the pending entries that pass packets on which never arrive. Nobody misses those. */
void withdrawals_find_futile(const struct mixer *mixer, const struct column *columns, size_t count,
			     withdrawal_list *list);
/*
 * Adds pending entries without which all the others may be written in any order with no loop, the least used first.
 * `settled` has the turns of all packets but those from upstream in the columns. False if even the goals have a loop.
 */
bool withdrawals_find_conflicts(const struct mixer *mixer, const struct turns *settled, const struct column *columns,
				size_t count, withdrawal_list *list);
/* Withdraws the entries. Returns the pairs that this cuts off for the first time, of those that the goals connect. */
uint64_t withdrawals_make(struct arena *arena, const struct mixer *mixer, struct column *columns,
			  withdrawal_list *list);
