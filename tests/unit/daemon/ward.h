/* A site whose devices may fail their Sets, with a watch on what becomes of its packets. */
#pragma once

#include "tests/unit/daemon/site.h"
#include "tests/unit/daemon/traffic.h"

#define IN_SYNC "\"sync\":\"in-sync\""
#define DRIFTED "\"sync\":\"drifted\""

enum { SETTLE_MS = 4000 };

struct ward {
	struct site *site;
	struct fabric *devices;
	uint32_t hosts[TRAFFIC_MAX_HOSTS];
	unsigned host_count;
	bool *defective;    /* by node */
	bool has_lanes;     /* its routes use several */
	struct traffic all; /* the pairs that have worked at every moment in expect_repair() */
};

struct ward *ward_new(struct fabric *devices, const char *yaml);
/* Leaves have their hosts on ports 1-2, and the three spines on 3-5. */
struct ward *tree_ward(const char *yaml);
void ward_free(struct ward *ward);
typedef struct ward ward_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ward_t, ward_free)

/* Brings the fabric up, and from then on runs check_safety() after each Set. */
void ward_start(struct ward *ward);
struct traffic follow(const struct ward *ward);
void check_safety(struct sim *sim, const struct sim_set *set, void *context);
void afflict(struct ward *ward, uint32_t node, struct sim_defect defect);
void afflict_named(struct ward *ward, const char *name, enum sim_manner manner, uint16_t attribute);
uint32_t port_of(const struct ward *ward, const char *name, unsigned number);
/* Returns the far end. */
uint32_t unplug(struct ward *ward, uint32_t port);
/* The hosts that sound switches alone join to the manager. */
uint64_t sound_hosts(const struct ward *ward);
void expect_reach(const struct ward *ward, uint64_t hosts);
/* Lets the daemon deal with an event. Sound hosts must all talk, and no pair that worked may be cut off meanwhile. */
void expect_repair(struct ward *ward, unsigned milliseconds);
/* Ends every defect. The fabric must be in sync within that time. */
void expect_recovery(struct ward *ward, unsigned milliseconds);
