/* What one routing hands the next in memory, to save it work. It describes tables of its own, so it is never stale. */
#pragma once

#include "policies/routing/paths.h"

/* Two kinds of host, at each LMC offset. */
enum { TRAFFIC_CLASSES = 2 << 7 };

/* Loads that have been counted, as in `struct traffic`. */
struct tally {
	const uint32_t *senders;
	const uint32_t *load[TRAFFIC_CLASSES]; /* each may be NULL */
};

struct routing_memo {
	struct arena *arena;
	const struct graph *graph;
	const struct routes *routes;
	const uint64_t *sums; /* by row, as in digest.h */
	struct paths paths;   /* all zero if there are none */
	bool offers_choices;  /* every entry is one that the paths allow, and any other such is as sound */
	struct tally tally;
};

/* Takes what it needs of finished tables for a graph. `paths` and `tally` may be NULL. */
struct routing_memo *memo_new(const struct graph *graph, const struct routes *routes, const uint64_t *sums,
			      const struct paths *paths, const struct tally *tally);
/* These accept NULL. The first says whether the memo shares every table of the routes. */
bool memo_describes(const struct routing_memo *memo, const struct routes *routes);
struct routing_memo *memo_ref(struct routing_memo *memo);
void memo_unref(struct routing_memo *memo);
