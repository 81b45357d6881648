#include "schema/fabric/routes.h"

#include "schema/base/parallel.h"

/* Entries to compare at once, since tables mostly agree. */
enum { LONG_STEP = 16 * LFT_BLOCK_SIZE };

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

/* Lies before the entries of a table. Those start on a cache line, so that each block fills just one. */
struct table_header {
	void *allocation;
	gatomicrefcount references;
};

static struct table_header *header_of(uint8_t *table)
{
	return (struct table_header *)(void *)table - 1;
}

/* Its entries are undefined. */
static uint8_t *table_new(uint32_t stride)
{
	uint8_t *allocation = g_malloc(sizeof(struct table_header) + LFT_BLOCK_SIZE + stride);
	uint8_t *table = allocation + sizeof(struct table_header);

	table += -(uintptr_t)table % LFT_BLOCK_SIZE;
	header_of(table)->allocation = allocation;
	g_atomic_ref_count_init(&header_of(table)->references);
	return table;
}

static uint8_t *table_ref(uint8_t *table)
{
	g_atomic_ref_count_inc(&header_of(table)->references);
	return table;
}

static void table_unref(uint8_t *table)
{
	if (g_atomic_ref_count_dec(&header_of(table)->references))
		g_free(header_of(table)->allocation);
}

static void table_replace(uint8_t **table, uint8_t *with)
{
	table_unref(*table);
	*table = with;
}

static bool blocks_differ(const uint8_t *a, const uint8_t *b)
{
	uint64_t x[LFT_BLOCK_SIZE / 8], y[LFT_BLOCK_SIZE / 8], any = 0;

	memcpy(x, a, sizeof x);
	memcpy(y, b, sizeof y);
	for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
		any |= x[i] ^ y[i];
	return any;
}

unsigned table_difference(const uint8_t *a, const uint8_t *b, unsigned lid, unsigned stride)
{
	while (a != b && lid < stride) {
		if (lid % LONG_STEP == 0 && lid + LONG_STEP <= stride && !memcmp(a + lid, b + lid, LONG_STEP))
			lid += LONG_STEP;
		else if (lid % LFT_BLOCK_SIZE == 0 && !blocks_differ(a + lid, b + lid))
			lid += LFT_BLOCK_SIZE;
		else if (a[lid] == b[lid])
			lid++;
		else
			return lid;
	}
	return stride;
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
	routes->tables = g_new0(uint8_t *, switches.count);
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
		routes->tables[row] = memset(table_new(routes->stride), LFT_NO_ROUTE, routes->stride);
	return routes;
}

struct reading {
	const struct fabric *fabric;
	struct routes *routes;
	uint8_t *empty; /* a table with no route */
};

/* The entries that a switch has in effect are those from 1 to just below this. */
static size_t end_in_effect(const struct reading *reading, size_t row)
{
	const struct node *node = fabric_node(reading->fabric, reading->routes->switches[row]);

	return MAX(MIN(MIN(reading->routes->top, node_lft_top(node)) + 1, node->lft_size), 1);
}

static const uint8_t *entries_held(const struct reading *reading, size_t row)
{
	const uint8_t *lft = fabric_node(reading->fabric, reading->routes->switches[row])->lft;

	return lft ? lft : reading->empty;
}

/* Forgets the table that was proposed for a row, unless it is what the switch forwards by. */
static void check_proposal(void *context, size_t row, unsigned worker G_GNUC_UNUSED)
{
	const struct reading *reading = context;
	uint8_t **table = &reading->routes->tables[row];
	size_t end = end_in_effect(reading, row);

	if (*table && (**table != LFT_NO_ROUTE || memcmp(*table + 1, entries_held(reading, row) + 1, end - 1) != 0 ||
		       memcmp(*table + end, reading->empty, reading->routes->stride - end) != 0))
		*table = NULL;
}

static uint8_t *read_table(const struct reading *reading, uint32_t row)
{
	size_t end = end_in_effect(reading, row);

	if (!memcmp(entries_held(reading, row) + 1, reading->empty, end - 1))
		return table_ref(reading->empty);
	uint8_t *table = memcpy(table_new(reading->routes->stride), entries_held(reading, row), end);

	table[0] = LFT_NO_ROUTE;
	memset(table + end, LFT_NO_ROUTE, reading->routes->stride - end);
	return table;
}

struct routes *routes_installed_like(const struct fabric *fabric, unsigned top, const struct routes *like)
{
	struct routes *routes = routes_without_tables(fabric, top);
	struct reading reading = { fabric, routes, memset(table_new(routes->stride), LFT_NO_ROUTE, routes->stride) };

	if (like && like->stride == routes->stride) {
		for (uint32_t row = 0, other = 0; row < routes->switch_count; row++) {
			while (other < like->switch_count && like->guids[other] < routes->guids[row])
				other++;
			routes->tables[row] = other < like->switch_count ? like->tables[other] : NULL;
		}
		parallel_each(routes->switch_count, (size_t)routes->switch_count * routes->stride / 8, check_proposal,
			      &reading);
	}
	for (uint32_t row = 0; row < routes->switch_count; row++)
		routes->tables[row] = routes->tables[row] ? table_ref(routes->tables[row]) : read_table(&reading, row);
	table_unref(reading.empty);
	return routes;
}

struct routes *routes_installed(const struct fabric *fabric, unsigned top)
{
	struct routes *routes = routes_installed_like(fabric, top, NULL);

	for (uint32_t row = 0; row < routes->switch_count; row++)
		routes_edit(routes, row);
	return routes;
}

struct routes *routes_share(const struct routes *routes)
{
	struct routes *copy = g_memdup2(routes, sizeof *routes);

	copy->switches = g_memdup2(routes->switches, routes->switch_count * sizeof *routes->switches);
	copy->guids = g_memdup2(routes->guids, routes->switch_count * sizeof *routes->guids);
	copy->row = g_memdup2(routes->row, routes->node_count * sizeof *routes->row);
	copy->tables = g_new(uint8_t *, routes->switch_count);
	for (uint32_t row = 0; row < routes->switch_count; row++)
		copy->tables[row] = table_ref(routes->tables[row]);
	clear_lanes_and_tree(copy);
	return copy;
}

uint8_t *routes_edit(struct routes *routes, uint32_t row)
{
	uint8_t **table = &routes->tables[row];

	if (!g_atomic_ref_count_compare(&header_of(*table)->references, 1))
		table_replace(table, memcpy(table_new(routes->stride), *table, routes->stride));
	return *table;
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

void routes_free(struct routes *routes)
{
	if (!routes)
		return;
	for (uint32_t row = 0; routes->lanes.vl && row < routes->switch_count; row++)
		g_free(routes->lanes.vl[row]);
	g_free(routes->lanes.vl);
	g_free(routes->lanes.path_sl);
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
