/* The hosts that an operator asks about. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/state/jobs.h"

/* It lives in an arena. */
struct host_list {
	const char *title;          /* the words that chose them */
	LIST(uint32_t) ports;       /* endports, each once, in rank order */
	LIST(const char *) missing; /* named, but not in the fabric */
	int64_t started_ms;         /* the Unix time at which a job began; else 0 */
};

/*
 * Each word is a selector, a Slurm host list, `job:NAME`, `partition:NAME` or `partition:PKEY`. A partition is the
 * hosts that hold its P_Key, so those tables must have been read. `words` ends with NULL, and `jobs` may be NULL. Fails
 * unless some host is found, or is known to be down.
 */
bool host_list_select(struct arena *arena, const struct scope *scope, const struct jobs *jobs,
		      const struct roster *roster, const char *const *words, struct host_list *hosts, GError **error);

/* By the P_Keys that the port holds. */
enum membership port_membership(const struct port *port, uint16_t pkey);
