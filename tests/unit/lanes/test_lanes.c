/* The engines with lanes, through the whole pipeline. */
#include "tests/support/test.h"
#include "tests/support/topologies.h"
#include "tests/unit/lanes/judge.h"

#define EIGHT_VLS "qos: {vls: 8}"
#define TWO_CLASSES(vls) \
	"qos: {vls: " #vls ", classes: [{name: compute, sl: 0, vl: 0}, {name: storage, sl: 1, vl: 1, weight: 9}]}\n"

static struct lab *lab_with(struct fabric *fabric, const char *yaml)
{
	struct lab *lab = lab_new(fabric);

	lab_declare(lab, yaml);
	return lab;
}

static struct fabric *random_fabric(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(5);

	return topology_random(rand, 24, 4, 1);
}

static struct outcome expect_choice(struct fabric *fabric, const char *yaml, enum engine engine, const char *said)
{
	g_autoptr(lab_t) lab = lab_with(fabric, yaml);
	struct outcome outcome = apply_and_judge(lab);

	assert_contains(outcome.said, said);
	assert_string_equal(engine_name(outcome.engine), engine_name(engine));
	return outcome;
}

static bool installed_routes_are_sound(struct lab *lab)
{
	lab_restart(lab);
	lab_update(lab);
	const struct plan_inputs inputs = {
		.target = { .spec = lab->spec, .fabric = lab->seen, .memory = lab->memory, .keyring = &lab->keyring },
		.kind = PLAN_REVIEW
	};
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	assert_true(plan && plan->before.known);
	return plan->before.sound;
}

static void auto_tells_the_shapes_apart(void **state)
{
	expect_choice(topology_torus(5, 4, 3, 1), EIGHT_VLS, ENGINE_TORUS, "a torus of 5x4x3 switches");
	expect_choice(topology_torus(7, 1, 1, 1), EIGHT_VLS, ENGINE_TORUS, "a ring of 7 switches");
	expect_choice(topology_mesh((unsigned[]){ 3, 5, 0 }), EIGHT_VLS, ENGINE_TORUS, "a mesh of 5x3 switches");
	expect_choice(topology_dragonfly(3, 2, 1), EIGHT_VLS, ENGINE_DRAGONFLY, "a dragonfly of 7 groups");
	expect_choice(topology_dragonfly_plus(4, 3, 3), EIGHT_VLS, ENGINE_DRAGONFLY, "a dragonfly+ of 4 groups");
	expect_choice(random_fabric(), EIGHT_VLS, ENGINE_LAYERED, "; nor is it a torus or a dragonfly");
	assert_int_equal(expect_choice(topology_two_level(3, 2, 2), EIGHT_VLS, ENGINE_FAT_TREE, "").map_sets, 0);
}

static void a_file_that_grants_no_lanes_gets_one(void **state)
{
	static const char *const files[] = { "", "qos: {vls: 1}", "qos: {vls: 8}\nrouting: {vls: 1}",
					     "qos: {vls: 8, tables: {host: {vlarb_low: [{vl: 0, weight: 1}]}}}" };

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		struct outcome outcome = expect_choice(topology_torus(5, 5, 1, 1), files[i], ENGINE_LAYERED,
						       "needs 4 SLs and 2 VLs in each class");

		assert_int_equal(outcome.lanes.vl_count, 1);
		assert_int_equal(outcome.map_sets, 0);
		assert_false(outcome.needs_sa);
	}
}

static void the_routing_section_grants_lanes_too(void **state)
{
	expect_choice(random_fabric(), "routing: {vls: 3}", ENGINE_LAYERED, "on SLs 0-2 and VLs 0-2");
	expect_choice(topology_torus(5, 5, 1, 1), "routing: {engine: torus}", ENGINE_TORUS, "on SLs 0-3 and VLs 0-3");
}

