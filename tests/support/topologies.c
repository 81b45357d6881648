#include "tests/support/topologies.h"

#include "schema/fabric/devices.h"
#include "schema/fabric/path.h"

/* An odd multiplier permutes the indexes, so GUID order says nothing of the layout. */
static uint64_t next_guid(const struct fabric *fabric, uint64_t vendor)
{
	return vendor << 40 | (uint64_t)((uint32_t)(fabric->nodes.count + 1) * 2654435761U) << 4;
}

uint32_t topology_add_switch(struct fabric *fabric, const char *description, unsigned ports)
{
	return device_add(fabric, next_guid(fabric, 0xfc6a1c), NODE_SWITCH, ports, description);
}

uint32_t topology_add_host(struct fabric *fabric, const char *description)
{
	uint32_t node = device_add(fabric, next_guid(fabric, 0xa088c2), NODE_ADAPTER, 1, description);

	device_give_port_guid(fabric, fabric_node(fabric, node)->first_port + 1);
	return node;
}

static uint32_t free_port(const struct fabric *fabric, uint32_t node, uint32_t taken)
{
	fabric_each_port(p, fabric_node(fabric, node))
		if (fabric_port(fabric, p)->number && fabric_port(fabric, p)->peer == NONE && p != taken)
			return p;
	g_error("%s has no free port", fabric_node(fabric, node)->description);
}

uint32_t topology_cable(struct fabric *fabric, uint32_t a, uint32_t b)
{
	uint32_t here = free_port(fabric, a, NONE);

	device_cable(fabric, here, free_port(fabric, b, here), (struct link_rate){ 4, SPEED_EDR });
	return here;
}

void topology_finish(struct fabric *fabric)
{
	vec_each(node, &fabric->nodes) {
		if (node->type == NODE_SWITCH)
			node->known |= KNOWN_LFT | KNOWN_MFT;
		else if (fabric->local_port == NONE)
			fabric->local_port = node->first_port + 1;
	}
	if (fabric->local_port == NONE && fabric->nodes.count)
		fabric->local_port = 0;
	for (uint32_t p = 0; p < fabric->ports.count; p++)
		device_fill_tables(fabric, p, KNOWN_PKEYS | KNOWN_SL2VL | KNOWN_VLARB);
	fabric_find_paths(fabric);
}

struct builder {
	struct fabric *fabric;
	unsigned hosts;
};

/* Its hosts take the lowest ports. */
G_GNUC_PRINTF(4, 5)
static uint32_t build_switch(struct builder *builder, unsigned hosts, unsigned other_ports, const char *format, ...)
{
	char name[SMP_DATA_SIZE];
	va_list args;

	va_start(args, format);
	g_vsnprintf(name, sizeof name, format, args);
	va_end(args);
	uint32_t node = topology_add_switch(builder->fabric, name, MAX(hosts + other_ports, 1));

	while (hosts--) {
		g_snprintf(name, sizeof name, "node%04u mlx5_0", ++builder->hosts);
		topology_cable(builder->fabric, node, topology_add_host(builder->fabric, name));
	}
	return node;
}

static struct fabric *built(struct builder *builder)
{
	topology_finish(builder->fabric);
	return builder->fabric;
}

static void mesh(struct fabric *fabric, const uint32_t *lower, unsigned lower_count, const uint32_t *upper,
		 unsigned upper_count)
{
	for (unsigned i = 0; i < lower_count; i++)
		for (unsigned j = 0; j < upper_count; j++)
			topology_cable(fabric, lower[i], upper[j]);
}

struct fabric *topology_two_level(unsigned leaves, unsigned spines, unsigned hosts_per_leaf)
{
	struct builder builder = { .fabric = fabric_new() };
	g_autofree uint32_t *leaf = g_new0(uint32_t, leaves);
	g_autofree uint32_t *spine = g_new0(uint32_t, spines);

	for (unsigned i = 0; i < leaves; i++)
		leaf[i] = build_switch(&builder, hosts_per_leaf, spines, "leaf%02u", i + 1);
	for (unsigned i = 0; i < spines; i++)
		spine[i] = build_switch(&builder, 0, leaves, "spine%02u", i + 1);
	mesh(builder.fabric, leaf, leaves, spine, spines);
	return built(&builder);
}

struct fabric *topology_three_level(unsigned pods, unsigned k)
{
	struct builder builder = { .fabric = fabric_new() };
	unsigned cables = k; /* from a spine to each core of its group: as many as a core of 2k ports can take */

	while (cables > 1 && (k % cables || cables * pods > 2 * k))
		cables--;
	unsigned group = k / cables;
	g_autofree uint32_t *core = g_new0(uint32_t, k * group);
	g_autofree uint32_t *leaf = g_new0(uint32_t, k);
	g_autofree uint32_t *spine = g_new0(uint32_t, k);

