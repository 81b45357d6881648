/*
 * The observed fabric: nodes, ports and cables, with each attribute as the device last reported it.
 *
 * Nodes and ports are named by their index in two flat arrays. After discovery every node here answered and can be
 * reached from `local_port`. Indexes change whenever nodes are pruned, and their order means nothing: what outlives
 * one pass of the pipeline, or must be deterministic, goes by GUID.
 */
#pragma once

#include <stdbool.h>

#include "schema/base/bitset.h"
#include "schema/base/idmap.h"
#include "schema/base/vec.h"
#include "schema/wire/smp.h"
#include "schema/wire/units.h"

enum { MAX_PORT_NUMBER = 254 };

/* Why a port with its link up has no peer in the model. */
enum port_fault {
	FAULT_NONE,
	FAULT_SILENT,    /* the far end does not answer */
	FAULT_NONSENSE,  /* the far end reports what no device can be */
	FAULT_DUPLICATE, /* the far end claims the GUID of another node or port */
	FAULT_TOO_FAR,   /* the far end lies beyond the 63 hops of a directed route */
};

/* What has been read. Clearing a bit makes the next discovery read that part again. */
enum port_known {
	KNOWN_PORT_INFO = 1 << 0,
	KNOWN_PEER = 1 << 1,
	KNOWN_PKEYS = 1 << 2,
	KNOWN_SL2VL = 1 << 3,
	KNOWN_VLARB = 1 << 4,
	KNOWN_BY_SAMPLE = 1 << 5, /* `sl2vl` was read for two input ports, which stand for the rest */
};

enum node_known {
	KNOWN_DESCRIPTION = 1 << 0,
	KNOWN_SWITCH_INFO = 1 << 1,
	KNOWN_LFT = 1 << 2,
	KNOWN_MFT = 1 << 3,
};

struct port {
	uint32_t node;
	uint32_t peer; /* the port at the other end of the cable, or NONE */
	uint8_t number;
	uint8_t known;  /* enum port_known */
	uint8_t fault;  /* enum port_fault */
	bool on_switch; /* as its node says, which would cost a cache miss to ask */
	uint16_t pkey_count;
	uint64_t guid;       /* of an endport, once seen; else 0 */
	uint64_t fault_guid; /* the GUID behind a faulty port, if it gave one */
	uint64_t m_key;      /* the key that opens this endport. Secret, like PI_M_KEY in `info` */
	uint8_t info[SMP_DATA_SIZE];

	/* Tables, NULL until read. The fabric owns them. */
	uint16_t *pkeys;                 /* pkey_count keys in host order, zero-padded to whole blocks */
	uint8_t (*sl2vl)[SL2VL_SIZE];    /* for packets leaving here: by input port on a switch, else one entry */
	uint8_t (*vlarb)[SMP_DATA_SIZE]; /* VLARB_BLOCKS blocks: modifier block 1 is at index 0 */
};

struct node {
	uint64_t guid;
	enum node_type type;
	uint8_t port_count;    /* external ports, numbered from 1 */
	uint8_t known;         /* enum node_known */
	bool says_aggregation; /* its description is that of a SHARP aggregation node */
	uint32_t first_port;   /* port n is ports[first_port + n]; on an adapter or router, port 0 is an unused slot */
	uint32_t via;          /* on a switch: the neighbour's port that the directed route to it leaves by, or NONE */
	char description[SMP_DATA_SIZE + 1]; /* inert and trimmed, but chosen by the host: never trust it */
	uint8_t info[SMP_DATA_SIZE];
	uint8_t switch_info[SMP_DATA_SIZE];

	uint32_t lft_size; /* entries held, in whole blocks; those above the top are not in effect */
	uint8_t *lft;      /* call node_reserve_lft() before changing it */
	GBytes *lft_owner; /* set while frozen copies or routes share `lft` */
	uint32_t mft_size; /* MLIDs held, in whole blocks */
	uint16_t *mft;     /* port masks in host order, at [(mlid - 0xc000) * node_mft_positions() + position] */
};

/* A port that has IsSM set, and what it said of itself. */
struct manager {
	uint64_t port_guid;
	bool answered; /* if not, the rest is unknown */
	enum sm_state state;
	uint8_t priority;
	uint32_t activity;
	uint64_t sm_key; /* secret */
	bool trusted;    /* by the daemon that has this model, of which it is a peer */
};

struct fabric {
	VEC(struct node) nodes;
	VEC(struct port) ports;
	VEC(struct manager) managers;
	uint32_t local_port; /* where fabctl is attached: an adapter's port, or a switch's port 0 */
	bool has_planes;     /* some adapter's ports have shared a GUID: see planes.h */
	struct idmap node_by_guid;
	struct idmap port_by_guid;
	uint64_t numbering;        /* two fabrics with the same are one, or frozen copies of it, with equal indexes */
	VEC(uint64_t) stamps;      /* by node: see fabric_touch() */
	uint64_t clock;            /* the latest stamp */
	size_t replaced_ports;     /* in a frozen copy: those whose earlier tables are still in `port_tables` */
	struct arena *port_tables; /* of a frozen copy, whose ports share them; else NULL */
	struct vendor_answers *vendor; /* see vendor.h; or NULL */
};