static void a_whole_torus_has_shortest_paths_and_needs_the_sa(void **state)
{
	struct outcome outcome = expect_choice(topology_torus(5, 5, 1, 1), EIGHT_VLS, ENGINE_TORUS, "ask the SA");

	/* 25 x 25 pairs at 2.4 hops, evenly over 100 directed links. */
	assert_int_equal(outcome.verdict.busiest_link_load, 15);
	assert_int_equal(outcome.verdict.max_hops, 4);
	assert_true(outcome.needs_sa && !outcome.moves_path_sls);
}

static void a_hypercube_needs_no_lanes(void **state)
{
	struct outcome outcome = expect_choice(topology_mesh((unsigned[]){ 2, 2, 2, 2, 0 }),
					       "routing: {engine: torus, vls: 1}", ENGINE_TORUS, "");

	assert_int_equal(outcome.verdict.busiest_link_load, 8);
	assert_false(outcome.needs_sa);
}

static void rings_of_four_need_no_datelines(void **state)
{
	struct outcome outcome = expect_choice(topology_torus(4, 4, 4, 1), EIGHT_VLS, ENGINE_TORUS, "4x4x4");

	/* 64 x 64 pairs at 3 hops, evenly over 384 directed links. */
	assert_int_equal(outcome.verdict.busiest_link_load, 32);
	assert_false(outcome.needs_sa);
}

static void more_layers_are_no_worse_than_one(void **state)
{
	struct outcome one =
		expect_choice(topology_torus(7, 7, 1, 1), "routing: {engine: layered, vls: 1}", ENGINE_LAYERED, "");
	struct outcome two =
		expect_choice(topology_torus(7, 7, 1, 1), "routing: {engine: layered, vls: 2}", ENGINE_LAYERED, "");

	assert_true(two.verdict.busiest_link_load <= one.verdict.busiest_link_load);
}

static void a_dragonfly_has_minimal_routes_on_one_sl(void **state)
{
	struct fabric *fabrics[] = { topology_dragonfly(4, 2, 1), topology_dragonfly_plus(5, 3, 3) };

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		struct outcome outcome =
			expect_choice(fabrics[i], "qos: {vls: 2}", ENGINE_DRAGONFLY, "SL 0 and VLs 0-1");

		assert_int_equal(outcome.verdict.max_hops, 3);
		assert_false(outcome.needs_sa);
	}
}

static void classes_share_out_the_sls_and_vls(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), TWO_CLASSES(4));
	struct outcome outcome = apply_and_judge(lab);
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	assert_contains(outcome.said, "the class compute travels on SLs 0, 2-4 and VLs 0, 2");
	assert_contains(outcome.said, "the class storage travels on SLs 1, 5-7 and VLs 1, 3");
	assert_memory_equal(fabric_port(lab->devices, topology_random_isl(lab->devices, rand))->vlarb[0],
			    "\x00\x40\x02\x40\x01\x09\x03\x09\x00\x00", 10);
	const struct port *host = fabric_port(lab->devices, topology_port(lab->devices, "node0002 mlx5_0", 1));

	assert_int_equal(field_get(host->sl2vl[0], sl2vl_entry(4)), 0);
	assert_int_equal(field_get(host->sl2vl[0], sl2vl_entry(5)), 1);
}

static void an_impossible_allocation_gives_the_arithmetic(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), TWO_CLASSES(2) "routing: {engine: torus}");
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	lab_expect_refusal(lab, "needs 4 SLs and 2 VLs in each class, but there are 16 SLs / 2 in use = 8, and 2 VLs "
				"(qos.vls) / 2 in use = 1");
	lab_declare(lab, "routing: {engine: dragonfly}");
	lab_expect_refusal(lab, "the cabling is no dragonfly");
	lab_declare(lab, "routing: {engine: torus}");
	field_set(fabric_port(lab->devices, topology_random_isl(lab->devices, rand))->info, PI_VL_CAP, vl_code(1));
	lab_expect_refusal(lab, "1 VL (all that ");
}

