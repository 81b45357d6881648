/* How MADs travel through the simulator: the kernel's rules, forwarding, traps, faults and clocks. */
#include "tests/unit/sim/rig.h"

static void a_timeout_returns_only_the_header(void **state)
{
	struct rig *rig = *state;
	g_autoptr(GError) error = NULL;
	struct mad_packet packet;
	uint64_t start = rig->a->ops->now(rig->a);

	rig_directed(rig, "\1\7", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
	field_set(rig->mad, MAD_TID, UINT64_C(0xdeadbeef00000042));
	assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	assert_false(rig_send(rig, LID_PERMISSIVE, &error));
	assert_contains(error->message, "in flight");
	assert_int_equal(rig->a->ops->receive(rig->a, &packet, 60000, NULL), TRANSPORT_PACKET);
	assert_true(packet.timed_out);
	assert_int_equal(packet.length, MAD_HEADER_SIZE);
	assert_int_equal(field_get(packet.data, MAD_TID_LOW), 0x42);
	assert_int_not_equal(field_get64(packet.data, MAD_TID) >> 32, 0xdeadbeef);
	assert_int_equal(rig->a->ops->now(rig->a) - start, TIMEOUT_MS);
}

static void directed_routes_start_locally_and_end_at_adapters(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(rig_get(rig, TO_A, UMAD_SM_ATTR_NODE_DESC, 0), 0);
	assert_string_equal((char *)rig->data, "a");
	assert_int_equal(rig_get(rig, TO_DUAL "\2", UMAD_SM_ATTR_NODE_INFO, 0), SILENT);
	rig_directed(rig, "\2", UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
	assert_false(rig_send(rig, LID_PERMISSIVE, NULL));
	sim_silence(rig->sim, topology_node(rig->fabric, "right"), true);
	assert_int_equal(rig_get(rig, TO_RIGHT, UMAD_SM_ATTR_NODE_INFO, 0), SILENT);
	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_NODE_INFO, 0), SILENT);
}

/* Sends a burst to one node, and returns a bit for each request answered. */
static uint32_t burst(struct rig *rig, unsigned count)
{
	uint32_t first = rig->tid + 1;
	uint32_t answered = 0;

	for (unsigned i = 0; i < count; i++) {
		rig_directed(rig, TO_B, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
		assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	}
	for (unsigned i = 0; i < count; i++)
		if (rig_answer(rig) != SILENT)
			answered |= 1U << (field_get(rig->mad, MAD_TID_LOW) - first);
	rig_wait(rig, 10 * TIMEOUT_MS); /* late answers are dropped */
	return answered;
}

static void excess_smps_vanish(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(burst(rig, SIM_VL15_DEPTH + 3), (1U << SIM_VL15_DEPTH) - 1);
	assert_int_equal(sim_totals(rig->sim).overflows, 3);
}

static void loss_and_delay_follow_the_seed(void **state)
{
	struct rig *rig = *state;
	const struct sim_faults faults = { .seed = 7, .loss = 0.1, .max_delay_ms = TIMEOUT_MS };

	sim_set_faults(rig->sim, &faults);
	uint32_t answered = burst(rig, 32);

	assert_in_range(__builtin_popcount(answered), 1, 31);
	sim_set_faults(rig->sim, &faults);
	assert_int_equal(burst(rig, 32), answered);
}

static void a_transport_breaks_after_its_last_set(void **state)
{
	struct rig *rig = *state;
	struct mad_packet packet;

	sim_set_faults(rig->sim, &(struct sim_faults){ .sets_allowed = 2 });
	assert_int_equal(rig_set(rig, TO_LEFT, UMAD_SM_ATTR_LINEAR_FT, 0), 0);
	rig_directed(rig, TO_LEFT, UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, 1);
	assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	assert_int_equal(rig->a->ops->receive(rig->a, &packet, 0, NULL), TRANSPORT_BROKEN);
	assert_false(rig_send(rig, LID_PERMISSIVE, NULL));
	assert_int_equal(sim_totals(rig->sim).sets, 2);
}

static void echo(struct transport *transport, struct mad_packet packet)
{
	uint8_t mad[MAD_SIZE];

	memcpy(mad, packet.data, sizeof mad);
	field_set(mad, MAD_METHOD, UMAD_METHOD_GET_RESP);
	field_set(mad, SMP_RETURNING, 1);
	packet.data = mad;
	g_assert(transport->ops->send(transport, &packet, 0, NULL));
}

static void sm_info_goes_to_whoever_serves(void **state)
{
	struct rig *rig = *state;
	g_autoptr(transport_t) rival = sim_attach(rig->sim, rig_port(rig, "b", 1));

	assert_int_equal(rig_get(rig, TO_B, UMAD_SM_ATTR_SM_INFO, 0), UNSUPPORTED);
	assert_true(rig->b->ops->serve(rig->b, true, NULL));
	assert_false(rival->ops->serve(rival, true, NULL));
	assert_true(port_can(rig->fabric, rig_port(rig, "b", 1), CAP_IS_SM));
	rig_directed(rig, TO_B, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0);
	assert_true(rig_send(rig, LID_PERMISSIVE, NULL));
	echo(rig->b, rig_expect(rig->b, UMAD_METHOD_GET));
	assert_int_equal(rig_answer(rig), 0);
	g_clear_pointer(&rig->b, transport_close);
	assert_false(port_can(rig->fabric, rig_port(rig, "b", 1), CAP_IS_SM));
}

static int ask_by_lid(struct rig *rig, unsigned class, unsigned lid)
{
	rig_header(rig, class, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
	assert_true(rig_send(rig, lid, NULL));
	return rig_answer(rig);
}

static void lid_routes_follow_the_tables(void **state)
{
	struct rig *rig = *state;
	uint8_t *lft = port_node(rig->fabric, rig_port(rig, "right", 0))->lft;

	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_LID_ROUTED, LID_B), 0);
	assert_int_equal(field_get64(rig->data, NI_PORT_GUID), rig->b->port_guid);
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_LID_ROUTED, LID_RIGHT + 1), SILENT);
	lft[LID_B] = 1; /* a loop */
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_LID_ROUTED, LID_B), SILENT);
	lft[LID_B] = 0; /* the wrong owner */
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_LID_ROUTED, LID_B), SILENT);
}

