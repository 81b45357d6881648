#include "schema/fabric/fabric.h"

#include <stdatomic.h>

#include "schema/base/arena.h"
#include "schema/base/text.h"
#include "schema/fabric/planes.h"
#include "schema/fabric/vendor.h"

enum { LFT_GROWTH = 4096 };

static unsigned round_up(unsigned count, unsigned block)
{
	return (count + block - 1) / block * block;
}

/* GLib's boxes do not tell their counts. */
struct counted_fabric {
	struct fabric fabric; /* first, so that one converts to the other */
	atomic_uint references;
};

static atomic_uint *references_of(const struct fabric *fabric)
{
	return &((struct counted_fabric *)fabric)->references;
}

bool fabric_is_shared(const struct fabric *fabric)
{
	return atomic_load(references_of(fabric)) > 1;
}

static void renumber(struct fabric *fabric)
{
	static atomic_uint_fast64_t latest;

	fabric->numbering = ++latest;
}

struct fabric *fabric_new(void)
{
	struct fabric *fabric = g_malloc0(sizeof(struct counted_fabric));

	atomic_init(references_of(fabric), 1);
	renumber(fabric);
	fabric->local_port = NONE;
	return fabric;
}

static void free_tables(struct fabric *fabric, struct node *node)
{
	node_drop_lft(node);
	g_free(node->mft);
	if (fabric->port_tables)
		return;
	fabric_each_port(p, node) {
		g_free(fabric_port(fabric, p)->pkeys);
		g_free(fabric_port(fabric, p)->sl2vl);
		g_free(fabric_port(fabric, p)->vlarb);
	}
}

static void fabric_free(struct fabric *fabric)
{
	vec_each(node, &fabric->nodes)
		free_tables(fabric, node);
	arena_free(fabric->port_tables);
	vendor_answers_unref(fabric->vendor);
	vec_free(&fabric->nodes);
	vec_free(&fabric->ports);
	vec_free(&fabric->managers);
	vec_free(&fabric->stamps);
	idmap_clear(&fabric->node_by_guid);
	idmap_clear(&fabric->port_by_guid);
	g_free(fabric);
}

struct fabric *fabric_ref(struct fabric *fabric)
{
	atomic_fetch_add(references_of(fabric), 1);
	return fabric;
}

void fabric_unref(struct fabric *fabric)
{
	if (fabric && atomic_fetch_sub(references_of(fabric), 1) == 1)
		fabric_free(fabric);
}

void fabric_touch_link(struct fabric *fabric, uint32_t port)
{
	fabric_touch(fabric, fabric_port(fabric, port)->node);
	if (fabric_port(fabric, port)->peer != NONE)
		fabric_touch(fabric, fabric_port(fabric, fabric_port(fabric, port)->peer)->node);
}

void fabric_touch_all(struct fabric *fabric)
{
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		fabric_touch(fabric, n);
}

static void index_first(struct idmap *map, uint64_t guid, uint32_t index)
{
	if (guid && idmap_get(map, guid) == NONE)
		idmap_put(map, guid, index);
}

static void rebuild_indexes(struct fabric *fabric)
{
	idmap_clear(&fabric->node_by_guid);
	idmap_clear(&fabric->port_by_guid);
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		index_first(&fabric->node_by_guid, fabric_node(fabric, n)->guid, n);
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		index_first(&fabric->port_by_guid, fabric_port(fabric, p)->guid, p);
}

uint32_t fabric_add_node(struct fabric *fabric, uint64_t guid, enum node_type type, unsigned port_count)
{
	uint32_t index = (uint32_t)fabric->nodes.count;
	struct node node = { .guid = guid,
			     .type = type,
			     .port_count = (uint8_t)port_count,
			     .first_port = (uint32_t)fabric->ports.count,
			     .via = NONE };

	g_assert(port_count <= MAX_PORT_NUMBER);
	field_set(node.info, NI_NODE_GUID, guid);
	field_set(node.info, NI_TYPE, type);
	field_set(node.info, NI_PORT_COUNT, port_count);
	vec_push(&fabric->nodes, node);
	for (unsigned number = 0; number <= port_count; number++)
		vec_push(&fabric->ports, (struct port){ .node = index,
							.peer = NONE,
							.number = (uint8_t)number,
							.on_switch = type == NODE_SWITCH });
	index_first(&fabric->node_by_guid, guid, index);
	renumber(fabric);
	vec_push(&fabric->stamps, ++fabric->clock);
	return index;
}

