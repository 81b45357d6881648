#include "schema/fabric/routes.h"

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

struct lid_map *lid_map_installed(const struct fabric *fabric)
{
	struct lid_map *lids = lid_map_new(fabric);
	VEC(struct keyed) endports = { 0 };

	for (uint32_t p = 0; p < fabric->ports.count; p++)
		if (port_is_endport(fabric, p))
			vec_push(&endports, (struct keyed){ fabric_port(fabric, p)->guid, p });
	vec_sort(&endports, by_guid);
	vec_each(endport, &endports)
		lid_map_claim(lids, endport->index, port_get(fabric, endport->index, PI_LID),
			      port_get(fabric, endport->index, PI_LMC));
	vec_free(&endports);
	return lids;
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

struct routes *routes_new(const struct fabric *fabric, unsigned top)
{
	struct routes *routes = g_new0(struct routes, 1);
	VEC(struct keyed) switches = { 0 };

	routes->row = g_new(uint32_t, fabric->nodes.count);
	for (uint32_t n = 0; n < fabric->nodes.count; n++) {
		routes->row[n] = NONE;
		if (fabric_node(fabric, n)->type == NODE_SWITCH)
			vec_push(&switches, (struct keyed){ fabric_node(fabric, n)->guid, n });
	}
	vec_sort(&switches, by_guid);
	routes->switches = g_new(uint32_t, switches.count);
	vec_each(entry, &switches) {
		routes->row[entry->index] = routes->switch_count;
		routes->switches[routes->switch_count++] = entry->index;
	}
	vec_free(&switches);
	routes->top = (uint16_t)top;
	routes->stride = (top / LFT_BLOCK_SIZE + 1) * LFT_BLOCK_SIZE;
	size_t entries = (size_t)routes->switch_count * routes->stride;

	routes->lft = memset(g_malloc(entries + 1), LFT_NO_ROUTE, entries);
	routes->tree_port = memset(g_malloc(routes->switch_count + 1), LFT_NO_ROUTE, routes->switch_count);
	routes->lanes = (struct lanes){ .sl_count = 1, .vl_count = 1 };
	return routes;
}

struct routes *routes_installed(const struct fabric *fabric, unsigned top)
{
	struct routes *routes = routes_new(fabric, top);

	for (uint32_t row = 0; row < routes->switch_count; row++) {
		const struct node *node = fabric_node(fabric, routes->switches[row]);
		size_t entries = MIN(MIN(top, node_lft_top(node)) + 1, node->lft_size);

		if (entries > 1)
			memcpy(routes_table(routes, row) + 1, node->lft + 1, entries - 1);
	}
	return routes;
}

void routes_free(struct routes *routes)
{
	if (!routes)
		return;
	for (uint32_t row = 0; routes->lanes.vl && row < routes->switch_count; row++)
		g_free(routes->lanes.vl[row]);
	g_free(routes->lanes.vl);
	g_free(routes->lanes.path_sl);
	g_free(routes->tree_port);
	g_free(routes->lft);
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