static void only_smps_cross_a_link_in_init(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_ADM, LID_B), UNSUPPORTED);
	sim_plug(rig->sim, rig_port(rig, "left", 2), rig_port(rig, "right", 1));
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_ADM, LID_B), SILENT);
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_LID_ROUTED, LID_B), 0);
}

static void partitions_hold_for_sa_packets(void **state)
{
	struct rig *rig = *state;
	struct port *gate = fabric_port(rig->fabric, rig_port(rig, "left", 1));
	uint16_t *of_a = fabric_port(rig->fabric, rig_port(rig, "a", 1))->pkeys;

	fabric_port(rig->fabric, rig_port(rig, "b", 1))->pkeys[0] = PKEY_DEFAULT;
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_ADM, LID_B), UNSUPPORTED);
	gate->pkeys[0] = PKEY_DEFAULT;
	field_set(gate->info, PI_ENFORCE_INBOUND, 1);
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_ADM, LID_B), SILENT);
	of_a[0] = PKEY_DEFAULT;
	assert_int_equal(ask_by_lid(rig, UMAD_CLASS_SUBN_ADM, LID_B), SILENT);
	assert_int_equal(port_get(rig->fabric, rig_port(rig, "b", 1), PI_P_KEY_VIOLATIONS), 1);
}

static void an_rmpp_answer_arrives_whole(void **state)
{
	struct rig *rig = *state;
	uint8_t table[1000] = { [999] = 7 };

	assert_true(rig->b->ops->serve(rig->b, true, NULL));
	rig_header(rig, UMAD_CLASS_SUBN_ADM, 0x12, 0x11, 0);
	assert_true(rig_send(rig, LID_B, NULL));
	struct mad_packet packet = rig_expect(rig->b, 0x12);

	assert_int_equal(packet.address.lid, LID_A);
	memcpy(table, packet.data, MAD_HEADER_SIZE);
	field_set(table, MAD_METHOD, 0x92);
	packet.data = table;
	packet.length = sizeof table;
	assert_false(rig->b->ops->send(rig->b, &packet, TIMEOUT_MS, NULL));
	table[26] = 1;
	assert_true(rig->b->ops->send(rig->b, &packet, TIMEOUT_MS, NULL));
	packet = rig_expect(rig->a, 0x92);
	assert_int_equal(packet.length, sizeof table);
	assert_memory_equal(packet.data, table, sizeof table);
}