void fabric_set_port_guid(struct fabric *fabric, uint32_t port, uint64_t guid)
{
	uint64_t previous = fabric_port(fabric, port)->guid;

	if (previous && fabric_find_port(fabric, previous) == port)
		idmap_put(&fabric->port_by_guid, previous, NONE);
	fabric_port(fabric, port)->guid = guid;
	index_first(&fabric->port_by_guid, guid, port);
	if (!guid || port_on_switch(fabric, port))
		return;
	fabric_each_port(p, port_node(fabric, port))
		fabric->has_planes |= p != port && fabric_port(fabric, p)->guid == guid;
}

static unsigned plane_rank(const struct fabric *fabric, uint32_t port)
{
	if (port == fabric->local_port)
		return 3;
	return fabric_port(fabric, port)->peer == NONE ? 0 : 1 + plane_is_running(fabric, port);
}

uint32_t port_leading_plane(const struct fabric *fabric, uint32_t port)
{
	uint32_t leader = NONE;

	if (port_on_switch(fabric, port))
		return port;
	fabric_each_port(p, port_node(fabric, port))
		if (fabric_port(fabric, p)->guid == fabric_port(fabric, port)->guid &&
		    (leader == NONE || plane_rank(fabric, p) > plane_rank(fabric, leader)))
			leader = p;
	return leader;
}

void node_set_description(struct node *node, const char *text, size_t size)
{
	memset(node->description, 0, sizeof node->description);
	memcpy(node->description, text, strnlen(text, MIN(size, SMP_DATA_SIZE)));
	text_make_inert(g_strstrip(node->description));
	size_t length = strlen(node->description);

	memset(node->description + length, 0, sizeof node->description - length);
	node->says_aggregation = strstr(node->description, "Aggregation Node");
}

void fabric_link(struct fabric *fabric, uint32_t a, uint32_t b)
{
	fabric_unlink(fabric, a);
	fabric_unlink(fabric, b);
	fabric_port(fabric, a)->peer = b;
	fabric_port(fabric, b)->peer = a;
	fabric_touch_link(fabric, a);
}

void fabric_unlink(struct fabric *fabric, uint32_t port)
{
	uint32_t peer = fabric_port(fabric, port)->peer;

	fabric_touch_link(fabric, port);
	if (peer != NONE)
		fabric_port(fabric, peer)->peer = fabric_port(fabric, port)->peer = NONE;
}

static uint32_t renumbered(const uint32_t *new_index, uint32_t port)
{
	return port == NONE ? NONE : new_index[port];
}

void fabric_remove_nodes(struct fabric *fabric, const bool *doomed)
{
	g_autofree uint32_t *new_index = g_new(uint32_t, fabric->ports.count);
	uint32_t nodes = 0;
	uint32_t ports = 0;

	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		struct node node = *fabric_node(fabric, n);

		if (doomed[n])
			free_tables(fabric, &node);
		fabric_each_port(p, &node) {
			new_index[p] = doomed[n] ? NONE : ports++;
			if (doomed[n])
				continue;
			*fabric_port(fabric, new_index[p]) = *fabric_port(fabric, p);
			fabric_port(fabric, new_index[p])->node = nodes;
		}
		node.first_port = new_index[node.first_port];
		if (!doomed[n])
			*fabric_node(fabric, nodes++) = node;
	}
	fabric->nodes.count = fabric->stamps.count = nodes;
	fabric->ports.count = ports;
	vec_each(node, &fabric->nodes)
		node->via = renumbered(new_index, node->via);
	vec_each(port, &fabric->ports)
		port->peer = renumbered(new_index, port->peer);
	fabric->local_port = renumbered(new_index, fabric->local_port);
	rebuild_indexes(fabric);
	renumber(fabric);
	fabric_touch_all(fabric);
}

unsigned port_pkey_capacity(const struct fabric *fabric, uint32_t port)
{
	const struct node *node = port_node(fabric, port);

	if (node->type == NODE_SWITCH && fabric_port(fabric, port)->number)
		return field_get(node->switch_info, SI_ENFORCEMENT_CAP);
	return field_get(node->info, NI_PARTITION_CAP);
}

unsigned port_sl2vl_count(const struct fabric *fabric, uint32_t port)
{
	return port_on_switch(fabric, port) ? port_node(fabric, port)->port_count + 1U : 1;
}

/* Resizes a table, filling what is new with `fill`. */
static void *resized(void *table, size_t old_size, size_t size, int fill)
{
	uint8_t *bytes = g_realloc(table, size);

	if (size > old_size)
		memset(bytes + old_size, fill, size - old_size);
	return bytes;
}

