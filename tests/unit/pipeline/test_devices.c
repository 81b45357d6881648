/* Devices of other generations and makes than the simulator's usual ones. See docs/development/hardware.md. */
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

#define EVERYTHING                                                                               \
	"subnet: {lmc: 1}\nqos: {classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 0}]}\n" \
	"partitions: [{name: red, pkey: 0x10, full: [hosts]}]\n"

static struct fabric *small_tree(void)
{
	return topology_two_level(2, 2, 3);
}

static struct fabric *with_switch_field(unsigned field, unsigned value)
{
	struct fabric *fabric = small_tree();

	vec_each(node, &fabric->nodes)
		if (node->type == NODE_SWITCH)
			field_set(node->switch_info, field, value);
	return fabric;
}

static struct fabric *with_port_field(unsigned field, unsigned value)
{
	struct fabric *fabric = small_tree();

	vec_each(port, &fabric->ports)
		field_set(port->info, field, value);
	return fabric;
}

static void expect_all_active(struct lab *lab)
{
	vec_each(port, &lab->devices->ports)
		if (port->peer != NONE)
			assert_int_equal(field_get(port->info, PI_STATE), PORT_ACTIVE);
	lab_expect_settled(lab);
}

/* Takes over the fabric. */
static struct lab *brought_up(struct fabric *fabric)
{
	struct lab *lab = lab_new(fabric);

	lab_declare(lab, EVERYTHING);
	lab_apply(lab);
	expect_all_active(lab);
	assert_int_equal(sim_totals(lab->sim).refused, 0);
	return lab;
}

static void an_impossible_top_means_an_empty_table(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_switch_field(SI_LINEAR_TOP, 0xffff));

	assert_in_range(node_lft_top(fabric_node(lab->devices, topology_node(lab->devices, "leaf01"))), 1, 63);
}

static void a_base_port_0_is_given_no_state(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_switch_field(SI_ENHANCED_PORT0, 0));

	assert_int_not_equal(lab_field(lab, "leaf01", 0, PI_LID), 0);
}

static void maps_go_one_by_one_where_optimized_programming_is_not_offered(void **state)
{
	g_autoptr(lab_t) plain = brought_up(with_switch_field(SI_OPTIMIZED_SL2VL, 0));
	g_autoptr(lab_t) optimized = brought_up(with_switch_field(SI_OPTIMIZED_SL2VL, 1));

	assert_true(sim_totals(optimized->sim).sets < sim_totals(plain->sim).sets);
}

static void one_set_that_moves_the_lanes_of_a_whole_switch_is_disruptive(void **state)
{
	struct fabric *fabric = topology_torus(5, 5, 1, 1);
	uint32_t host = topology_port(fabric, "node0007 mlx5_0", 1);
	uint32_t node = fabric_port(fabric, fabric_port(fabric, host)->peer)->node;

	field_set(fabric_node(fabric, node)->switch_info, SI_OPTIMIZED_SL2VL, 1);
	g_autoptr(lab_t) lab = lab_new(fabric);

	/* A port that faces a host has another map. */
	sim_unplug(lab->sim, host);
	lab_declare(lab, "routing: {engine: layered}");
	lab_apply(lab);
	fabric_each_port(p, fabric_node(lab->devices, node))
		memset(fabric_port(lab->devices, p)->sl2vl, 0, port_sl2vl_count(lab->devices, p) * SL2VL_SIZE);
	g_autoptr(plan_t) plan = lab_plan(lab);

	assert_true(plan->sets.items[0].modifier & SL2VL_ALL_OUTPUTS);
	assert_int_equal(plan->changes.count, 1);
	assert_contains(plan->changes.items[0].disruption, "moves to other lanes");
	assert_true(plan->disrupted_ports > 0);
}

static void a_switch_that_cannot_enforce_is_not_asked_to(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_switch_field(SI_ENFORCEMENT_CAP, 0));
	const struct port *host = fabric_port(lab->devices, topology_port(lab->devices, "node0002 mlx5_0", 1));
	g_autoptr(plan_t) plan = lab_plan(lab);

	assert_false(port_get(lab->devices, host->peer, PI_ENFORCE_INBOUND));
	assert_int_equal(findings_count(&plan->findings, SEVERITY_WARNING), 1);
}

static void ports_of_one_lane_get_no_arbitration_table(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_port_field(PI_VL_CAP, 1));

	assert_int_equal(lab_field(lab, "leaf01", 1, PI_OPERATIONAL_VLS), 1);
}

