#include "tests/unit/routing/rig.h"

#include "policies/multicast/multicast.h"
#include "tests/support/specs.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

void rig_configure(struct rig *rig, const char *yaml)
{
	spec_replace(&rig->spec, yaml);
}

struct rig *rig_new(struct fabric *fabric, const char *yaml)
{
	struct rig *rig = g_new0(struct rig, 1);

	rig->whole = fabric;
	rig->memory = memory_new();
	rig->next_lid = 1;
	rig_configure(rig, yaml);
	return rig;
}

static void drop_observation(struct rig *rig)
{
	routes_free(rig->installed);
	lid_map_free(rig->lids);
	arena_free(rig->arena);
	fabric_unref(rig->seen);
	findings_clear(&rig->findings);
}

void rig_free(struct rig *rig)
{
	drop_observation(rig);
	routing_free(rig->routing);
	memory_free(rig->memory);
	spec_unref(rig->spec);
	fabric_unref(rig->whole);
	g_free(rig);
}

static struct fabric *reachable_part(const struct fabric *whole)
{
	struct fabric *seen = fabric_copy(whole);
	g_autofree bool *lost = memset(g_malloc(whole->nodes.count), true, whole->nodes.count);
	g_autofree uint32_t *queue = g_new(uint32_t, whole->nodes.count);

	queue[0] = fabric_port(whole, whole->local_port)->node;
	lost[queue[0]] = false;
	for (uint32_t head = 0, tail = 1; head < tail; head++) {
		const struct node *node = fabric_node(whole, queue[head]);

		fabric_each_port(port, node) {
			uint32_t peer = fabric_port(whole, port)->peer;

			if (peer == NONE || !lost[fabric_port(whole, peer)->node] ||
			    (node->type != NODE_SWITCH && port != whole->local_port))
				continue;
			queue[tail] = fabric_port(whole, peer)->node;
			lost[queue[tail++]] = false;
		}
	}
	fabric_remove_nodes(seen, lost);
	return seen;
}

static void give_lid(struct rig *rig, struct idmap *known, uint32_t port)
{
	const struct port *endport = fabric_port(rig->seen, port);
	uint32_t index = idmap_get(known, endport->guid);

	if (index == NONE) {
		unsigned lmc = endport->number ? rig->spec->subnet.lmc : 0;
		unsigned lid = (rig->next_lid + (1U << lmc) - 1) >> lmc << lmc;

		index = (uint32_t)rig->memory->lids.count;
		vec_push(&rig->memory->lids, (struct remembered_lid){ .port_guid = endport->guid,
								      .lid = (uint16_t)lid,
								      .lmc = (uint8_t)lmc });
		rig->next_lid = lid + (1U << lmc);
	}
	struct remembered_lid *range = &rig->memory->lids.items[index];

	assert_true(lid_map_claim(rig->lids, port, range->lid, range->lmc));
	if (endport->number && endport->peer != NONE) {
		range->switch_guid = port_node(rig->seen, endport->peer)->guid;
		range->switch_port = fabric_port(rig->seen, endport->peer)->number;
	}
}

void rig_observe(struct rig *rig)
{
	struct idmap known = { 0 };

	drop_observation(rig);
	rig->arena = arena_new();
	rig->seen = reachable_part(rig->whole);
	rig->lids = lid_map_new(rig->seen);
	for (uint32_t i = 0; i < rig->memory->lids.count; i++)
		idmap_put(&known, rig->memory->lids.items[i].port_guid, i);
	for (int switches = 0; switches < 2; switches++)
		for (uint32_t port = 0; port < rig->seen->ports.count; port++)
			if (port_is_endport(rig->seen, port) && port_on_switch(rig->seen, port) == switches)
				give_lid(rig, &known, port);
	idmap_clear(&known);
	rig->installed =
		routes_installed_like(rig->seen, rig->next_lid - 1, rig->routing ? rig->routing->routes : NULL);
	rig->scope = (struct scope){
		rig->spec,
		rig->seen,
		identity_resolve(rig->arena, rig->spec, rig->seen, rig->memory, 20270101, &rig->findings),
	};
}

