/* The verdict on unicast tables, and their figures. */
#include "schema/fabric/devices.h"
#include "tests/unit/verify/oracle.h"

static struct rig *active_rig(struct fabric *fabric, unsigned lmc)
{
	struct rig *rig = rig_new(fabric, lmc, NULL);

	rig_activate(rig);
	return rig;
}

static void sound_tree_is_measured(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 1, 4), 0, NULL);
	struct tables tables = { .lids = rig->lids, .routes = rig_up_down(rig, 0, 0) };

	assert_true(rig_verify(rig, tables.routes, TABLES_INTENDED));
	assert_int_equal(rig->findings.list.count, 0);
	assert_int_equal(rig->verdict.busiest_link_load, 4 * 8);
	assert_true(port_on_switch(rig->fabric, fabric_port(rig->fabric, rig->verdict.busiest_link)->peer));
	assert_int_equal(rig->verdict.max_hops, 2);
	assert_float_equal(rig->verdict.mean_hops, 2.0 * 8 / 11, 1e-6);
}

/* Of the 24 pairings of four hosts, 4 keep all on their leaves, 16 send one each way, and 4 send two that share. */
static void bandwidth_is_the_mean_share(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(2, 1, 2), 0, NULL);
	struct tables tables = { .lids = rig->lids, .routes = rig_up_down(rig, 0, 0) };
	double bandwidth = verify_bandwidth(&rig->scope, &tables, TABLES_INTENDED);

	assert_float_equal(bandwidth, (4 + 16 + 4 * 0.5) / 24, 0.02);
	assert_true(bandwidth == verify_bandwidth(&rig->scope, &tables, TABLES_INTENDED));
	tables.routes = rig_empty_routes(rig);
	assert_true(verify_bandwidth(&rig->scope, &tables, TABLES_INTENDED) == 0);
}

static void holes_are_named(void **state)
{
	g_autoptr(rig_t) rig = active_rig(topology_two_level(2, 2, 3), 0);
	struct routes *routes = rig_up_down(rig, 0, 0);
	const struct {
		uint8_t entry;
		const char *text;
	} cases[] = {
		{ LFT_NO_ROUTE, "leaf01: has no route to node0004 mlx5_0 (LID" },
		{ 0, "keeps packets for node0004" },
		{ 9, "to port 9, which it does not have" },
		{ 1, "by leaf01:1, which leads to node0001" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		*rig_entry(rig, routes, "leaf01", "node0004 mlx5_0") = cases[i].entry;
		assert_false(rig_verify(rig, routes, TABLES_INSTALLED));
		assert_int_equal(rig->verdict.unreachable_host_pairs, 3);
		assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR), cases[i].text);
		assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR), "3 host pairs");
	}
}

static void every_lid_of_a_port_counts(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(2, 2, 2), 3, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);

	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	rig_entry(rig, routes, "leaf01", "node0004 mlx5_0")[7] = LFT_NO_ROUTE;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_int_equal(rig->verdict.unreachable_host_pairs, 2);
}

static void empty_tables_give_few_findings(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(20, 2, 5), 0, NULL);

	assert_false(rig_verify(rig, rig_empty_routes(rig), TABLES_INTENDED));
	assert_int_equal(rig->verdict.unreachable_host_pairs, 100 * 99);
	assert_int_equal(rig->verdict.unreachable_service_pairs, 2 * 100 * 22);
	assert_contains(rig->findings.list.items[3].message, "and 7,920 at 16 other switches");
}

static void missing_switch_route_only_warns_when_installed(void **state)
{
	g_autoptr(rig_t) rig = active_rig(topology_two_level(2, 2, 2), 0);
	struct routes *routes = rig_up_down(rig, 0, 0);

	*rig_entry(rig, routes, "spine01", "spine01") = LFT_NO_ROUTE;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_true(rig_verify(rig, routes, TABLES_INSTALLED));
	assert_int_equal(rig->verdict.unreachable_service_pairs, 4);
	assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_WARNING), "has no route to spine01");
}

static void switches_need_not_reach_switches_unless_one_manages(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(2, 2, 2), 0, NULL);
	struct routes *routes = rig_up_down(rig, rig_row(rig, rig_empty_routes(rig), "leaf01"), 0);

	*rig_entry(rig, routes, "spine01", "spine02") = LFT_NO_ROUTE;
	*rig_entry(rig, routes, "leaf02", "spine02") = 4;
	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	for (unsigned i = 0; i < 2; i++) {
		rig->fabric->local_port = topology_port(rig->fabric, i ? "spine01" : "spine02", 0);
		assert_false(rig_verify(rig, routes, TABLES_INTENDED));
		assert_int_equal(rig->verdict.unreachable_service_pairs, 1);
	}
}

