/* A slow and plain second opinion: follows each pair's packets, port by port, over the links that are Active. */
#pragma once

#include "tests/unit/verify/rig.h"

struct opinion {
	bool forwarding_loop, credit_loop;
	uint64_t lost_host_pairs, lost_service_pairs, busiest_link_load;
	uint64_t host_pairs, hops; /* of those delivered */
	GHashTable *delivered;     /* the pairs whose every possible path arrives */
};

/* Each packet may take, at each switch, the entry of either table. The lanes are those of `second`. */
struct opinion oracle_judge(const struct rig *rig, const struct routes *first, const struct routes *second);
void opinion_clear(struct opinion *opinion);
typedef struct opinion opinion_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(opinion_t, opinion_clear)
