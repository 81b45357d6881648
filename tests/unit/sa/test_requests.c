/* Tables, access, limits and malformed MADs. */
#include "tests/unit/sa/common.h"

static const struct query hello = { .method = UMAD_METHOD_GET, .attribute = UMAD_ATTR_CLASS_PORT_INFO };

static void tables_describe_what_the_requester_may_see(void **state)
{
	static const struct {
		unsigned attribute, for_manager, for_tenant;
	} cases[] = {
		{ UMAD_SA_ATTR_NODE_REC, 14, 4 },       { UMAD_SA_ATTR_LINK_REC, 32, 0 },
		{ UMAD_SA_ATTR_SWITCH_INFO_REC, 6, 0 }, { UMAD_SA_ATTR_SM_INFO_REC, 1, 1 },
		{ UMAD_SA_ATTR_LINEAR_FT_REC, 6, 0 },   { UMAD_SA_ATTR_MCAST_FT_REC, 6, 0 },
		{ UMAD_SA_ATTR_GUID_INFO_REC, 38, 16 },
	};
	g_autoptr(rig_t) rig = small_rig(TENANTS);

	assert_int_equal(join(rig, 2, RED_BROADCAST, 0x8010, JOIN_BROADCAST), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_int_equal(table_size(rig, 1, cases[i].attribute, 0), cases[i].for_manager);
		assert_int_equal(table_size(rig, 2, cases[i].attribute, 1), cases[i].for_tenant);
		assert_int_equal(field_get(rig->last->data, RMPP_FLAGS), UMAD_RMPP_FLAG_ACTIVE);
		assert_int_equal(field_get64(rig->last->data, SA_KEY), 0);
	}
}

static void secrets_need_the_key_or_are_never_given(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query query = { UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, .key = 1 };

	rig->keyring.sa_key = 0x5a;
	field_set(fabric_port(rig->fabric, rig_port(rig, 3))->info, PI_M_KEY, 0x77);
	rig_publish_unapplied(rig, NULL);
	rig_send(rig, 2, &query);
	assert_null(rig_next(rig));
	query.key = 0;
	assert_int_equal(rig_ask(rig, 2, &query), SA_STATUS(REQ_INVALID));
	assert_true(table_size(rig, 2, UMAD_SA_ATTR_PKEY_TABLE_REC, 0x5a) >= 14);
	for (size_t i = table_size(rig, 2, UMAD_SA_ATTR_PORT_INFO_REC, 0x5a); i-- > 0;)
		assert_int_equal(field_get64(rig_record(rig, i) + RECORD_ATTRIBUTE_AT, PI_M_KEY), 0);

	/* Nor can a guess be confirmed. */
	query = (struct query){ UMAD_METHOD_GET, UMAD_SA_ATTR_PORT_INFO_REC, .components = COMPONENT(3) };
	field_set(query.record + RECORD_ATTRIBUTE_AT, PI_M_KEY, 0x77);
	assert_int_equal(rig_ask(rig, 2, &query), SA_STATUS(NO_RECORDS));
}

static void any_component_narrows_a_table(void **state)
{
	g_autoptr(rig_t) rig = small_rig("subnet: {lmc: 2}");
	struct query node = { UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, .components = COMPONENT(14) };
	struct query port = { UMAD_METHOD_GET, UMAD_SA_ATTR_PORT_INFO_REC, .modifier = 1U << 31,
			      .components = COMPONENT(7) };

	g_strlcpy((char *)node.record + NR_DESCRIPTION_AT, "node0005 mlx5_0", SMP_DATA_SIZE);
	assert_int_equal(rig_ask(rig, 2, &node), 0);
	assert_int_equal(answered(rig, RECORD_LID), rig_lid(rig, 5));
	node.components = COMPONENT(0);
	field_set(node.record, RECORD_LID, rig_lid(rig, 6) + 3);
	assert_int_equal(rig_ask(rig, 2, &node), 0);
	assert_int_equal(answered(rig, RECORD_LID), rig_lid(rig, 6));

	uint8_t *info = fabric_port(rig->fabric, rig_port(rig, 4))->info;

	field_set(info, PI_CAPABILITIES, field_get(info, PI_CAPABILITIES) | 1 << 19);
	rig_publish(rig, NULL);
	field_set(port.record + RECORD_ATTRIBUTE_AT, PI_CAPABILITIES, 1 << 19);
	assert_int_equal(rig_ask(rig, 2, &port), 0);
	assert_int_equal(answered(rig, RECORD_LID), rig_lid(rig, 4));
	port.modifier = 0;
	assert_int_equal(rig_ask(rig, 2, &port), SA_STATUS(NO_RECORDS));
}