	for (unsigned i = 0; i < k * group; i++)
		core[i] = build_switch(&builder, 0, cables * pods, "core%02u-%02u", i / group + 1, i % group + 1);
	for (unsigned pod = 1; pod <= pods; pod++) {
		for (unsigned i = 0; i < k; i++)
			leaf[i] = build_switch(&builder, k, k, "leaf%02u-%02u", pod, i + 1);
		for (unsigned i = 0; i < k; i++)
			spine[i] = build_switch(&builder, 0, 2 * k, "spine%02u-%02u", pod, i + 1);
		mesh(builder.fabric, leaf, k, spine, k);
		for (unsigned i = 0; i < k * cables; i++)
			mesh(builder.fabric, &spine[i / cables], 1, &core[i / cables * group], group);
	}
	return built(&builder);
}

struct fabric *topology_torus(unsigned x, unsigned y, unsigned z, unsigned hosts_per_switch)
{
	struct builder builder = { .fabric = fabric_new() };
	const unsigned size[] = { x, y, z };
	const unsigned step[] = { y * z, z, 1 };
	unsigned count = x * y * z;
	unsigned ports = MIN(x - 1, 2) + MIN(y - 1, 2) + MIN(z - 1, 2);
	g_autofree uint32_t *grid = g_new0(uint32_t, count);

	for (unsigned i = 0; i < count; i++)
		grid[i] = build_switch(&builder, hosts_per_switch, ports, "sw%u-%u-%u", i / step[0], i / z % y, i % z);
	for (unsigned axis = 0; axis < G_N_ELEMENTS(size); axis++) {
		for (unsigned i = 0; i < count; i++) {
			unsigned at = i / step[axis] % size[axis];

			if (at + 1 < size[axis])
				topology_cable(builder.fabric, grid[i], grid[i + step[axis]]);
			else if (size[axis] > 2)
				topology_cable(builder.fabric, grid[i], grid[i - at * step[axis]]);
		}
	}
	return built(&builder);
}

struct fabric *topology_dragonfly(unsigned switches_per_group, unsigned global_links, unsigned hosts_per_switch)
{
	struct builder builder = { .fabric = fabric_new() };
	unsigned size = switches_per_group;
	unsigned groups = size * global_links + 1;
	g_autofree uint32_t *member = g_new0(uint32_t, groups * size);

	for (unsigned i = 0; i < groups * size; i++) {
		member[i] = build_switch(&builder, hosts_per_switch, size - 1 + global_links, "g%02u-sw%02u", i / size,
					 i % size);
		mesh(builder.fabric, &member[i - i % size], i % size, &member[i], 1);
	}
	for (unsigned a = 0; global_links && a < groups; a++)
		for (unsigned b = a + 1; b < groups; b++)
			topology_cable(builder.fabric, member[a * size + (b - 1) / global_links],
				       member[b * size + a / global_links]);
	return built(&builder);
}

/* Rings through every switch, the first in order and the rest shuffled. An odd degree leaves a port free. */
struct fabric *topology_random(GRand *rand, unsigned switches, unsigned degree, unsigned hosts_per_switch)
{
	struct builder builder = { .fabric = fabric_new() };
	g_autofree uint32_t *ring = g_new0(uint32_t, switches);

	degree = MAX(degree, 2);
	for (unsigned i = 0; i < switches; i++)
		ring[i] = build_switch(&builder, hosts_per_switch, degree, "sw%03u", i);
	for (unsigned round = 0; switches > 1 && round < degree / 2; round++) {
		for (unsigned i = 0; i < switches; i++)
			topology_cable(builder.fabric, ring[i], ring[(i + 1) % switches]);
		for (unsigned i = switches; i > 1; i--) {
			int other = g_rand_int_range(rand, 0, (int)i);
			uint32_t moved = ring[other];

			ring[other] = ring[i - 1];
			ring[i - 1] = moved;
		}
	}
	return built(&builder);
}

uint32_t topology_node(const struct fabric *fabric, const char *description)
{
	for (uint32_t n = 0; n < fabric->nodes.count; n++)
		if (!strcmp(fabric_node(fabric, n)->description, description))
			return n;
	g_error("no node is called %s", description);
}

uint32_t topology_port(const struct fabric *fabric, const char *description, unsigned number)
{
	const struct node *node = fabric_node(fabric, topology_node(fabric, description));

	g_assert(number <= node->port_count);
	return node->first_port + number;
}

uint32_t topology_random_isl(const struct fabric *fabric, GRand *rand)
{
	for (;;) {
		uint32_t port = (uint32_t)g_rand_int_range(rand, 0, (gint32)fabric->ports.count);

		if (port_is_isl(fabric, port))
			return port;
	}
}
