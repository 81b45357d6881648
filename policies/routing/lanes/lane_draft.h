/* Routes in the making: a tree towards each destination, with the turns and the load that they put on the links. */
#pragma once

#include "policies/routing/lanes/dependencies.h"
#include "policies/routing/lanes/scheme.h"

struct lane_draft {
	struct arena *arena;
	const struct graph *graph;
	const struct scheme *scheme;
	struct dependencies *dependencies; /* NULL while credit loops are ignored */

	/* Destinations on one switch may share a tree: that of their model. */
	uint32_t *model;  /* by destination */
	uint32_t *models; /* in the order of routing */
	uint32_t model_count;
	uint32_t *gaps;    /* in that order: the switches that could not have their preferred route */
	uint32_t *weight;  /* by model: its host LIDs */
	uint8_t **columns; /* by model */
	uint16_t **sls; /* by model, then row: the set of SLs that leave there. NULL where pairs of switches have one */

	uint32_t root;
	uint8_t *tree;         /* a column towards the root */
	unsigned tree_sls;     /* the set that it has room for: SL 0 for multicast, others as a way out of corners */
	unsigned unrouted_sls; /* the inherited SLs of the models whose gaps could not be filled */

	/* By link. */
	int64_t *load;    /* host pairs */
	double *slowness; /* 1 for the fastest */
	double *price;    /* of one more host pair */
	double per_mean, per_peak;

	struct search *search;
};

/*
 * The hosts of a switch share so many trees, and its own LIDs follow one of them. Given columns by destination, only
 * those share whose columns are the same.
 */
struct lane_draft *lane_draft_new(struct arena *arena, const struct scheme *scheme, uint64_t trees,
				  uint8_t *const *columns);
/* As many trees for each switch as the size of the fabric allows. */
uint64_t lane_draft_affordable_trees(const struct scheme *scheme);
/* Forgets all routes, and from now on admits only those that close no credit loop. Returns the former columns. */
uint8_t **lane_draft_restart(struct lane_draft *draft);
/* The set of inherited SLs on which other switches send to a model. */
unsigned lane_draft_sls_towards(const struct lane_draft *draft, uint32_t model);
/* Returns by how much that raises the cost of the routing as a whole. */
double lane_draft_add_load(struct lane_draft *draft, uint32_t link, int64_t pairs);
/* Routes every destination again, as often as the size allows, and keeps what is better. `inertia` is in hops. */
void lane_draft_improve(struct lane_draft *draft, double inertia, unsigned least_passes);
/* Sets the prices by the present loads. */
void lane_draft_calibrate(struct lane_draft *draft);

/* Nothing is known of the lanes of a LID that nobody has, so its entries go. */
void lane_draft_write_table(const struct lane_draft *draft, struct routes *routes, uint32_t row);

/* The host pairs on links, with those on slow links counting for more: the most, and the root of the mean square. */
struct strain {
	double peak, typical;
};

struct strain lane_draft_strain(const struct lane_draft *draft);

/* afresh.c. Routes every destination, and gives an SL to each pair that has none. Never fails. */
struct lane_draft *lane_draft_afresh(struct arena *arena, const struct scheme *scheme);
/* Takes all preferred routes that arrive, if together they close no credit loop. If not, the draft needs a restart. */
bool lane_draft_adopt_all(struct lane_draft *draft, uint8_t *const *preferences, uint32_t *gaps);
/*
 * Takes what it can of all preferred routes, and returns the entries left out. With `hold`, whole paths go first, pair
 * by pair.
 */
uint32_t lane_draft_adopt(struct lane_draft *draft, uint8_t *const *preferences, bool hold);
/* Finds ways for those left out. Can fail only where lanes depend on both ports and SLs. */
bool lane_draft_fill_gaps(struct lane_draft *draft, uint8_t *const *preferences);

/* search.c. Each replaces the column of a model. */
struct search *search_new(struct lane_draft *draft);
/* Takes as much of the preferred route as arrives and is admitted. Returns the switches that are left out. */
uint32_t search_adopt(struct lane_draft *draft, uint32_t model, const uint8_t *preference);
/*
 * Fills the gaps that can be filled with no other entry changed, leaning to the preferred route. Returns those that
 * are left.
 */
uint32_t search_extend(struct lane_draft *draft, uint32_t model, const uint8_t *preference);
/*
 * Fills the gaps, leaning to the preferred route, which may be NULL. Can fail only where lanes depend on both ports
 * and SLs.
 */
bool search_complete(struct lane_draft *draft, uint32_t model, const uint8_t *preference);
/* Returns the cost that it saved. */
double search_improve(struct lane_draft *draft, uint32_t model, double inertia);

/*
 * escape.c. Grows the spanning tree, along the preferred tree where it can. Never fails before any route is admitted.
 */
bool escape_grow(struct lane_draft *draft, uint32_t root, const uint8_t *preference);
/*
 * The same, and where that fails it tries variants. The preferred tree becomes the tree; or else the largest part of
 * one that did fit, which is the best start once some routes have made way.
 */
bool escape_seek(struct lane_draft *draft, uint32_t *root, uint8_t *tree);
/* To grow it step by step, with its turns on trial: begins with as much of the preferred tree as is admitted. */
void escape_begin(struct lane_draft *draft, uint32_t root, const uint8_t *preference);
/* Adds the switch at the far end of a link from the tree, if it is new and the turns are admitted. */
bool escape_branch(struct lane_draft *draft, uint32_t link);
bool escape_has(const struct lane_draft *draft, uint32_t row);
bool escape_is_whole(const struct lane_draft *draft);
/* The column that leads along the spanning tree to a switch. */
void escape_column(const struct lane_draft *draft, uint32_t row, uint8_t *column);

/*
 * layers.c. Gives each pair of switches without an SL the first in which its preferred routes fit, and holds their
 * turns.
 */
void layers_assign(struct lane_draft *draft, uint8_t *const *preferences);
/* Holds the turns of one switch's path, on trial. False if one is refused. */
bool layers_hold_path(struct lane_draft *draft, const uint8_t *column, uint32_t from, unsigned sl);
/* Gives each pair without an SL the one that it would try first. */
void layers_deal(const struct scheme *scheme);
