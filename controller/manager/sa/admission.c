#include "controller/manager/sa/admission.h"

#include <glib.h>

enum {
	PERIOD_MS = 100,
	CONTENTION_MS = 1000,
	/* Effort counts records looked at. Taking in a request and sending its answer cost about this many. */
	REQUEST_EFFORT = 32,
	/* About a third of what one thread can do in a period. */
	FAIR_EFFORT = 5000 * REQUEST_EFFORT,
	/* The kernel holds a table until it is acknowledged, or for 8 s, so this bounds that memory too. */
	TABLE_BYTES_PER_SECOND = 32 << 20,
	TABLE_BURST_MS = 1000,
	BYTES_PER_RECORD = 8, /* what looking at one costs, in the same coin */
};

/* Allows a burst of one second's worth. */
static bool within_rate(struct requester_share *share, uint64_t now, unsigned per_second)
{
	uint64_t now_us = now * 1000, due = MAX(share->due_us, now_us) + G_USEC_PER_SEC / per_second;

	if (due > now_us + G_USEC_PER_SEC)
		return false;
	share->due_us = due;
	return true;
}

/* A port that has the SA to itself may use all of it. */
bool admission_grant(struct admission *admission, unsigned lid, uint64_t now, unsigned per_second)
{
	struct requester_share *share = &admission->shares[lid];

	if (admission->heavy_lid && admission->heavy_lid != lid && now / PERIOD_MS <= admission->heavy_period + 1)
		admission->contended_until = now + CONTENTION_MS;
	if (share->period != now / PERIOD_MS) {
		share->period = now / PERIOD_MS;
		share->effort = 0;
	}
	if (share->effort >= FAIR_EFFORT && now < admission->contended_until)
		return false;
	if (per_second && !within_rate(share, now, per_second))
		return false;
	admission_charge(admission, lid, REQUEST_EFFORT);
	return true;
}

void admission_charge(struct admission *admission, unsigned lid, size_t records)
{
	struct requester_share *share = &admission->shares[lid];

	share->effort = (uint32_t)MIN(share->effort + records, FAIR_EFFORT);
	if (share->effort == FAIR_EFFORT) {
		admission->heavy_lid = lid;
		admission->heavy_period = share->period;
	}
}

bool admission_grant_table(const struct admission *admission, unsigned tenant, uint64_t now)
{
	return admission->tables_paid_us[tenant] < (now + TABLE_BURST_MS) * 1000;
}

void admission_charge_table(struct admission *admission, unsigned tenant, uint64_t now, size_t records, size_t bytes)
{
	uint64_t cost = bytes + (uint64_t)records * BYTES_PER_RECORD, *paid = &admission->tables_paid_us[tenant];

	*paid = MAX(*paid, now * 1000) + cost * G_USEC_PER_SEC / TABLE_BYTES_PER_SECOND;
}
