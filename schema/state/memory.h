/*
 * What fabctl remembers of a fabric between runs. The fabric is the truth: with an empty memory every run still
 * converges, at worst with more Sets. It holds no secret.
 */
#pragma once

#include "schema/base/error.h"
#include "schema/base/idmap.h"
#include "schema/base/vec.h"
#include "schema/state/delegated.h"

/* The LIDs that a port had, kept for it while it is away. */
struct remembered_lid {
	uint64_t port_guid;
	uint16_t lid;
	uint8_t lmc;
	/* Where it was last cabled; 0 for a switch's own LID. */
	uint8_t switch_port;
	uint64_t switch_guid;
};

/* Fields that a device accepted and did not keep. They are not sent again until the link or their wanted values change.
 */
struct unkept_fields {
	uint64_t node_guid, peer_guid; /* peer_guid: the node at the other end, or 0 */
	uint32_t wanted;               /* a checksum of the values that were sent */
	uint32_t fields;               /* a mask of managed fields; for a table, the block's modifier */
	uint16_t attribute;
	uint8_t port_number;
};

enum hold_cause { HOLD_OPERATOR, HOLD_HEALTH, HOLD_FLAPPING };

/* A link that is out of service for a reason that is not in the file. */
struct hold {
	uint64_t node_guid;
	uint8_t port_number; /* 0: the whole switch */
	bool disabled;       /* else drained */
	enum hold_cause cause;
	int64_t since;    /* Unix time */
	char reason[160]; /* inert */
	/* Of a whole declared switch, for a manager that has not seen it; or "". Only the log stores it. */
	char switch_name[96];
};

typedef VEC(struct hold) hold_list;

struct port_place {
	uint64_t node_guid;
	uint8_t port_number;
};

/* For maps. */
static inline uint64_t port_place_id(struct port_place place)
{
	return place.node_guid * 257 + place.port_number;
}

static inline bool port_place_equal(struct port_place a, struct port_place b)
{
	return a.node_guid == b.node_guid && a.port_number == b.port_number;
}

/* A host's port that is in no tenant, whatever the spec says. So is its whole adapter, and whatever is on its cable. */
struct quarantined_port {
	struct port_place place, cable;
	int64_t since;              /* Unix time */
	char name[96], reason[160]; /* inert */
};

typedef VEC(struct quarantined_port) quarantine_list;

/* The port GUID last seen behind a port. It picks a derived M_Key before NodeInfo has answered. */
struct neighbour {
	struct port_place place;
	uint64_t port_guid;
};

/* The far end is noted because the file may name that one, and it is out of sight while the link is off. */
struct disabled_port {
	struct port_place place, peer;
	char peer_name[96], peer_description[96];
};

typedef VEC(struct disabled_port) disabled_list;

/* Another fabctl that could have run this subnet. Switches name their last master by its LID. */
struct known_manager {
	uint64_t port_guid;
	uint16_t lid;
};

struct jobs;

struct memory {
	VEC(struct remembered_lid) lids;
	VEC(struct unkept_fields) unkept; /* by node GUID and port number */
	struct idmap unkept_by_node;      /* the first of those for each node */
	hold_list holds;
	quarantine_list quarantine;
	disabled_list disabled; /* ports that fabctl disabled; it never enables any other */
	VEC(struct neighbour) neighbours;
	VEC(struct known_manager) managers;
	struct roster *roster;       /* a reference */
	struct delegated *delegated; /* a reference. NULL is none if a spec has been applied, and else unknown */
	struct jobs *jobs;           /* a reference */
	GBytes *routing;             /* the routing policy's own, which versions it; or NULL */
	uint64_t revision;           /* the one that brought the spec last applied; 0 if there has been none */
	char spec_digest[65];        /* of that spec, or "" */
	bool has_taken_over;         /* some apply has got past the Sets that only a first takeover sends */
	uint64_t edition; /* not stored. It rises with each change to the long lists: `lids`, `unkept` and `neighbours`
			   */
};

struct memory *memory_new(void);
struct memory *memory_copy(const struct memory *memory);
/* Without the long lists. */
struct memory *memory_copy_brief(const struct memory *memory);
/*
 * For a memory and an earlier copy of it: whether they differ at most in the roster, the delegated partitions, the jobs
 * and the spec last applied. Plans rest on this, so it must look at every other member.
 */
bool memory_same_but_keys(const struct memory *a, const struct memory *b);
bool memory_same_routing(const struct memory *a, const struct memory *b);
void memory_free(struct memory *memory);
typedef struct memory memory_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(memory_t, memory_free)

/* Each takes over the reference. */
void memory_set_roster(struct memory *memory, struct roster *roster);
void memory_set_delegated(struct memory *memory, struct delegated *delegated);
void memory_set_jobs(struct memory *memory, struct jobs *jobs);

/* Restores the order of `unkept` after additions. */
void memory_sort_unkept(struct memory *memory);
void memory_add_unkept(struct memory *memory, const struct unkept_fields *records, size_t count);
/* The first entry of `unkept` for this port, if it has one. Quickest if that is at or just after `near`. */
size_t memory_find_unkept(const struct memory *memory, uint64_t node_guid, unsigned port_number, size_t near);

/* NULL unless this port has run one of `managers`. */
struct known_manager *memory_find_manager(const struct memory *memory, uint64_t port_guid);
/* NULL unless fabctl disabled this port. */
struct disabled_port *memory_find_disabled(const struct memory *memory, uint64_t node_guid, unsigned port_number);

/* The stored form, versioned and compressed, as in the state directory and in snapshots. */
GBytes *memory_encode(const struct memory *memory);
/*
 * What to append to that, given the copy that was stored, which may be brief. NULL if the long lists, the routing or
 * the names have changed.
 */
GBytes *memory_encode_change(const struct memory *before, const struct memory *memory);
/* Sets *newer, unless it is NULL, to whether a refusal is because a later release wrote the bytes. */
struct memory *memory_decode(GBytes *bytes, bool *newer, GError **error);