/* What the last routing hands on must change nothing. */
static void assert_same_without_previous(struct routing_request request, const struct routing *routing)
{
	g_auto(findings_t) ignored = { 0 };

	request.previous = NULL;
	g_autoptr(routing_t) alone = routing_compute(&request, &ignored, NULL);

	assert_non_null(alone);
	assert_true(g_bytes_equal(alone->memory, routing->memory));
	assert_memory_equal(alone->routes->tree_port, routing->routes->tree_port, alone->routes->switch_count);
	for (uint32_t row = 0; row < alone->routes->switch_count; row++)
		assert_memory_equal(routes_table(alone->routes, row), routes_table(routing->routes, row),
				    alone->routes->stride);
}

bool rig_compute(struct rig *rig, GError **error)
{
	g_autoptr(routing_t) previous = rig->routing;
	struct routing_request request = { &rig->scope,
					   rig->lids,
					   rig->installed,
					   rig->memory,
					   rig->rebalance ? MOVES_ALL : MOVES_WORTHWHILE,
					   .max_sls = 1,
					   .max_vls = 1,
					   .previous = previous };

	if (rig->spec->routing.traffic == TRAFFIC_PARTITIONS)
		request.rings = rings_find(rig->arena, &rig->scope, rig->memory->jobs, NULL);
	rig->routing = routing_compute(&request, &rig->findings, error);
	if (previous && rig->routing)
		assert_same_without_previous(request, rig->routing);
	return rig->routing;
}

static void count_changes(struct rig *rig, uint32_t row)
{
	const struct node *node = fabric_node(rig->seen, rig->installed->switches[row]);
	const uint8_t *old = routes_table(rig->installed, row), *new = routes_table(rig->routing->routes, row);

	for (unsigned block = 0; block < rig->installed->stride; block += LFT_BLOCK_SIZE) {
		if (!memcmp(old + block, new + block, LFT_BLOCK_SIZE))
			continue;
		rig->blocks++;
		for (unsigned lid = block; lid < block + LFT_BLOCK_SIZE; lid++) {
			if (rig->lids->owner[lid] == NONE)
				continue;
			rig->changed += old[lid] != new[lid];
			rig->dead += old[lid] && old[lid] <= node->port_count &&
				     fabric_port(rig->seen, node->first_port + old[lid])->peer == NONE;
		}
	}
}

void rig_install(struct rig *rig)
{
	const struct routes *routes = rig->routing->routes;

	rig->changed = rig->dead = rig->blocks = 0;
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		uint64_t guid = fabric_node(rig->seen, routes->switches[row])->guid;
		struct node *node = fabric_node(rig->whole, fabric_find_node(rig->whole, guid));

		count_changes(rig, row);
		node_reserve_lft(node, routes->stride);
		memcpy(node->lft, routes_table(routes, row), routes->stride);
		field_set(node->switch_info, SI_LINEAR_TOP, routes->top);
	}
	g_bytes_unref(rig->memory->routing);
	rig->memory->routing = g_bytes_ref(rig->routing->memory);
}

/* One group with every host in it, which takes nearly all the turns of the tree. */
static void verify(struct rig *rig)
{
	VEC(struct multicast_member) members = { 0 };

	for (uint32_t port = 0; port < rig->seen->ports.count; port++)
		if (port_is_endport(rig->seen, port) && rig->scope.identity->use[port] <= USE_DRAINED)
			vec_push(&members, (struct multicast_member){ fabric_port(rig->seen, port)->guid, true });
	struct multicast_membership group = { 0xc000, members.count, members.items };
	struct multicast_demand demand = { 1, &group };
	g_autoptr(multicast_routes_t) multicast =
		multicast_compute(&rig->scope, rig->routing->routes, &demand, &rig->findings);
	struct tables tables = { rig->lids, rig->routing->routes, multicast, &demand, NULL };
	bool sound = verify_tables(&rig->scope, &tables, TABLES_INTENDED, &rig->verdict, &rig->findings);

	vec_free(&members);
	if (sound)
		return;
	vec_each(finding, &rig->findings.list)
		print_message("%s: %s\n", finding->subject, finding->message);
	fail_msg("the tables are unsound");
}

void rig_route(struct rig *rig)
{
	g_autoptr(GError) error = NULL;

	rig_observe(rig);
	rig_compute(rig, &error);
	assert_no_error(error);
	verify(rig);
	rig_install(rig);
}

