/*
 * The load on each link when every host sends to every destination of one class. A class is the hosts of one kind, at
 * one LMC offset: traffic tends to come from one class at a time, so each is balanced by itself.
 */
#pragma once

#include "policies/routing/draft.h"

struct traffic_class {
	enum destination_kind kind;
	unsigned offset;
};

struct traffic {
	struct draft *draft;
	struct traffic_class class;
	uint32_t *load; /* by link: host pairs */
	double *cost;   /* by link: the mean bandwidth of links, over this one's */
	/* By row: its hosts. An empty leaf counts one, so that its routes are ready for those to come. */
	uint32_t *senders;
	uint32_t sender_total;
	VEC(uint32_t) sources; /* the rows that have senders */
	uint16_t *far;  /* at [row * width + port number]: the row there, or the graph's size. It fits the cache */
	unsigned width; /* the last number stands for all that are higher */

	/* Of the destination last traced. */
	uint32_t *flow;                    /* by row: the hosts whose packets leave it */
	uint32_t *carriers, carrier_count; /* the sources, then the other rows that have a flow */
	uint32_t *waiting, *wave, *next_wave;
	uint64_t entries_read; /* by traffic_flow_at() */
};

/* What decides between two sets of tables. Less is better. */
struct traffic_figures {
	double busiest; /* host pairs on a link, by its cost */
	uint64_t links; /* summed over destinations, the links that carry each: paths that merge early collide less */
};

void traffic_init(struct traffic *traffic, struct draft *draft);
/* Steps *class on from { 0 }. False after the last that the fabric can have. */
bool traffic_next_class(const struct graph *graph, struct traffic_class *class);

static inline bool traffic_includes(const struct traffic *traffic, const struct destination *destination)
{
	return destination->kind == traffic->class.kind && destination->offset == traffic->class.offset;
}

/* Where `far` has the port that an entry names. */
static inline uint32_t traffic_exit(const struct traffic *traffic, uint32_t row, unsigned entry)
{
	return row * traffic->width + MIN(entry, traffic->width - 1);
}

static inline unsigned traffic_class_index(struct traffic_class class)
{
	return class.offset * 2 + class.kind;
}

/* Notes `load` in the draft's tally. It must be that of all the class's hosts. */
void traffic_note(const struct traffic *traffic);
/* Sets `flow` and `carriers`. The destination's entries must be complete. */
void traffic_trace(struct traffic *traffic, const struct destination *destination);
/*
 * The flow that one switch would have, from a look at just those that forward the LID to it. With `before`, only what
 * arrives by entries that are the same there. It stops counting once it has passed `limit`.
 */
uint32_t traffic_flow_at(struct traffic *traffic, uint32_t start, unsigned lid, const struct routes *before,
			 uint32_t limit);
/* Sets `load` from the complete entries of the class's hosts, less those that `lids` marks as arrived. */
struct traffic_figures traffic_count(struct traffic *traffic, const uint8_t *lids);