static void a_class_beyond_the_narrowest_link_is_named_as_the_cause(void **state)
{
	g_autoptr(lab_t) lab =
		lab_with(topology_torus(5, 5, 1, 1),
			 "qos: {vls: 8, classes: [{name: far, sl: 1, vl: 6}]}\nrouting: {engine: torus}");
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	field_set(fabric_port(lab->devices, topology_random_isl(lab->devices, rand))->info, PI_VL_CAP, vl_code(4));
	lab_expect_refusal(lab, "a class is on VL 6, beyond the 4 VLs (all that ");
}

static void the_failure_of_the_narrowest_switch_changes_no_lanes(void **state)
{
	for (unsigned vls = 1; vls <= 2; vls++) {
		g_autoptr(lab_t) lab = lab_with(topology_dragonfly(3, 2, 1), EIGHT_VLS);
		uint32_t node = topology_node(lab->devices, "g03-sw01");
		const struct node *old = fabric_node(lab->devices, node);

		for (unsigned number = 1; number <= old->port_count; number++)
			field_set(fabric_port(lab->devices, old->first_port + number)->info, PI_VL_CAP, vl_code(vls));
		enum engine engine = apply_and_judge(lab).engine;

		assert_int_equal(engine, vls == 1 ? ENGINE_LAYERED : ENGINE_DRAGONFLY);
		for (unsigned powered = 0; powered < 2; powered++) {
			sim_power(lab->sim, node, powered);
			struct outcome outcome = apply_and_judge(lab);

			assert_int_equal(outcome.engine, engine);
			assert_int_equal(outcome.lanes.vl_count, vls);
		}
	}
}

/* Too large for all that a small one gets: searches for cycles are cut short, and the lanes start from one. */
static void a_large_fabric_is_sound_and_keeps_its_sls(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);
	g_autoptr(lab_t) lab = lab_with(topology_random(rand, 312, 16, 1), "qos: {vls: 2}");

	assert_true(apply_and_judge(lab).needs_sa);
	sim_unplug(lab->sim, topology_random_isl(lab->devices, rand));
	assert_false(apply_and_judge(lab).moves_path_sls);
}

static void new_path_sls_are_disruptive(void **state)
{
	g_autoptr(lab_t) lab = lab_with(random_fabric(), "qos: {vls: 8}\nrouting: {vls: 2}");

	apply_and_judge(lab);
	lab_declare(lab, EIGHT_VLS);
	struct outcome outcome = apply_and_judge(lab);

	assert_true(outcome.moves_path_sls && outcome.disruptive);
}

static struct outcome apply_with_storage_on(struct lab *lab, unsigned sl, unsigned vl)
{
	g_autofree char *yaml = g_strdup_printf("qos: {vls: 4, classes: [{name: storage, sl: %u, vl: %u}]}", sl, vl);

	lab_declare(lab, yaml);
	return apply_and_judge(lab);
}

/* From SL 2 to SL 1 leaves every map between switches as it is. */
static void a_class_that_takes_the_sl_of_a_lane_moves_path_sls(void **state)
{
	g_autoptr(lab_t) lab = lab_with(random_fabric(), "qos: {vls: 4}\nrouting: {vls: 2}");

	apply_and_judge(lab);
	assert_false(apply_with_storage_on(lab, 2, 2).moves_path_sls);
	struct outcome outcome = apply_with_storage_on(lab, 1, 1);

	assert_true(outcome.moves_path_sls && outcome.disruptive);
	assert_false(apply_with_storage_on(lab, 1, 3).moves_path_sls);
	lab_declare(lab, "qos: {vls: 4}\nrouting: {vls: 2}");
	assert_true(apply_and_judge(lab).moves_path_sls);
	assert_true(apply_with_storage_on(lab, 1, 1).moves_path_sls);
}

static void leaving_an_engine_with_several_sls_moves_them(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), EIGHT_VLS);

	apply_and_judge(lab);
	lab_declare(lab, EIGHT_VLS "\nrouting: {engine: layered, vls: 1}");
	assert_true(apply_and_judge(lab).moves_path_sls);
	lab_declare(lab, EIGHT_VLS "\nrouting: {engine: up-down}");
	assert_false(apply_and_judge(lab).moves_path_sls);
}