static void forwarding_loop_is_named(void **state)
{
	g_autoptr(rig_t) rig = active_rig(topology_two_level(2, 1, 2), 0);
	struct routes *routes = rig_up_down(rig, 0, 0);

	*rig_entry(rig, routes, "spine01", "node0003 mlx5_0") = 1;
	assert_false(rig_verify(rig, routes, TABLES_INSTALLED));
	assert_true(rig->verdict.forwarding_loop);
	assert_int_equal(rig->verdict.unreachable_host_pairs, 2);
	const char *text = rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR);

	assert_contains(text, "forwarding loop towards node0003");
	assert_contains(text, "leaf01:3 -> spine01:1");
}

static void loop_towards_an_unowned_lid_counts(void **state)
{
	g_autoptr(rig_t) rig = active_rig(topology_two_level(2, 1, 2), 0);
	struct routes *routes = rig_up_down(rig, 0, 0);

	routes_edit(routes, rig_row(rig, routes, "leaf01"))[40] = 3;
	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	routes_edit(routes, rig_row(rig, routes, "spine01"))[40] = 1;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_true(rig_verify(rig, routes, TABLES_INSTALLED));
	assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_WARNING), "LID 40 (no owner)");
}

static void credit_loop_is_named(void **state)
{
	g_autoptr(rig_t) rig = active_rig(ring_of(4, 1), 0);
	struct routes *routes = rig_one_way(rig);

	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_true(rig->verdict.credit_loop && !rig->verdict.forwarding_loop);
	const char *text = rig_finding(rig, FINDING_CREDIT_LOOP, SEVERITY_ERROR);

	assert_contains(text, "sw0:2 -> sw1:2");
	assert_contains(text, "sw3:2 -> sw0:2");
	for (unsigned code = 1; code <= 4; code += 3) {
		uint32_t port = topology_port(rig->fabric, "sw0", 2);

		for (uint32_t p = 0; p < rig->fabric->ports.count; p++)
			field_set(fabric_port(rig->fabric, p)->info, PI_OPERATIONAL_VLS, code);
		fabric_port(rig->fabric, port)->sl2vl[1][0] = 0x01;
		assert_false(rig_verify(rig, routes, TABLES_INSTALLED));
		text = rig_finding(rig, FINDING_CREDIT_LOOP, SEVERITY_ERROR);
		assert_int_equal(strstr(text, "assumes one lane") != NULL, code > 1);
	}
}

static void credit_loop_of_switch_traffic_only_warns_when_installed(void **state)
{
	g_autoptr(rig_t) rig = active_rig(ring_of(4, 1), 0);
	struct routes *routes = rig_up_down(rig, 0, 0), *round = rig_one_way(rig);

	for (uint32_t row = 0; row < 4; row++)
		memcpy(routes_edit(routes, row) + 1, routes_table(round, row) + 1, 4);
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_true(rig_verify(rig, routes, TABLES_INSTALLED));
	assert_contains(rig_finding(rig, FINDING_CREDIT_LOOP, SEVERITY_WARNING), "traffic of switches");
}

static void lanes_break_a_loop_or_carry_one(void **state)
{
	g_autoptr(rig_t) rig = active_rig(ring_of(4, 1), 0);
	struct routes *routes = rig_one_way(rig);

	rig_add_dateline(rig, routes);
	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	/* At sw2, what comes in for sw3 goes back up to lane 1. */
	uint8_t *lane = &routes->lanes.vl[rig_row(rig, routes, "sw2")][(3 * 4 + 2) * 4 + 3];

	*lane = 1;
	routes->lanes.vl[rig_row(rig, routes, "sw1")][(3 * 4 + 2) * 4 + 3] = 0;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_contains(rig_finding(rig, FINDING_CREDIT_LOOP, SEVERITY_ERROR), "sw1:2 lane 0 -> sw2:2 lane 1");
	*lane = 2;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_contains(rig_finding(rig, FINDING_ROUTING, SEVERITY_ERROR), "beyond");
}