static void a_long_table_comes_whole(void **state)
{
	g_autoptr(rig_t) rig = rig_new(topology_two_level(8, 4, 16), "");

	assert_true(table_size(rig, 2, UMAD_SA_ATTR_PATH_REC, 0) >= 128 * 128);
	assert_true(rig->last->length > 1 << 20);
	assert_true(rig->last->timeout_ms > 0);
	/* Stopping does not wait for the ones that are left. */
	for (unsigned i = 0; i < 100; i++)
		rig_send(rig, 2, &(struct query){ UMAD_SA_METHOD_GET_TABLE, .attribute = UMAD_SA_ATTR_PATH_REC });
	assert_true(sa_counters(rig->sa).throttled > 0);
}

static void a_tenant_cannot_hog_the_long_tables(void **state)
{
	g_autoptr(rig_t) rig =
		rig_new(topology_two_level(8, 2, 4), "subnet: {lmc: 5}\npartitions:\n"
						     "  - {name: red, pkey: 1, full: ['node00[02-24] mlx5_0']}\n"
						     "  - {name: blue, pkey: 2, full: ['node00[31-32] mlx5_0']}");
	const struct query all_paths = { UMAD_SA_METHOD_GET_TABLE, .attribute = UMAD_SA_ATTR_PATH_REC };

	assert_int_equal(rig_ask(rig, 2, &all_paths), SA_STATUS(NO_RESOURCES));
	/* Each of its ports has a turn before blue's, and is dropped. */
	for (unsigned host = 2; host <= 24; host++)
		rig_send(rig, host, &all_paths);
	assert_int_equal(rig_ask(rig, 31, &all_paths), 0);
	assert_int_equal(rig->last->address.lid, rig_lid(rig, 31));
	assert_int_equal(sa_counters(rig->sa).throttled, 23);
	assert_int_equal(rig_ask(rig, 2, &hello), 0);

	rig->keyring.sa_key = 0x5a;
	rig_publish(rig, NULL);
	assert_true(table_size(rig, 2, UMAD_SA_ATTR_PATH_REC, 0x5a) * PATH_RECORD_SIZE > 32 << 20);
	struct query from_one = { UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PATH_REC, .components = PR_HAS_SGID };

	rig->now += 1000;
	rig_gid(rig, 3, from_one.record + PR_SGID_AT);
	assert_int_equal(rig_ask(rig, 3, &from_one), 0);
}

static int publishing;

static void *publish_again_and_again(void *data)
{
	struct rig *rig = data;

	while (g_atomic_int_get(&publishing)) {
		sa_publish(rig->sa, fabric_copy(rig->fabric), rig->target, &rig->keyring, rig->membership);
		sa_tick(rig->sa);
		g_bytes_unref(sa_save(rig->sa));
	}
	return NULL;
}

static void no_answer_is_lost_while_views_change(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query query = rig_join(rig, 2, "ff12:401b:ffff::1", 0xffff, JOIN_IPOIB);
	unsigned failures = 0;

	g_atomic_int_set(&publishing, 1);
	GThread *publisher = g_thread_new("publisher", publish_again_and_again, rig);

	for (unsigned i = 0; i < 2000; i++) {
		query.method = i % 2 ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET;
		failures += rig_ask(rig, 2, &query) || rig_ask(rig, 3, &hello);
		failures += sa_counters(rig->sa).members == i % 2;
	}
	g_atomic_int_set(&publishing, 0);
	g_thread_join(publisher);
	assert_int_equal(failures, 0);
}

