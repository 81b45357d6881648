/*
 * What failures would do to a fabric, as it is once a plan has been carried out. They are tried on copies of the model,
 * so nothing is sent. All ports here are indexes of the plan's fabric.
 */
#pragma once

#include "controller/reconcile/plan/plan.h"

/* The fabric before any failure. It never changes, so several threads may try failures on it. */
struct baseline {
	const struct plan *plan; /* borrowed: a PLAN_REVIEW */
	struct fabric
		*fabric; /* with the plan's LIDs and routes, and only the links that the plan lets carry traffic */
	struct memory *memory;
	struct plan_inputs reroute; /* but for its fabric */
	uint32_t manager;           /* the master's port, or else the local one */
};

/* Borrows the plan, and what its inputs point to. */
struct baseline *baseline_new(const struct plan *plan, const struct plan_inputs *inputs);
void baseline_free(struct baseline *baseline);
typedef struct baseline baseline_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(baseline_t, baseline_free)

/* An adapter's or a router's port that has a LID. */
bool baseline_is_host(const struct baseline *baseline, uint32_t port);

/* Where a failure splits the fabric, the part with the most hosts is "the rest", and the other parts are cut off. */
struct failure {
	VEC(uint32_t) places;   /* a switch's port 0 for all of the switch; else one end of a cable */
	VEC(uint32_t) hosts;    /* cut off for good */
	size_t own_hosts;       /* of those, the ones whose own cable or switch has failed */
	VEC(uint32_t) switches; /* port 0 of those that work, but are cut off */
	bool loses_manager, loses_local_port;
	uint32_t standby; /* if it loses the manager: the port of a standby in the rest, or NONE */

	/* Of the rest. */
	bool has_rest;          /* some switch still has a host. If not, all that follows is zero */
	uint64_t pairs_waiting; /* of hosts, that are cut off until the reroute */
	char *unroutable;       /* why there is no reroute, and what follows is zero; or NULL */
	enum engine engine;
	bool moves_path_sls;
	size_t switches_rewritten, routes_rewritten; /* a route is one entry of one switch */
	double bandwidth;
	struct findings warnings; /* about the new routes alone, such as a drain that they cannot honour */

	/* Only after failure_try_in_full(), and if there is a reroute. It has `after`, and `rings.after`. */
	struct plan *plan;
	struct fabric *fabric; /* the plan's */
};

/* Each fills in a failure that has only its places. */
void failure_try(struct failure *failure, const struct baseline *baseline);
void failure_try_in_full(struct failure *failure, const struct baseline *baseline);
void failure_clear(struct failure *failure);
typedef struct failure failure_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(failure_t, failure_clear)

typedef VEC(struct failure) failure_list;

/* Called on the caller's thread. */
typedef void failure_progress(size_t done, size_t total);

/* Tries each switch, and each cable between switches, by itself. */
failure_list single_failures_try(const struct baseline *baseline, failure_progress *progress);
void failure_list_clear(failure_list *failures);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(failure_list, failure_list_clear)