static void forbidden_links_carry_nothing(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 1, 2), 0, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);

	rig_set_use(rig, topology_port(rig->fabric, "leaf03", 3), USE_DISABLED);
	rig_set_use(rig, topology_port(rig->fabric, "leaf02", 1), USE_ISOLATED);
	rig_set_use(rig, topology_port(rig->fabric, "leaf02", 3), USE_DRAINED);
	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	assert_int_equal(rig->verdict.busiest_link_load, 2);

	g_autoptr(rig_t) ring = rig_new(ring_of(3, 1), 0, NULL);

	routes = rig_up_down(ring, 0, 0);
	rig_set_use(ring, topology_port(ring->fabric, "sw0", 2), USE_DISABLED);
	assert_false(rig_verify(ring, routes, TABLES_INTENDED));
	assert_contains(rig_finding(ring, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR), "isolated or disabled");
}

static void installed_routes_need_active_links(void **state)
{
	g_autoptr(rig_t) rig = active_rig(ring_of(3, 1), 0);
	struct routes *routes = rig_up_down(rig, 0, 0);

	rig_set_link(rig, topology_port(rig->fabric, "sw0", 2), PORT_INIT);
	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	assert_false(rig_verify(rig, routes, TABLES_INSTALLED));
	assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR), "not Active");
}

static void hosts_back_to_back(void **state)
{
	struct fabric *fabric = fabric_new();
	uint32_t first = topology_add_host(fabric, "a");

	topology_cable(fabric, first, topology_add_host(fabric, "b"));
	topology_finish(fabric);
	g_autoptr(rig_t) rig = active_rig(fabric, 1);
	struct tables tables = { .lids = rig->lids, .routes = rig_empty_routes(rig) };

	assert_true(rig_verify(rig, tables.routes, TABLES_INTENDED));
	assert_true(verify_bandwidth(&rig->scope, &tables, TABLES_INTENDED) == 1);
	assert_int_equal(transition_plan(rig->arena, &rig->scope, &tables, &tables, NULL).phases, 0);
}

/* A wide switch with a self-loop, an adapter with two ports, a router and an aggregation node. */
static struct fabric *oddities(void)
{
	struct fabric *fabric = fabric_new();
	uint32_t wide = topology_add_switch(fabric, "wide", 254), small = topology_add_switch(fabric, "small", 5);
	uint32_t dual = device_add(fabric, 0x1000, NODE_ADAPTER, 2, "dual");

	topology_cable(fabric, wide, dual);
	topology_cable(fabric, wide, wide);
	topology_cable(fabric, small, dual);
	topology_cable(fabric, small, device_add(fabric, 0x2000, NODE_ROUTER, 1, "router"));
	uint32_t sharp = topology_add_host(fabric, "Mellanox Technologies Aggregation Node");

	device_cable(fabric, topology_port(fabric, "small", 5), fabric_node(fabric, sharp)->first_port + 1,
		     (struct link_rate){ 0 });
	device_cable(fabric, topology_port(fabric, "wide", 254), topology_port(fabric, "small", 3),
		     (struct link_rate){ 0 });
	topology_finish(fabric);
	return fabric;
}

static void odd_devices(void **state)
{
	g_autoptr(rig_t) rig = rig_new(oddities(), 0, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);

	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	assert_int_equal(rig->verdict.busiest_link_load, 2);
	*rig_entry(rig, routes, "wide", "router") = 2;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_contains(rig_finding(rig, FINDING_ROUTE_UNREACHABLE, SEVERITY_ERROR), "wide:2 -> wide:2");
}

/* Gives the routes two lanes at random, which is seldom safe but must be judged rightly. */
static void scramble_lanes(const struct rig *rig, struct routes *routes, GRand *rand)
{
	size_t entries = (size_t)routes->switch_count * routes->stride;

	routes->lanes = (struct lanes){ 2, 2, g_malloc(entries), NULL, NULL };
	for (size_t i = 0; i < entries; i++)
		routes->lanes.path_sl[i] = g_rand_boolean(rand);
	if (g_rand_boolean(rand))
		return;
	routes->lanes.vl = g_new(uint8_t *, routes->switch_count);
	for (uint32_t row = 0; row < routes->switch_count; row++) {
		unsigned ports = fabric_node(rig->fabric, routes->switches[row])->port_count + 1U;

		routes->lanes.vl[row] = g_malloc(ports * ports * 2);
		for (unsigned i = 0; i < ports * ports * 2; i++)
			routes->lanes.vl[row][i] = g_rand_boolean(rand);
	}
}

