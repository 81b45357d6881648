/* Judges finished tables, whoever made them. It shares no code with the routing engines. */
#pragma once

#include "policies/cabling/identity.h"
#include "schema/fabric/wiring.h"

struct tables {
	const struct lid_map *lids;
	const struct routes *routes;
	const struct multicast_routes *multicast; /* or NULL */
	const struct multicast_demand *demand;    /* who must be reached by `multicast`; or NULL */
	const struct wiring *wiring;              /* of the fabric as it is, if that has been read already; else NULL */
};

/* Intended tables will run over every usable link; installed ones run over the links that are Active now. */
enum tables_origin { TABLES_INTENDED, TABLES_INSTALLED };

struct verdict {
	uint64_t unreachable_host_pairs;
	uint64_t unreachable_service_pairs; /* to or from a switch, an aggregation node or the manager */
	bool forwarding_loop, credit_loop, multicast_fault;
	/* How good the routes between hosts are. */
	uint64_t busiest_link_load; /* the most host pairs on one directed link between switches */
	uint32_t busiest_link;      /* the port that it leaves by, or NONE */
	double mean_hops;
	unsigned max_hops;
};

struct route_quality {
	bool known, sound;
	struct verdict verdict;
	double bandwidth; /* where it has been measured */
};

/*
 * True if the tables are sound: hosts reach each other, every switch and every aggregation node, and are reached by
 * them; the manager reaches everything; and there is no loop of either kind. Adds a few findings that name the ports.
 */
bool verify_tables(const struct scope *scope, const struct tables *tables, enum tables_origin origin,
		   struct verdict *verdict, struct findings *findings);

/* Just the `unreachable_host_pairs` of that verdict. */
uint64_t verify_count_unreachable(const struct scope *scope, const struct tables *tables, enum tables_origin origin);

/* The mean share of its link rate that a host gets when all are paired at random. Seeded, so it repeats. */
double verify_bandwidth(const struct scope *scope, const struct tables *tables, enum tables_origin origin);
