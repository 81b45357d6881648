/* Shares the SA among requesters, which go by their base LID. The caller serializes these calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "schema/wire/smp.h"

struct requester_share {
	uint64_t period; /* the latest in which it asked */
	uint32_t effort; /* spent on it in that period */
	uint64_t due_us; /* when it would have been idle, had it kept to the fixed rate */
};

/* A zeroed one is ready. */
struct admission {
	struct requester_share shares[LID_UNICAST_MAX + 1];
	uint64_t tables_paid_us[PKEY_BASE + 1]; /* by tenant: when its long tables so far are paid for */
	unsigned heavy_lid;                     /* the latest to have used up its share, and when; or 0 */
	uint64_t heavy_period;
	uint64_t contended_until; /* another port has had to ask amid a flood */
};

/* False: drop the request. A `per_second` of 0 is no fixed rate. */
bool admission_grant(struct admission *admission, unsigned lid, uint64_t now, unsigned per_second);
/* Accounts for the records that a granted request looked at. */
void admission_charge(struct admission *admission, unsigned lid, size_t records);

/* Long tables have a budget for each tenant, a number up to PKEY_BASE, since one may have thousands of ports. */
bool admission_grant_table(const struct admission *admission, unsigned tenant, uint64_t now);
void admission_charge_table(struct admission *admission, unsigned tenant, uint64_t now, size_t records, size_t bytes);
