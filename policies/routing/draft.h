/* Forwarding tables in the making, with the choices that are open to them. */
#pragma once

#include "policies/routing/engine.h"

struct draft {
	const struct routing_job *job;
	const struct graph *graph;
	const struct tiers *tiers; /* NULL unless the fabric is a tree */
	const uint8_t *levels;     /* NULL if it is */
	struct order order;
	struct paths paths;
	bool unordered; /* the paths ignore the order */
	/*
	 * By row: digests of a switch's links with their directions, and of the paths to it with its LIDs. An entry
	 * that was allowed stays so while both digests stay. NULL where entries need not be allowed ones.
	 */
	uint32_t *exits, *approaches;
	uint32_t stride;
	struct routes *routes; /* for its tables */
	const struct routes *installed;
	struct tally *tally; /* of its tables as they were last balanced, or NULL */
};

/* By LID, what a repair did. */
enum lid_change {
	LID_UNTOUCHED,
	LID_MENDED,  /* some entries were placed */
	LID_ARRIVED, /* a host that is new in its place: routed from nothing */
};

enum doubt { DOUBT_NONE, DOUBT_HALF, DOUBT_FULL };

struct damage {
	uint8_t *lids; /* enum lid_change */
	size_t cleared;
	size_t dead; /* of the cleared entries, those for present ports that led into a link that is gone */
};

static inline const uint8_t *draft_table(const struct draft *draft, uint32_t row)
{
	return routes_table(draft->routes, row);
}

/* Tables stay shared with the installed ones until an entry changes, so this can move draft_table(). */
static inline void draft_set(struct draft *draft, uint32_t row, unsigned lid, uint8_t port)
{
	if (draft_table(draft, row)[lid] != port)
		routes_set(draft->routes, row, lid, port);
}

static inline const uint8_t *draft_installed(const struct draft *draft, uint32_t row)
{
	return routes_table(draft->installed, row);
}

/* The link by which a switch forwards a LID, or NONE. */
static inline uint32_t draft_link(const struct draft *draft, uint32_t row, unsigned lid)
{
	return draft->graph->link_at[row][draft_table(draft, row)[lid]];
}

/* Sets `exits` and `approaches` from the paths. */
void draft_digest_paths(struct draft *draft);
/* What `approaches` would be under other paths for the same switches. */
uint32_t draft_approaches(const struct draft *draft, const struct paths *paths, uint32_t to);
bool draft_allows(const struct draft *draft, uint32_t row, unsigned port, const struct destination *destination);
/* How much a link has in common with those that the port's other LIDs take from the same switch. */
unsigned draft_overlap(const struct draft *draft, uint32_t link, const struct destination *destination);

struct damage damage_new(const struct draft *draft);
/* Removes one entry, for fill_few() to replace. */
void draft_clear(struct draft *draft, uint32_t row, const struct destination *destination, struct damage *damage);
/*
 * Removes each entry that the paths do not allow. It takes one on trust unless the doubts about its switch and about
 * its destination's, both by row, add up to DOUBT_FULL.
 */
void draft_clear_forbidden(struct draft *draft, const uint8_t *doubt_from, const uint8_t *doubt_to,
			   struct damage *damage);
/* Packets for a LID that nobody has follow its old entries, so this removes those that make a forbidden turn. */
void draft_clear_stray(struct draft *draft);
/* The blocks that differ from the installed ones. */
size_t draft_changed_blocks(const struct draft *draft);
