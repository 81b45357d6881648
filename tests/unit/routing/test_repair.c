/* What a running fabric keeps, and what moves, when something changes. */
#include <zlib.h>

#include "policies/routing/traffic.h"
#include "schema/fabric/devices.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/routing/rig.h"

#define MANUAL "routing: {rebalance: manual}"

/* Six leaves, with hosts on ports 1 to 4 and spines on 5 to 8. */
static struct rig *running_tree(const char *yaml)
{
	struct rig *rig = rig_new(topology_two_level(6, 4, 4), yaml);

	rig_settle(rig);
	return rig;
}

static uint8_t *table_of(const struct rig *rig, const char *description)
{
	return fabric_node(rig->whole, topology_node(rig->whole, description))->lft;
}

static void every_cable_fails_cheaply_and_heals_exactly(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_three_level(3, 4), "");

	rig_settle(rig);
	g_autoptr(GBytes) healthy = rig_tables(rig);

	for (uint32_t port = 0; port < rig->whole->ports.count; port++) {
		uint32_t peer = fabric_port(rig->whole, port)->peer;

		if (peer == NONE || peer < port || !port_on_switch(rig->whole, port) ||
		    !port_on_switch(rig->whole, peer))
			continue;
		rig_cut(rig, port);
		rig_route(rig);
		assert_in_range(rig->changed, rig->dead, 3 * rig->dead);
		assert_in_range(rig->verdict.busiest_link_load, 44, 44 * 3 / 2);
		fabric_link(rig->whole, port, peer);
		rig_route(rig);
		rig_assert_tables(rig, healthy);
	}
}

/* One host in over 400 is too few for a repair to trace the others. */
static void a_light_flow_is_still_spread_evenly(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(21, 5, 20), "");
	uint32_t uplink = topology_port(rig->whole, "leaf02", 21);

	for (unsigned number = 2; number <= 20; number++)
		rig_cut(rig, topology_port(rig->whole, "leaf02", number));
	rig_settle(rig);
	g_autoptr(GBytes) healthy = rig_tables(rig);
	uint32_t peer = rig_cut(rig, uplink);

	rig_settle(rig);
	for (unsigned number = 22; number <= 25; number++)
		assert_int_equal(rig_host_lids_through(rig, "leaf02", number), 400 / 4);
	fabric_link(rig->whole, uplink, peer);
	rig_route(rig);
	rig_assert_tables(rig, healthy);
}

static void every_switch_restarts_into_the_same_tables(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_three_level(2, 3), "");
	uint32_t home = fabric_port(rig->whole, fabric_port(rig->whole, rig->whole->local_port)->peer)->node;

	rig_settle(rig);
	g_autoptr(GBytes) healthy = rig_tables(rig);

	for (uint32_t node = 0; node < rig->whole->nodes.count; node++) {
		if (fabric_node(rig->whole, node)->type != NODE_SWITCH || node == home)
			continue;
		struct outage outage = rig_power_off(rig, node);

		rig_settle(rig);
		assert_int_equal(rig->routing->engine, ENGINE_FAT_TREE);
		rig_power_on(rig, &outage);
		rig_settle(rig);
		rig_assert_tables(rig, healthy);
	}
}

static void a_host_leaves_and_returns_without_a_write(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	uint32_t port = topology_port(rig->whole, "leaf03", 2), host = rig_cut(rig, port);

	rig_route(rig);
	assert_int_equal(rig->blocks, 0);
	/* Its routes are repaired while it is away. */
	rig_cut(rig, topology_port(rig->whole, "leaf03", 6));
	rig_route(rig);
	fabric_link(rig->whole, port, host);
	rig_route(rig);
	assert_int_equal(rig->blocks, 0);
}

static void new_hosts_move_nobody_and_end_up_balanced(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_three_level(3, 4), "");
	g_autoptr(GRand) rand = g_rand_new_with_seed(5);
	uint32_t ports[47], hosts[47];

	for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++) {
		ports[i] = rig_pick_cable(rig, rand, false);
		hosts[i] = rig_cut(rig, ports[i]);
	}
	rig_settle(rig);
	for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++) {
		fabric_link(rig->whole, ports[i], hosts[i]);
		rig_route(rig);
		assert_int_equal(rig->changed, rig->installed->switch_count);
	}
	assert_in_range(rig->verdict.busiest_link_load, 44, 55);
}

