/* Sends every sender's packets to every LID through the tables, and counts what becomes of them. */
#pragma once

#include "policies/verify/turns.h"

/* Pairs of a sender and a LID whose packets end at one switch without being delivered. */
struct loss {
	uint64_t pairs;
	uint16_t lid; /* the lowest of them */
};

enum loss_kind { LOSS_HOST_PAIRS, LOSS_SERVICE_PAIRS, LOSS_KINDS };

/* A switch on a forwarding loop, or on the way into one. No loop if the LID is 0. */
struct looping {
	uint32_t row;
	uint16_t lid;
};

enum looping_kind { LOOPING_FROM_HOSTS, LOOPING_OTHER, LOOPING_KINDS }; /* the first, towards an owned LID */

struct flow {
	struct turns *turns;
	struct turns *apart;               /* those of the LIDs that were asked to be kept apart, or NULL */
	uint32_t *load;                    /* by channel: host pairs */
	struct loss (*losses)[LOSS_KINDS]; /* by row; without what loops */
	uint64_t lost[LOSS_KINDS];         /* with what loops */
	struct looping looping[LOOPING_KINDS];
	uint64_t delivered, hops; /* of host pairs */
	unsigned max_hops;
};

enum flow_detail {
	FLOW_FULL,
	/* The same turns and figures. If anything is lost, so is something here; but forwarding loops may go unseen. */
	FLOW_QUICK,
};

/* `apart` is a set of LIDs, or NULL. The lanes of `routes` must be in range. */
struct flow *flow_run(const struct network *network, const struct routes *routes, enum flow_detail detail,
		      const uint64_t *apart);
void flow_free(struct flow *flow);
typedef struct flow flow_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flow_t, flow_free)
