/*
 * What fabctl remembers of a fabric between runs. The fabric is the truth: with an empty memory every run still
 * converges, at worst with more Sets. It holds no secret.
 */
#pragma once

#include "schema/base/error.h"
#include "schema/base/idmap.h"
#include "schema/base/vec.h"

/* The LIDs that a port had, kept for it while it is away. */
struct remembered_lid {
	uint64_t port_guid;
	uint16_t lid;
	uint8_t lmc;
	/* Where it was last cabled; 0 for a switch's own LID. */
	uint8_t switch_port;
	uint64_t switch_guid;
};

/* A field that a device accepted and did not keep. It is not sent again until the link or the wanted value changes. */
struct unkept_field {
	uint64_t node_guid, peer_guid; /* peer_guid: the node at the other end, or 0 */
	uint64_t wanted;               /* for a secret field, a digest */
	uint32_t field;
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
};

struct port_place {
	uint64_t node_guid;
	uint8_t port_number;
};

/* The port GUID last seen behind a port. It picks a derived M_Key before NodeInfo has answered. */
struct neighbour {
	struct port_place place;
	uint64_t port_guid;
};

struct memory {
	VEC(struct remembered_lid) lids;
	VEC(struct unkept_field) unkept;
	VEC(struct hold) holds;
	VEC(struct port_place) disabled; /* ports that fabctl disabled; it never enables any other */
	VEC(struct neighbour) neighbours;
	GBytes *routing;      /* the routing policy's own, which versions it; or NULL */
	uint64_t revision;    /* rises each time that a different spec is applied */
	char spec_digest[65]; /* of the spec last applied, or "" */
};

struct memory *memory_new(void);
struct memory *memory_copy(const struct memory *memory);
void memory_free(struct memory *memory);
typedef struct memory memory_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(memory_t, memory_free)

/* The stored form, versioned and compressed, as in the state directory and in snapshots. */
GBytes *memory_encode(const struct memory *memory);
/* Sets *newer, unless it is NULL, to whether a refusal is because a later release wrote the bytes. */
struct memory *memory_decode(GBytes *bytes, bool *newer, GError **error);