static void a_cable_that_was_never_seen_is_put_to_use(void **state)
{
	g_autoptr(rig_t) whole = running_tree(""), rig = rig_new(topology_two_level(6, 4, 4), "");
	g_autoptr(GBytes) healthy = rig_tables(whole);
	uint32_t port = topology_port(rig->whole, "leaf02", 7), peer = rig_cut(rig, port);

	rig_settle(rig);
	fabric_link(rig->whole, port, peer);
	rig_settle(rig);
	rig_assert_tables(rig, healthy);
}

static void a_link_that_slows_down_is_relieved(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	g_autoptr(GBytes) healthy = rig_tables(rig);
	uint32_t port = topology_port(rig->whole, "leaf02", 7), peer = fabric_port(rig->whole, port)->peer;

	device_show_rate(rig->whole, port, (struct link_rate){ 1, SPEED_EDR });
	device_show_rate(rig->whole, peer, (struct link_rate){ 1, SPEED_EDR });
	rig_settle(rig);
	assert_in_range(rig_host_lids_through(rig, "leaf02", 7), 0, 2);
	device_show_rate(rig->whole, port, (struct link_rate){ 4, SPEED_EDR });
	device_show_rate(rig->whole, peer, (struct link_rate){ 4, SPEED_EDR });
	rig_settle(rig);
	rig_assert_tables(rig, healthy);
}

static void drained_links_and_switches_carry_nothing(void **state)
{
	static const char *const modes[] = { "", MANUAL };

	for (size_t mode = 0; mode < G_N_ELEMENTS(modes); mode++) {
		g_autoptr(rig_t) rig = running_tree(modes[mode]);
		g_autofree char *yaml =
			g_strconcat("topology: {exceptions: [{port: 'leaf02:5', state: drained, reason: x},"
				    " {port: spine03, state: drained, reason: x}]}\n",
				    modes[mode], NULL);

		rig_configure(rig, yaml);
		rig_settle(rig);
		assert_int_equal(rig_host_lids_through(rig, "leaf02", 5), 0);
		assert_int_equal(rig_host_lids_through(rig, "spine01", 2), 0);
		assert_int_equal(rig_host_lids_through(rig, "leaf01", 7) + rig_host_lids_through(rig, "leaf06", 7), 0);
		assert_false(rig_reported(rig, "still routed"));
	}
}

static void undraining_restores_the_balance(void **state)
{
	const char *drained = "topology: {exceptions: [{port: spine03, state: drained, reason: x}]}";
	g_autoptr(rig_t) rig = running_tree(""), born_drained = running_tree(drained);
	g_autoptr(GBytes) healthy = rig_tables(rig);

	rig_configure(rig, drained);
	rig_settle(rig);
	rig_configure(rig, "");
	rig_settle(rig);
	rig_assert_tables(rig, healthy);
	rig_configure(born_drained, "");
	rig_settle(born_drained);
	rig_assert_tables(born_drained, healthy);
}

static void a_drain_cuts_no_host_off(void **state)
{
	g_autoptr(rig_t) rig = running_tree("topology: {exceptions: [{port: leaf04, state: drained, reason: x}]}");

	assert_true(rig_reported(rig, "4 host ports would be cut off"));
	assert_int_equal(rig->verdict.busiest_link_load, 20);
	rig_configure(rig, "topology: {exceptions: [{port: 'leaf05:[5-8]', state: drained, reason: x}]}");
	rig_settle(rig);
	assert_true(rig_reported(rig, "no other way leads to leaf05"));
}

static void disabled_links_split_the_fabric(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");

	rig_configure(rig, "topology: {exceptions: [{port: 'leaf05:[5-8]', state: disabled, reason: x}]}");
	rig_settle(rig);
	assert_true(rig_reported(rig, "(switches: 1, hosts: 4)"));
	assert_int_equal(rig->verdict.busiest_link_load, 16);
}

static void a_lost_memory_costs_no_write(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	g_autoptr(GBytes) healthy = rig_tables(rig);
	uint32_t port = topology_port(rig->whole, "leaf02", 7);

	rig_forget(rig);
	rig_route(rig);
	assert_int_equal(rig->blocks, 0);
	uint32_t peer = rig_cut(rig, port);

	rig_route(rig);
	rig_forget(rig);
	rig_route(rig);
	assert_int_equal(rig->blocks, 0);
	fabric_link(rig->whole, port, peer);
	rig_settle(rig);
	rig_assert_tables(rig, healthy);
}