static void auto_follows_the_lanes_that_the_file_grants(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_dragonfly(3, 1, 1));

	assert_int_equal(apply_and_judge(lab).engine, ENGINE_LAYERED);
	lab_declare(lab, EIGHT_VLS);
	assert_int_equal(apply_and_judge(lab).engine, ENGINE_DRAGONFLY);
	lab_declare(lab, "qos: {vls: 1}");
	assert_int_equal(apply_and_judge(lab).engine, ENGINE_LAYERED);
}

static void manual_warns_when_working_routes_must_move(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), EIGHT_VLS "\nrouting: {rebalance: manual}");

	apply_and_judge(lab);
	assert_null(strstr(apply_and_judge(lab).said, "in spite of"));
	lab_declare(lab, "qos: {vls: 1}\nrouting: {rebalance: manual}");
	assert_contains(apply_and_judge(lab).said, "in spite of `rebalance: manual`");
}

static void tables_without_their_maps_are_judged_on_one_lane(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_dragonfly(4, 2, 1), EIGHT_VLS);

	apply_and_judge(lab);
	g_clear_pointer(&lab->memory->routing, g_bytes_unref);
	assert_true(installed_routes_are_sound(lab));
	vec_each(port, &lab->devices->ports)
		if (port->sl2vl)
			memset(port->sl2vl, 0,
			       SL2VL_SIZE *
				       port_sl2vl_count(lab->devices, (uint32_t)(port - lab->devices->ports.items)));
	assert_false(installed_routes_are_sound(lab));
}

static void a_lost_memory_changes_nothing(void **state)
{
	struct fabric *fabrics[] = { topology_torus(5, 5, 1, 1), topology_dragonfly(3, 1, 2), random_fabric() };

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		g_autoptr(lab_t) lab = lab_with(fabrics[i], EIGHT_VLS);

		apply_and_judge(lab);
		g_clear_pointer(&lab->memory->routing, g_bytes_unref);
		struct outcome outcome = apply_and_judge(lab);

		assert_int_equal(outcome.sets, 0);
		assert_false(outcome.moves_path_sls);
	}
}

static void a_manager_with_no_memory_finds_the_same_sls_on_a_damaged_torus(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(3);
	g_autoptr(lab_t) lab = lab_with(topology_torus(6, 5, 1, 1), EIGHT_VLS);

	apply_and_judge(lab);
	for (unsigned cuts = 0; cuts < 3; cuts++) {
		sim_unplug(lab->sim, topology_random_isl(lab->devices, rand));
		struct outcome before = apply_and_judge(lab);

		g_clear_pointer(&lab->memory->routing, g_bytes_unref);
		struct outcome after = apply_and_judge(lab);

		/* Repairs stay if they are within a tenth of fresh routes. */
		assert_int_equal(after.moved_entries == 0,
				 10 * before.verdict.busiest_link_load <= 11 * after.verdict.busiest_link_load);
		assert_int_equal(after.path_sls, before.path_sls);
	}
}

static void layers_outlast_the_loss_of_most_switches(void **state)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(4);
	g_autoptr(lab_t) lab = lab_with(random_fabric(), EIGHT_VLS);
	uint32_t home = fabric_port(lab->devices, fabric_port(lab->devices, lab->devices->local_port)->peer)->node;

	apply_and_judge(lab);
	sim_unplug(lab->sim, topology_random_isl(lab->devices, rand));
	struct outcome outcomes[2] = { apply_and_judge(lab) };

	for (unsigned on = 0; on < 2; on++) {
		for (uint32_t node = 0; node < lab->devices->nodes.count; node++)
			if (fabric_node(lab->devices, node)->type == NODE_SWITCH && node != home)
				sim_power(lab->sim, node, on);
		outcomes[1] = apply_and_judge(lab);
	}
	assert_int_equal(outcomes[1].path_sls, outcomes[0].path_sls);
}

