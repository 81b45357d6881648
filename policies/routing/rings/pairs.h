/* The load on each link when the hosts of each ring all send to each other. It must not pay for the rings' gain. */
#pragma once

#include "policies/routing/rings/flows.h"

struct pair_load {
	const struct flows *flows;
	uint32_t *pairs, *ceiling; /* by link */
	int64_t overload;          /* the pairs above the ceilings */
	/* Private. */
	bool has_ceiling;
	uint32_t *ring_of;      /* by destination, or NONE */
	uint32_t *first_sender; /* by ring, and one more */
	struct ring_sender {
		uint32_t row, hosts;
	} * senders;
};

/* Of the draft's tables, with no ceiling. It lives in the arena. */
struct pair_load *pair_load_new(struct arena *arena, const struct flows *flows);
/* On the busiest link, as if that had the usual rate. */
uint32_t pair_load_peak(const struct pair_load *load);
void pair_load_set_ceiling(struct pair_load *load, double peak);
/* Adds, or with a sign of -1 takes off, the pairs that end at `to`. */
void pair_load_count(struct pair_load *load, const struct destination *to, int sign);
/* Takes pairs off the links that are above their ceiling, by entries for the flow's end that are off its own path. */
void pair_load_relieve(struct pair_load *load, const struct flow *flow);
/* The hosts of the flow's ring on the switch where it starts. */
uint32_t pair_load_senders(const struct pair_load *load, const struct flow *flow);
