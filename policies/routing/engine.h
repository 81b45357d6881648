/* What an engine is given and must deliver. To add one, list it in the table in routing.c. */
#pragma once

#include "policies/routing/memo.h"
#include "schema/base/blob.h"

struct routing_job {
	struct arena *arena; /* for whatever the result does not keep */
	const struct routing_request *request;
	const struct graph *graph;
	struct findings *findings;
	enum engine engine;
	/* The fabric has more links, or more switches with hosts, than when its shape was last judged. */
	bool grown;
	bool improvement_due;         /* the remembered result had `may_improve` */
	bool traffic_has_changed;     /* between uniform and rings, since the remembered result */
	bool as_before;               /* for routing_recall(): the file has no say in the lanes */
	struct blob_reader recalled;  /* what this engine stored last time, or nothing. Not to be trusted */
	struct routing_memo *earlier; /* of `request->previous`, or NULL */

	/* `routes` starts as a copy of the installed tables, on one lane and with no tree. `reason` may be replaced. */
	struct routing *result;
	uint32_t uniform_peak; /* where it has routed afresh for rings, what exchange_routes() gave; else 0 */
	GByteArray *remember;  /* empty; comes back as `recalled` */
};

struct routing_engine {
	enum engine engine;
	bool automatic; /* `auto` takes the first such engine that suits the fabric */
	/*
	 * Whether the fabric has the shape that the engine needs; either way *why, in the arena, describes what it
	 * found. Not asked again just because something failed. NULL: any fabric will do.
	 */
	bool (*suits)(const struct routing_job *job, const char **why);
	/* Routes each destination from each switch that has a stage. There is at least one such switch. */
	bool (*route)(struct routing_job *job, GError **error);
	unsigned least_vls; /* `route` is never granted fewer. `suits` must refuse them too */
};

/* For an engine that cannot keep every working route under `rebalance: manual`. */
void routing_warn_of_moves(const struct routing_job *job);

extern const struct routing_engine fat_tree_engine, up_down_engine, min_hop_engine;
extern const struct routing_engine layered_engine, torus_engine, dragonfly_engine;
