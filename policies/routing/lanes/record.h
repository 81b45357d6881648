/* What the engines with lanes remember: all that keeps path SLs and lanes the same when something fails. */
#pragma once

#include "policies/routing/lanes/scheme.h"

struct switch_record {
	uint64_t guid;
	uint32_t digest;   /* of its table as it was meant to become */
	uint32_t position; /* in a grid; or its group */
	uint8_t tree_port;
	uint8_t port_count;
	const uint8_t *kinds; /* by port number, from 0 */
};

/* Lanes that were another manager's, as in `struct scheme`. */
struct inherited_record {
	const struct path_sls *path_sls; /* NULL if the lanes are the engine's own */
	const uint8_t *lane;
	bool both_ways;
	struct overrides overrides;
};

struct record {
	uint8_t sl_count, vl_count;
	uint32_t links, most_links; /* in use then; and at the best of times */
	uint32_t cabling;           /* a digest of the former */
	struct grid grid;
	uint32_t count;
	struct switch_record *switches; /* by GUID: those that were routed, and those that were away */
	const uint8_t
		*pair_sls; /* a triangle, with NO_SL for pairs that never met; NULL with one SL or inherited lanes */
	struct inherited_record inherited;

	const struct switch_record **of; /* by today's rows; NULL for a switch that is new */
};

/* In the job's arena; NULL if it recalls nothing that makes sense. */
const struct record *record_recall(const struct routing_job *job);
/* Ignores `of`. */
void record_store(const struct record *record, GByteArray *blob);

/* NULL if there is none. */
const struct switch_record *record_find(const struct record *record, uint64_t guid);
/* NO_SL if either is NULL. */
unsigned record_sl(const struct record *record, const struct switch_record *a, const struct switch_record *b);
