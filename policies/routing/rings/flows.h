/* The rings' flows, in the terms of a graph. Each goes to a port's first LID. */
#pragma once

#include "policies/routing/draft.h"

struct flow {
	const struct destination *from, *to;
	uint32_t ring;
	uint8_t hops; /* between switches; 0 if both ends are on one */
	bool is_idle;
	bool is_new; /* it has yet to be given a path */
	bool may_move;
};

/*
 * The second half of each array is the first half run backwards. Flows of different halves do not run at the same time,
 * so they never contend.
 */
struct flows {
	struct draft *draft;
	const struct rings *rings;
	uint32_t count, ring_count; /* of one half */
	struct flow *items;
	uint32_t *first; /* by ring, and one more: where its flows start */
	/* By link: its rate, in units of which a usual link has RATE_UNIT. */
	uint32_t *rate;
};

enum { RATE_UNIT = 256 };

/* Leaves out the flows with an end that is not routed. It lives in the arena. */
struct flows *flows_new(struct arena *arena, struct draft *draft, const struct rings *rings);
/* The destination of a port's first LID, or NULL. */
const struct destination *flows_destination(const struct draft *draft, uint32_t port);

/* The link that a switch would take towards `to` if that had the entries of `like`, wherever they are allowed. */
static inline uint32_t flows_link(const struct draft *draft, uint32_t row, const struct destination *to,
				  const struct destination *like)
{
	uint32_t link = draft_link(draft, row, like->lid);

	if (like->row == to->row || (link != NONE && paths_allow(&draft->paths, draft->graph, link, to->row)))
		return link;
	return draft_link(draft, row, to->lid);
}

/* Fills in the flow's `hops` links. */
void flows_follow(const struct draft *draft, const struct flow *flow, const struct destination *like, uint32_t *links);
