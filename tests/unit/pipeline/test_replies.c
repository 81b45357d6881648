/* Replies that real devices give and the simulator does not, made by editing its own on their way back. */
#include "controller/fabric/mad/attributes.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

#define QOS "qos: {vls: 2, classes: [{name: a, sl: 0, vl: 0}, {name: b, sl: 1, vl: 1}]}"

struct quirk;
/* Returns the status that the reply gets; 0 leaves it. */
typedef unsigned reply_editor(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data);

/* A transport in front of the lab's, on which one node behaves oddly. */
struct quirk {
	struct transport base, *inner;
	struct lab *lab;
	const char *node;
	reply_editor *edit;
	uint32_t modifier;
	unsigned attribute, count, busy_ms;
	uint64_t first_asked;
	uint8_t mad[MAD_SIZE];
};

static struct transport *inner(struct transport *transport)
{
	return ((struct quirk *)transport)->inner;
}

static bool pass_on(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms, GError **error)
{
	return inner(transport)->ops->send(inner(transport), packet, timeout_ms, error);
}

static uint64_t now(struct transport *transport)
{
	return inner(transport)->ops->now(inner(transport));
}

static void close_inner(struct transport *transport)
{
	transport_close(inner(transport));
}

static const char *sender(const struct fabric *devices, const uint8_t *mad)
{
	const struct node *node = port_node(devices, devices->local_port);

	for (unsigned hop = 1; hop <= field_get(mad, SMP_HOP_COUNT); hop++)
		node = port_node(devices, fabric_port(devices, node->first_port + mad[SMP_PATH_OFFSET + hop])->peer);
	return node->description;
}

static enum transport_event receive(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
				    GError **error)
{
	struct quirk *quirk = (struct quirk *)transport;
	enum transport_event event = quirk->inner->ops->receive(quirk->inner, packet, wait_ms, error);
	uint8_t *mad = quirk->mad;

	if (event != TRANSPORT_PACKET || packet->timed_out ||
	    !g_str_equal(sender(quirk->lab->devices, packet->data), quirk->node))
		return event;
	packet->data = memcpy(mad, packet->data, MAD_SIZE);
	unsigned status =
		quirk->edit(quirk, field_get(mad, MAD_ATTRIBUTE), field_get(mad, MAD_MODIFIER), mad + SMP_DATA_OFFSET);

	field_set(mad, MAD_STATUS, field_get(mad, MAD_STATUS) | status);
	return event;
}

/* As a new process would. The quirk must outlive the lab. */
static void discover_through(struct quirk *quirk, struct lab *lab)
{
	static const struct transport_ops ops = { pass_on, receive, now, NULL, close_inner };

	lab_restart(lab);
	quirk->lab = lab;
	quirk->inner = lab->transport;
	quirk->base = *lab->transport;
	quirk->base.ops = &ops;
	lab->transport = &quirk->base;
	smp_pipeline_free(lab->smp);
	lab->smp = smp_pipeline_new(lab->transport, &lab->spec->subnet.manager.smp);
	lab_update(lab);
}

/* Returns the Sets sent. */
static size_t apply_through(struct quirk *quirk, struct lab *lab)
{
	discover_through(quirk, lab);
	g_autoptr(plan_t) plan = lab_try_plan(lab, NULL);

	assert_true(lab_try_apply(lab, plan, NULL));
	return plan->sets.count;
}

static const struct port *seen_port(const struct lab *lab, const char *description, unsigned number)
{
	return fabric_port(lab->seen, topology_port(lab->seen, description, number));
}

/* Ports 1 and 2 have hosts, and ports 3 and 4 no cable. */
static struct lab *one_switch(bool optimized)
{
	struct fabric *devices = fabric_new();
	uint32_t leaf = topology_add_switch(devices, "leaf", 4);

	field_set(fabric_node(devices, leaf)->switch_info, SI_OPTIMIZED_SL2VL, optimized);
	topology_cable(devices, leaf, topology_add_host(devices, "first"));
	topology_cable(devices, leaf, topology_add_host(devices, "second"));
	topology_finish(devices);
	struct lab *lab = lab_new(devices);

