/*
 * Devices that do not take their Sets. After every Set that a device does take, all packets are followed.
 * STUCK_SEEDS=13-500 in the environment runs only the random case, with other seeds.
 */
#include "controller/manager/daemon/model.h"
#include "tests/unit/daemon/ward.h"

#define RED(members) "partitions: [{name: red, pkey: 0x10, full: ['node000[" members "] mlx5_0']}]\n"

enum { SILENT_SETTLE_MS = 25000, RECOVERY_MS = 21 * 1000, LONGEST_RECOVERY_MS = 11 * 60 * 1000 };

static void reload(struct ward *ward, const char *yaml)
{
	site_declare(ward->site, yaml);
	daemon_reload_soon(ward->site->daemon);
	site_run(ward->site, SETTLE_MS);
}

static bool is_red(const struct ward *ward, unsigned host_number)
{
	return site_holds_pkey(ward->site, ward->hosts[host_number - 1], 0x10);
}

static void switches_that_take_no_routes_cost_only_their_own_hosts(void **state)
{
	static const char *const groups[][4] = {
		{ "leaf02" }, { "spine01" }, { "leaf01" }, { "leaf02", "leaf03", "spine01", "spine02" }
	};

	for (enum sim_manner manner = SIM_REFUSES; manner <= SIM_DROPS; manner++) {
		for (size_t group = 0; manner != SIM_PRETENDS && group < G_N_ELEMENTS(groups); group++) {
			g_autoptr(ward_t) ward = tree_ward("");
			unsigned wait = manner == SIM_DROPS ? SILENT_SETTLE_MS : SETTLE_MS;
			uint32_t socket = unplug(ward, ward->hosts[7]);

			ward_start(ward);
			for (size_t i = 0; i < 4 && groups[group][i]; i++)
				afflict_named(ward, groups[group][i], manner, UMAD_SM_ATTR_LINEAR_FT);
			sim_plug(ward->site->lab->sim, ward->hosts[7], socket);
			expect_repair(ward, wait);
			assert_true(traffic_flows(ward->devices, ward->hosts[7]));
			assert_says(ward->site, DRIFTED);
			assert_says(ward->site, "is stuck: its LinearForwardingTable");
			unplug(ward, port_of(ward, "leaf04", 3));
			expect_repair(ward, wait);
			reload(ward, RED("3-8"));
			assert_true(is_red(ward, 3) && is_red(ward, 8));
			expect_recovery(ward, RECOVERY_MS);
		}
	}
}

static void a_stuck_switch_is_probed_without_moving_a_route(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	ward_start(ward);
	afflict_named(ward, "spine01", SIM_IGNORES, UMAD_SM_ATTR_LINEAR_FT);
	unplug(ward, port_of(ward, "leaf04", 3));
	expect_repair(ward, SETTLE_MS);
	assert_int_equal(site_run(ward->site, 60000), 6);
	assert_says(ward->site, "\"subject\":\"spine01\",\"message\":\"is stuck");
}

static void no_link_that_a_stuck_switch_sends_by_is_disabled(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");
	g_autoptr(GError) error = NULL;
	uint32_t socket = unplug(ward, ward->hosts[7]);
	const struct node *leaf = port_node(ward->devices, port_of(ward, "leaf02", 0));

	ward_start(ward);
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_LINEAR_FT);
	sim_plug(ward->site->lab->sim, ward->hosts[7], socket);
	expect_repair(ward, SETTLE_MS);
	unsigned uplink = node_forwards(leaf, port_get(ward->devices, ward->hosts[0], PI_LID));

	assert_false(daemon_add_hold(ward->site->daemon,
				     &(struct hold){ leaf->guid, (uint8_t)uplink, .disabled = true }, NULL, &error));
	assert_contains(error->message, "that a stuck switch cannot reroute");
}

