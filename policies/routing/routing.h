/* Unicast routing: chooses an engine, and makes forwarding tables that are balanced and move little. */
#pragma once

#include "policies/traffic/rings.h"
#include "schema/fabric/wiring.h"

/* Which of the routes that work may move. */
enum route_moves {
	MOVES_WORTHWHILE, /* also for a better balance, where the spec allows that and it is hitless */
	MOVES_NEEDED,     /* as a repair needs, and for a better balance only where that is as quick */
	MOVES_ALL,        /* forgets what is installed and remembered, and routes afresh */
	MOVES_FEWEST,     /* for the planner, once the others have no hitless order. The rest awaits MOVES_ALL */
};

struct routing_request {
	const struct scope *scope;
	const struct lid_map *lids;     /* as they will be */
	const struct routes *installed; /* up to lids->top, or further */
	const struct memory *memory;
	enum route_moves moves;
	unsigned max_sls; /* what each QoS class can spare for lanes; at least 1 */
	unsigned max_vls;
	const struct routing *previous;   /* any earlier result, or NULL. It saves time, and changes nothing */
	const struct wiring *wiring;      /* of the fabric as it is, if that has been read already; else NULL */
	const struct path_sls *given_sls; /* handed out by whoever wrote `installed`; or NULL */
	const struct rings *rings;        /* to route for; NULL for uniform traffic */
};

struct routing {
	/*
	 * Covers the same LIDs as `installed`. The entries for a LID with no owner are the installed ones, unless they
	 * could harm other traffic.
	 */
	struct routes *routes;
	enum engine engine;         /* never ENGINE_AUTO */
	enum rebalance rebalance;   /* as the file had it */
	char *reason;               /* why that engine, for people */
	bool needs_sa;              /* free of deadlock only for applications that ask the SA for their SL */
	bool moves_path_sls;        /* some pair that had a path gets another SL */
	const char *forced_moves;   /* the warning, if routes that `rebalance: manual` should keep change; or NULL */
	const char *unrouted_rings; /* the warning, if the routes take no notice of the rings; or NULL */
	bool continues;             /* the remembered one, with its engine and on its lanes */
	/*
	 * Only after MOVES_NEEDED: MOVES_WORTHWHILE might move more. The memory keeps that in mind until a result of
	 * MOVES_WORTHWHILE, MOVES_FEWEST or MOVES_ALL replaces it.
	 */
	bool may_improve;
	bool may_move_fewer;   /* MOVES_FEWEST might leave more routes in place */
	bool awaits_rebalance; /* since MOVES_FEWEST last held a better balance back */
	GBytes *memory;        /* the next memory->routing */
	/* Private, and each may be NULL: they spare the next routing some work. */
	struct graph *graph;
	struct routing_memo *memo;
	struct overlay *overlay;
};

/*
 * Deterministic, whatever the order of the nodes. Once the result is installed, asking again gives the same tables.
 * An engine that cannot route this fabric soundly is an error that gives the reason.
 */
struct routing *routing_compute(const struct routing_request *request, struct findings *findings, GError **error);
/*
 * What the remembered engine makes of the fabric on the lanes that it had, whatever the file asks for now: the lanes of
 * the installed routes. NULL if that was one lane, or cannot be told.
 */
struct routing *routing_recall(const struct routing_request *request);
/* After `routing->routes` has been changed: has its memory note what the engine had made, which is `own`. */
void routing_remember_amendments(struct routing *routing, const struct routes *own);
/* Whether routing_compute() would choose an engine with lanes, and give it several. It needs no tables. */
bool routing_would_use_lanes(const struct routing_request *request);
void routing_free(struct routing *routing);
typedef struct routing routing_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(routing_t, routing_free)
