/* What the SA knows of the fabric at one moment. Immutable once built, so it is read without a lock. */
#pragma once

#include "controller/manager/sa/sa.h"
#include "schema/wire/sa.h"

/* A port's P_Keys: one for each partition, in order of their low 15 bits. */
struct keyset {
	const uint16_t *keys;
	unsigned count;
};

struct view_port {
	struct keyset keys;  /* of an endport */
	uint32_t mbps;       /* of its link; UINT32_MAX where nothing limits it */
	uint32_t rate_codes; /* a bit for each code that this endport understands */
	uint8_t mtu;         /* the code for its link */
};

/* The ports that a QoS rule names, as bitsets. NULL matches any. */
struct view_rule {
	uint64_t *source, *destination;
};

/* An endport that may still be there, behind a device that does not answer. */
struct hidden_port {
	uint64_t guid;
	struct port_place place; /* where it was cabled */
};

struct view {
	struct arena *arena;
	struct shared_arena *keysets; /* with the views that follow from this one */
	struct fabric *fabric;
	struct target *target;
	const struct spec *spec;
	const struct lid_map *lids;
	const struct routes *routes;
	uint64_t sa_key;
	enum membership_source membership;

	struct view_port *ports; /* the fabric's, then the target's hidden endports */
	struct view_rule *rules;
	VEC(uint32_t) endports; /* in order of LID */
	uint8_t *partition_sl;  /* by the low 15 bits of a P_Key */
	uint32_t router;        /* the endport that leads to other subnets, or NONE */
	unsigned mlid_capacity; /* what every switch that forwards multicast can hold */
	unsigned least_mtu;     /* a code */
	uint32_t least_mbps;

	VEC(struct hidden_port) hidden;
	struct idmap hidden_by_guid;
	struct idmap path_end_by_lid, path_end_by_guid; /* the hidden endports whose P_Keys are known */
};

/* Takes over the fabric and references the target. `previous` may be NULL. */
struct view *sa_view_new(struct fabric *fabric, struct target *target, uint64_t sa_key,
			 enum membership_source membership, const struct view *previous);
struct view *sa_view_ref(struct view *view);
void sa_view_unref(struct view *view);
typedef struct view view_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(view_t, sa_view_unref)

/* These two give an endport that is in service, or NONE. */
uint32_t view_port_of_lid(const struct view *view, unsigned lid);
uint32_t view_port_of_guid(const struct view *view, uint64_t guid);

/*
 * The same, or else one of the target's hidden endports. Those are numbered after the fabric's ports, and have paths
 * but no other records: they suit only `ports`, view_sees(), view_honours_key() and the functions below.
 */
uint32_t view_path_end_of_lid(const struct view *view, unsigned lid);
uint32_t view_path_end_of_guid(const struct view *view, uint64_t guid);

/* Whether giving the SA key makes this endport trusted. Anybody can guess the default, so only a manager gains by it.
 */
bool view_honours_key(const struct view *view, uint32_t port);
/* Whether a GID with this prefix names a port of this subnet. */
bool view_prefix_is_local(const struct view *view, const uint8_t *gid);
/* Whether `observer` may learn of `port`: it is the same port, or the two can talk. */
bool view_sees(const struct view *view, uint32_t observer, uint32_t port);

/* Visits the ports that go by an endport's LID: all of a switch's, else just itself. */
#define endport_each_port(port, fabric, endport)                                                                  \
	for (uint32_t port = (endport);                                                                           \
	     port <= (endport) + (port_on_switch(fabric, endport) ? port_node(fabric, endport)->port_count : 0U); \
	     port++)

/* NULL for a port of the fabric. */
static inline const struct remembered_lid *view_hidden(const struct view *view, uint32_t port)
{
	return port < view->fabric->ports.count ? NULL
						: &view->target->hidden.items[port - view->fabric->ports.count].lids;
}

static inline uint64_t view_guid(const struct view *view, uint32_t port)
{
	return view_hidden(view, port) ? view_hidden(view, port)->port_guid : fabric_port(view->fabric, port)->guid;
}

static inline unsigned view_base_lid(const struct view *view, uint32_t port)
{
	return view_hidden(view, port) ? view_hidden(view, port)->lid : view->lids->base[port];
}

static inline unsigned view_lmc(const struct view *view, uint32_t port)
{
	return view_hidden(view, port) ? view_hidden(view, port)->lmc : view->lids->lmc[port];
}

static inline struct scope view_scope(const struct view *view)
{
	return (struct scope){ view->spec, view->fabric, view->target->identity };
}

/* The set's key for a partition, with its membership bit; 0 if it has none. */
uint16_t keyset_find(struct keyset set, unsigned pkey);
/* The first key of `a` at or after *position with which it can talk to `b`, or 0. Moves *position past it. */
uint16_t keyset_next_shared(struct keyset a, struct keyset b, unsigned *position);
bool keysets_meet(struct keyset a, struct keyset b);