static void ports_with_no_optional_capability_are_asked_for_none(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_port_field(PI_CAPABILITIES, 0));

	assert_int_equal(sim_totals(lab->sim).reregisters, 0);
}

static void a_link_gets_the_lesser_mtu_and_lanes_of_its_ends(void **state)
{
	struct fabric *fabric = small_tree();
	struct port *host = fabric_port(fabric, topology_port(fabric, "node0002 mlx5_0", 1));

	field_set(host->info, PI_MTU_CAP, mtu_code(1024));
	field_set(host->info, PI_VL_CAP, vl_code(2));
	g_autoptr(lab_t) lab = brought_up(fabric);

	lab_declare(lab, "qos: {vls: 4}");
	lab_apply(lab);
	assert_int_equal(mtu_bytes(port_get(lab->devices, host->peer, PI_NEIGHBOR_MTU)), 1024);
	assert_int_equal(vl_count(port_get(lab->devices, host->peer, PI_OPERATIONAL_VLS)), 2);
}

static void a_set_that_restarts_its_own_link_may_go_unanswered(void **state)
{
	g_autoptr(lab_t) lab = brought_up(small_tree());

	sim_set_faults(lab->sim, &(struct sim_faults){ .lose_bounce_replies = true });
	lab_declare(lab, "subnet: {mtu: 1024}");
	lab_apply(lab);
	assert_int_equal(mtu_bytes(lab_field(lab, "node0005 mlx5_0", 1, PI_NEIGHBOR_MTU)), 1024);
	lab_expect_settled(lab);
}

static struct lab *with_quirks(const char *description, struct sim_quirks quirks)
{
	struct lab *lab = lab_new(small_tree());

	sim_set_quirks(lab->sim, topology_node(lab->devices, description), quirks);
	return lab;
}

static void an_answer_counts_during_any_later_try(void **state)
{
	for (unsigned delay_ms = 250; delay_ms < 800; delay_ms += 250) {
		g_autoptr(lab_t) lab = with_quirks("leaf02", (struct sim_quirks){ delay_ms, .set_ms = delay_ms });

		lab_apply(lab);
		assert_true(smp_counters(lab->smp)->retries > 0);
		assert_int_equal(smp_counters(lab->smp)->silent, 0);
		expect_all_active(lab);
	}
}

static void a_set_of_a_whole_switch_may_take_a_second(void **state)
{
	g_autoptr(lab_t) lab = brought_up(with_switch_field(SI_OPTIMIZED_SL2VL, 1));
	const struct node *leaf = fabric_node(lab->devices, topology_node(lab->devices, "leaf02"));

	field_set(fabric_port(lab->devices, leaf->first_port)->info, PI_SUBNET_TIMEOUT, 1);
	fabric_each_port(p, leaf)
		if (fabric_port(lab->devices, p)->peer != NONE)
			memset(fabric_port(lab->devices, p)->sl2vl, 0x11,
			       port_sl2vl_count(lab->devices, p) * SL2VL_SIZE);
	sim_set_quirks(lab->sim, topology_node(lab->devices, "leaf02"), (struct sim_quirks){ .set_ms = 950 });
	assert_true(lab_apply(lab) > 1);
	assert_int_equal(smp_counters(lab->smp)->retries, 0);
}

static void links_to_a_switch_that_is_slower_than_every_try_make_an_apply_incomplete(void **state)
{
	g_autoptr(lab_t) lab = with_quirks("leaf02", (struct sim_quirks){ .get_ms = 900 });
	g_autoptr(plan_t) plan = lab_plan(lab);
	g_autoptr(GError) error = NULL;

	assert_true(lab_try_apply(lab, plan, NULL));
	assert_false(plan_is_whole(plan, &error));
	assert_contains(error->message, "2 links stay down");
	lab_declare(lab, "subnet: {manager: {smp: {timeout: 1s}}}");
	g_autoptr(plan_t) patient = lab_plan(lab);

	assert_true(lab_try_apply(lab, patient, NULL) && plan_is_whole(patient, NULL));
	expect_all_active(lab);
}

struct restarts {
	unsigned adapters, switch_ports;
};

static void count_restart(struct sim *sim, const struct sim_set *set, void *context)
{
	struct restarts *restarts = context;
	const struct fabric *devices = sim_fabric(sim);

	if (set->attribute != UMAD_SM_ATTR_PORT_INFO || field_get(set->data, PI_STATE) != PORT_DOWN)
		return;
	restarts->switch_ports += port_faces_endport(devices, set->port);
	if (port_on_switch(devices, set->port))
		return;
	restarts->adapters++;
	assert_int_equal(mtu_bytes(field_get(set->data, PI_NEIGHBOR_MTU)), 1024);
	assert_int_equal(mtu_bytes(port_get(devices, fabric_port(devices, set->port)->peer, PI_NEIGHBOR_MTU)), 4096);
}

