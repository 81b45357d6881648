/* `rebalance: manual`: installed routes stay, whoever made them, for as long as they arrive and form no credit loop. */
#pragma once

#include "policies/routing/history.h"

enum keep_scope {
	KEEP_ALL,
	KEEP_HOST_ROUTES,         /* routes to and from switches must obey the order */
	KEEP_HOST_ROUTES_BY_TREE, /* for routes that obey no order: all else follows the multicast tree */
};

/*
 * Starts from the installed tables, and replaces the entries that do not arrive. False if the result has a credit
 * loop, or leaves no room for a multicast tree. It may give the draft's order another tree.
 */
bool keep_tables(struct draft *draft, const struct comparison *comparison, enum keep_scope scope);
