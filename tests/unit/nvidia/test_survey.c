/* Asking for NVIDIA's attributes: what it costs on devices that lack them, and what it makes of odd ones. */
#include "controller/fabric/discover/survey.h"
#include "controller/observe/health/signal.h"
#include "schema/fabric/devices.h"
#include "schema/fabric/vports.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { EVERYTHING = TOPIC_INVENTORY | TOPIC_HEALTH };

static struct lab *running(struct fabric *devices, struct link_rate rate)
{
	vendor_forget(devices, EVERYTHING);
	for (uint32_t p = 0; p < devices->ports.count; p++)
		if (fabric_port(devices, p)->peer != NONE)
			device_set_rate(devices, p, rate);
	struct lab *lab = lab_new(devices);

	lab_apply(lab);
	lab_expect_settled(lab);
	return lab;
}

/* Returns how long it took on the simulator's clock. */
static uint64_t ask(struct lab *lab, unsigned topics)
{
	const struct survey_options options = { topics, .limits = lab->spec->subnet.manager.smp };
	uint64_t began = smp_now(lab->smp), sets = sim_totals(lab->sim).sets;

	assert_true(survey(lab->seen, lab->transport, &options, NULL));
	assert_int_equal(sim_totals(lab->sim).sets, sets);
	return smp_now(lab->smp) - began;
}

/* An attribute with one field. */
static void give(struct lab *lab, uint32_t port, enum vendor_item item, uint32_t index, unsigned field, uint64_t value)
{
	uint8_t data[MAD_SIZE] = { 0 };

	field_set(data, field, value);
	sim_set_vendor(lab->sim, port, item, index, data);
}

static void devices_that_drop_it_all_cost_two_timeouts_however_many_they_are(void **state)
{
	g_autoptr(lab_t) lab = running(topology_two_level(12, 4, 8), (struct link_rate){ 4, SPEED_NDR });

	assert_int_equal(ask(lab, EVERYTHING), 0);
	for (uint32_t n = 0; n < lab->devices->nodes.count; n++)
		sim_set_quirks(lab->sim, n, (struct sim_quirks){ .drops_unknown = true });
	assert_in_range(ask(lab, EVERYTHING), 1, 2 * lab->spec->subnet.manager.smp.timeout_ms);
	lab_update(lab);
	assert_int_equal(lab->seen->nodes.count, lab->devices->nodes.count);
	vec_each(node, &lab->seen->nodes)
		assert_string_equal(node_firmware(lab->seen, node).version, "");
}

static void one_reply_has_its_whole_model_asked_despite_losses(void **state)
{
	g_autoptr(lab_t) lab = running(topology_two_level(12, 4, 2), (struct link_rate){ 4, SPEED_EDR });
	size_t on = 0;

	for (uint32_t n = 0; n < lab->devices->nodes.count; n++) {
		sim_set_quirks(lab->sim, n, (struct sim_quirks){ .drops_unknown = true, .get_ms = 250 });
		if (fabric_node(lab->devices, n)->type == NODE_SWITCH && on++ % 2)
			give(lab, fabric_node(lab->devices, n)->first_port, VENDOR_ADAPTIVE_ROUTING, 0, AR_ENABLED, 1);
	}
	sim_set_faults(lab->sim, &(struct sim_faults){ .seed = 1, .loss = 0.05 });
	ask(lab, TOPIC_ADAPTIVE_ROUTING);
	on = 0;
	vec_each(node, &lab->seen->nodes)
		on += node_adaptive_routing(lab->seen, node) == ADAPTIVE_ON;
	assert_int_equal(on, 8);
}

static void a_managers_port_is_tried_only_if_no_other_can_be(void **state)
{
	g_autoptr(lab_t) lab = running(topology_two_level(2, 1, 1), (struct link_rate){ 4, SPEED_EDR });
	uint32_t own = lab->devices->local_port;

	for (uint32_t n = 0; n < lab->devices->nodes.count; n++)
		sim_set_quirks(lab->sim, n, (struct sim_quirks){ .drops_unknown = true });
	give(lab, own, VENDOR_FIRMWARE, 0, FW_MAJOR, 28);
	give(lab, own, VENDOR_VIRTUALIZATION, 0, VIRTUALIZATION_ENABLED, 0);
	lab_restart(lab);
	assert_true(lab->transport->ops->serve(lab->transport, true, NULL));
	discover(lab->seen, lab->smp, &(struct discover_options){ .keyring = &lab->keyring }, NULL);
	ask(lab, 1 << VENDOR_FIRMWARE | TOPIC_VIRTUAL_PORTS);
	assert_null(vendor_get(lab->seen, lab->seen->local_port, VENDOR_FIRMWARE, 0));
	assert_true(vports_are_known(lab->seen, lab->seen->local_port));
}