static void hosts_go_on_talking_when_every_spine_is_stuck(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	ward_start(ward);
	afflict_named(ward, "spine01", SIM_REFUSES, 0);
	afflict_named(ward, "spine02", SIM_REFUSES, 0);
	afflict_named(ward, "spine03", SIM_REFUSES, 0);
	for (unsigned leaf = 2; leaf <= 4; leaf++) {
		g_autofree char *name = g_strdup_printf("leaf%02u", leaf);

		unplug(ward, port_of(ward, name, leaf == 4 ? 4 : 1 + leaf));
		expect_repair(ward, SETTLE_MS);
		expect_reach(ward, 0xff);
	}
	expect_recovery(ward, RECOVERY_MS);
}

static void a_table_that_is_echoed_and_not_kept_is_caught_by_the_next_read(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("subnet: {manager: {rescan_interval: 10s}}");

	ward_start(ward);
	sim_observe(ward->site->lab->sim, NULL, NULL);
	afflict_named(ward, "spine01", SIM_PRETENDS, UMAD_SM_ATTR_LINEAR_FT);
	unplug(ward, port_of(ward, "leaf04", 3));
	site_run(ward->site, 30000);
	assert_says(ward->site, "was accepted but not kept again and again");
	expect_recovery(ward, RECOVERY_MS);
}

static void a_loop_between_stuck_switches_takes_one_of_them_out(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("subnet: {manager: {rescan_interval: 10s}}");

	ward_start(ward);
	sim_observe(ward->site->lab->sim, NULL, NULL);
	unsigned lid = port_get(ward->devices, ward->hosts[7], PI_LID);

	port_node(ward->devices, port_of(ward, "leaf02", 0))->lft[lid] = 3;
	port_node(ward->devices, port_of(ward, "spine01", 0))->lft[lid] = 2;
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_LINEAR_FT);
	afflict_named(ward, "spine01", SIM_REFUSES, UMAD_SM_ATTR_LINEAR_FT);
	assert_true(follow(ward).forwarding_loop);
	site_run(ward->site, 30000);
	assert_says(ward->site, "its links to other switches are kept down");
	sim_observe(ward->site->lab->sim, check_safety, ward);
	unplug(ward, port_of(ward, "leaf04", 4));
	expect_repair(ward, 30000);
	assert_says(ward->site, DRIFTED);
	sim_observe(ward->site->lab->sim, NULL, NULL);
	expect_recovery(ward, RECOVERY_MS);
}

