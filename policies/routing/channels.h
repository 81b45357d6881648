/* The channel dependency graph: the turns that packets make on one lane, for tables that no order vouches for. */
#pragma once

#include "policies/routing/draft.h"

struct channels {
	const struct graph *graph;
	uint64_t (*onward)[PORT_NUMBERS / 64]; /* by link: the ports by which its packets leave the next switch */
};

/* Those of every entry in the draft. */
struct channels channels_collect(const struct draft *draft);
void channels_clear(struct channels *turns);
typedef struct channels channels_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(channels_t, channels_clear)
/* A link on a credit loop or behind one; NONE if there is no loop. */
uint32_t channels_find_loop(const struct channels *turns);
/*
 * Gives the order a spanning tree whose turns close no loop: its own if that will do. The turns must have no loop yet,
 * and are spent afterwards. False if none was found.
 */
bool channels_fit_tree(struct channels *turns, struct order *order);