void port_reserve_pkeys(struct fabric *fabric, uint32_t port)
{
	struct port *holder = fabric_port(fabric, port);
	unsigned capacity = port_pkey_capacity(fabric, port);

	holder->pkeys = resized(holder->pkeys, sizeof *holder->pkeys * MIN(holder->pkey_count, capacity),
				sizeof *holder->pkeys * round_up(capacity, PKEY_BLOCK_SIZE), 0);
	holder->pkey_count = (uint16_t)capacity;
}

void port_reserve_sl2vl(struct fabric *fabric, uint32_t port)
{
	if (!fabric_port(fabric, port)->sl2vl)
		fabric_port(fabric, port)->sl2vl = g_malloc0_n(port_sl2vl_count(fabric, port), SL2VL_SIZE);
}

void port_reserve_vlarb(struct fabric *fabric, uint32_t port)
{
	if (!fabric_port(fabric, port)->vlarb)
		fabric_port(fabric, port)->vlarb = g_malloc0_n(VLARB_BLOCKS, SMP_DATA_SIZE);
}

void node_drop_lft(struct node *node)
{
	if (node->lft_owner)
		g_bytes_unref(g_steal_pointer(&node->lft_owner));
	else
		g_free(node->lft);
	node->lft = NULL;
	node->lft_size = 0;
}

void node_reserve_lft(struct node *node, unsigned entries)
{
	gsize size = 0;

	if (node->lft_owner)
		node->lft = g_bytes_unref_to_data(g_steal_pointer(&node->lft_owner), &size);
	entries = round_up(entries, LFT_BLOCK_SIZE);
	if (entries <= node->lft_size)
		return;
	/* A cold table grows a block at a time; whole pages spare it most of the copying. */
	node->lft = g_realloc(node->lft, round_up(entries, LFT_GROWTH));
	memset(node->lft + node->lft_size, LFT_NO_ROUTE, entries - node->lft_size);
	node->lft_size = entries;
}

void node_reserve_mft(struct node *node, unsigned mlids)
{
	size_t row = sizeof *node->mft * node_mft_positions(node);

	mlids = round_up(mlids, MFT_BLOCK_SIZE);
	if (mlids <= node->mft_size)
		return;
	node->mft = resized(node->mft, row * node->mft_size, row * mlids, 0);
	node->mft_size = mlids;
}

/* A host can choose its description but not its cable, so the node must also sit on its switch's last port. */
bool node_is_aggregation(const struct fabric *fabric, uint32_t node)
{
	const struct node *candidate = fabric_node(fabric, node);

	if (!candidate->says_aggregation || candidate->type != NODE_ADAPTER || candidate->port_count != 1)
		return false;
	uint32_t peer = fabric_port(fabric, candidate->first_port + 1)->peer;

	if (peer == NONE || !port_on_switch(fabric, peer))
		return false;
	unsigned last = port_node(fabric, peer)->port_count;

	/* The internal port comes on top of an even number of external ones. */
	return fabric_port(fabric, peer)->number == last && last % 2;
}

unsigned node_count_endports(const struct fabric *fabric, uint32_t node)
{
	unsigned count = 0;

	fabric_each_port(p, fabric_node(fabric, node))
		count += port_is_endport(fabric, p);
	return count;
}

bool node_is_live(const struct fabric *fabric, uint32_t node)
{
	fabric_each_port(p, fabric_node(fabric, node))
		if (fabric_port(fabric, p)->number && port_get(fabric, p, PI_STATE) == PORT_ACTIVE)
			return true;
	return false;
}

bool port_can_enforce(const struct fabric *fabric, uint32_t port)
{
	return port_endport(fabric, port) != port && fabric_port(fabric, port)->pkeys;
}

uint16_t fabric_default_pkey_index(const struct fabric *fabric)
{
	const struct port *local = fabric_port(fabric, fabric->local_port);
	uint16_t index = 0;

	for (uint16_t i = 0; local->pkeys && i < local->pkey_count; i++) {
		if (local->pkeys[i] == (PKEY_DEFAULT | PKEY_FULL))
			return i;
		if (local->pkeys[i] == PKEY_DEFAULT)
			index = i;
	}
	return index;
}

bool port_has_agents(const struct fabric *fabric, uint32_t port)
{
	unsigned lid = port_get(fabric, port, PI_LID);

	if (!port_is_endport(fabric, port) || !lid || lid > LID_UNICAST_MAX)
		return false;
	if (port_on_switch(fabric, port))
		return node_is_live(fabric, fabric_port(fabric, port)->node);
	return port_get(fabric, port, PI_STATE) == PORT_ACTIVE;
}