static void a_failed_link_moves_little_and_its_return_restores_all(void **state)
{
	struct fabric *fabrics[] = { topology_torus(5, 5, 1, 1), topology_dragonfly(4, 2, 1), random_fabric() };
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		g_autoptr(lab_t) lab = lab_with(fabrics[i], EIGHT_VLS);
		struct outcome whole = apply_and_judge(lab);
		uint32_t port = topology_random_isl(lab->devices, rand), peer = fabric_port(lab->devices, port)->peer;
		size_t switches = lab->devices->nodes.count / 2;

		sim_unplug(lab->sim, port);
		struct outcome cut = apply_and_judge(lab);

		assert_in_range(cut.moved_entries, 1, 2 * switches * switches / 8);
		assert_false(cut.moves_path_sls || cut.map_sets || cut.disruptive);
		sim_plug(lab->sim, port, peer);
		struct outcome healed = apply_and_judge(lab);

		assert_int_equal(healed.verdict.busiest_link_load, whole.verdict.busiest_link_load);
		assert_false(healed.moves_path_sls);
	}
}

struct moved {
	bool routes, disruptively, may_improve, awaits_rebalance;
};

static struct moved apply_moves(struct lab *lab, enum route_moves moves)
{
	lab_restart(lab);
	lab_update(lab);
	const struct plan_inputs inputs = { .target = { lab->spec, lab->seen, lab->memory, &lab->keyring,
							.moves = moves } };
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);
	struct moved moved = { .may_improve = plan->target->routing->may_improve };

	vec_each(set, &plan->sets)
		moved.routes |= set->attribute == UMAD_SM_ATTR_LINEAR_FT;
	vec_each(change, &plan->changes)
		moved.disruptively |= change->disruption != NULL;
	vec_each(finding, &plan->findings.list)
		moved.awaits_rebalance |= strstr(finding->message, "apply --rebalance") != NULL;
	assert_true(lab_try_apply(lab, plan, NULL));
	return moved;
}

static void an_optional_move_is_remembered_and_made_only_if_hitless(void **state)
{
	unsigned made = 0, held_back = 0;

	for (unsigned seed = 0; seed < 8; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), seed % 4 ? "" : EIGHT_VLS);
		uint32_t ports[6], peers[6];

		assert_false(apply_moves(lab, MOVES_NEEDED).may_improve);
		for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
			ports[i] = topology_random_isl(lab->devices, rand);
			peers[i] = fabric_port(lab->devices, ports[i])->peer;
			sim_unplug(lab->sim, ports[i]);
			assert_false(apply_moves(lab, MOVES_NEEDED).may_improve);
		}
		for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
			sim_plug(lab->sim, ports[i], peers[i]);
		for (unsigned pass = 0; pass < 2; pass++) {
			struct moved needed = apply_moves(lab, MOVES_NEEDED);

			assert_true(needed.may_improve && !needed.routes);
		}
		struct moved tried = apply_moves(lab, MOVES_WORTHWHILE), after = apply_moves(lab, MOVES_NEEDED);

		assert_false(tried.disruptively || tried.may_improve || after.may_improve || after.routes);
		assert_true(tried.routes != tried.awaits_rebalance && after.awaits_rebalance == tried.awaits_rebalance);
		assert_false(apply_moves(lab, MOVES_WORTHWHILE).routes);
		assert_int_equal(apply_moves(lab, MOVES_ALL).disruptively, tried.awaits_rebalance);
		assert_false(apply_moves(lab, MOVES_NEEDED).awaits_rebalance);
		*(tried.routes ? &made : &held_back) += 1;
	}
	assert_true(made && held_back);
}