static void expect_trap(struct rig *rig, unsigned number, unsigned lid)
{
	struct mad_packet packet = rig_expect(rig->a, UMAD_METHOD_TRAP);

	assert_int_equal(field_get(packet.data + SMP_DATA_OFFSET, NOTICE_TRAP_NUMBER), number);
	assert_int_equal(packet.address.lid, lid);
}

static void events_raise_traps(void **state)
{
	struct rig *rig = *state;
	uint32_t right = topology_node(rig->fabric, "right");

	assert_true(rig->a->ops->serve(rig->a, true, NULL));
	expect_trap(rig, 144, LID_A);
	sim_describe(rig->sim, topology_node(rig->fabric, "b"), "renamed");
	expect_trap(rig, 144, LID_B);
	sim_unplug(rig->sim, rig_port(rig, "renamed", 1));
	expect_trap(rig, 128, LID_RIGHT);
	assert_true(field_get(fabric_node(rig->fabric, right)->switch_info, SI_PORT_STATE_CHANGE));
	sim_power(rig->sim, right, false);
	expect_trap(rig, 128, LID_LEFT);
	sim_set_faults(rig->sim, &(struct sim_faults){ .trap_loss = 1 });
	sim_power(rig->sim, right, true);
	rig_wait(rig, 1000);
	assert_int_equal(rig_state(rig, "left", 2), PORT_INIT);
	assert_int_equal(port_get(rig->fabric, rig_port(rig, "right", 0), PI_LID), 0);
	assert_int_equal(node_forwards(fabric_node(rig->fabric, right), LID_A), LFT_NO_ROUTE);
}

/* Answers one request, however long it is in coming. */
static void *answer_one(void *data)
{
	struct transport *transport = data;
	struct mad_packet packet;

	while (transport->ops->receive(transport, &packet, 10, NULL) != TRANSPORT_PACKET)
		continue;
	echo(transport, packet);
	return NULL;
}

static void threads_meet_on_either_clock(void **state)
{
	for (enum sim_clock clock = SIM_CLOCK_VIRTUAL; clock <= SIM_CLOCK_REAL; clock++) {
		g_autoptr(sim_t) sim = sim_new(rig_fabric(), clock);
		g_autoptr(transport_t) a = sim_attach(sim, NONE);
		g_autoptr(transport_t) b = sim_attach(sim, topology_port(sim_fabric(sim), "b", 1));
		struct rig rig = { .a = a };
		struct mad_packet packet = { .address.lid = LID_PERMISSIVE, .data = rig.mad, .length = MAD_SIZE };

		assert_true(b->ops->serve(b, true, NULL));
		GThread *thread = g_thread_new("b", answer_one, b);

		rig_wait(&rig, 30);
		sim_set_faults(sim, &(struct sim_faults){ .max_delay_ms = 20 });
		rig_directed(&rig, TO_B, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0);
		assert_true(a->ops->send(a, &packet, 60000, NULL));
		assert_int_equal(a->ops->receive(a, &packet, 120000, NULL), TRANSPORT_PACKET);
		g_thread_join(thread);
		assert_false(packet.timed_out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		COLD(a_timeout_returns_only_the_header),
		COLD(directed_routes_start_locally_and_end_at_adapters),
		COLD(excess_smps_vanish),
		COLD(loss_and_delay_follow_the_seed),
		COLD(a_transport_breaks_after_its_last_set),
		COLD(sm_info_goes_to_whoever_serves),
		LIVE(lid_routes_follow_the_tables),
		LIVE(only_smps_cross_a_link_in_init),
		LIVE(partitions_hold_for_sa_packets),
		LIVE(an_rmpp_answer_arrives_whole),
		LIVE(events_raise_traps),
		cmocka_unit_test(threads_meet_on_either_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