struct fabric *fabric_new(void);
struct fabric *fabric_copy(const struct fabric *fabric);
/*
 * A copy that nobody may change, which is cheaper: it shares each forwarding table until the original's changes, and
 * neighbouring ports share the tables that are equal.
 */
struct fabric *fabric_freeze(struct fabric *fabric);
/*
 * The same, at the cost of the nodes that have been touched since `spare` was frozen, if nobody else holds that any
 * more. Takes over the reference to it. It may be NULL.
 */
struct fabric *fabric_refreeze(struct fabric *fabric, struct fabric *spare);
bool fabric_is_shared(const struct fabric *fabric);
/* Another reference to a fabric, for fabric_unref() to drop. */
struct fabric *fabric_ref(struct fabric *fabric);
void fabric_unref(struct fabric *fabric);
typedef struct fabric fabric_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fabric_t, fabric_unref)

/*
 * Adds a node with unconnected ports, and fills the GUID, type and port count of its NodeInfo. Moves both arrays.
 * If the GUID is taken, look-ups keep finding the first.
 */
uint32_t fabric_add_node(struct fabric *fabric, uint64_t guid, enum node_type type, unsigned port_count);
void fabric_set_port_guid(struct fabric *fabric, uint32_t port, uint64_t guid);
/* Takes up to `size` bytes of raw text. */
void node_set_description(struct node *node, const char *text, size_t size);
void fabric_link(struct fabric *fabric, uint32_t a, uint32_t b);
void fabric_unlink(struct fabric *fabric, uint32_t port);
/* Removes each node whose flag is set, with its cables, and renumbers the rest. */
void fabric_remove_nodes(struct fabric *fabric, const bool *doomed);

/* These make room for a table and keep what it held. New entries are zero, or LFT_NO_ROUTE. */
void port_reserve_pkeys(struct fabric *fabric, uint32_t port);
void port_reserve_sl2vl(struct fabric *fabric, uint32_t port);
void port_reserve_vlarb(struct fabric *fabric, uint32_t port);
void node_reserve_lft(struct node *node, unsigned entries);
void node_drop_lft(struct node *node);
void node_reserve_mft(struct node *node, unsigned mlids);

static inline uint32_t fabric_find_node(const struct fabric *fabric, uint64_t node_guid)
{
	return idmap_get(&fabric->node_by_guid, node_guid);
}

/* Of a node's ports with this one's GUID: the local one, else the first that is Active, else the first with a cable. */
uint32_t port_leading_plane(const struct fabric *fabric, uint32_t port);

static inline uint32_t fabric_find_port(const struct fabric *fabric, uint64_t port_guid)
{
	uint32_t port = idmap_get(&fabric->port_by_guid, port_guid);

	return fabric->has_planes && port != NONE ? port_leading_plane(fabric, port) : port;
}

static inline struct node *fabric_node(const struct fabric *fabric, uint32_t node)
{
	return &fabric->nodes.items[node];
}

static inline struct port *fabric_port(const struct fabric *fabric, uint32_t port)
{
	return &fabric->ports.items[port];
}

/*
 * Whoever changes a node of the daemon's model, its ports or their `known` bits, says so. Discovery, comparisons and
 * frozen copies then look only at the nodes with a new stamp.
 */
static inline void fabric_touch(struct fabric *fabric, uint32_t node)
{
	fabric->stamps.items[node] = ++fabric->clock;
}

/* The nodes at both ends of the port's cable. */
void fabric_touch_link(struct fabric *fabric, uint32_t port);
void fabric_touch_all(struct fabric *fabric);

/* False only if the node and its ports are known to be as in `before`, which is a frozen copy. */
static inline bool node_may_differ(const struct fabric *before, const struct fabric *fabric, uint32_t node)
{
	return before->numbering != fabric->numbering || before->stamps.items[node] != fabric->stamps.items[node];
}

/* Visits the ports that are in a bitset, or all of them if that is NULL. */
#define fabric_each_port_in(port, fabric, set) \
	for (uint32_t port = 0;                \
	     (port = (set) ? bitset_next(set, (fabric)->ports.count, port) : port) < (fabric)->ports.count; port++)

/* Adds both ends of the port's cable to such a bitset. */
static inline void ports_add_link(uint64_t *set, const struct fabric *fabric, uint32_t port)
{
	bitset_add(set, port);
	if (fabric_port(fabric, port)->peer != NONE)
		bitset_add(set, fabric_port(fabric, port)->peer);
}

/* Visits the index of each port of a node, port 0 included. */
#define fabric_each_port(port, node) \
	for (uint32_t port = (node)->first_port; port <= (node)->first_port + (node)->port_count; port++)

static inline struct node *port_node(const struct fabric *fabric, uint32_t port)
{
	return fabric_node(fabric, fabric_port(fabric, port)->node);
}

static inline bool port_on_switch(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->on_switch;
}