	lab_declare(lab, QOS);
	return lab;
}

static unsigned lack_port_3(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data)
{
	bool asks_map = attribute == UMAD_SM_ATTR_SLVL_TABLE && (modifier >> 8 & 0xff) == 3;

	quirk->count += asks_map;
	return asks_map || (attribute == UMAD_SM_ATTR_PORT_INFO && (modifier & 0xff) == 3)
		       ? UMAD_STATUS_INVALID_ATTR_VALUE
		       : 0;
}

static void a_switch_that_lacks_a_port_has_its_other_maps_managed(void **state)
{
	for (int optimized = 0; optimized < 2; optimized++) {
		struct quirk quirk = { .node = "leaf", .edit = lack_port_3 };
		g_autoptr(lab_t) lab = one_switch(optimized);
		const struct port *out = fabric_port(lab->devices, topology_port(lab->devices, "leaf", 2));
		const struct discover_options sampling = { DISCOVER_QOS | DISCOVER_SAMPLE_MAPS,
							   .keyring = &lab->keyring };
		g_autoptr(fabric_t) sampled = fabric_new();

		assert_true(apply_through(&quirk, lab) > 0);
		assert_memory_equal(out->sl2vl[1], "\x01\x00", 2);
		assert_int_equal(apply_through(&quirk, lab), 0);
		assert_true(discover(sampled, lab->smp, &sampling, NULL));
		assert_int_equal(quirk.count, 0);
	}
}

static unsigned leave_alone(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data)
{
	return 0;
}

static void a_port_that_comes_to_exist_has_its_maps_read(void **state)
{
	struct quirk quirk = { .node = "leaf", .edit = lack_port_3 };
	g_autoptr(lab_t) lab = one_switch(false);
	const struct port *out = fabric_port(lab->devices, topology_port(lab->devices, "leaf", 2));

	apply_through(&quirk, lab);
	memset(out->sl2vl[3], 0x11, SL2VL_SIZE);
	quirk.edit = leave_alone;
	discover_forget_ports(lab->seen, topology_node(lab->seen, "leaf"));
	lab_update(lab);
	assert_memory_equal(seen_port(lab, "leaf", 2)->sl2vl[3], out->sl2vl[3], SL2VL_SIZE);
}

static unsigned refuse_block(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data)
{
	return attribute == quirk->attribute && modifier == quirk->modifier ? UMAD_STATUS_INVALID_ATTR_VALUE : 0;
}

static void a_table_that_is_refused_in_part_is_left_alone(void **state)
{
	for (unsigned seed = 0; seed < 15; seed++) {
		struct quirk quirk = { .node = "leaf", .edit = refuse_block, .attribute = UMAD_SM_ATTR_SLVL_TABLE };
		g_autoptr(lab_t) lab = one_switch(false);

		quirk.modifier = sl2vl_modifier(lab->devices, topology_port(lab->devices, "leaf", 2), seed % 5);
		sim_set_faults(lab->sim, &(struct sim_faults){ .seed = seed, .max_delay_ms = seed / 5 * 10 });
		apply_through(&quirk, lab);
		assert_null(seen_port(lab, "leaf", 2)->sl2vl);
		assert_non_null(seen_port(lab, "leaf", 2)->vlarb);
		assert_non_null(seen_port(lab, "leaf", 1)->sl2vl);
		assert_int_equal(apply_through(&quirk, lab), 0);
	}
}

static unsigned be_busy(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data)
{
	if (attribute != quirk->attribute || modifier != quirk->modifier)
		return 0;
	if (!quirk->count++)
		quirk->first_asked = now(&quirk->base);
	return now(&quirk->base) - quirk->first_asked < quirk->busy_ms ? UMAD_STATUS_BUSY : 0;
}

