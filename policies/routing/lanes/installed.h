/* Drafts that start from the installed routes. */
#pragma once

#include "policies/routing/lanes/lane_draft.h"

struct installed {
	const struct routing_job *job;
	const struct scheme *scheme;
	/* The spanning tree to keep, as far as it goes. */
	uint32_t root;
	const uint8_t *tree;
	uint8_t **columns; /* NULL, or the installed_columns() with amends for switches that have no hosts */
};

/* By destination. One that no switch has a route to gets the scheme's own preferred route. */
uint8_t **installed_columns(const struct routing_job *job, const struct scheme *scheme);

/* NULL unless the routes are complete and sound as they are. */
struct lane_draft *installed_whole(const struct installed *installed);
/* Fills the gaps, and replaces what closes a credit loop. NULL if that cannot be done. */
struct lane_draft *installed_repair(const struct installed *installed);
/*
 * The same with more effort, giving up first the routes to switches, then those that no host's packets take. Sets
 * *moved to the count of entries that they do take and that have changed.
 */
struct lane_draft *installed_keep(const struct installed *installed, uint64_t *moved);

/*
 * installed_keep() for an engine that has one lane. `parent` has each switch's link towards `root` in a spanning tree,
 * and gets a tree that suits the routes. False, and nothing changes, if a route between hosts would move.
 */
bool installed_keep_on_one_lane(const struct routing_job *job, struct routes *routes, uint32_t root, uint32_t *parent);
