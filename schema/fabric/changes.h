/* Where a fabric differs from a frozen copy of it. The work is that of the nodes which have been touched since. */
#pragma once

#include "schema/fabric/fabric.h"

/* A zeroed one says that nothing has changed. */
struct fabric_changes {
	/* Something other than P_Key tables, multicast tables and counters has changed, so `ports` is not the whole. */
	bool beyond_keys;
	bool has_trees;      /* some multicast table has changed */
	VEC(uint32_t) ports; /* whose P_Key tables have changed, each once */
};

/*
 * Adds the differences. Without `before`, anything may have changed. A node that turns out to be just as it was gets
 * its earlier stamp back, so that it is not compared again, unless discovery has yet to see one after `known_until`.
 */
void fabric_changes_find(struct fabric_changes *changes, const struct fabric *before, struct fabric *fabric,
			 uint64_t known_until);
void fabric_changes_add(struct fabric_changes *changes, const struct fabric_changes *more);
void fabric_changes_clear(struct fabric_changes *changes);

/* It leaves out the tables, and the fields that a device changes by itself or by being asked. `before` is frozen. */
bool fabric_settings_differ(const struct fabric *before, const struct fabric *after);
/* For two whose settings do not. */
bool fabric_pkeys_differ(const struct fabric *before, const struct fabric *after);
