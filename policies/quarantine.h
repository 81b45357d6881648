/* Hosts that an operator has taken out of every tenant. identity_resolve() marks their ports. */
#pragma once

#include "policies/cabling/identity.h"

/*
 * Adds to the memory the hosts that the selectors mean or might mean, out of sight or not, each with the `since` and
 * `reason` of `like`. `added` gains their names. `scope` is resolved with that memory. On an error nothing changes.
 */
bool quarantine_add(struct memory *memory, const struct scope *scope, const struct selectors *selectors,
		    const struct quarantined_port *like, GPtrArray *added, GError **error);
/* Fails, naming it, if a host in quarantine can still use its keys because a device does not answer. */
bool quarantine_reaches_all(const struct memory *memory, const struct scope *scope, GError **error);
/* Removes those that the selectors mean, or that went by such a name then. `removed` gains their names. */
bool quarantine_release(struct memory *memory, const struct scope *scope, const struct selectors *selectors,
			GPtrArray *removed, GError **error);
/* Adds those of `others` that the memory lacks, unless they were in the list `before`. Returns whether there were any.
 */
bool quarantine_merge(struct memory *memory, const quarantine_list *others, const quarantine_list *before);
/* A warning for each group of hosts that went into quarantine together. */
void quarantine_report(const struct memory *memory, struct findings *findings);
