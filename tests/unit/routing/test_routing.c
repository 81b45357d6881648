/* What a cold fabric gets: the choice of engine, balance, and the odd shapes. */
#include "schema/fabric/devices.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/routing/rig.h"

static const char *host_name(char *buffer, unsigned index)
{
	g_snprintf(buffer, 32, "node%04u mlx5_0", index + 1);
	return buffer;
}

/* Leaves "leaf0"... with `hosts` each and `parallel` cables to each of "spine0"..., and ports to spare. */
static struct fabric *spacious_tree(unsigned leaves, unsigned spines, unsigned hosts, unsigned parallel)
{
	struct fabric *fabric = fabric_new();
	char name[32];

	for (unsigned i = 0; i < spines + leaves; i++) {
		g_snprintf(name, sizeof name, i < spines ? "spine%u" : "leaf%u", i < spines ? i : i - spines);
		uint32_t node = topology_add_switch(fabric, name, 40);

		for (unsigned k = 0; i >= spines && k < hosts; k++)
			topology_cable(fabric, node,
				       topology_add_host(fabric, host_name(name, (i - spines) * hosts + k)));
		for (unsigned k = 0; i >= spines && k < spines * parallel; k++)
			topology_cable(fabric, node, k / parallel);
	}
	topology_finish(fabric);
	return fabric;
}

static void assert_no_shift_collides(const struct rig *rig, unsigned hosts)
{
	for (unsigned shift = 1; shift < hosts; shift++) {
		g_autofree bool *taken = g_new0(bool, rig->seen->ports.count);

		for (unsigned host = 0; host < hosts; host++) {
			char from[32], to[32];
			uint32_t path[8];
			unsigned lid = rig_lid(rig, host_name(to, (host + shift) % hosts));

			for (unsigned hop = rig_path(rig, host_name(from, host), lid, path); hop--;) {
				assert_false(taken[path[hop]]);
				taken[path[hop]] = true;
			}
		}
	}
}

static void regular_trees_get_the_optimum(void **state)
{
	g_autoptr(rig_t) two = rig_new(topology_two_level(8, 4, 4), "");
	g_autoptr(rig_t) three = rig_new(topology_three_level(4, 4), "");

	rig_settle(two);
	assert_int_equal(two->routing->engine, ENGINE_FAT_TREE);
	assert_int_equal(two->verdict.busiest_link_load, 32 - 4);
	assert_no_shift_collides(two, 32);
	rig_settle(three);
	assert_contains(three->routing->reason, "16 leaves");
	assert_int_equal(three->verdict.busiest_link_load, 64 - 4);
	assert_int_equal(three->verdict.max_hops - two->verdict.max_hops, 2);
	assert_no_shift_collides(three, 64);
}

static void oversubscribed_and_part_filled_leaves_are_even(void **state)
{
	g_autoptr(rig_t) over = rig_new(topology_two_level(6, 3, 9), "");
	g_autoptr(rig_t) under = rig_new(spacious_tree(6, 3, 4, 2), "");

	rig_settle(over);
	assert_int_equal(over->verdict.busiest_link_load, 3 * 45);
	rig_settle(under);
	assert_int_equal(under->verdict.busiest_link_load, 20);
	for (unsigned port = 5; port <= 10; port++)
		assert_in_range(rig_host_lids_through(under, "leaf0", port), 2, 4);
}

static void a_spine_with_a_host_still_carries_its_share(void **state)
{
	struct fabric *fabric = spacious_tree(6, 4, 8, 1);

	topology_cable(fabric, topology_node(fabric, "spine1"), topology_add_host(fabric, "admin"));
	fabric->local_port = topology_port(fabric, "admin", 1);
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	rig_settle(rig);
	assert_contains(rig->routing->reason, "6 leaves");
	assert_in_range(rig->verdict.busiest_link_load, 80, 90);
}

static void slow_links_carry_less(void **state)
{
	struct fabric *fabric = spacious_tree(4, 2, 12, 1);
	const struct node *spine = fabric_node(fabric, topology_node(fabric, "spine0"));

	fabric_each_port(port, spine)
		if (fabric_port(fabric, port)->peer != NONE) {
			device_set_rate(fabric, port, (struct link_rate){ 4, SPEED_HDR });
			device_set_rate(fabric, fabric_port(fabric, port)->peer, (struct link_rate){ 4, SPEED_HDR });
		}
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	rig_settle(rig);
	assert_int_equal(rig_host_lids_through(rig, "leaf0", 13), 24);
	assert_int_equal(rig_host_lids_through(rig, "leaf0", 14), 12);
}