static void a_damaged_memory_is_survived_and_a_newer_one_refused(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	g_autoptr(GRand) rand = g_rand_new_with_seed(3);
	g_autoptr(GError) error = NULL;

	rig_cut(rig, topology_port(rig->whole, "leaf02", 7));
	rig_route(rig);
	g_autoptr(GBytes) good = g_bytes_ref(rig->memory->routing);
	size_t size = g_bytes_get_size(good);

	for (size_t at = 1; at < size; at++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(good, NULL), size);

		bytes[at] ^= (uint8_t)g_rand_int_range(rand, 1, 256);
		rig_forget(rig);
		rig->memory->routing = g_bytes_new_take(bytes, at % 7 ? size : at);
		rig_route(rig);
	}
	rig_forget(rig);
	rig->memory->routing = g_bytes_new_static("\x06", 1);
	assert_false(rig_compute(rig, &error));
	assert_contains(error->message, "version 6");
}

/* A snapshot may come from anywhere, so the checksum proves nothing. */
static void a_forged_memory_still_gives_tables(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	g_autoptr(GRand) rand = g_rand_new_with_seed(4);

	rig_cut(rig, topology_port(rig->whole, "leaf02", 7));
	rig_route(rig);
	g_autoptr(GBytes) good = g_bytes_ref(rig->memory->routing);
	size_t size = g_bytes_get_size(good);

	rig_cut(rig, topology_port(rig->whole, "leaf04", 6));
	rig_observe(rig);
	for (size_t trial = 0; trial < 3 * size; trial++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(good, NULL), size);

		bytes[trial % size] = (uint8_t)(trial < size ? 0 : g_rand_int(rand));
		bytes[0] = 1;
		uint32_t checksum = GUINT32_TO_LE((uint32_t)crc32_z(0, bytes + 5, size - 5));

		memcpy(bytes + 1, &checksum, sizeof checksum);
		rig_forget(rig);
		rig->memory->routing = g_bytes_new_take(bytes, size);
		assert_true(rig_compute(rig, NULL));
		assert_int_equal(rig_host_lids_through(rig, "leaf04", 6), 0);
	}
}

/* By link of the rig's graph, in the rig's arena. */
static const uint32_t *count_loads(const struct rig *rig, struct routes *routes)
{
	const struct routing_job job = { .arena = rig->arena };
	struct draft draft = { .job = &job, .graph = rig->routing->graph, .stride = routes->stride, .routes = routes };
	struct traffic traffic;

	traffic_init(&traffic, &draft);
	traffic_count(&traffic, NULL);
	return traffic.load;
}

/* A forged memory can vouch for such a loop. The LMC spreads the hosts over several tiles of LIDs. */
static void a_forwarding_loop_loads_only_its_own_links(void **state)
{
	g_autoptr(rig_t) rig = running_tree("subnet: {lmc: 5}");
	g_autoptr(routes_t) routes = routes_share(rig->routing->routes);
	const struct graph *graph = rig->routing->graph;
	const uint32_t *healthy = count_loads(rig, routes);
	const struct destination *victim = &graph->destinations[graph->destination_of[1 << 5]];
	uint32_t up = graph->switches[victim->row].first_link;

	routes_set(routes, victim->row, victim->lid, graph->links[up].port);
	const uint32_t *looping = count_loads(rig, routes);

	for (uint32_t link = 0; link < graph->link_count; link++)
		if (link == up || link == graph->links[up].back)
			assert_true(looping[link] > healthy[link]);
		else
			assert_int_equal(looping[link], healthy[link]);
}

static void manual_keeps_repairs_until_asked(void **state)
{
	g_autoptr(rig_t) rig = running_tree(MANUAL);
	g_autoptr(GBytes) healthy = rig_tables(rig);
	uint32_t port = topology_port(rig->whole, "leaf02", 7), peer = rig_cut(rig, port);

	rig_settle(rig);
	assert_in_range(rig->changed, rig->dead, 3 * rig->dead);
	fabric_link(rig->whole, port, peer);
	rig_settle(rig);
	assert_int_equal(rig_host_lids_through(rig, "leaf02", 7), 0);
	rig->rebalance = true;
	rig_settle(rig);
	rig_assert_tables(rig, healthy);
}

