/* What PortXmitWait means: how long a port had data to send, and no credit for it. */
#pragma once

#include "schema/base/arena.h"
#include "schema/fabric/fabric.h"

/* Every busy port waits a little. It is congested from this share on. */
#define CONGESTED_SHARE 0.2

struct waiting {
	uint64_t ticks;
	double share;   /* of the time in which it had data to send */
	double seconds; /* in all, at the link's present rate */
	bool congested;
};

/* From PortXmitWait and PortXmitData over the same time, which need not be known. */
struct waiting waiting_judge(const struct fabric *fabric, uint32_t port, uint64_t ticks, uint64_t words_sent);
/* A saturated count of data makes the share too high, and one of waits too low. */
static inline bool waiting_is_unknown(const struct waiting *waiting, bool is_wait_saturated, bool is_data_saturated)
{
	return waiting->congested ? is_data_saturated : is_wait_saturated;
}
/* "waited 62% of the time that it had data to send (transmit_wait 400,000,000)", in the arena. */
const char *waiting_evidence(struct arena *arena, const struct waiting *waiting);
