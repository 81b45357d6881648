/* The turns that packets make on one lane, for tables that no order vouches for. */
#pragma once

#include "policies/routing/draft.h"

struct turns {
	const struct graph *graph;
	uint64_t (*onward)[PORT_NUMBERS / 64]; /* by link: the ports by which its packets leave the next switch */
};

/* Those of every entry in the draft. Lives in the job's arena. */
struct turns turns_collect(const struct draft *draft);
/* A link on a credit loop or behind one; NONE if there is no loop. */
uint32_t turns_find_loop(const struct turns *turns);
/*
 * Gives the order a spanning tree whose turns close no loop: its own if that will do. The turns must have no loop yet,
 * and are spent afterwards. False if none was found.
 */
bool turns_fit_tree(struct turns *turns, struct order *order);