static void manual_keeps_another_managers_routes(void **state)
{
	g_autoptr(rig_t) rig = running_tree("");
	char name[16];

	/* All through one spine, and with no routes between spines. */
	for (unsigned leaf = 1; leaf <= 6; leaf++) {
		g_snprintf(name, sizeof name, "leaf%02u", leaf);
		for (unsigned lid = 1; lid <= 24; lid++)
			table_of(rig, name)[lid] = MIN(table_of(rig, name)[lid], 5);
	}
	table_of(rig, "spine01")[rig_lid(rig, "spine02")] = LFT_NO_ROUTE;
	rig_forget(rig);
	rig_configure(rig, MANUAL);
	rig_settle(rig);
	assert_int_equal(rig->changed, 1);
	assert_int_equal(rig->verdict.busiest_link_load, 80);
	rig_configure(rig, "");
	rig_settle(rig);
	assert_int_equal(rig->verdict.busiest_link_load, 20);
}

/* Sets the tables of a ring to treat it as a line that ends at `end`, or with NONE to take the shortest ways. */
static void route_ring(struct rig *rig, const uint32_t *ring, unsigned size, unsigned end)
{
	for (unsigned from = 0; from < size; from++)
		for (unsigned to = 0; to < size; to++) {
			bool forward = end == NONE ? (to + size - from) % size <= size / 2
						   : (to + size - end) % size > (from + size - end) % size;
			const struct node *node = fabric_node(rig->whole, ring[from]);

			/* Hosts have the LIDs from 1, and switches those after them. */
			if (from != to)
				node->lft[1 + to] = node->lft[1 + size + to] = forward ? 2 : 3;
		}
	rig_forget(rig);
}

static void manual_keeps_routes_of_any_order_but_no_credit_loop(void **state)
{
	struct fabric *fabric = fabric_new();
	uint32_t ring[5];

	for (unsigned i = 0; i < 5; i++) {
		ring[i] = topology_add_switch(fabric, "ring", 3);
		topology_cable(fabric, ring[i], topology_add_host(fabric, "host"));
	}
	for (unsigned i = 0; i < 5; i++)
		device_cable(fabric, fabric_node(fabric, ring[i])->first_port + 2,
			     fabric_node(fabric, ring[(i + 1) % 5])->first_port + 3, (struct link_rate){ 0 });
	topology_finish(fabric);
	g_autoptr(rig_t) rig = rig_new(fabric, "routing: {engine: up-down, rebalance: manual}");

	rig_settle(rig);
	for (unsigned end = 0; end < 5; end++) {
		route_ring(rig, ring, 5, end);
		rig_settle(rig);
		assert_int_equal(rig->changed, 0);
	}
	route_ring(rig, ring, 5, NONE);
	rig_route(rig);
	assert_true(rig_reported(rig, "in spite of"));
}

static void auto_keeps_its_engine_through_failures(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(6, 6, 3), "");
	char name[16];

	rig_settle(rig);
	/* What remains is a ring. */
	for (unsigned leaf = 0; leaf < 6; leaf++)
		for (unsigned step = 2; step < 6; step++) {
			g_snprintf(name, sizeof name, "leaf%02u", leaf + 1);
			rig_cut(rig, topology_port(rig->whole, name, 4 + (leaf + step) % 6));
		}
	rig_settle(rig);
	assert_int_equal(rig->routing->engine, ENGINE_FAT_TREE);
	rig->rebalance = true;
	rig_route(rig);
	assert_int_not_equal(rig->routing->engine, ENGINE_FAT_TREE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cable_fails_cheaply_and_heals_exactly),
		cmocka_unit_test(a_light_flow_is_still_spread_evenly),
		cmocka_unit_test(every_switch_restarts_into_the_same_tables),
		cmocka_unit_test(a_host_leaves_and_returns_without_a_write),
		cmocka_unit_test(new_hosts_move_nobody_and_end_up_balanced),
		cmocka_unit_test(a_cable_that_was_never_seen_is_put_to_use),
		cmocka_unit_test(a_link_that_slows_down_is_relieved),
		cmocka_unit_test(drained_links_and_switches_carry_nothing),
		cmocka_unit_test(undraining_restores_the_balance),
		cmocka_unit_test(a_drain_cuts_no_host_off),
		cmocka_unit_test(disabled_links_split_the_fabric),
		cmocka_unit_test(a_lost_memory_costs_no_write),
		cmocka_unit_test(a_damaged_memory_is_survived_and_a_newer_one_refused),
		cmocka_unit_test(a_forged_memory_still_gives_tables),
		cmocka_unit_test(a_forwarding_loop_loads_only_its_own_links),
		cmocka_unit_test(manual_keeps_repairs_until_asked),
		cmocka_unit_test(manual_keeps_another_managers_routes),
		cmocka_unit_test(manual_keeps_routes_of_any_order_but_no_credit_loop),
		cmocka_unit_test(auto_keeps_its_engine_through_failures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