static void a_vport_is_not_taken_for_vport_0_where_the_modifier_is_another(void **state)
{
	g_autoptr(lab_t) lab = running(topology_two_level(2, 1, 1), (struct link_rate){ 4, SPEED_EDR });
	uint32_t host = topology_port(lab->devices, "node0002 mlx5_0", 1);

	give(lab, host, VENDOR_VIRTUALIZATION, 0, FIELD(16, 17), 3 << 1 | 1);
	give(lab, host, VENDOR_VPORT_STATES, 0, FIELD(0, 16), 0x4114);
	for (uint32_t vport = 0; vport <= 3; vport++) {
		give(lab, host, VENDOR_VPORT_INFO, vport, VPORT_GUID, 0x100 + vport);
		give(lab, host, VENDOR_VNODE_INFO, vport, VNODE_PARTITION_CAP, 1);
		give(lab, host, VENDOR_VPORT_PKEYS, vport << 16, block_entry16(0), 0x8010 + vport);
	}
	lab_restart(lab);
	lab_update(lab);
	uint32_t seen = topology_port(lab->seen, "node0002 mlx5_0", 1);

	ask(lab, TOPIC_VIRTUAL_PORTS);
	assert_int_equal(vport_next(lab->seen, seen, 0), 3);
	assert_int_equal(vport_read(lab->seen, seen, 3).pkeys[0], 0x8013);
	sim_set_quirks(lab->sim, fabric_port(lab->devices, host)->node,
		       (struct sim_quirks){ .vport_index_is_low = true });
	ask(lab, TOPIC_VIRTUAL_PORTS);
	assert_int_equal(vport_next(lab->seen, seen, 0), 3);
	assert_false(vport_read(lab->seen, seen, 3).identified);
	assert_false(vport_read(lab->seen, seen, 3).has_pkeys);
}

static void count_uncorrectable(struct lab *lab, uint32_t blocks)
{
	uint32_t port = topology_port(lab->devices, "leaf01", 2);
	uint8_t data[MAD_SIZE] = { 0 };

	give(lab, port, VENDOR_FEC_MODE, 0, FIELD(0, 48), 1 << 16 | FEC_MODE_RS_544);
	field_set(data, PERF_PORT_SELECT, 2);
	field_set(data, FEC_UNCORRECTABLE_BLOCKS, blocks);
	sim_set_vendor(lab->sim, port, VENDOR_FEC_COUNTERS, 0, data);
	lab_restart(lab);
	lab_update(lab);
	ask(lab, TOPIC_BIT_ERRORS);
}

/* As a share of the limit, over ten seconds. */
static double fec_share(enum link_speed speed, uint32_t before, uint32_t after)
{
	g_autoptr(lab_t) lab = running(topology_two_level(2, 1, 1), (struct link_rate){ 4, speed });

	count_uncorrectable(lab, before);
	g_autoptr(vendor_answers_t) earlier = vendor_answers_ref(lab->seen->vendor);

	count_uncorrectable(lab, after);
	struct port_signal signal = signal_read(lab->seen, topology_port(lab->seen, "leaf01", 2),
						(struct earlier_survey){ earlier, 10000 });

	return signal_judge(&signal, &lab->spec->health.limits).share;
}

static void fec_counters_are_judged_against_the_bits_that_the_link_carries(void **state)
{
	assert_float_equal(fec_share(SPEED_HDR, 100, 130), 1.5, 1e-6);
	assert_float_equal(fec_share(SPEED_NDR, 100, 130), 0.75, 1e-6);
	/* Cleared meanwhile, and stuck. */
	assert_float_equal(fec_share(SPEED_NDR, 130, 100), 0, 0);
	assert_float_equal(fec_share(SPEED_NDR, 0, UINT32_MAX), 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(devices_that_drop_it_all_cost_two_timeouts_however_many_they_are),
		cmocka_unit_test(one_reply_has_its_whole_model_asked_despite_losses),
		cmocka_unit_test(a_managers_port_is_tried_only_if_no_other_can_be),
		cmocka_unit_test(a_vport_is_not_taken_for_vport_0_where_the_modifier_is_another),
		cmocka_unit_test(fec_counters_are_judged_against_the_bits_that_the_link_carries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
