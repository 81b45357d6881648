/* The order in which changed tables are written. */
#include "schema/fabric/devices.h"
#include "tests/unit/verify/replay.h"

static int seed_rand(void **state)
{
	*state = g_rand_new_with_seed(1);
	return 0;
}

static int free_rand(void **state)
{
	g_rand_free(*state);
	return 0;
}

static uint32_t row_of(struct rig *rig, const char *name)
{
	return rig_row(rig, rig_empty_routes(rig), name);
}

static void run(struct rig *rig, const struct routes *routes)
{
	rig_activate(rig);
	rig_install(rig, routes);
}

static void cold_fabric_takes_one_phase(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 2, 6), 2, NULL);
	struct routes *routes = rig_up_down(rig, 0, 0);
	struct transition transition = replay(rig, routes, *state);

	assert_int_equal(transition.phases, 1);
	assert_int_equal(transition.count, 5 * routes->stride / LFT_BLOCK_SIZE);
	assert_int_equal(transition.link_count, 0);
	assert_null(transition.disruption);
	rig_activate(rig);
	assert_int_equal(replay(rig, routes, *state).phases, 0);
}

static void blocks_above_the_top_are_written_even_if_empty(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(2, 1, 2), 0, NULL);

	run(rig, rig_up_down(rig, 0, 0));
	rig->lids->top = 130;
	assert_int_equal(replay(rig, rig_up_down(rig, 0, 0), *state).count, 3 * 3);
}

static void reversal_waits_for_the_switch_ahead(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(4, 1), 0, NULL);
	struct routes *old = rig_up_down(rig, row_of(rig, "sw0"), 0), *new = rig_copy_routes(rig, old);

	/* Only these entries remain, so that nothing but their own loop is in the way. */
	for (uint32_t row = 0; row < old->switch_count; row++)
		memset(routes_edit(old, row), LFT_NO_ROUTE, old->stride);
	*rig_entry(rig, old, "sw0", "host0") = 1;
	*rig_entry(rig, old, "sw1", "host0") = *rig_entry(rig, old, "sw2", "host0") = 3;
	*rig_entry(rig, old, "sw3", "host0") = 2;
	for (uint32_t row = 0; row < old->switch_count; row++)
		memcpy(routes_edit(new, row), routes_table(old, row), old->stride);
	*rig_entry(rig, new, "sw1", "host0") = *rig_entry(rig, new, "sw2", "host0") = 2;
	run(rig, old);
	struct transition transition = replay(rig, new, *state);

	assert_null(transition.disruption);
	assert_int_equal(transition.phases, 2);
	assert_int_equal(transition.writes[0].row, row_of(rig, "sw2"));
}

static void block_is_split_when_its_entries_wait_for_each_other(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(3, 2), 0, NULL);
	struct routes *old = rig_empty_routes(rig), *new = rig_empty_routes(rig);

	for (unsigned i = 0; i < 2; i++) {
		const char *host = i ? "host1" : "host0";
		struct routes *forwards = i ? old : new, *backwards = i ? new : old;

		*rig_entry(rig, old, "sw0", host) = *rig_entry(rig, new, "sw0", host) = 1 + i;
		*rig_entry(rig, forwards, "sw1", host) = *rig_entry(rig, forwards, "sw2", host) = 3;
		*rig_entry(rig, backwards, "sw1", host) = *rig_entry(rig, backwards, "sw2", host) = 4;
	}
	run(rig, old);
	struct transition transition = replay(rig, new, *state);

	assert_null(transition.disruption);
	assert_int_equal(transition.phases, 2);
	assert_in_range(transition.count, 3, 4);
}

static void restored_link_comes_up_first(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 2, 2), 0, NULL);
	uint32_t port = topology_port(rig->fabric, "leaf03", 3), root = row_of(rig, "leaf01");

	rig_set_use(rig, port, USE_DISABLED);
	run(rig, rig_up_down(rig, root, 0));
	rig_set_use(rig, port, USE_NORMAL);
	rig_set_link(rig, port, PORT_INIT);
	struct transition transition = replay(rig, rig_up_down(rig, root, 0), *state);

	assert_null(transition.disruption);
	assert_int_equal(transition.link_count, 1);
	assert_int_equal(transition.links_phase, 0);
	assert_int_equal(port_get(rig->fabric, port, PI_STATE), PORT_ACTIVE);
}

/* Runs a two-level tree without spine02, whose links are then left in a state, with its table empty. */
static struct routes *return_a_spine(struct rig *rig, enum port_state state)
{
	struct node *spine = fabric_node(rig->fabric, topology_node(rig->fabric, "spine02"));