static void assert_agrees(struct rig *rig, const struct routes *routes)
{
	g_auto(opinion_t) opinion = oracle_judge(rig, routes, routes);
	bool sound = rig_verify(rig, routes, TABLES_INTENDED);

	assert_int_equal(rig->verdict.unreachable_host_pairs, opinion.lost_host_pairs);
	assert_int_equal(rig->verdict.unreachable_service_pairs, opinion.lost_service_pairs);
	assert_int_equal(rig->verdict.forwarding_loop, opinion.forwarding_loop);
	assert_int_equal(rig->verdict.credit_loop, opinion.credit_loop);
	assert_int_equal(sound, !(opinion.lost_host_pairs || opinion.lost_service_pairs || opinion.credit_loop));
	assert_float_equal(rig->verdict.mean_hops, (double)opinion.hops / MAX(opinion.host_pairs, 1), 1e-5);
	if (!opinion.forwarding_loop)
		assert_int_equal(rig->verdict.busiest_link_load, opinion.busiest_link_load);
}

static void agrees_with_the_oracle(void **state)
{
	unsigned sound = 0, credit_only = 0, looping = 0;

	for (uint32_t seed = 0; seed < 300; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct fabric *fabric = seed % 10 == 9 ? oddities()
					: seed % 2     ? topology_random(rand, 9, 4, 2)
						       : topology_three_level(2, 2);
		g_autoptr(rig_t) rig = rig_new(fabric, seed % 3 == 0, rand);
		struct routes *routes = rig_up_down(rig, 0, seed), *other = rig_up_down(rig, 1, seed);

		rig_activate(rig);
		if (seed % 5 == 0)
			fabric->local_port = fabric_node(fabric, routes->switches[1])->first_port;
		for (unsigned i = seed % 7 * 3; i--;) {
			unsigned lid = g_rand_int_range(rand, 1, routes->top);

			for (uint32_t row = 0; row < routes->switch_count; row++)
				routes_edit(routes, row)[lid] = routes_table(other, row)[lid];
		}
		for (unsigned i = seed % 11 < 5 ? seed % 11 : 0; i--;) {
			uint32_t at = g_rand_int_range(rand, 0, (int)(routes->switch_count * routes->stride));

			routes_edit(routes, at / routes->stride)[at % routes->stride] = g_rand_int_range(rand, 0, 8);
		}
		if (seed % 4 > 1)
			scramble_lanes(rig, routes, rand);
		assert_agrees(rig, routes);
		sound += !rig->findings.list.count;
		looping += rig->verdict.forwarding_loop;
		credit_only += rig->verdict.credit_loop && !rig->verdict.forwarding_loop;
	}
	assert_true(sound > 20 && credit_only > 20 && looping > 5);
}

/* Enough entries for a second thread, with a fault in a block of each. */
static void large_fabric(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(190, 1, 1), 7, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);

	assert_true(rig_verify(rig, routes, TABLES_INTENDED));
	assert_int_equal(rig->verdict.busiest_link_load, 189 * 128);
	rig_entry(rig, routes, "leaf01", "node0002 mlx5_0")[0] = LFT_NO_ROUTE;
	rig_entry(rig, routes, "spine01", "node0003 mlx5_0")[64] = 1;
	assert_false(rig_verify(rig, routes, TABLES_INTENDED));
	assert_int_equal(rig->verdict.unreachable_host_pairs, 1 + 189);
	assert_true(rig->verdict.forwarding_loop && rig->verdict.credit_loop);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_tree_is_measured),
		cmocka_unit_test(bandwidth_is_the_mean_share),
		cmocka_unit_test(holes_are_named),
		cmocka_unit_test(every_lid_of_a_port_counts),
		cmocka_unit_test(empty_tables_give_few_findings),
		cmocka_unit_test(missing_switch_route_only_warns_when_installed),
		cmocka_unit_test(switches_need_not_reach_switches_unless_one_manages),
		cmocka_unit_test(forwarding_loop_is_named),
		cmocka_unit_test(loop_towards_an_unowned_lid_counts),
		cmocka_unit_test(credit_loop_is_named),
		cmocka_unit_test(credit_loop_of_switch_traffic_only_warns_when_installed),
		cmocka_unit_test(lanes_break_a_loop_or_carry_one),
		cmocka_unit_test(forbidden_links_carry_nothing),
		cmocka_unit_test(installed_routes_need_active_links),
		cmocka_unit_test(hosts_back_to_back),
		cmocka_unit_test(odd_devices),
		cmocka_unit_test(agrees_with_the_oracle),
		cmocka_unit_test(large_fabric),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