static void a_torus_keeps_its_sls_and_maps_when_any_switch_dies(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_torus(5, 5, 1, 1), EIGHT_VLS);
	uint32_t home = fabric_port(lab->devices, fabric_port(lab->devices, lab->devices->local_port)->peer)->node;

	apply_and_judge(lab);
	for (uint32_t node = 0; node < lab->devices->nodes.count; node++) {
		if (fabric_node(lab->devices, node)->type != NODE_SWITCH || node == home)
			continue;
		sim_power(lab->sim, node, false);
		struct outcome dead = apply_and_judge(lab);

		assert_int_equal(dead.engine, ENGINE_TORUS);
		assert_false(dead.moves_path_sls || dead.map_sets || strstr(dead.said, "have a loop"));
		sim_power(lab->sim, node, true);
		assert_false(apply_and_judge(lab).moves_path_sls);
	}
}

static void a_drained_switch_carries_only_its_own_hosts(void **state)
{
	g_autoptr(lab_t) lab = lab_with(topology_mesh((unsigned[]){ 3, 3, 0 }), EIGHT_VLS);

	apply_and_judge(lab);
	lab_declare(lab, EIGHT_VLS "\ntopology: {exceptions: [{port: sw4, state: drained}]}");
	assert_int_equal(apply_and_judge(lab).engine, ENGINE_TORUS);
	const struct node *centre = fabric_node(lab->devices, topology_node(lab->devices, "sw4"));
	unsigned own[] = { lab_field(lab, "sw4", 0, PI_LID), lab_field(lab, "node0005 mlx5_0", 1, PI_LID) };

	for (unsigned number = 2; number <= centre->port_count; number++) {
		uint32_t port = fabric_port(lab->devices, centre->first_port + number)->peer;

		for (unsigned lid = 1; lid <= 18; lid++)
			assert_true(port_node(lab->devices, port)->lft[lid] !=
					    fabric_port(lab->devices, port)->number ||
				    lid == own[0] || lid == own[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(auto_tells_the_shapes_apart),
		cmocka_unit_test(a_file_that_grants_no_lanes_gets_one),
		cmocka_unit_test(the_routing_section_grants_lanes_too),
		cmocka_unit_test(a_whole_torus_has_shortest_paths_and_needs_the_sa),
		cmocka_unit_test(a_hypercube_needs_no_lanes),
		cmocka_unit_test(rings_of_four_need_no_datelines),
		cmocka_unit_test(more_layers_are_no_worse_than_one),
		cmocka_unit_test(a_dragonfly_has_minimal_routes_on_one_sl),
		cmocka_unit_test(classes_share_out_the_sls_and_vls),
		cmocka_unit_test(an_impossible_allocation_gives_the_arithmetic),
		cmocka_unit_test(a_class_beyond_the_narrowest_link_is_named_as_the_cause),
		cmocka_unit_test(the_failure_of_the_narrowest_switch_changes_no_lanes),
		cmocka_unit_test(a_large_fabric_is_sound_and_keeps_its_sls),
		cmocka_unit_test(new_path_sls_are_disruptive),
		cmocka_unit_test(a_class_that_takes_the_sl_of_a_lane_moves_path_sls),
		cmocka_unit_test(leaving_an_engine_with_several_sls_moves_them),
		cmocka_unit_test(auto_follows_the_lanes_that_the_file_grants),
		cmocka_unit_test(manual_warns_when_working_routes_must_move),
		cmocka_unit_test(tables_without_their_maps_are_judged_on_one_lane),
		cmocka_unit_test(a_lost_memory_changes_nothing),
		cmocka_unit_test(a_manager_with_no_memory_finds_the_same_sls_on_a_damaged_torus),
		cmocka_unit_test(layers_outlast_the_loss_of_most_switches),
		cmocka_unit_test(a_failed_link_moves_little_and_its_return_restores_all),
		cmocka_unit_test(an_optional_move_is_remembered_and_made_only_if_hitless),
		cmocka_unit_test(a_torus_keeps_its_sls_and_maps_when_any_switch_dies),
		cmocka_unit_test(a_drained_switch_carries_only_its_own_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
