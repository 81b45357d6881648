/* Selectors, resolved to the endports of a fabric. */
#pragma once

#include "policies/cabling/identity.h"

/* Called for each endport selected, perhaps more than once, with the selector in the list that chose it. */
typedef void select_visitor(void *context, uint32_t port, const struct selector *selector);

/*
 * Never selects an isolated port. A selector that matches nothing adds a warning, if `findings` is not NULL.
 * Fails only on a runaway pattern. A call may look at every node, so use a select_cache for many lists.
 */
bool select_each(const struct scope *scope, const struct selectors *selectors, select_visitor *visit, void *context,
		 struct findings *findings, GError **error);

/*
 * The same, for taking rights away: a name or pattern also selects the distrusted devices that pass for such a node or
 * sit in its place, so that no host gains by being miswired, replaced or renamed.
 */
bool select_each_suspect(const struct scope *scope, const struct selectors *selectors, select_visitor *visit,
			 void *context, struct findings *findings, GError **error);

/*
 * Indexes that many selections share, so that each costs about what it matches. The exception is the first use of a
 * pattern with no three literal characters in a row, which looks at every node. A cache lives in the arena, borrows a
 * scope that must not change, and is for one selection at a time.
 */
struct select_cache *select_cache_new(struct arena *arena, const struct scope *scope);
bool select_cached(struct select_cache *cache, const struct selectors *selectors, select_visitor *visit, void *context,
		   struct findings *findings, GError **error);
bool select_cached_suspect(struct select_cache *cache, const struct selectors *selectors, select_visitor *visit,
			   void *context, struct findings *findings, GError **error);

/* Adds the selection to a bitset of fabric->ports.count members. */
bool select_ports(const struct scope *scope, const struct selectors *selectors, uint64_t *ports,
		  struct findings *findings, GError **error);
