/* What successive readings add up to, whether counters wrap, stick, or are reset by someone else. */
#pragma once

#include "controller/observe/health/reader.h"

enum { HOUR_MS = 3600 * 1000 };

/* How much a counter rose in the few minutes from `began`. */
struct rise {
	uint64_t began, amount;
	unsigned counter;
};

struct counter_tally {
	uint64_t last;
	uint64_t latest_rise; /* between the last two readings */
	uint64_t total;       /* since someone else reset it, or the port came back into service */
};

struct port_history {
	uint64_t read; /* when it last was */
	uint64_t seen; /* the same, or when it was last found out of service */
	uint32_t offered, wide;
	uint32_t tallied;              /* a mask of the counters that have ever been above 0, which are few */
	struct counter_tally *tallies; /* one for each of those */
	VEC(struct rise) rises;        /* of the last hour */
	uint64_t clean_since; /* each poll from then on has read it, and found no watched counter risen or saturated */
	bool was_held;        /* out of service, and not read in service since */
	/* For the monitor. */
	uint64_t retry_at;
	char *refusal;
	unsigned returns; /* to service, by itself */
};

/* A zeroed one is empty. */
struct counter_history {
	GHashTable *ports;
	uint64_t added;                    /* when readings last were */
	uint64_t sums[PORT_COUNTER_COUNT]; /* every rise of every port */
};

/* Adds readings taken at `now`, in milliseconds. Rises are kept for the counters in the mask `watched`. */
void counter_history_add(struct counter_history *history, const struct fabric *fabric, const struct reading *readings,
			 uint64_t now, uint32_t watched);
/*
 * After counter_history_add(): a link that is back in service counts from 0, since its errors were those of the old
 * cable, and of the repair. `use` is the identity's.
 */
void counter_history_follow_service(struct counter_history *history, const struct fabric *fabric,
				    const struct reading *readings, const uint8_t *use, uint64_t now);
/* NULL if nothing is known of the port. */
struct port_history *counter_history_find(const struct counter_history *history, const struct fabric *fabric,
					  uint32_t port);
struct counter_tally counter_history_tally(const struct port_history *port, unsigned counter);
/* The rise within the hour before the last counter_history_add(). */
uint64_t counter_history_recent(const struct port_history *port, unsigned counter);
void counter_history_clear(struct counter_history *history);

typedef struct counter_history counter_history_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(counter_history_t, counter_history_clear)

/* A device may report any value at all, so sums stop at the top. */
static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}