/* The first host of each leaf would otherwise be reached through the same spine. */
static void assert_storage_is_spread(const struct rig *rig)
{
	unsigned uses[4] = { 0 };

	for (unsigned leaf = 0; leaf < 8; leaf++) {
		char name[32];
		uint32_t path[8];

		assert_int_equal(rig_path(rig, "node0036 mlx5_0", rig_lid(rig, host_name(name, leaf * 4)), path), 2);
		uses[fabric_port(rig->seen, path[0])->number - 5]++;
	}
	for (unsigned spine = 0; spine < 4; spine++)
		assert_int_equal(uses[spine], 2);
}

static void storage_is_balanced_by_itself(void **state)
{
	const char *yaml =
		"topology: {hosts: [{name: 'node[0001,0005,0009,0013,0017,0021,0025,0029] mlx5_0', role: storage}]}";
	g_autoptr(rig_t) cold = rig_new(topology_two_level(9, 4, 4), yaml);
	g_autoptr(rig_t) later = rig_new(topology_two_level(9, 4, 4), "");

	rig_settle(cold);
	assert_storage_is_spread(cold);
	rig_settle(later);
	rig_configure(later, yaml);
	rig_settle(later);
	assert_storage_is_spread(later);
}

static void declared_roles_decide_the_tiers(void **state)
{
	struct fabric *fabric = spacious_tree(2, 2, 2, 1);

	/* With as many hosts on the spines as on the leaves, it is just a ring. */
	for (unsigned i = 0; i < 4; i++)
		topology_cable(fabric, i / 2, topology_add_host(fabric, "stor"));
	g_autoptr(rig_t) rig = rig_new(fabric, "routing: {engine: fat-tree}");
	g_autoptr(GError) error = NULL;

	rig_observe(rig);
	assert_false(rig_compute(rig, &error));
	assert_contains(error->message, "4 of 8 hosts are not on leaves");
	rig_configure(rig,
		      "routing: {engine: fat-tree}\n"
		      "topology: {switches: [{name: 'leaf[0-1]', role: leaf}, {name: 'spine[0-1]', role: spine}]}");
	rig_settle(rig);
}

static void assert_lids_take_disjoint_paths(const struct rig *rig, unsigned hosts, unsigned lids)
{
	for (unsigned pair = 0; pair < hosts * hosts; pair += 5) {
		g_autofree bool *taken = g_new0(bool, rig->seen->ports.count);
		char from[32], to[32];
		unsigned base = rig_lid(rig, host_name(to, pair % hosts));
		uint32_t path[8];

		for (unsigned lid = base; lid < base + lids; lid++)
			for (unsigned hop = rig_path(rig, host_name(from, pair / hosts), lid, path); hop--;) {
				assert_false(taken[path[hop]]);
				taken[path[hop]] = true;
			}
	}
}

static void a_ports_lids_take_disjoint_paths(void **state)
{
	g_autoptr(rig_t) three = rig_new(topology_three_level(3, 4), "subnet: {lmc: 2}");
	g_autoptr(rig_t) parallel = rig_new(spacious_tree(5, 2, 3, 2), "subnet: {lmc: 2}");
	g_autoptr(rig_t) damaged = rig_new(topology_two_level(6, 4, 4), "subnet: {lmc: 1}");

	rig_settle(three);
	assert_lids_take_disjoint_paths(three, 48, 4);
	assert_no_shift_collides(three, 48);
	rig_settle(parallel);
	assert_lids_take_disjoint_paths(parallel, 15, 4);
	rig_settle(damaged);
	rig_cut(damaged, topology_port(damaged->whole, "leaf03", 6));
	rig_settle(damaged);
	assert_lids_take_disjoint_paths(damaged, 24, 2);
}

static void other_shapes_are_routed_up_and_down(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct fabric *fabrics[] = { topology_torus(4, 4, 1, 1), topology_dragonfly(3, 1, 2),
				     topology_random(rand, 12, 4, 2) };

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		g_autoptr(rig_t) rig = rig_new(fabrics[i], "routing: {engine: up-down}");
		g_autoptr(GError) error = NULL;

		rig_settle(rig);
		assert_int_equal(rig->routing->engine, ENGINE_UP_DOWN);
		rig_configure(rig, "routing: {engine: fat-tree}");
		rig_observe(rig);
		assert_false(rig_compute(rig, &error));
		assert_contains(error->message, "no fat tree");
	}
}

static void min_hop_refuses_a_credit_loop(void **state)
{
	g_autoptr(rig_t) tree = rig_new(topology_two_level(4, 2, 2), "routing: {engine: min-hop}");
	g_autoptr(rig_t) ring = rig_new(topology_torus(5, 1, 1, 1), "routing: {engine: min-hop}");
	g_autoptr(GError) error = NULL;

	rig_settle(tree);
	assert_int_equal(tree->routing->engine, ENGINE_MIN_HOP);
	rig_observe(ring);
	assert_false(rig_compute(ring, &error));
	assert_contains(error->message, "credit loop");
}

