#include "tests/unit/verify/rig.h"

#include "schema/fabric/devices.h"
#include "schema/spec/defaults.h"

enum { FAR = 1000 };

struct rig *rig_new(struct fabric *fabric, unsigned lmc, GRand *rand)
{
	struct rig *rig = g_new0(struct rig, 1);
	g_autoptr(memory_t) memory = memory_new();
	g_auto(findings_t) ignored = { 0 };
	unsigned lid = 1;

	rig->arena = arena_new();
	rig->fabric = arena_adopt(rig->arena, fabric, (GDestroyNotify)fabric_unref);
	struct spec *spec = arena_adopt(rig->arena, spec_new(), (GDestroyNotify)spec_unref);

	rig->identity = identity_resolve(rig->arena, spec, fabric, memory, 20260101, &ignored);
	rig->scope = (struct scope){ spec, fabric, rig->identity };
	rig->lids = arena_adopt(rig->arena, lid_map_new(fabric), (GDestroyNotify)lid_map_free);
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (!port_is_endport(fabric, port))
			continue;
		lid += rand ? g_rand_int_range(rand, 0, 6) : 0;
		while (!lid_map_claim(rig->lids, port, lid, port_on_switch(fabric, port) ? 0 : lmc))
			lid++;
	}
	return rig;
}

void rig_free(struct rig *rig)
{
	findings_clear(&rig->findings);
	proof_free(rig->proof);
	arena_free(rig->arena);
	g_free(rig);
}

struct fabric *ring_of(unsigned switches, unsigned hosts_each)
{
	struct fabric *fabric = fabric_new();
	char name[32];

	for (unsigned i = 0; i < switches; i++) {
		g_snprintf(name, sizeof name, "sw%u", i);
		topology_add_switch(fabric, name, hosts_each + 2);
	}
	for (unsigned i = 0; i < switches * hosts_each; i++) {
		g_snprintf(name, sizeof name, "host%u", i);
		topology_cable(fabric, i / hosts_each, topology_add_host(fabric, name));
	}
	for (unsigned i = 0; i < switches; i++)
		device_cable(fabric, fabric_node(fabric, i)->first_port + hosts_each + 1,
			     fabric_node(fabric, (i + 1) % switches)->first_port + hosts_each + 2,
			     (struct link_rate){ 0 });
	topology_finish(fabric);
	return fabric;
}

void rig_set_link(struct rig *rig, uint32_t port, enum port_state state)
{
	field_set(fabric_port(rig->fabric, port)->info, PI_STATE, state);
	field_set(fabric_port(rig->fabric, fabric_port(rig->fabric, port)->peer)->info, PI_STATE, state);
}

void rig_set_use(struct rig *rig, uint32_t port, enum port_use use)
{
	rig->identity->use[port] = rig->identity->use[fabric_port(rig->fabric, port)->peer] = use;
}

void rig_activate(struct rig *rig)
{
	for (uint32_t port = 0; port < rig->fabric->ports.count; port++)
		if (fabric_port(rig->fabric, port)->peer != NONE)
			rig_set_link(rig, port, PORT_ACTIVE);
}

void rig_install(struct rig *rig, const struct routes *routes)
{
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		struct node *node = fabric_node(rig->fabric, routes->switches[row]);

		node_reserve_lft(node, routes->stride);
		memcpy(node->lft, routes_table(routes, row), routes->stride);
		field_set(node->switch_info, SI_LINEAR_TOP, routes->top);
	}
}

struct routes *rig_empty_routes(struct rig *rig)
{
	return arena_adopt(rig->arena, routes_new(rig->fabric, rig->lids->top), (GDestroyNotify)routes_free);
}

struct routes *rig_copy_routes(struct rig *rig, const struct routes *routes)
{
	struct routes *copy = rig_empty_routes(rig);

	for (uint32_t row = 0; row < routes->switch_count; row++)
		memcpy(routes_edit(copy, row), routes_table(routes, row), routes->stride);
	return copy;
}

static const struct node *switch_at(const struct rig *rig, const struct routes *routes, uint32_t row)
{
	return fabric_node(rig->fabric, routes->switches[row]);
}

/* The row beyond a port, or NONE. */
static uint32_t neighbour(const struct rig *rig, const struct routes *routes, uint32_t port)
{
	uint32_t peer = fabric_port(rig->fabric, port)->peer;

	if (peer == NONE || rig->identity->use[port] >= USE_ISOLATED)
		return NONE;
	return routes->row[fabric_port(rig->fabric, peer)->node];
}

/* The switch port that delivers a LID, or NONE. */
static uint32_t delivering_port(const struct rig *rig, unsigned lid)
{
	uint32_t port = rig->lids->owner[lid];

	return port == NONE || port_on_switch(rig->fabric, port) ? port : fabric_port(rig->fabric, port)->peer;
}

struct ranking {
	uint32_t *rows, *rank, count;
};

static struct ranking rank_from(struct rig *rig, struct routes *routes, uint32_t root)
{
	struct ranking ranking = { arena_array(rig->arena, uint32_t, routes->switch_count),
				   arena_array(rig->arena, uint32_t, routes->switch_count), 1 };

	ranking.rows[0] = root;
	routes->tree_port[root] = 0;
	for (uint32_t i = 0; i < ranking.count; i++)
		fabric_each_port(port, switch_at(rig, routes, ranking.rows[i])) {
			uint32_t far = neighbour(rig, routes, port);

			if (far == NONE || routes->tree_port[far] != LFT_NO_ROUTE)
				continue;
			routes->tree_port[far] = fabric_port(rig->fabric, fabric_port(rig->fabric, port)->peer)->number;
			ranking.rank[far] = ranking.count;
			ranking.rows[ranking.count++] = far;
		}
	return ranking;
}