static void an_adapter_is_restarted_by_the_set_that_changes_its_mtu(void **state)
{
	g_autoptr(lab_t) lab = brought_up(small_tree());
	struct restarts restarts = { 0 };

	sim_observe(lab->sim, count_restart, &restarts);
	lab_declare(lab, "subnet: {mtu: 1024}");
	lab_apply(lab);
	assert_int_equal(restarts.adapters, 6);
	assert_int_equal(restarts.switch_ports, 0);
	expect_all_active(lab);
}

static void an_adapter_that_drops_its_restart_keeps_its_link_as_it_was(void **state)
{
	g_autoptr(lab_t) lab = lab_new(small_tree());
	uint32_t host = topology_node(lab->devices, "node0005 mlx5_0");
	uint32_t facing = fabric_port(lab->devices, fabric_node(lab->devices, host)->first_port + 1)->peer;
	g_autoptr(GError) error = NULL;

	lab_apply(lab);
	sim_set_defect(lab->sim, host, (struct sim_defect){ .manner = SIM_DROPS });
	lab_declare(lab, "subnet: {mtu: 1024}");
	g_autoptr(plan_t) plan = lab_plan(lab);

	assert_false(lab_try_apply(lab, plan, &error));
	assert_contains(error->message, "node0005");
	assert_int_equal(port_get(lab->devices, facing, PI_STATE), PORT_ACTIVE);
	assert_int_equal(mtu_bytes(port_get(lab->devices, facing, PI_NEIGHBOR_MTU)), 4096);
	assert_int_equal(mtu_bytes(lab_field(lab, "node0004 mlx5_0", 1, PI_NEIGHBOR_MTU)), 1024);
}

static void note_first_table_set(struct sim *sim, const struct sim_set *set, void *context)
{
	unsigned *first = context;

	if (!first[set->node] &&
	    (set->attribute == UMAD_SM_ATTR_SWITCH_INFO || (set->attribute == UMAD_SM_ATTR_LINEAR_FT && set->modifier)))
		first[set->node] = set->attribute;
}

static void a_top_rises_before_its_blocks_unless_they_hold_junk(void **state)
{
	g_autoptr(lab_t) lab = lab_new(small_tree());
	uint32_t host = topology_port(lab->devices, "node0005 mlx5_0", 1);
	uint32_t facing = fabric_port(lab->devices, host)->peer;
	uint32_t empty = topology_node(lab->devices, "leaf01");
	uint32_t junky = topology_node(lab->devices, "leaf02");
	uint32_t strict = topology_node(lab->devices, "spine01");
	g_autofree unsigned *first = g_new0(unsigned, lab->devices->nodes.count);
	g_autofree char *pin = g_strdup_printf("subnet: {lids: [{guid: 0x%016" G_GINT64_MODIFIER "x, lid: 150}]}",
					       fabric_port(lab->devices, host)->guid);

	sim_set_quirks(lab->sim, strict, (struct sim_quirks){ .lft_ends_at_top = true });
	sim_unplug(lab->sim, host);
	lab_apply(lab);
	node_reserve_lft(fabric_node(lab->devices, empty), 192);
	node_reserve_lft(fabric_node(lab->devices, junky), 192);
	fabric_node(lab->devices, junky)->lft[100] = 4;
	sim_plug(lab->sim, host, facing);
	sim_observe(lab->sim, note_first_table_set, first);
	lab_declare(lab, pin);
	lab_apply(lab);
	assert_int_equal(first[empty], UMAD_SM_ATTR_SWITCH_INFO);
	assert_int_equal(first[strict], UMAD_SM_ATTR_SWITCH_INFO);
	assert_int_equal(first[junky], UMAD_SM_ATTR_LINEAR_FT);
	expect_all_active(lab);
}

static void a_new_host_gets_no_lid_that_is_still_routed(void **state)
{
	g_autoptr(lab_t) lab = lab_new(small_tree());
	uint32_t gone = topology_port(lab->devices, "node0002 mlx5_0", 1);
	uint32_t host = topology_port(lab->devices, "node0005 mlx5_0", 1);
	uint32_t facing = fabric_port(lab->devices, host)->peer;

	sim_unplug(lab->sim, host);
	lab_apply(lab);
	memory_free(lab->memory);
	lab->memory = memory_new();
	sim_unplug(lab->sim, gone);
	sim_plug(lab->sim, host, facing);
	lab_apply(lab);
	assert_in_range(port_get(lab->devices, gone, PI_LID), 1, 9);
	assert_int_equal(port_get(lab->devices, host, PI_LID), 10);
}