	for (unsigned number = 1; number <= spine->port_count; number++)
		rig_set_use(rig, spine->first_port + number, USE_DISABLED);
	run(rig, rig_up_down(rig, row_of(rig, "leaf01"), 0));
	for (unsigned number = 1; number <= spine->port_count; number++) {
		rig_set_use(rig, spine->first_port + number, USE_NORMAL);
		rig_set_link(rig, spine->first_port + number, state);
	}
	field_set(spine->switch_info, SI_LINEAR_TOP, 0);
	return rig_up_down(rig, row_of(rig, "leaf01"), 0);
}

static void rebooted_switch_is_loaded_before_its_links_come_up(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 2, 4), 0, NULL);
	struct transition transition = replay(rig, return_a_spine(rig, PORT_INIT), *state);

	assert_null(transition.disruption);
	assert_int_equal(transition.link_count, 3);
	assert_int_equal(transition.links_phase, 1);
	for (size_t i = 0; i < transition.count; i++)
		assert_int_equal(transition.writes[i].phase == 0, transition.writes[i].row == row_of(rig, "spine02"));
}

static const char *disruption_of(struct rig *rig, struct tables installed, struct tables intended)
{
	g_autoptr(routes_t) routes = routes_installed(rig->fabric, rig->lids->top);

	installed.routes = installed.routes ? installed.routes : routes;
	installed.lids = installed.lids ? installed.lids : rig->lids;
	intended.lids = rig->lids;
	g_autoptr(proof_t) proof = proof_make(&rig->scope, &intended, NULL);
	const char *disruption = transition_plan(rig->arena, &rig->scope, &installed, &intended, NULL).disruption;

	assert_int_equal(!transition_plan(rig->arena, &rig->scope, &installed, &intended, proof).disruption,
			 !disruption);
	return disruption;
}

static void live_switch_with_a_low_top_disrupts(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(3, 2, 4), 0, NULL);
	struct tables intended = { .routes = return_a_spine(rig, PORT_ACTIVE) };

	assert_contains(disruption_of(rig, (struct tables){ 0 }, intended), "LinearFDBTop");
}

static void installed_credit_loop_disrupts(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(5, 1), 0, NULL);

	run(rig, rig_one_way(rig));
	const char *disruption = replay(rig, rig_up_down(rig, 0, 0), *state).disruption;

	assert_contains(disruption, "the installed routes have a loop");
	assert_contains(disruption, "sw1:2 -> sw2:2");
}

static void installed_tree_counts(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(4, 1), 0, NULL);
	struct routes *old = rig_up_down(rig, row_of(rig, "sw0"), 0);
	struct tables intended = { .routes = rig_up_down(rig, row_of(rig, "sw2"), 0) };
	g_autoptr(multicast_routes_t) trees = multicast_routes_new(rig->fabric, old, 1);
	const uint16_t masks[] = { 0xc, 0xc, 0x8, 0x4 };

	for (unsigned i = 0; i < 4; i++)
		trees->mft[old->row[i]][0] = masks[i];
	run(rig, rig_empty_routes(rig));
	assert_null(disruption_of(rig, (struct tables){ 0 }, intended));
	assert_contains(disruption_of(rig, (struct tables){ .multicast = trees }, intended), "credit loop");
}

static void lanes_are_borrowed_or_compared(void **state)
{
	g_autoptr(rig_t) rig = rig_new(ring_of(4, 2), 0, NULL);
	struct routes *old = rig_one_way(rig), *new = rig_one_way(rig);

	rig_add_dateline(rig, old);
	rig_add_dateline(rig, new);
	*rig_entry(rig, new, "sw1", "host0") = 4;
	run(rig, old);
	assert_null(disruption_of(rig, (struct tables){ .routes = old }, (struct tables){ .routes = new }));
	assert_null(replay(rig, new, *state).disruption);
	assert_contains(disruption_of(rig, (struct tables){ .routes = old },
				      (struct tables){ .routes = rig_up_down(rig, 0, 0) }),
			"other lanes");
}

