/* The test's own account of a spec: the text that an operator writes, and which true host it means to hold which key.
 */
#pragma once

#include "tests/unit/tenants/testbed.h"

/* Tenant n has the P_Key FIRST_PKEY + n. */
enum { TENANTS = 5, FIRST_PKEY = 0x10 };
enum { SWEEP_MS = 200, FAILOVER_MS = 400 };

/* A bit for each tenant, and one for the default partition. A full member has its bit in both. */
struct keys {
	uint8_t member, full;
};
enum { DEFAULT_BIT = 1 << TENANTS, UNKNOWN_BIT = DEFAULT_BIT << 1 };

static inline bool keys_meet(struct keys a, struct keys b)
{
	return (a.full & b.member) | (a.member & b.full);
}

/* For each host, those that it can talk to. */
struct pairs {
	host_set of[HOSTS];
};

enum chosen_by { BY_NAME, BY_PATTERN, BY_PLACE, BY_GUID, CHOSEN_BY_COUNT };

/* What the operator means. A tenant with no member is not written. */
struct tenancy {
	struct keys keys[HOSTS]; /* of tenants only */
	enum chosen_by chosen_by[HOSTS];
	unsigned founded[TENANTS]; /* how often its P_Key has gone to a new tenant, which names it */
	bool declares_default;
};

/* A zeroed one is no mistake. */
struct mistake {
	bool opens_default, ends_enforcement;
	bool is_cut;
	unsigned lines_kept;
};

struct draft {
	unsigned number;
	char *text;
	unsigned lines;
	struct spec *spec; /* NULL if the text does not load */
	/* It does not load, has no partitions, opens the default one or ends enforcement, so no gate may pass it. */
	bool forbidden;
	struct keys keys[HOSTS];
	unsigned renames[HOSTS]; /* which name it has for each host */
	struct pairs pairs;
};

struct draft *draft_new(const struct testbed *testbed, const struct tenancy *tenancy, struct mistake mistake);
void draft_free(struct draft *revision);
bool draft_is(const struct draft *revision, const struct spec *spec);

struct pairs pairs_from_keys(const struct keys keys[HOSTS]);
/* Whether two hosts are in tenants, and cannot talk. */
bool keys_keep_tenants_apart(const struct keys keys[HOSTS]);
/* "0x10: 1/name 4/guid/limited 0x11: ...", by the hosts' numbers. Release with g_free(). */
char *draft_describe(const struct draft *revision, const struct tenancy *tenancy);
