/* Addresses and forwarding tables for a whole fabric, installed or intended. Indexes are those of one fabric. */
#pragma once

#include "schema/fabric/path_sls.h"
#include "schema/fabric/table.h"

struct lid_map {
	uint16_t top;    /* the highest LID that has an owner */
	uint32_t *owner; /* by LID, up to LID_UNICAST_MAX: the endport, or NONE */
	uint16_t *base;  /* by port: an endport's first LID, or 0 */
	uint8_t *lmc;    /* by port */
};

struct lid_map *lid_map_new(const struct fabric *fabric);
/* The LIDs that ports hold now. Where two ports claim one LID, only the lower GUID has it here. */
struct lid_map *lid_map_installed(const struct fabric *fabric);
/* False, and nothing changes, unless the range is aligned, unicast and unowned. */
bool lid_map_claim(struct lid_map *lids, uint32_t port, unsigned base, unsigned lmc);
void lid_map_free(struct lid_map *lids);
typedef struct lid_map lid_map_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lid_map_t, lid_map_free)

/*
 * How a routing uses virtual lanes to stay free of deadlock. Both kinds of number here count from 0 within one QoS
 * class: the QoS policy gives each class sl_count real SLs and vl_count real VLs.
 */
struct lanes {
	uint8_t sl_count, vl_count; /* both 1 for a routing that needs no lanes */
	/* At [source switch's row * stride + destination LID]. NULL: every path has SL 0. */
	uint8_t *path_sl;
	/* In its place, where the senders on one switch may differ; or NULL. A path that it leaves out has SL 0. */
	struct path_sls *sl_by_lids;
	/* By switch row, at [(in * (port_count + 1) + out) * sl_count + sl]. NULL: the VL equals the SL. */
	uint8_t **vl;
};

struct routes {
	uint32_t switch_count, node_count;
	uint32_t *switches;     /* by row: the node. Rows are in order of GUID */
	uint64_t *guids;        /* by row */
	uint32_t *row;          /* by node: the row, or NONE */
	uint16_t top;           /* the highest LID covered */
	uint32_t stride;        /* entries in a row: whole blocks */
	const uint8_t **tables; /* by row, as in table.h. Routes share those that they have in common */
	struct lanes lanes;
	/*
	 * By row: the port number towards the parent in a spanning tree whose turns, in both directions, add no credit
	 * loop to these routes. Multicast trees are cut from it. 0 at the root, LFT_NO_ROUTE off the tree.
	 */
	uint8_t *tree_port;
};

/* No route anywhere, one lane, and no tree. */
struct routes *routes_new(const struct fabric *fabric, unsigned top);
/* What the switches forward now, up to `top`, taken to be on one lane. */
struct routes *routes_installed(const struct fabric *fabric, unsigned top);
/* The same, sharing each table that equals the one that the switch has in `like`, which may be NULL. */
struct routes *routes_installed_like(const struct fabric *fabric, unsigned top, const struct routes *like);
/*
 * Once the routes are written: lets each switch that holds its table share it. That saves the model's copy, and the
 * next routes_installed_like() need not compare the two.
 */
void routes_lend_tables(const struct routes *routes, struct fabric *fabric);
/* The same tables, shared; with one lane, and no tree. */
struct routes *routes_share(const struct routes *routes);
void routes_free(struct routes *routes);
typedef struct routes routes_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(routes_t, routes_free)

static inline const uint8_t *routes_table(const struct routes *routes, uint32_t row)
{
	return routes->tables[row];
}

static inline void routes_set(struct routes *routes, uint32_t row, unsigned lid, uint8_t port)
{
	table_set(&routes->tables[row], routes->stride, lid, port);
}

/* For rewriting much of a table: unlike routes_set(), this makes it slow to compare with what it was. */
static inline uint8_t *routes_edit(struct routes *routes, uint32_t row)
{
	return table_edit(&routes->tables[row], routes->stride);
}

/* Drops the tables, and shares those of routes with the same rows and stride. */
void routes_take_tables(struct routes *routes, const struct routes *from);
/* Does so only for the tables that are equal, which saves their memory. */
void routes_share_equal(struct routes *routes, const struct routes *with);
/* Whether the two share every table. It reads no entry. */
bool routes_are_shared(const struct routes *a, const struct routes *b);

static inline unsigned routes_path_sl(const struct routes *routes, uint32_t source_row, unsigned lid)
{
	return routes->lanes.path_sl ? routes->lanes.path_sl[(size_t)source_row * routes->stride + lid] : 0;
}

/* The SL of the path from one LID, which is on the switch `source_row`, to another. */
static inline unsigned routes_sl_between(const struct routes *routes, uint32_t source_row, unsigned source,
					 unsigned lid)
{
	unsigned sl = routes->lanes.sl_by_lids ? path_sls_get(routes->lanes.sl_by_lids, source, lid)
					       : routes_path_sl(routes, source_row, lid);

	return sl == NO_SL ? 0 : sl;
}

/* The lane on which a packet with lane SL `sl` leaves a switch of `port_count` ports. */
static inline unsigned routes_vl(const struct routes *routes, uint32_t row, unsigned port_count, unsigned in,
				 unsigned out, unsigned sl)
{
	const struct lanes *lanes = &routes->lanes;

	return lanes->vl ? lanes->vl[row][(in * (port_count + 1) + out) * lanes->sl_count + sl] : sl;
}

/* Multicast forwarding for every switch, by the rows of `struct routes`. */
struct multicast_routes {
	uint32_t mlid_count; /* from 0xc000, in whole blocks */
	uint32_t switch_count;
	uint16_t **mft; /* by row, laid out like a node's `mft` */
};

struct multicast_routes *multicast_routes_new(const struct fabric *fabric, const struct routes *routes, unsigned mlids);
/* What the switches hold, as far as it has been read. */
struct multicast_routes *multicast_routes_installed(const struct fabric *fabric, const struct routes *routes);
void multicast_routes_free(struct multicast_routes *multicast);
typedef struct multicast_routes multicast_routes_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(multicast_routes_t, multicast_routes_free)

/* Who has joined a multicast group. */
struct multicast_member {
	uint64_t port_guid;
	bool receives; /* false for a send-only member */
};

struct multicast_membership {
	uint16_t mlid;
	size_t member_count;
	const struct multicast_member *members;
};

struct multicast_demand {
	size_t group_count;
	const struct multicast_membership *groups;
};