/* Gives a switch that has none its best entry among those that lead up, or down. */
static void choose_entry(const struct rig *rig, struct routes *routes, const struct ranking *ranking, uint32_t row,
			 unsigned lid, bool up, uint32_t seed, uint32_t *distance)
{
	uint64_t best = UINT64_MAX;

	if (distance[row] < FAR)
		return;
	fabric_each_port(port, switch_at(rig, routes, row)) {
		uint32_t far = neighbour(rig, routes, port);

		if (far == NONE || far == row || distance[far] >= FAR ||
		    (ranking->rank[far] < ranking->rank[row]) != up)
			continue;
		uint32_t luck = (port * 40503U + lid * 2654435761U + seed) * 2246822519U;
		uint64_t cost = (uint64_t)distance[far] << 32 | (luck ^ luck >> 15) * 3266489917U;

		if (cost < best) {
			best = cost;
			distance[row] = distance[far] + 1;
			routes_edit(routes, row)[lid] = fabric_port(rig->fabric, port)->number;
		}
	}
}

struct routes *rig_up_down(struct rig *rig, uint32_t root, uint32_t seed)
{
	struct routes *routes = rig_empty_routes(rig);
	struct ranking ranking = rank_from(rig, routes, root);
	g_autofree uint32_t *distance = g_new(uint32_t, routes->switch_count);

	for (unsigned lid = 1; lid <= routes->top; lid++) {
		if (delivering_port(rig, lid) == NONE)
			continue;
		const struct port *exit = fabric_port(rig->fabric, delivering_port(rig, lid));

		for (uint32_t row = 0; row < routes->switch_count; row++)
			distance[row] = row == routes->row[exit->node] ? 0 : FAR;
		routes_edit(routes, routes->row[exit->node])[lid] = exit->number;
		for (uint32_t i = ranking.count; i--;)
			choose_entry(rig, routes, &ranking, ranking.rows[i], lid, false, seed, distance);
		for (uint32_t i = 0; i < ranking.count; i++)
			choose_entry(rig, routes, &ranking, ranking.rows[i], lid, true, seed, distance);
	}
	return routes;
}

struct routes *rig_one_way(struct rig *rig)
{
	struct routes *routes = rig_empty_routes(rig);

	for (unsigned lid = 1; lid <= routes->top; lid++)
		for (uint32_t row = 0; delivering_port(rig, lid) != NONE && row < routes->switch_count; row++) {
			const struct port *exit = fabric_port(rig->fabric, delivering_port(rig, lid));

			routes_edit(routes, row)[lid] = exit->node == routes->switches[row]
								? exit->number
								: switch_at(rig, routes, row)->port_count - 1;
		}
	return routes;
}

void rig_add_dateline(struct rig *rig, struct routes *routes)
{
	uint32_t rows = routes->switch_count;

	/* A path's SL is the number of its destination's switch, so each switch knows whether the line lies ahead. */
	routes->lanes = (struct lanes){ rows, 2, g_new0(uint8_t, rows * routes->stride), NULL, g_new(uint8_t *, rows) };
	for (uint32_t row = 0; row < rows; row++) {
		unsigned ports = switch_at(rig, routes, row)->port_count + 1U;

		routes->lanes.vl[row] = g_new(uint8_t, ports * ports * rows);
		for (unsigned i = 0; i < ports * ports * rows; i++)
			routes->lanes.vl[row][i] = i % rows < routes->switches[row];
		for (unsigned lid = 1; lid <= routes->top; lid++)
			if (delivering_port(rig, lid) != NONE)
				routes->lanes.path_sl[row * routes->stride + lid] =
					fabric_port(rig->fabric, delivering_port(rig, lid))->node;
	}
}

uint32_t rig_row(const struct rig *rig, const struct routes *routes, const char *name)
{
	return routes->row[topology_node(rig->fabric, name)];
}

unsigned rig_lid(const struct rig *rig, const char *name)
{
	return rig->lids->base[port_endport(rig->fabric, topology_port(rig->fabric, name, 1))];
}

uint8_t *rig_entry(const struct rig *rig, struct routes *routes, const char *at, const char *to)
{
	return &routes_edit(routes, rig_row(rig, routes, at))[rig_lid(rig, to)];
}

bool rig_verify_tables(struct rig *rig, struct tables tables, enum tables_origin origin)
{
	tables.lids = rig->lids;
	findings_clear(&rig->findings);
	bool sound = verify_tables(&rig->scope, &tables, origin, &rig->verdict, &rig->findings);

	assert_int_equal(sound, !findings_count(&rig->findings, SEVERITY_ERROR));
	assert_in_range(rig->findings.list.count, 0, 13);
	return sound;
}

bool rig_verify(struct rig *rig, const struct routes *routes, enum tables_origin origin)
{
	return rig_verify_tables(rig, (struct tables){ .routes = routes }, origin);
}

const char *rig_finding(struct rig *rig, enum finding_kind kind, enum severity severity)
{
	vec_each(finding, &rig->findings.list)
		if (finding->kind == kind && finding->severity == severity)
			return arena_printf(rig->arena, "%s: %s", finding->subject, finding->message);
	return NULL;
}