/* For a pass over the ports in order that looks at their peers, which lie all over memory: fetches one ahead. */
static inline void fabric_prefetch_peer(const struct fabric *fabric, uint32_t port)
{
	enum { AHEAD = 16, CACHE_LINE = 64 };
	uint32_t peer = port + AHEAD < fabric->ports.count ? fabric_port(fabric, port + AHEAD)->peer : NONE;

	if (peer == NONE)
		return;
	__builtin_prefetch(fabric_port(fabric, peer));
	__builtin_prefetch((const char *)fabric_port(fabric, peer) + CACHE_LINE);
}

/* The port that holds the LID, M_Key and capability masks for this one: port 0 on a switch, else itself. */
static inline uint32_t port_endport(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? port_node(fabric, port)->first_port : port;
}

/* A port of this subnet that takes a LID: a switch's port 0, or an adapter's or router's port that we can reach. */
static inline bool port_is_endport(const struct fabric *fabric, uint32_t port)
{
	if (port_on_switch(fabric, port))
		return fabric_port(fabric, port)->number == 0;
	return fabric_port(fabric, port)->peer != NONE || port == fabric->local_port;
}

/* A switch port that is cabled to an adapter or a router. */
static inline bool port_faces_endport(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_on_switch(fabric, port) && !port_on_switch(fabric, peer);
}

/* One end of an inter-switch link. */
static inline bool port_is_isl(const struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	return peer != NONE && port_on_switch(fabric, port) && port_on_switch(fabric, peer);
}

/* A PortInfo field. */
static inline uint32_t port_get(const struct fabric *fabric, uint32_t port, unsigned field)
{
	return field_get(fabric_port(fabric, port)->info, field);
}

/* A port that may be carrying traffic to a device which is not in the model. */
static inline bool port_hides_device(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->fault != FAULT_NONE && port_get(fabric, port, PI_STATE) > PORT_INIT;
}

static inline bool port_can(const struct fabric *fabric, uint32_t port, enum port_capability capability)
{
	return port_get(fabric, port_endport(fabric, port), PI_CAPABILITIES) & (uint32_t)capability;
}

static inline bool port_can2(const struct fabric *fabric, uint32_t port, enum port_capability2 capability)
{
	return port_can(fabric, port, CAP_CAPABILITIES2) &&
	       port_get(fabric, port_endport(fabric, port), PI_CAPABILITIES2) & (uint32_t)capability;
}

static inline struct link_rate port_rate(const struct fabric *fabric, uint32_t port)
{
	return link_rate_decode(fabric_port(fabric, port)->info, fabric_port(fabric, port_endport(fabric, port))->info);
}

/* The highest LID that a switch forwards. Some report an impossible one, which means none. */
static inline unsigned node_lft_top(const struct node *node)
{
	unsigned top = field_get(node->switch_info, SI_LINEAR_TOP);

	return top > LID_UNICAST_MAX ? 0 : top;
}

/* The port number by which a switch forwards a LID now, or LFT_NO_ROUTE. */
static inline unsigned node_forwards(const struct node *node, unsigned lid)
{
	return lid && lid <= node_lft_top(node) && lid < node->lft_size ? node->lft[lid] : LFT_NO_ROUTE;
}

static inline unsigned node_mft_positions(const struct node *node)
{
	return node->port_count / MFT_POSITION_PORTS + 1U;
}

/* The bytes of a port's `pkeys`, with the padding. */
static inline size_t port_pkeys_size(const struct port *port)
{
	return (port->pkey_count + PKEY_BLOCK_SIZE - 1U) / PKEY_BLOCK_SIZE * PKEY_BLOCK_SIZE * sizeof *port->pkeys;
}

/* A switch whose ports can be split refuses every question about those that do not exist at present. */
static inline bool port_is_absent(const struct fabric *fabric, uint32_t port)
{
	return fabric_port(fabric, port)->number && !port_get(fabric, port, PI_PHYSICAL_STATE) &&
	       !port_get(fabric, port, PI_MTU_CAP);
}

/* How many P_Keys a port holds; possibly 0 on a switch's external port. */
unsigned port_pkey_capacity(const struct fabric *fabric, uint32_t port);
/* How many entries a port's `sl2vl` has. */
unsigned port_sl2vl_count(const struct fabric *fabric, uint32_t port);
unsigned node_count_endports(const struct fabric *fabric, uint32_t node);
/* The SHARP engine inside a switch: it takes a LID and routes like an adapter, but is no host. */
bool node_is_aggregation(const struct fabric *fabric, uint32_t node);
/* Some external port is Active, so the node may be carrying traffic. */
bool node_is_live(const struct fabric *fabric, uint32_t node);
/* A switch's external port that has a P_Key table to check packets against. */
bool port_can_enforce(const struct fabric *fabric, uint32_t port);
/* An endport that packets for QP1 can reach, given routes. */
bool port_has_agents(const struct fabric *fabric, uint32_t port);
/* Where the local port has the default partition, which every agent is in. Only a full member reaches limited ones. */
uint16_t fabric_default_pkey_index(const struct fabric *fabric);
