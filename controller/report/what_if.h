/* The answer to `plan --without`, as part of a report. Like a report, it owns its strings, and all are inert. */
#pragma once

#include <jansson.h>

#include "controller/reconcile/what_if/what_if.h"
#include "controller/report/outline.h"

/* In the order in which they are shown. A switch's own hosts are always lost with it, so such switches rank apart. */
enum failure_kind { FAILURE_OF_BARE_SWITCH, FAILURE_OF_CABLE, FAILURE_OF_SWITCH_WITH_HOSTS, FAILURE_KINDS };

typedef LIST(const char *) name_list;

struct partition_loss {
	const char *name;
	size_t members;  /* host ports, before the failure */
	name_list hosts; /* those of them that are cut off */
};

/* See struct failure. */
struct reported_failure {
	enum failure_kind kind; /* of a single failure */
	const char *name;       /* "spine1", "leaf1:33", or "spine[1-2], leaf1:33" */
	const char *far_end;    /* of a single failure of a cable; else NULL */
	name_list hosts, switches;
	size_t own_hosts;
	LIST(struct partition_loss) partitions;
	bool loses_manager;
	const char *standby; /* or NULL */
	uint64_t pairs_waiting;
	const char *unroutable; /* why, perhaps in several lines; or NULL */
	const char *engine;     /* NULL if nothing is left to route, or that cannot be done */
	bool moves_path_sls;
	size_t switches_rewritten, routes_rewritten;
	double bandwidth;   /* likewise NAN */
	name_list warnings; /* each with its subject */
};

enum baseline_kind {
	BASELINE_INSTALLED,
	BASELINE_PLANNED, /* an apply would change the fabric first */
	BASELINE_COLD,    /* it has no routes yet */
};

struct what_if {
	struct report *store; /* holds the strings, and the rings after a named failure */
	enum baseline_kind baseline;
	const char *manager, *engine;
	double bandwidth;
	size_t host_ports;
	uint64_t busiest_load[ROUTES_AFTER + 1];  /* about a named failure; 0 where it is not known */
	const char *busiest_link, *engine_reason; /* after it; or NULL */

	bool tries_each;
	const char *already_down;               /* while each was tried; or NULL */
	LIST(struct reported_failure) failures; /* the one that was named; or each, by kind and the worst first */
};

/* `failure` was tried in full. */
struct what_if *what_if_of_named(const struct baseline *baseline, const struct failure *failure);
/* `already_down` is NULL, or names what the baseline lacks, and ends with NULL. */
struct what_if *what_if_of_each(const struct baseline *baseline, const failure_list *failures,
				const char *const *already_down);
void what_if_free(struct what_if *what_if);
typedef struct what_if what_if_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(what_if_t, what_if_free)

/* A bandwidth as it is printed and ranked; 0 for NAN. */
long share_permille(double share);
/* Negative if `a` is worse, and zero if the two read alike but for the pairs that wait. */
int failures_compare(const struct reported_failure *a, const struct reported_failure *b);

static inline bool failure_splits(const struct reported_failure *failure)
{
	return failure->hosts.count > failure->own_hosts;
}

json_t *what_if_to_json(const struct what_if *what_if);
/* Replaces the headline, and fills in the sections of a what-if. */
void what_if_add_to_outline(struct outline *outline, const struct what_if *what_if, bool verbose);
