/* Copies of a fabric: plain ones, and frozen ones. */
#include "schema/base/arena.h"
#include "schema/fabric/fabric.h"
#include "schema/fabric/vendor.h"

struct latest_table {
	void *data;
	size_t size;
};

/* The tables that a frozen copy's next port may share: those of an adapter's, and of a switch's. */
struct latest_tables {
	struct latest_table pkeys[2], sl2vl[2], vlarb[2];
};

static void *copy_table(struct fabric *copy, struct latest_table *latest, const void *table, size_t size)
{
	if (!table || !size || !copy->port_tables)
		return g_memdup2(table, size);
	if (latest->size != size || memcmp(latest->data, table, size) != 0)
		*latest = (struct latest_table){ arena_copy(copy->port_tables, table, size), size };
	return latest->data;
}

static struct port copy_port(struct fabric *copy, struct latest_tables *latest, const struct fabric *fabric,
			     uint32_t index)
{
	struct port port = *fabric_port(fabric, index);

	port.pkeys = copy_table(copy, &latest->pkeys[port.on_switch], port.pkeys, port_pkeys_size(&port));
	if (port.sl2vl)
		port.sl2vl = copy_table(copy, &latest->sl2vl[port.on_switch], port.sl2vl,
					sizeof *port.sl2vl * port_sl2vl_count(fabric, index));
	port.vlarb = copy_table(copy, &latest->vlarb[port.on_switch], port.vlarb, sizeof *port.vlarb * VLARB_BLOCKS);
	return port;
}

static struct node copy_node(const struct fabric *copy, struct node node)
{
	node.lft_owner = copy->port_tables && node.lft ? g_bytes_ref(node.lft_owner) : NULL;
	if (!copy->port_tables)
		node.lft = g_memdup2(node.lft, node.lft_size);
	node.mft = g_memdup2(node.mft, sizeof *node.mft * node.mft_size * node_mft_positions(&node));
	return node;
}

/* All but the nodes and their ports, in place of what the copy had. */
static void copy_rest(struct fabric *copy, const struct fabric *fabric)
{
	copy->local_port = fabric->local_port;
	copy->has_planes = fabric->has_planes;
	copy->clock = fabric->clock;
	vec_free(&copy->stamps);
	copy->stamps = fabric->stamps;
	vec_unshare(&copy->stamps);
	vendor_answers_unref(copy->vendor);
	copy->vendor = vendor_answers_ref(fabric->vendor);
	copy->managers.count = 0;
	vec_each(manager, &fabric->managers)
		vec_push(&copy->managers, *manager);
	idmap_clear(&copy->node_by_guid);
	idmap_clear(&copy->port_by_guid);
	copy->node_by_guid = idmap_copy(&fabric->node_by_guid);
	copy->port_by_guid = idmap_copy(&fabric->port_by_guid);
}

static struct fabric *duplicate(const struct fabric *fabric, bool frozen)
{
	struct fabric *copy = fabric_new();
	struct latest_tables latest = { 0 };

	if (frozen) {
		copy->port_tables = arena_new();
		copy->numbering = fabric->numbering;
	}
	vec_reserve(&copy->nodes, fabric->nodes.count);
	vec_reserve(&copy->ports, fabric->ports.count);
	vec_each(node, &fabric->nodes)
		vec_push(&copy->nodes, copy_node(copy, *node));
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		vec_push(&copy->ports, copy_port(copy, &latest, fabric, p));
	copy_rest(copy, fabric);
	return copy;
}

struct fabric *fabric_copy(const struct fabric *fabric)
{
	return duplicate(fabric, false);
}

static void share_lfts(struct fabric *fabric)
{
	vec_each(node, &fabric->nodes)
		if (node->lft && !node->lft_owner)
			node->lft_owner = g_bytes_new_take(node->lft, node->lft_size);
}

struct fabric *fabric_freeze(struct fabric *fabric)
{
	share_lfts(fabric);
	return duplicate(fabric, true);
}

struct fabric *fabric_refreeze(struct fabric *fabric, struct fabric *spare)
{
	struct latest_tables latest = { 0 };

	if (!spare || spare->numbering != fabric->numbering || spare->replaced_ports > fabric->ports.count / 4 ||
	    fabric_is_shared(spare)) {
		fabric_unref(spare);
		return fabric_freeze(fabric);
	}
	share_lfts(fabric);
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		const struct node *node = fabric_node(fabric, n);
		struct node *old = fabric_node(spare, n);
		bool is_touched = node_may_differ(spare, fabric, n);

		/* A switch may have come to share an equal table, and the earlier one is not to be kept for this. */
		if (!is_touched && (node->type != NODE_SWITCH || node->lft == old->lft))
			continue;
		node_drop_lft(old);
		g_free(old->mft);
		*old = copy_node(spare, *node);
		if (!is_touched)
			continue;
		fabric_each_port(p, node)
			*fabric_port(spare, p) = copy_port(spare, &latest, fabric, p);
		spare->replaced_ports += node->port_count;
	}
	copy_rest(spare, fabric);
	return spare;
}
