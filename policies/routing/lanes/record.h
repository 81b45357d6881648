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

struct record {
	uint8_t sl_count, vl_count;
	bool mapped;                /* lanes depended on ports */
	uint32_t links, most_links; /* in use then; and at the best of times */
	uint32_t cabling;           /* a digest of the former */
	struct grid grid;
	uint32_t count;
	struct switch_record *switches; /* by GUID: those that were routed */
	const uint8_t *pair_sls;        /* a triangle; NULL with one SL */

	const struct switch_record **of; /* by today's rows; NULL for a switch that is new */
};

/* In the job's arena; NULL if it recalls nothing that makes sense. */
const struct record *record_recall(const struct routing_job *job);
/* Ignores `of`. */
void record_store(const struct record *record, GByteArray *blob);

/* By today's rows. NO_SL if either switch is new. */
unsigned record_sl(const struct record *record, uint32_t a, uint32_t b);