static void a_new_host_gives_up_a_lid_that_leads_to_a_working_one(void **state)
{
	g_autoptr(lab_t) lab = lab_new(small_tree());
	uint32_t host = topology_port(lab->devices, "node0005 mlx5_0", 1);
	uint32_t facing = fabric_port(lab->devices, host)->peer;
	struct node *leaf = fabric_node(lab->devices, topology_node(lab->devices, "leaf01"));

	sim_unplug(lab->sim, host);
	lab_apply(lab);
	leaf->lft[40] = 2;
	field_set(fabric_port(lab->devices, host)->info, PI_LID, 40);
	sim_plug(lab->sim, host, facing);
	lab_apply(lab);
	assert_int_equal(port_get(lab->devices, host, PI_LID), 10);
}

static void extended_speeds_are_asked_for_where_they_were_left_out(void **state)
{
	g_autoptr(lab_t) lab = lab_new(small_tree());

	for (uint32_t node = 0; node < lab->devices->nodes.count; node++)
		sim_set_quirks(lab->sim, node, (struct sim_quirks){ .hides_extended_speeds = true });
	lab_update(lab);
	for (uint32_t port = 0; port < lab->seen->ports.count; port++)
		if (fabric_port(lab->seen, port)->peer != NONE)
			assert_int_equal(port_rate(lab->seen, port).speed, SPEED_EDR);
}

static void speeds_are_read_by_the_capabilities_that_vouch_for_them(void **state)
{
	uint8_t info[SMP_DATA_SIZE] = { 0 };

	info[31] = 16;     /* LinkWidthActive */
	info[35] = 4 << 4; /* LinkSpeedActive */
	info[62] = 8 << 4; /* LinkSpeedExtActive */
	info[56] = 1 << 5; /* LinkSpeedExtActive2 */
	field_set(info, PI_CAPABILITIES2, 1 << 11 | 1 << 12);
	assert_int_equal(link_rate_decode(info, info).lanes, 2);
	assert_int_equal(link_rate_decode(info, info).speed, SPEED_QDR);
	field_set(info, PI_CAPABILITIES, 1 << 14);
	assert_int_equal(link_rate_decode(info, info).speed, SPEED_NDR);
	field_set(info, PI_CAPABILITIES, 1 << 14 | 1 << 15);
	assert_int_equal(link_rate_decode(info, info).speed, SPEED_XDR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_impossible_top_means_an_empty_table),
		cmocka_unit_test(a_base_port_0_is_given_no_state),
		cmocka_unit_test(maps_go_one_by_one_where_optimized_programming_is_not_offered),
		cmocka_unit_test(one_set_that_moves_the_lanes_of_a_whole_switch_is_disruptive),
		cmocka_unit_test(a_switch_that_cannot_enforce_is_not_asked_to),
		cmocka_unit_test(ports_of_one_lane_get_no_arbitration_table),
		cmocka_unit_test(ports_with_no_optional_capability_are_asked_for_none),
		cmocka_unit_test(a_link_gets_the_lesser_mtu_and_lanes_of_its_ends),
		cmocka_unit_test(a_set_that_restarts_its_own_link_may_go_unanswered),
		cmocka_unit_test(an_answer_counts_during_any_later_try),
		cmocka_unit_test(a_set_of_a_whole_switch_may_take_a_second),
		cmocka_unit_test(links_to_a_switch_that_is_slower_than_every_try_make_an_apply_incomplete),
		cmocka_unit_test(an_adapter_is_restarted_by_the_set_that_changes_its_mtu),
		cmocka_unit_test(an_adapter_that_drops_its_restart_keeps_its_link_as_it_was),
		cmocka_unit_test(a_top_rises_before_its_blocks_unless_they_hold_junk),
		cmocka_unit_test(a_new_host_gets_no_lid_that_is_still_routed),
		cmocka_unit_test(a_new_host_gives_up_a_lid_that_leads_to_a_working_one),
		cmocka_unit_test(extended_speeds_are_asked_for_where_they_were_left_out),
		cmocka_unit_test(speeds_are_read_by_the_capabilities_that_vouch_for_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