static void changed_lids_disrupt(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(2, 2, 2), 0, NULL);
	struct tables installed = { .lids = rig->lids };
	uint32_t a = topology_port(rig->fabric, "node0002 mlx5_0", 1),
		 b = topology_port(rig->fabric, "node0003 mlx5_0", 1);
	g_autoptr(lid_map_t) swapped = lid_map_new(rig->fabric);

	run(rig, rig_up_down(rig, 0, 0));
	for (unsigned lid = 1; lid <= rig->lids->top; lid++) {
		uint32_t owner = rig->lids->owner[lid];

		lid_map_claim(swapped, owner == a ? b : owner == b ? a : owner, lid, 0);
	}
	rig->lids = swapped;
	struct tables intended = { .routes = rig_up_down(rig, 0, 0) };

	assert_contains(disruption_of(rig, installed, intended), "the LID of node0002 mlx5_0 (and of 1 more) changes");
	assert_null(replay(rig, intended.routes, *state).disruption);
}

static void unrelated_routings(void **state)
{
	unsigned safe = 0, phased = 0;
	uint64_t paused = 0, pairs = 0;
	const unsigned runs = 45;

	for (uint32_t seed = 0; seed < runs; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct fabric *fabric = seed % 3 == 0   ? topology_three_level(2, 2)
					: seed % 3 == 1 ? topology_torus(3, 4, 1, 1)
							: topology_random(rand, 10, 4, 1);
		g_autoptr(rig_t) rig = rig_new(fabric, 0, seed % 2 ? rand : NULL);

		if (seed % 5 == 0)
			fabric->local_port = fabric_node(fabric, 0)->first_port;
		run(rig, rig_up_down(rig, g_rand_int_range(rand, 0, 5), seed));
		struct transition transition =
			replay(rig, rig_up_down(rig, g_rand_int_range(rand, 5, 10), ~seed), rand);

		safe += !transition.disruption;
		phased += transition.phases > 1;
		if (!transition.disruption)
			continue;
		assert_contains(transition.disruption, "traffic pauses for");
		paused += transition.paused_pairs;
		pairs += (uint64_t)rig->lids->top * rig->lids->top;
	}
	assert_true(safe > runs / 2 && phased > runs / 2);
	assert_in_range(paused, 1, pairs / 50);
}

static void garbage_is_replaced_without_new_harm(void **state)
{
	for (uint32_t seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(rig_t) rig = rig_new(topology_random(rand, 7, 4, 1), 0, NULL);
		struct routes *old = rig_up_down(rig, 0, seed);

		for (unsigned i = 0; i < seed; i++)
			routes_edit(old, g_rand_int_range(rand, 0, 7))[g_rand_int_range(rand, 1, old->top)] =
				g_rand_int_range(rand, 0, seed % 2 ? 7 : 2);
		run(rig, old);
		replay(rig, rig_up_down(rig, seed % 3, seed + 1), rand);
	}
}

/* Where few entries differ, the proof's order passes most of them without a search. */
static void few_strange_entries_are_replaced_safely(void **state)
{
	unsigned safe = 0, disruptive = 0;

	for (uint32_t seed = 0; seed < 200; seed++) {
		g_autoptr(rig_t) rig =
			rig_new(seed % 2 ? ring_of(4 + seed % 3, 1) : topology_torus(3, 3, 1, 1), 0, NULL);
		struct routes *intended = rig_up_down(rig, 0, seed), *installed = rig_copy_routes(rig, intended);

		for (unsigned count = 1 + seed % 5; count; count--) {
			uint8_t *table =
				routes_edit(installed, g_rand_int_range(*state, 0, (int)installed->switch_count));

			table[g_rand_int_range(*state, 1, installed->top)] = g_rand_int_range(*state, 1, 6);
		}
		run(rig, installed);
		*(replay(rig, intended, *state).disruption ? &disruptive : &safe) += 1;
	}
	assert_true(safe > 40 && disruptive > 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cold_fabric_takes_one_phase),
		cmocka_unit_test(blocks_above_the_top_are_written_even_if_empty),
		cmocka_unit_test(reversal_waits_for_the_switch_ahead),
		cmocka_unit_test(block_is_split_when_its_entries_wait_for_each_other),
		cmocka_unit_test(restored_link_comes_up_first),
		cmocka_unit_test(rebooted_switch_is_loaded_before_its_links_come_up),
		cmocka_unit_test(live_switch_with_a_low_top_disrupts),
		cmocka_unit_test(installed_credit_loop_disrupts),
		cmocka_unit_test(installed_tree_counts),
		cmocka_unit_test(lanes_are_borrowed_or_compared),
		cmocka_unit_test(changed_lids_disrupt),
		cmocka_unit_test(unrelated_routings),
		cmocka_unit_test(garbage_is_replaced_without_new_harm),
		cmocka_unit_test(few_strange_entries_are_replaced_safely),
	};

	return cmocka_run_group_tests(tests, seed_rand, free_rand);
}
