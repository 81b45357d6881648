#include "schema/fabric/routes.h"

#include "schema/base/parallel.h"

struct lid_map *lid_map_new(const struct fabric *fabric)
{
	struct lid_map *lids = g_new0(struct lid_map, 1);

	lids->owner = g_new(uint32_t, LID_UNICAST_MAX + 1);
	memset(lids->owner, 0xff, sizeof *lids->owner * (LID_UNICAST_MAX + 1));
	lids->base = g_new0(uint16_t, fabric->ports.count);
	lids->lmc = g_new0(uint8_t, fabric->ports.count);
	return lids;
}

bool lid_map_claim(struct lid_map *lids, uint32_t port, unsigned base, unsigned lmc)
{
	unsigned end = base + (1U << lmc);

	if (!base || base % (1U << lmc) || end - 1 > LID_UNICAST_MAX)
		return false;
	for (unsigned lid = base; lid < end; lid++)
		if (lids->owner[lid] != NONE)
			return false;
	for (unsigned lid = base; lid < end; lid++)
		lids->owner[lid] = port;
	lids->base[port] = (uint16_t)base;
	lids->lmc[port] = (uint8_t)lmc;
	lids->top = (uint16_t)MAX(lids->top, end - 1);
	return true;
}

struct keyed {
	uint64_t guid;
	uint32_t index;
};

static int by_guid(const void *a, const void *b)
{
	return COMPARE(((const struct keyed *)a)->guid, ((const struct keyed *)b)->guid);
}

/* False if a port with a LID did not get it. */
static bool claim_installed(struct lid_map *lids, const struct fabric *fabric, uint32_t port)
{
	unsigned base = port_get(fabric, port, PI_LID);

	return !base || lid_map_claim(lids, port, base, port_get(fabric, port, PI_LMC));
}

/* The order of the claims matters only where they clash. */
static struct lid_map *lid_map_by_guid(const struct fabric *fabric)
{
	struct lid_map *lids = lid_map_new(fabric);
	VEC(struct keyed) endports = { 0 };

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_endport(fabric, p))
			vec_push(&endports, (struct keyed){ fabric_port(fabric, p)->guid, p });
	vec_sort(&endports, by_guid);
	vec_each(endport, &endports)
		claim_installed(lids, fabric, endport->index);
	vec_free(&endports);
	return lids;
}

struct lid_map *lid_map_installed(const struct fabric *fabric)
{
	g_autoptr(lid_map_t) lids = lid_map_new(fabric);

	vec_each(node, &fabric->nodes) {
		uint32_t last = node->first_port + (node->type == NODE_SWITCH ? 0 : node->port_count);

		for (uint32_t port = node->first_port; port <= last; port++)
			if (port_is_endport(fabric, port) && !claim_installed(lids, fabric, port))
				return lid_map_by_guid(fabric);
	}
	return g_steal_pointer(&lids);
}

void lid_map_free(struct lid_map *lids)
{
	if (!lids)
		return;
	g_free(lids->owner);
	g_free(lids->base);
	g_free(lids->lmc);
	g_free(lids);
}

static void table_replace(const uint8_t **table, const uint8_t *with)
{
	table_unref(*table);
	*table = with;
}

static void clear_lanes_and_tree(struct routes *routes)
{
	routes->tree_port = memset(g_malloc(routes->switch_count + 1), LFT_NO_ROUTE, routes->switch_count);
	routes->lanes = (struct lanes){ .sl_count = 1, .vl_count = 1 };
}

/* The caller makes the tables. */
static struct routes *routes_without_tables(const struct fabric *fabric, unsigned top)
{
	struct routes *routes = g_new0(struct routes, 1);
	VEC(struct keyed) switches = { 0 };

	routes->node_count = (uint32_t)fabric->nodes.count;
	routes->row = g_new(uint32_t, fabric->nodes.count);
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		routes->row[n] = NONE;
		if (fabric_node(fabric, n)->type == NODE_SWITCH)
			vec_push(&switches, (struct keyed){ fabric_node(fabric, n)->guid, n });
	}
	vec_sort(&switches, by_guid);
	routes->switches = g_new(uint32_t, switches.count);
	routes->guids = g_new(uint64_t, switches.count);
	routes->tables = g_new0(const uint8_t *, switches.count);
	vec_each(entry, &switches) {
		routes->row[entry->index] = routes->switch_count;
		routes->guids[routes->switch_count] = entry->guid;
		routes->switches[routes->switch_count++] = entry->index;
	}
	vec_free(&switches);
	routes->top = (uint16_t)top;
	routes->stride = (top / LFT_BLOCK_SIZE + 1) * LFT_BLOCK_SIZE;
	clear_lanes_and_tree(routes);
	return routes;
}

struct routes *routes_new(const struct fabric *fabric, unsigned top)
{
	struct routes *routes = routes_without_tables(fabric, top);

	for (uint32_t row = 0; row < routes->switch_count; row++)
		routes->tables[row] = table_new(routes->stride);
	return routes;
}

struct reading {
	const struct fabric *fabric;
	struct routes *routes;
};

