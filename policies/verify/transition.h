/* The way from the installed forwarding tables to the intended ones. */
#pragma once

#include "policies/verify/proof.h"

struct lft_write {
	uint32_t row;
	uint16_t block;
	uint16_t phase;
	const uint8_t *entries; /* in the intended routes, or in the arena for an intermediate block */
};

/*
 * The writes of one phase may land in any order. A phase starts once the last is done and its packets have drained.
 * No write closes a loop of either kind. Unless `disruption` is set, there is none at the start either, and no pair
 * that is reachable both before and after is cut off on the way.
 */
struct transition {
	struct lft_write *writes; /* by phase, then block, then row: that spreads a window over many switches */
	size_t count;
	unsigned phases;
	const char *disruption; /* what running jobs may notice, or NULL */
	uint64_t paused_pairs;  /* of a sender and a LID: those whose entries are withdrawn for a while */
	const struct multicast_routes *pruned_trees; /* to be written before the first phase; mostly NULL */
	/*
	 * Links between switches that are not Active yet, each by the port at one end, which the order counts on: they
	 * must be Active before phase `links_phase` starts. That is 0, unless switches with no Active link join a
	 * fabric that carries traffic: then phase 0 loads those alone, and their links come up before phase 1. They
	 * also wait for a phase that ends a loop in the installed routes. Every other link may come up after the last
	 * phase. None on a cold fabric.
	 */
	uint32_t *links;
	size_t link_count;
	unsigned links_phase;
};

/*
 * Both routes cover the same LIDs. Writes each block that differs, and each that a switch does not have in effect yet
 * (see node_lft_top), since its contents are unknown; no other. Everything returned lives in the arena.
 *
 * The intended tables must be sound. Ports are taken to have their intended LIDs already; switches that carry traffic,
 * to keep their tops and their installed multicast trees (if given) until after the last phase. Installed routes that
 * have one lane are taken to use the intended lanes. A `proof` of the intended tables, which may be NULL,
 * makes a small change quick to order.
 */
struct transition transition_plan(struct arena *arena, const struct scope *scope, const struct tables *installed,
				  const struct tables *intended, const struct proof *proof);
