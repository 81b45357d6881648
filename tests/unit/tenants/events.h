/* What can happen in an episode. */
#pragma once

#include "tests/unit/tenants/episode.h"

struct event_kind {
	const char *name;
	unsigned weight;
	/* False, with nothing done, if it cannot happen now. */
	bool (*cause)(struct episode *episode);
};

extern const struct event_kind event_kinds[];
extern const unsigned event_kind_count;

/* Founds the first tenants, and starts the managers. */
void events_begin(struct episode *episode);
/* Causes one event, of a kind that `left_out` does not name, and lets some time pass. Returns the kind's index. */
unsigned events_cause_one(struct episode *episode, const char *const *left_out);