/* Forgets the table that was proposed for a row, unless it is what the switch forwards by. */
static void check_proposal(void *context, size_t row, unsigned worker G_GNUC_UNUSED)
{
	const struct reading *reading = context;
	struct routes *routes = reading->routes;
	const struct node *node = fabric_node(reading->fabric, routes->switches[row]);

	if (routes->tables[row] && !table_is_installed(routes->tables[row], node, routes->top, routes->stride))
		routes->tables[row] = NULL;
}

/* Gives each row the table of `like` if that is installed. Takes no references. */
static void borrow_tables(struct routes *routes, const struct fabric *fabric, const struct routes *like)
{
	size_t to_compare = 0;

	for (uint32_t row = 0, other = 0; row < routes->switch_count; row++) {
		while (other < like->switch_count && like->guids[other] < routes->guids[row])
			other++;
		if (other == like->switch_count)
			break;
		routes->tables[row] = like->tables[other];
		to_compare += like->tables[other] != fabric_node(fabric, routes->switches[row])->lft;
	}
	parallel_each(routes->switch_count, to_compare * routes->stride / 8, check_proposal,
		      &(struct reading){ fabric, routes });
}

struct routes *routes_installed_like(const struct fabric *fabric, unsigned top, const struct routes *like)
{
	struct routes *routes = routes_without_tables(fabric, top);
	const uint8_t *empty = table_new(routes->stride);

	if (like && like->stride == routes->stride)
		borrow_tables(routes, fabric, like);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);

		if (routes->tables[row])
			table_ref(routes->tables[row]);
		else if (table_none_installed(node, top))
			routes->tables[row] = table_ref(empty);
		else
			routes->tables[row] = table_read(node, top, routes->stride);
	}
	table_unref(empty);
	return routes;
}

struct routes *routes_installed(const struct fabric *fabric, unsigned top)
{
	return routes_installed_like(fabric, top, NULL);
}

void routes_lend_tables(const struct routes *routes, struct fabric *fabric)
{
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		uint32_t node = fabric_find_node(fabric, routes->guids[row]);

		if (node != NONE)
			table_lend(routes->tables[row], routes->stride, fabric_node(fabric, node));
	}
}

struct routes *routes_share(const struct routes *routes)
{
	struct routes *copy = g_memdup2(routes, sizeof *routes);

	copy->switches = g_memdup2(routes->switches, routes->switch_count * sizeof *routes->switches);
	copy->guids = g_memdup2(routes->guids, routes->switch_count * sizeof *routes->guids);
	copy->row = g_memdup2(routes->row, routes->node_count * sizeof *routes->row);
	copy->tables = g_new(const uint8_t *, routes->switch_count);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		copy->tables[row] = table_ref(routes->tables[row]);
	clear_lanes_and_tree(copy);
	return copy;
}

void routes_take_tables(struct routes *routes, const struct routes *from)
{
	for (uint32_t row = 0; row < routes->switch_count; row++)
		table_replace(&routes->tables[row], table_ref(from->tables[row]));
}

void routes_share_equal(struct routes *routes, const struct routes *with)
{
	for (uint32_t row = 0; row < routes->switch_count; row++)
		if (table_difference(routes->tables[row], with->tables[row], 0, routes->stride) == routes->stride)
			table_replace(&routes->tables[row], table_ref(with->tables[row]));
}

bool routes_are_shared(const struct routes *a, const struct routes *b)
{
	return a->switch_count == b->switch_count && a->stride == b->stride &&
	       !memcmp(a->tables, b->tables, a->switch_count * sizeof *a->tables);
}

void routes_free(struct routes *routes)
{
	if (!routes)
		return;
	for (uint32_t row = 0; routes->lanes.vl && row < routes->switch_count; row++)
		g_free(routes->lanes.vl[row]);
	g_free(routes->lanes.vl);
	g_free(routes->lanes.path_sl);
	path_sls_free(routes->lanes.sl_by_lids);
	g_free(routes->tree_port);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		table_unref(routes->tables[row]);
	g_free(routes->tables);
	g_free(routes->guids);
	g_free(routes->switches);
	g_free(routes->row);
	g_free(routes);
}

struct multicast_routes *multicast_routes_new(const struct fabric *fabric, const struct routes *routes, unsigned mlids)
{
	struct multicast_routes *multicast = g_new0(struct multicast_routes, 1);

	multicast->mlid_count = (mlids + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE * MFT_BLOCK_SIZE;
	multicast->switch_count = routes->switch_count;
	multicast->mft = g_new(uint16_t *, routes->switch_count);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		size_t positions = node_mft_positions(fabric_node(fabric, routes->switches[row]));

		multicast->mft[row] = g_new0(uint16_t, positions * multicast->mlid_count);
	}
	return multicast;
}

struct multicast_routes *multicast_routes_installed(const struct fabric *fabric, const struct routes *routes)
{
	unsigned mlids = 0;

	vec_each(node, &fabric->nodes)
		mlids = MAX(mlids, node->mft_size);
	struct multicast_routes *multicast = multicast_routes_new(fabric, routes, mlids);

	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);

		if (node->mft_size)
			memcpy(multicast->mft[row], node->mft,
			       sizeof *node->mft * node->mft_size * node_mft_positions(node));
	}
	return multicast;
}

void multicast_routes_free(struct multicast_routes *multicast)
{
	if (!multicast)
		return;
	for (uint32_t row = 0; row < multicast->switch_count; row++)
		g_free(multicast->mft[row]);
	g_free(multicast->mft);
	g_free(multicast);
}