static void a_chain_longer_than_any_path_is_an_error(void **state)
{
	struct fabric *fabric = fabric_new();
	g_autoptr(GError) error = NULL;

	for (uint32_t i = 0; i < 70; i++)
		if (topology_add_switch(fabric, "link", 4))
			topology_cable(fabric, i - 1, i);
	topology_cable(fabric, 35, topology_add_host(fabric, "admin"));
	topology_finish(fabric);
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	rig_observe(rig);
	assert_false(rig_compute(rig, &error));
	assert_contains(error->message, "more than 62 links");
}

static void two_hosts_need_no_tables(void **state)
{
	struct fabric *fabric = fabric_new();
	uint32_t first = topology_add_host(fabric, "a");

	topology_cable(fabric, first, topology_add_host(fabric, "b"));
	topology_finish(fabric);
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	rig_settle(rig);
	assert_int_equal(rig->routing->routes->switch_count, 0);
}

static void odd_devices_are_reached_from_a_switchs_own_port(void **state)
{
	struct fabric *fabric = spacious_tree(3, 2, 2, 1);
	uint32_t leaf = topology_node(fabric, "leaf0"), first = fabric_node(fabric, leaf)->first_port;
	uint32_t dual = device_add(fabric, 0xd0a1000, NODE_ADAPTER, 2, "dual");

	device_cable(fabric, first + 30, first + 31, (struct link_rate){ 0 });
	topology_cable(fabric, leaf, dual);
	topology_cable(fabric, topology_node(fabric, "leaf1"), dual);
	topology_cable(fabric, leaf, device_add(fabric, 0xd0a2000, NODE_ROUTER, 1, "router"));
	fabric->local_port = fabric_node(fabric, topology_node(fabric, "spine1"))->first_port;
	g_autoptr(rig_t) rig = rig_new(fabric, "");
	uint32_t path[8];

	rig_settle(rig);
	assert_int_equal(rig_host_lids_through(rig, "leaf0", 30), 0);
	assert_int_equal(rig_path(rig, "node0003 mlx5_0", rig_lid(rig, "router"), path), 2);
	assert_int_equal(rig_path(rig, "node0003 mlx5_0", rig->lids->base[topology_port(rig->seen, "dual", 2)], path),
			 0);
}

static void the_order_of_discovery_does_not_matter(void **state)
{
	struct fabric *forward = topology_three_level(3, 3), *backward = fabric_new();
	uint32_t last = (uint32_t)forward->nodes.count - 1;

	fabric_unlink(forward, topology_port(forward, "leaf02-01", 5));
	for (uint32_t i = 0; i <= last; i++) {
		const struct node *node = fabric_node(forward, last - i);

		device_add(backward, node->guid, node->type, node->port_count, node->description);
	}
	vec_each(port, &forward->ports) {
		if (port->peer == NONE || fabric_port(forward, port->peer)->node < port->node)
			continue;
		const struct port *peer = fabric_port(forward, port->peer);

		device_cable(backward, fabric_node(backward, last - port->node)->first_port + port->number,
			     fabric_node(backward, last - peer->node)->first_port + peer->number,
			     (struct link_rate){ 0 });
	}
	backward->local_port = topology_port(backward, "node0020 mlx5_0", 1);
	g_autoptr(rig_t) a = rig_new(forward, ""), b = rig_new(backward, "");

	rig_route(a);
	rig_route(b);
	/* The LIDs are reversed too. */
	vec_each(from, &forward->nodes)
		vec_each(to, &forward->nodes)
			if (from->type == NODE_SWITCH)
				assert_int_equal(from->lft[rig_lid(a, to->description)],
						 fabric_node(backward, fabric_find_node(backward, from->guid))
							 ->lft[rig_lid(b, to->description)]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(regular_trees_get_the_optimum),
		cmocka_unit_test(oversubscribed_and_part_filled_leaves_are_even),
		cmocka_unit_test(a_spine_with_a_host_still_carries_its_share),
		cmocka_unit_test(slow_links_carry_less),
		cmocka_unit_test(storage_is_balanced_by_itself),
		cmocka_unit_test(declared_roles_decide_the_tiers),
		cmocka_unit_test(a_ports_lids_take_disjoint_paths),
		cmocka_unit_test(other_shapes_are_routed_up_and_down),
		cmocka_unit_test(min_hop_refuses_a_credit_loop),
		cmocka_unit_test(a_chain_longer_than_any_path_is_an_error),
		cmocka_unit_test(two_hosts_need_no_tables),
		cmocka_unit_test(odd_devices_are_reached_from_a_switchs_own_port),
		cmocka_unit_test(the_order_of_discovery_does_not_matter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