static void a_busy_device_is_asked_again_after_a_pause(void **state)
{
	struct quirk quirk = { .node = "leaf", .edit = be_busy, .attribute = UMAD_SM_ATTR_SWITCH_INFO, .busy_ms = 50 };
	g_autoptr(lab_t) lab = one_switch(false);

	discover_through(&quirk, lab);
	assert_int_equal(lab->seen->nodes.count, 3);
	assert_int_equal(quirk.count, 3);
}

/* A refusal would mean that the port has no such table. */
static void a_table_that_stays_busy_is_not_taken_to_be_missing(void **state)
{
	struct quirk quirk = { .node = "leaf", .edit = be_busy, .attribute = UMAD_SM_ATTR_PKEY_TABLE, .busy_ms = 200 };
	g_autoptr(lab_t) lab = one_switch(false);

	quirk.modifier = pkey_modifier(lab->devices, topology_port(lab->devices, "leaf", 2), 0);
	discover_through(&quirk, lab);
	assert_true(port_can_enforce(lab->seen, topology_port(lab->seen, "leaf", 2)));
	quirk.busy_ms = UINT_MAX;
	discover_through(&quirk, lab);
	assert_int_equal(seen_port(lab, "first", 1)->fault, FAULT_SILENT);
}

static unsigned note_if_host_is_read(struct quirk *quirk, unsigned attribute, uint32_t modifier, uint8_t *data)
{
	if (attribute == quirk->attribute)
		quirk->count += seen_port(quirk->lab, "node0002 mlx5_0", 1)->known & KNOWN_PORT_INFO;
	return 0;
}

static void what_a_trap_marks_is_read_before_other_unknowns(void **state)
{
	struct quirk quirk = { .node = "leaf02", .edit = note_if_host_is_read };
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 1, 2));

	apply_through(&quirk, lab);
	struct port *nearer = fabric_port(lab->seen, topology_port(lab->seen, "node0002 mlx5_0", 1));

	quirk.attribute = UMAD_SM_ATTR_PORT_INFO;
	nearer->known &= (uint8_t)~KNOWN_PORT_INFO;
	discover_forget_ports(lab->seen, topology_node(lab->seen, "leaf02"));
	lab_update(lab);
	assert_int_equal(quirk.count, 0);
	assert_true(nearer->known & KNOWN_PORT_INFO);
}

static bool pass_on_to_late_kernel(struct transport *transport, const struct mad_packet *packet, unsigned timeout_ms,
				   GError **error)
{
	return pass_on(transport, packet, 2 * timeout_ms, error);
}

static enum transport_event receive_unedited(struct transport *transport, struct mad_packet *packet, unsigned wait_ms,
					     GError **error)
{
	return inner(transport)->ops->receive(inner(transport), packet, wait_ms, error);
}

static void a_tid_is_not_sent_again_while_the_kernel_awaits_it(void **state)
{
	static const struct transport_ops ops = { .send = pass_on_to_late_kernel,
						  .receive = receive_unedited,
						  .now = now };
	g_autoptr(lab_t) lab = lab_new(topology_two_level(2, 2, 2));
	struct quirk late = { .base.ops = &ops, .inner = lab->transport };

	sim_set_quirks(lab->sim, topology_node(lab->devices, "leaf02"), (struct sim_quirks){ .get_ms = 300 });
	smp_pipeline_free(lab->smp);
	lab->smp = smp_pipeline_new(&late.base, &lab->spec->subnet.manager.smp);
	lab_update(lab);
	assert_int_equal(lab->seen->nodes.count, lab->devices->nodes.count);
	assert_true(smp_counters(lab->smp)->retries > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tid_is_not_sent_again_while_the_kernel_awaits_it),
		cmocka_unit_test(a_switch_that_lacks_a_port_has_its_other_maps_managed),
		cmocka_unit_test(a_port_that_comes_to_exist_has_its_maps_read),
		cmocka_unit_test(a_table_that_is_refused_in_part_is_left_alone),
		cmocka_unit_test(a_busy_device_is_asked_again_after_a_pause),
		cmocka_unit_test(a_table_that_stays_busy_is_not_taken_to_be_missing),
		cmocka_unit_test(what_a_trap_marks_is_read_before_other_unknowns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