static void no_route_crosses_a_switch_that_takes_no_lanes(void **state)
{
	g_autoptr(ward_t) ward = ward_new(topology_torus(5, 5, 1, 1), "routing: {engine: up-down}");
	uint32_t node = fabric_port(ward->devices, fabric_port(ward->devices, ward->hosts[12])->peer)->node;

	ward_start(ward);
	ward->has_lanes = true;
	afflict(ward, node, (struct sim_defect){ .manner = SIM_REFUSES, .attribute = UMAD_SM_ATTR_SLVL_TABLE });
	site_declare(ward->site, "routing: {engine: torus}");
	json_decref(daemon_reload(ward->site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
	site_run(ward->site, SETTLE_MS);
	assert_says(ward->site, "so no route crosses it");
	expect_reach(ward, (UINT64_C(1) << ward->host_count) - 1);
	expect_recovery(ward, RECOVERY_MS);
}

struct wavering {
	GRand *rand;
	uint32_t node;
};

static void waver(struct sim *sim, const struct sim_set *set, void *context)
{
	struct wavering *wavering = context;

	sim_silence(sim, wavering->node, g_rand_boolean(wavering->rand));
}

/* It relays nothing while it is silent, so the Sets to sound switches behind it fail too. */
static void a_switch_that_answers_now_and_then_stops_no_repair(void **state)
{
	for (unsigned seed = 1; seed <= 6; seed++) {
		g_autoptr(ward_t) ward = tree_ward("");
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct wavering wavering = { rand, topology_node(ward->devices, seed % 2 ? "spine01" : "leaf02") };

		ward_start(ward);
		ward->defective[wavering.node] = true;
		sim_observe(ward->site->lab->sim, waver, &wavering);
		unplug(ward, port_of(ward, "leaf04", 3 + seed % 3));
		for (unsigned step = 0; step < 60; step++) {
			site_run(ward->site, 500);
			waver(ward->site->lab->sim, NULL, &wavering);
			if (step >= 20)
				expect_reach(ward, sound_hosts(ward));
		}
		sim_observe(ward->site->lab->sim, NULL, NULL);
		sim_silence(ward->site->lab->sim, wavering.node, false);
		expect_recovery(ward, LONGEST_RECOVERY_MS);
	}
}

static void cold_switches_that_take_no_tables_stay_out(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	afflict_named(ward, "spine01", SIM_REFUSES, UMAD_SM_ATTR_LINEAR_FT);
	afflict_named(ward, "spine02", SIM_REFUSES, UMAD_SM_ATTR_SWITCH_INFO);
	afflict_named(ward, "leaf03", SIM_IGNORES, 0);
	ward_start(ward);
	assert_int_equal(sound_hosts(ward), 0xcf);
	expect_reach(ward, 0xcf);
	assert_false(traffic_flows(ward->devices, ward->hosts[4]));
	assert_says(ward->site, "is set aside");
	expect_recovery(ward, LONGEST_RECOVERY_MS);
}

static void working_switches_whose_tables_shrink_are_set_aside(void **state)
{
	static const char *const leaves[] = { "leaf02", "leaf03" };
	g_autoptr(ward_t) ward = tree_ward("subnet: {lmc: 4, manager: {rescan_interval: 10s}}");

	ward_start(ward);
	for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++) {
		ward->defective[topology_node(ward->devices, leaves[i])] = true;
		field_set(port_node(ward->devices, port_of(ward, leaves[i], 0))->switch_info, SI_LINEAR_CAP, 64);
		field_set(port_node(ward->devices, port_of(ward, leaves[i], 0))->switch_info, SI_LINEAR_TOP, 63);
	}
	/* Long enough for a retrial. */
	site_run(ward->site, LONGEST_RECOVERY_MS);
	assert_says(ward->site, "is set aside");
	assert_says(ward->site, DRIFTED);
	unplug(ward, port_of(ward, "leaf04", 3));
	expect_repair(ward, 100);
}

static void links_that_cannot_be_activated_are_routed_round(void **state)
{
	g_autoptr(ward_t) cold = tree_ward("");
	g_autoptr(ward_t) ward = tree_ward("");

	afflict_named(cold, "spine01", SIM_REFUSES, UMAD_SM_ATTR_PORT_INFO);
	ward_start(cold);
	expect_reach(cold, 0xff);

	ward_start(ward);
	afflict_named(ward, "spine01", SIM_REFUSES, UMAD_SM_ATTR_PORT_INFO);
	for (unsigned number = 2; number <= 4; number++) {
		uint32_t port = port_of(ward, "spine01", number);

		sim_plug(ward->site->lab->sim, port, unplug(ward, port));
	}
	expect_repair(ward, SETTLE_MS);
	expect_reach(ward, 0xff);
	assert_says(ward->site, DRIFTED);
	expect_recovery(ward, LONGEST_RECOVERY_MS);
}

static void a_switch_that_keeps_its_mtu_or_its_qos_stops_no_repair(void **state)
{
	static const struct {
		uint16_t attribute;
		const char *yaml;
	} cases[] = {
		{ UMAD_SM_ATTR_PORT_INFO, "subnet: {mtu: 1024}" },
		{ UMAD_SM_ATTR_SWITCH_INFO, "subnet: {switch_lifetime: 2s}" },
		{ UMAD_SM_ATTR_SLVL_TABLE,
		  "qos: {classes: [{name: a, sl: 0, vl: 0, weight: 1}, {name: b, sl: 1, vl: 0, weight: 1}]}" },
		{ UMAD_SM_ATTR_VL_ARB_TABLE, "qos: {classes: [{name: a, sl: 0, vl: 0, weight: 7}]}" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(ward_t) ward = tree_ward("");

		ward_start(ward);
		afflict_named(ward, "spine01", SIM_REFUSES, cases[i].attribute);
		site_declare(ward->site, cases[i].yaml);
		json_decref(
			daemon_reload(ward->site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
		site_run(ward->site, SETTLE_MS);
		assert_says(ward->site, "again and again");
		assert_says(ward->site, DRIFTED);
		unplug(ward, port_of(ward, "leaf04", 4));
		expect_repair(ward, 100);
		expect_recovery(ward, LONGEST_RECOVERY_MS);
	}
}

static void a_link_that_will_not_restart_is_not_waited_for(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	ward_start(ward);
	afflict_named(ward, "leaf02", SIM_IGNORES, UMAD_SM_ATTR_PORT_INFO);
	site_declare(ward->site, "topology: {unexpected: isolate, switches: ['leaf0[1-4]', 'spine0[1-3]'], hosts: "
				 "['node000[1-3,5-8] mlx5_0']}");
	json_decref(daemon_reload(ward->site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
	site_run(ward->site, 5000);
	assert_says(ward->site, "did not take the link down again and again");
	assert_int_equal(fabric_port(ward->devices, ward->hosts[3])->pkeys[0], 0);
}

static void expect_tenants_apart(struct sim *sim, const struct sim_set *set, void *context)
{
	const struct ward *ward = context;
	uint32_t socket = fabric_port(ward->devices, ward->hosts[2])->peer;

	assert_false(is_red(ward, 3) && site_holds_pkey(ward->site, socket, 0x10) && is_red(ward, 7));
}

static void a_key_that_cannot_be_revoked_holds_back_only_its_own_partition(void **state)
{
	for (unsigned ends = 1; ends <= 3; ends++) {
		g_autoptr(ward_t) ward = tree_ward(RED("3"));

		ward_start(ward);
		sim_observe(ward->site->lab->sim, expect_tenants_apart, ward);
		afflict_named(ward, "leaf02", ends & 1 ? SIM_REFUSES : SIM_OBEYS, UMAD_SM_ATTR_PKEY_TABLE);
		afflict_named(ward, "node0003 mlx5_0", ends & 2 ? SIM_IGNORES : SIM_OBEYS, UMAD_SM_ATTR_PKEY_TABLE);
		reload(ward, "partitions: [{name: red, pkey: 0x10, full: [/0007/]}, {name: blue, pkey: 0x11, full: "
			     "[/0008/]}]");
		assert_true(site_holds_pkey(ward->site, ward->hosts[7], 0x11));
		assert_int_equal(is_red(ward, 7), ends == 2);
		assert_says(ward->site, "is stuck: its P_KeyTable");
		assert_says(ward->site, DRIFTED);
		expect_recovery(ward, RECOVERY_MS);
		assert_true(is_red(ward, 7) && !is_red(ward, 3));
	}
}

static void join(struct ward *ward, uint64_t hosts)
{
	for (unsigned host = 0; host < ward->host_count; host++)
		if (hosts >> host & 1 && traffic_flows(ward->devices, ward->hosts[host]))
			site_join_broadcast(ward->site, ward->hosts[host]);
	site_run(ward->site, SETTLE_MS);
}

static void expect_broadcast(const struct ward *ward, uint64_t hosts)
{
	for (unsigned host = 0; host < ward->host_count; host++)
		if (hosts >> host & 1)
			assert_int_equal((traffic_multicast(ward->devices, ward->hosts, ward->host_count, host, 0) |
					  UINT64_C(1) << host) &
						 hosts,
					 hosts);
}

static void multicast_goes_round_switches_that_take_no_trees(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");
	static const char *const spines[] = { "spine01", "spine02", "spine03" };

	ward_start(ward);
	join(ward, 0x17);
	afflict_named(ward, "leaf02", SIM_REFUSES, UMAD_SM_ATTR_MCAST_FT);
	for (size_t i = 0; i < G_N_ELEMENTS(spines); i++)
		if (port_node(ward->devices, port_of(ward, spines[i], 0))->mft_size)
			afflict_named(ward, spines[i], SIM_REFUSES, UMAD_SM_ATTR_MCAST_FT);
	join(ward, 0x48);
	assert_says(ward->site, "is stuck: its MulticastForwardingTable");
	expect_broadcast(ward, 0x53);
	expect_reach(ward, 0xff);
	join(ward, 0x80);
	expect_broadcast(ward, 0xd3);
	expect_recovery(ward, RECOVERY_MS);
	expect_broadcast(ward, 0xdf);
}

static void a_stuck_leaf_keeps_its_place_in_the_trees(void **state)
{
	g_autoptr(ward_t) ward = tree_ward("");

	ward_start(ward);
	join(ward, 0x17);
	afflict_named(ward, "leaf02", SIM_REFUSES, 0);
	join(ward, 0x48);
	assert_says(ward->site, "is stuck: its MulticastForwardingTable");
	expect_broadcast(ward, 0x57);
}

static unsigned pick(GRand *rand, size_t count)
{
	return (unsigned)g_rand_int_range(rand, 0, (gint32)count);
}

static struct ward *random_ward(GRand *rand, unsigned seed)
{
	struct ward *ward;

	switch (seed % 6) {
	case 0:
		return tree_ward("");
	case 1:
		ward = ward_new(topology_three_level(3, 2), "");
		break;
	case 2:
		ward = ward_new(topology_torus(5, 3, 1, 1), "routing: {engine: torus}");
		break;
	case 3:
		ward = ward_new(topology_dragonfly(3, 1, 1), "routing: {engine: dragonfly}");
		break;
	default:
		ward = ward_new(topology_random(rand, 10, 4, 1), seed % 2 ? "routing: {vls: 2}" : "");
	}
	ward->has_lanes = seed % 6 != 1 && seed % 6 != 4;
	return ward;
}

/* Any switch but the manager's own, behind which every host would count as lost. */
static void afflict_at_random(struct ward *ward, GRand *rand)
{
	static const enum sim_manner manners[] = { SIM_REFUSES, SIM_IGNORES, SIM_DROPS };
	static const uint16_t attributes[] = { 0, UMAD_SM_ATTR_LINEAR_FT, UMAD_SM_ATTR_LINEAR_FT, UMAD_SM_ATTR_MCAST_FT,
					       UMAD_SM_ATTR_PORT_INFO };
	const struct fabric *devices = ward->devices;
	uint32_t node = fabric_port(devices, topology_random_isl(devices, rand))->node;
	struct sim_defect defect = { .manner = manners[pick(rand, G_N_ELEMENTS(manners))] };

	defect.attribute = attributes[pick(rand, G_N_ELEMENTS(attributes))];
	defect.obedience = pick(rand, 4) ? 0 : 0.3;
	if (node != fabric_port(devices, fabric_port(devices, devices->local_port)->peer)->node)
		afflict(ward, node, defect);
}

/* A retrial may be under way at any given moment. */
static void await_rest(struct ward *ward)
{
	unsigned waits = 0;

	do {
		site_run(ward->site, SETTLE_MS);
		if (++waits == 30)
			fail_msg("it does not settle: %s", site_status(ward->site));
	} while (!site_says(ward->site, DRIFTED) && !site_says(ward->site, IN_SYNC));
}

static void expect_fixed_point(struct ward *ward)
{
	g_autoptr(arena_t) arena = arena_new();
	struct plan_inputs inputs = model_plan_inputs(ward->site->daemon);

	inputs.target.multicast = sa_multicast_demand(ward->site->daemon->sa, arena);
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	vec_each(set, &plan->sets)
		assert_int_not_equal(set->attribute, UMAD_SM_ATTR_LINEAR_FT);
}

static void run_at_random(unsigned seed)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	g_autoptr(ward_t) ward = random_ward(rand, seed);
	uint32_t ends[3][2] = { { NONE }, { NONE }, { NONE } };

	ward_start(ward);
	join(ward, g_rand_int(rand));
	for (unsigned step = 0; step < 8; step++) {
		uint32_t *cable = ends[pick(rand, G_N_ELEMENTS(ends))];

		if (step % 3 == 0)
			afflict_at_random(ward, rand);
		if (cable[0] == NONE) {
			cable[0] = topology_random_isl(ward->devices, rand);
			cable[1] = unplug(ward, cable[0]);
		} else {
			sim_plug(ward->site->lab->sim, cable[0], cable[1]);
			cable[0] = NONE;
		}
		/* The trap may have no way to the manager. */
		site_run(ward->site, 10000);
		await_rest(ward);
		expect_reach(ward, sound_hosts(ward));
		expect_fixed_point(ward);
	}
	expect_recovery(ward, 2 * LONGEST_RECOVERY_MS);
}

static void any_switches_may_fail_in_any_way_while_cables_come_and_go(void **state)
{
	static const unsigned hard_seeds[] = { 219, 257, 294, 354, 413, 929 };
	const char *range = g_getenv("STUCK_SEEDS");
	char *rest = NULL;
	unsigned first = range ? (unsigned)g_ascii_strtoull(range, &rest, 10) : 1;
	unsigned last = range ? (unsigned)g_ascii_strtoull(rest + !!*rest, NULL, 10) : 12;

	for (unsigned seed = first; seed <= MAX(first, last); seed++) {
		print_message("# seed %u\n", seed);
		run_at_random(seed);
	}
	/*
	 * They isolate a switch, return a cable to a stuck multicast table, release a link with no pass to follow, and
	 * isolate a switch whose neighbour will not take their link down.
	 */
	for (size_t i = 0; !range && i < G_N_ELEMENTS(hard_seeds); i++)
		run_at_random(hard_seeds[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(switches_that_take_no_routes_cost_only_their_own_hosts),
		cmocka_unit_test(a_stuck_switch_is_probed_without_moving_a_route),
		cmocka_unit_test(no_link_that_a_stuck_switch_sends_by_is_disabled),
		cmocka_unit_test(hosts_go_on_talking_when_every_spine_is_stuck),
		cmocka_unit_test(a_table_that_is_echoed_and_not_kept_is_caught_by_the_next_read),
		cmocka_unit_test(a_loop_between_stuck_switches_takes_one_of_them_out),
		cmocka_unit_test(no_route_crosses_a_switch_that_takes_no_lanes),
		cmocka_unit_test(a_switch_that_answers_now_and_then_stops_no_repair),
		cmocka_unit_test(cold_switches_that_take_no_tables_stay_out),
		cmocka_unit_test(working_switches_whose_tables_shrink_are_set_aside),
		cmocka_unit_test(links_that_cannot_be_activated_are_routed_round),
		cmocka_unit_test(a_switch_that_keeps_its_mtu_or_its_qos_stops_no_repair),
		cmocka_unit_test(a_link_that_will_not_restart_is_not_waited_for),
		cmocka_unit_test(a_key_that_cannot_be_revoked_holds_back_only_its_own_partition),
		cmocka_unit_test(multicast_goes_round_switches_that_take_no_trees),
		cmocka_unit_test(a_stuck_leaf_keeps_its_place_in_the_trees),
		cmocka_unit_test(any_switches_may_fail_in_any_way_while_cables_come_and_go),
	};

	if (g_getenv("STUCK_SEEDS"))
		cmocka_set_test_filter("any_*");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
