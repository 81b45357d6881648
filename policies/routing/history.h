/*
 * What the one-lane engines remember. The installed tables are the routes; the history says whether they are still
 * the ones we made, which links we made them for, and where each entry was before a failure displaced it.
 */
#pragma once

#include "policies/routing/draft.h"

struct displaced {
	uint16_t lid;
	uint8_t home; /* the port that it had */
	bool blocked; /* that port was not allowed last time; else the entry moved only to share out the load */
};

struct switch_history {
	uint64_t guid;
	uint32_t before, after;     /* digests of its table as it was found, and as it was meant to become */
	uint32_t cabling;           /* a digest of the far ends of the links in `rates` */
	uint32_t exits, approaches; /* as in a draft; 0 for none */
	uint8_t level;
	uint8_t port_count;
	const uint8_t *rates; /* by port number less 1: a code that rises with the link's rate; 0 where none is known */
	size_t displaced_count;
	struct displaced *displaced; /* by LID */
};

struct history {
	bool tree;
	bool inexact;    /* some entries moved without a record of where they were */
	uint64_t root;   /* the GUID of the preferred root, even while that is away */
	uint64_t inputs; /* a digest of all else that the tables were made from */
	uint8_t lmc;
	size_t storage_size;
	const uint8_t *storage; /* by LID, a bit each: routed as storage */
	size_t tree_port_count;
	const uint8_t *tree_ports; /* by the rows of that time */
	size_t count;
	struct switch_history *switches; /* by GUID; also those that are away */
	const uint64_t *sums;            /* by row, of the draft's table. Only history_record() sets them */
};

/* A switch's links as they are now, in the terms of its history. */
struct present_links {
	const uint8_t *rates;
	uint32_t cabling;
	bool whole; /* all that its history knows are here */
};

/* How the fabric compares with its history. */
struct comparison {
	uint64_t inputs;             /* as in a history, but of now */
	struct present_links *links; /* by row */
	struct switch_history **of;  /* by row; NULL for a new switch */
	const uint64_t *sums;        /* by row, of the installed table, as in digest.h; NULL with no history */
	bool *foreign;               /* by row: we did not make its table */
	uint32_t foreign_count;
	bool settled; /* every table is as it was meant to become */
	bool gained;  /* a link is new, faster, or leads somewhere else */
	bool slowed;
	uint8_t *recast; /* by LID: a host that has become storage, or ceased to be. NULL if there is none */
	bool whole;      /* no known link is away */
};

/* In the arena; NULL if the bytes are not a history. */
struct history *history_decode(struct arena *arena, struct blob_reader reader);
void history_encode(const struct history *history, GByteArray *blob);

/* `history` may be NULL. */
struct comparison history_compare(const struct routing_job *job, const struct history *history);

/*
 * Notes the draft's tables and the present links. With a `past`, the history goes on from it, and keeps the links and
 * switches that are away; `displaced` is then by row, or NULL for none.
 */
struct history *history_record(const struct draft *draft, const struct history *past,
			       const struct comparison *comparison, const struct switch_history *displaced);