static void replies_go_back_the_way_they_came(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct mad_address address = { rig_lid(rig, 2), 99, 3, 1, 5, .has_grh = true, .gid = { 0xfe, 0x80 } };
	uint8_t mad[MAD_SIZE];

	query_encode(&hello, UINT64_C(0x1122334455667788), mad);
	sa_receive(rig->sa, &(struct mad_packet){ address, mad, MAD_SIZE, false });
	assert_int_equal(rig_wait(rig), 0);
	assert_int_equal(field_get64(rig->last->data, MAD_TID), UINT64_C(0x1122334455667788));
	assert_int_equal(rig->last->address.qpn, 99);
	assert_int_equal(rig->last->address.pkey_index, 5);
	assert_true(rig->last->address.has_grh);
	assert_int_equal(rig->last->timeout_ms, 0);
	address.lid = 0x7000;
	sa_receive(rig->sa, &(struct mad_packet){ address, mad, MAD_SIZE, false });
	assert_null(rig_next(rig));
}

static void malformed_mads_get_a_status_or_nothing(void **state)
{
	static const struct {
		unsigned field, value, length, status;
	} cases[] = {
		{ MAD_CLASS_VERSION, 1, MAD_SIZE, UMAD_STATUS_BAD_VERSION },
		{ MAD_METHOD, UMAD_SA_METHOD_GET_TRACE_TABLE, MAD_SIZE, UMAD_STATUS_METHOD_NOT_SUPPORTED },
		{ MAD_METHOD, UMAD_METHOD_SET, MAD_SIZE, UMAD_STATUS_ATTR_NOT_SUPPORTED },
		{ MAD_ATTRIBUTE, 0x77, MAD_SIZE, UMAD_STATUS_ATTR_NOT_SUPPORTED },
		{ SA_COMPONENTS, 1, SA_HEADER_SIZE + 4, SA_STATUS(REQ_INVALID) },
		{ MAD_METHOD, UMAD_METHOD_GET_RESP, MAD_SIZE, 0 },
		{ MAD_BASE_VERSION, 2, MAD_SIZE, 0 },
		{ MAD_STATUS, 0, SA_HEADER_SIZE - 1, 0 },
	};
	g_autoptr(rig_t) rig = small_rig("");
	uint8_t mad[MAD_SIZE];

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		query_encode(&hello, i, mad);
		field_set(mad, cases[i].field, cases[i].value);
		rig_deliver(rig, 2, mad, cases[i].length);
		if (cases[i].status)
			assert_int_equal(rig_wait(rig), cases[i].status);
		assert_null(rig_next(rig));
		assert_int_equal(sa_counters(rig->sa).malformed, i + 1);
	}
}

static unsigned answers_to(struct rig *rig, unsigned host, unsigned requests)
{
	unsigned answers = 0;

	for (unsigned i = 0; i < requests; i++) {
		rig_send(rig, host, &hello);
		answers += rig_next(rig) != NULL;
	}
	return answers;
}

static void a_fixed_rate_holds_for_each_requester(void **state)
{
	g_autoptr(rig_t) rig = small_rig("subnet: {manager: {sa: {requests_per_second: 10}}}");

	assert_int_equal(answers_to(rig, 2, 30), 10);
	assert_int_equal(answers_to(rig, 3, 5), 5);
	rig->now += 500;
	assert_int_equal(answers_to(rig, 2, 30), 5);
	assert_int_equal(sa_counters(rig->sa).throttled, 45);
}

static void a_flood_is_cut_only_while_others_ask(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");

	assert_int_equal(answers_to(rig, 3, 1), 1);
	assert_int_equal(answers_to(rig, 2, 6000), 6000);
	assert_int_equal(answers_to(rig, 3, 1), 1);
	assert_int_equal(answers_to(rig, 2, 10), 0);
	assert_int_equal(answers_to(rig, 3, 10), 10);
	rig->now += 100;
	assert_int_equal(answers_to(rig, 2, 10), 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_describe_what_the_requester_may_see),
		cmocka_unit_test(secrets_need_the_key_or_are_never_given),
		cmocka_unit_test(any_component_narrows_a_table),
		cmocka_unit_test(a_long_table_comes_whole),
		cmocka_unit_test(a_tenant_cannot_hog_the_long_tables),
		cmocka_unit_test(no_answer_is_lost_while_views_change),
		cmocka_unit_test(replies_go_back_the_way_they_came),
		cmocka_unit_test(malformed_mads_get_a_status_or_nothing),
		cmocka_unit_test(a_fixed_rate_holds_for_each_requester),
		cmocka_unit_test(a_flood_is_cut_only_while_others_ask),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