void rig_settle(struct rig *rig)
{
	rig_route(rig);
	size_t changed = rig->changed, dead = rig->dead, blocks = rig->blocks;

	rig->rebalance = false;
	rig_route(rig);
	assert_int_equal(rig->blocks, 0);
	rig->changed = changed;
	rig->dead = dead;
	rig->blocks = blocks;
}

void rig_forget(struct rig *rig)
{
	g_clear_pointer(&rig->memory->routing, g_bytes_unref);
}

uint32_t rig_pick_cable(const struct rig *rig, GRand *rand, bool to_switch)
{
	const struct fabric *fabric = rig->whole;

	for (int attempt = 0; attempt < 1000; attempt++) {
		uint32_t port = (uint32_t)g_rand_int_range(rand, 0, (int32_t)fabric->ports.count);
		uint32_t peer = fabric_port(fabric, port)->peer;

		if (peer != NONE && peer != fabric->local_port && port_on_switch(fabric, port) &&
		    port_on_switch(fabric, peer) == to_switch)
			return port;
	}
	return NONE;
}

uint32_t rig_cut(struct rig *rig, uint32_t port)
{
	uint32_t peer = fabric_port(rig->whole, port)->peer;

	fabric_unlink(rig->whole, port);
	return peer;
}

GBytes *rig_tables(const struct rig *rig)
{
	GByteArray *tables = g_byte_array_new();

	vec_each(node, &rig->whole->nodes)
		if (node->lft)
			g_byte_array_append(tables, node->lft, node->lft_size);
	return g_byte_array_free_to_bytes(tables);
}

uint32_t rig_exit(const struct rig *rig, uint32_t node, unsigned lid)
{
	const struct routes *routes = rig->routing->routes;

	return fabric_node(rig->seen, node)->first_port + routes_table(routes, routes->row[node])[lid];
}

unsigned rig_path(const struct rig *rig, const char *from, unsigned lid, uint32_t *ports)
{
	const struct fabric *fabric = rig->seen;
	uint32_t at = fabric_port(fabric, topology_port(fabric, from, 1))->peer;

	for (unsigned count = 0;; count++) {
		uint32_t port = rig_exit(rig, fabric_port(fabric, at)->node, lid);

		at = fabric_port(fabric, port)->peer;
		if (at == NONE || !port_on_switch(fabric, at))
			return count;
		ports[count] = port;
	}
}

unsigned rig_lid(const struct rig *rig, const char *description)
{
	return rig->lids->base[port_endport(rig->seen, topology_port(rig->seen, description, 1))];
}

unsigned rig_host_lids_through(const struct rig *rig, const char *description, unsigned number)
{
	uint32_t node = topology_node(rig->seen, description), port = topology_port(rig->seen, description, number);
	unsigned count = 0;

	for (unsigned lid = 1; lid <= rig->lids->top; lid++)
		count += rig->lids->owner[lid] != NONE && !port_on_switch(rig->seen, rig->lids->owner[lid]) &&
			 rig_exit(rig, node, lid) == port;
	return count;
}

bool rig_reported(const struct rig *rig, const char *text)
{
	vec_each(finding, &rig->findings.list)
		if (strstr(finding->message, text))
			return true;
	return false;
}

struct outage rig_power_off(struct rig *rig, uint32_t node)
{
	struct node *dying = fabric_node(rig->whole, node);
	struct outage outage = { .node = node };

	fabric_each_port(port, dying)
		outage.peers[port - dying->first_port] = rig_cut(rig, port);
	if (dying->lft)
		memset(dying->lft, LFT_NO_ROUTE, dying->lft_size);
	return outage;
}

void rig_power_on(struct rig *rig, const struct outage *outage)
{
	const struct node *node = fabric_node(rig->whole, outage->node);

	fabric_each_port(port, node)
		if (outage->peers[port - node->first_port] != NONE)
			fabric_link(rig->whole, port, outage->peers[port - node->first_port]);
}

void rig_assert_tables(const struct rig *rig, GBytes *expected)
{
	g_autoptr(GBytes) tables = rig_tables(rig);

	assert_true(g_bytes_equal(tables, expected));
}
