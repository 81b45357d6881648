/* Path queries. */
#include "tests/unit/sa/common.h"

enum { IPOIB_PATH = 0x340c, RDMA_CM_PATH = 0x780f, BY_GIDS = PR_HAS_SGID | PR_HAS_DGID };

static struct query path_query(const struct rig *rig, unsigned from, unsigned to, uint64_t components)
{
	struct query query = { UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, .components = components };

	rig_gid(rig, from, query.record + PR_SGID_AT);
	rig_gid(rig, to, query.record + PR_DGID_AT);
	field_set(query.record, PR_SLID, rig_lid(rig, from));
	field_set(query.record, PR_DLID, rig_lid(rig, to));
	field_set(query.record, PR_PKEY, 0xffff);
	field_set(query.record, PR_REVERSIBLE, 1);
	field_set(query.record, PR_PATH_COUNT, 1);
	return query;
}

static unsigned ask_path(struct rig *rig, unsigned asker, unsigned from, unsigned to)
{
	struct query query = path_query(rig, from, to, BY_GIDS);

	return rig_ask(rig, asker, &query);
}

static unsigned ask_with(struct rig *rig, struct query query, uint64_t components, unsigned field, uint64_t value)
{
	query.components |= components;
	field_set(query.record, field, value);
	return rig_ask(rig, 2, &query);
}

static void answers_the_queries_that_linux_sends(void **state)
{
	static const uint64_t masks[] = { IPOIB_PATH, RDMA_CM_PATH, 0x3c0f, 0x300f, PR_HAS_SLID | PR_HAS_DLID };
	g_autoptr(rig_t) rig = small_rig("subnet: {prefix: 0xfec0000000000001}");

	for (size_t i = 0; i < G_N_ELEMENTS(masks); i++) {
		struct query query = path_query(rig, 2, 7, masks[i]);

		assert_int_equal(rig_ask(rig, 2, &query), 0);
		assert_int_equal(rig->last->length, MAD_SIZE);
		assert_memory_equal(rig_record(rig, 0) + PR_DGID_AT, query.record + PR_DGID_AT, 2 * GID_SIZE + 4);
		/* No GRH, reversible, 0xffff, SL 0, 4096 bytes, 100 Gb/s, the subnet's timeout. */
		assert_memory_equal(rig_record(rig, 0) + 44, "\0\0\0\0\0\x80\xff\xff\0\0\x85\x90\x92\0", 14);
	}
	assert_int_equal(ask_path(rig, 2, 2, 2), 0);
	assert_int_equal(answered(rig, PR_LIFETIME), 0x80);
}

static void reports_the_least_mtu_and_rate_on_the_route(void **state)
{
	struct fabric *fabric = topology_two_level(3, 1, 2);
	uint32_t uplink = topology_port(fabric, "leaf03", 3);

	field_set(fabric_port(fabric, uplink)->info, PI_MTU_CAP, mtu_code(1024));
	field_set(fabric_port(fabric, uplink)->info, PI_WIDTH_ACTIVE, width_code(1));
	field_set(fabric_port(fabric, fabric_port(fabric, uplink)->peer)->info, PI_WIDTH_ACTIVE, width_code(1));
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	assert_int_equal(ask_path(rig, 2, 2, 5), 0);
	assert_int_equal(answered(rig, PR_MTU), 0x80 | mtu_code(1024));
	assert_int_equal(answered(rig, PR_RATE), 0x80 | rate_code(25000));
	assert_int_equal(ask_path(rig, 5, 5, 6), 0);
	assert_int_equal(answered(rig, PR_MTU), 0x80 | mtu_code(4096));
	assert_int_equal(answered(rig, PR_RATE), 0x80 | rate_code(100000));
	rig_publish(rig, "subnet: {mtu: 2048}");
	assert_int_equal(ask_path(rig, 5, 5, 6), 0);
	assert_int_equal(answered(rig, PR_MTU), 0x80 | mtu_code(2048));
}

static void selectors_go_by_speed_and_not_by_code(void **state)
{
	static const struct {
		uint64_t components;
		unsigned field, asked, given;
	} cases[] = {
		{ PR_HAS_MTU, PR_MTU, 0x83, 0x83 },   { PR_HAS_MTU, PR_MTU, 0x45, 0x84 },
		{ PR_HAS_MTU, PR_MTU, 0x04, 0x85 },   { PR_HAS_MTU, PR_MTU, 0x05, 0 },
		{ PR_HAS_MTU, PR_MTU, 0x41, 0 },      { PR_HAS_MTU, PR_MTU, 0xc0, 0x85 },
		{ PR_HAS_RATE, PR_RATE, 20, 0x90 },   { PR_HAS_RATE, PR_RATE, 10, 0 },
		{ PR_HAS_RATE, PR_RATE, 0x50, 0x89 }, { PR_HAS_RATE, PR_RATE, 0x8a, 0 },
	};
	g_autoptr(rig_t) rig = small_rig("");
	struct query query = path_query(rig, 2, 7, BY_GIDS);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		unsigned status = ask_with(rig, query, cases[i].components, cases[i].field, cases[i].asked);

		assert_int_equal(status, cases[i].given ? 0 : SA_STATUS(NO_RECORDS));
		if (!status)
			assert_int_equal(answered(rig, cases[i].field), cases[i].given);
	}
	assert_int_equal(ask_with(rig, query, PR_HAS_MTU, PR_MTU, 0x87), SA_STATUS(REQ_INVALID));
}

static void tenants_learn_nothing_of_each_other(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);
	struct query query = path_query(rig, 2, 4, IPOIB_PATH);

	assert_int_equal(ask_with(rig, query, 0, PR_PKEY, 0x8010), 0);
	assert_int_equal(answered(rig, PR_PKEY), 0x8010);
	assert_int_equal(ask_with(rig, query, 0, PR_PKEY, 0xffff), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask_path(rig, 4, 4, 2), 0);
	assert_int_equal(answered(rig, PR_PKEY), 0x0010);
	assert_int_equal(ask_path(rig, 2, 2, 5), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask_path(rig, 2, 5, 6), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask_path(rig, 7, 7, 8), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask_path(rig, 1, 5, 6), 0);
	/* Among itself, its fellow and the manager. */
	assert_int_equal(table_size(rig, 5, UMAD_SA_ATTR_PATH_REC, 0), 9);
}

static void lmc_gives_disjoint_lids_first(void **state)
{
	g_autoptr(rig_t) rig = small_rig("subnet: {lmc: 1}");
	struct query query = path_query(rig, 2, 7, BY_GIDS);
	static const unsigned offsets[][2] = { { 0, 0 }, { 1, 1 }, { 0, 1 }, { 1, 0 } };

	assert_int_equal(rig_ask(rig, 2, &query), 0);
	query.method = UMAD_SA_METHOD_GET_TABLE;
	assert_int_equal(rig_ask(rig, 2, &query), 0);
	assert_int_equal(rig_count(rig), 4);
	for (size_t i = 0; i < 4; i++) {
		assert_int_equal(field_get(rig_record(rig, i), PR_SLID), rig_lid(rig, 2) + offsets[i][0]);
		assert_int_equal(field_get(rig_record(rig, i), PR_DLID), rig_lid(rig, 7) + offsets[i][1]);
	}
	assert_int_equal(ask_with(rig, query, PR_HAS_PATH_COUNT, PR_PATH_COUNT, 3), 0);
	assert_int_equal(rig_count(rig), 3);
	assert_int_equal(ask_with(rig, query, PR_HAS_DLID, PR_DLID, rig_lid(rig, 7) + 1), 0);
	assert_int_equal(rig_count(rig), 2);
	assert_int_equal(ask_with(rig, query, PR_HAS_DLID, PR_DLID, rig_lid(rig, 8)), 0);
	assert_int_equal(rig_count(rig), 0);
	query = path_query(rig, 2, 7, PR_HAS_SGID);
	assert_int_equal(rig_ask(rig, 2, &query), SA_STATUS(TOO_MANY_RECORDS));
}

static void the_first_matching_rule_shapes_the_path(void **state)
{
	g_autoptr(rig_t) rig = small_rig(
		"partitions: [{name: all, pkey: 0x10, class: bulk, full: [hosts]}]\n"
		"qos:\n"
		"  classes: [{name: rest, sl: 0, vl: 0}, {name: bulk, sl: 1, vl: 1}, {name: io, sl: 2, vl: 2}]\n"
		"  rules:\n"
		"    - {service_ids: [0x1000-0x10ff], class: io, rate: 40, mtu: 1024}\n"
		"    - {partitions: [all], source: ['node0002 mlx5_0'], destination: ['node0008 mlx5_0'], sl: 0}\n");
	struct query query = path_query(rig, 2, 8, BY_GIDS);

	assert_int_equal(ask_with(rig, query, PR_HAS_SERVICE_ID, PR_SERVICE_ID, 0x10ff), 0);
	assert_memory_equal(rig_record(rig, 0) + 53, "\x02\x83\x87", 3);
	assert_int_equal(ask_with(rig, query, PR_HAS_SERVICE_ID, PR_SERVICE_ID, 0x1100), 0);
	assert_int_equal(answered(rig, PR_SL), 0);
	assert_int_equal(ask_path(rig, 8, 8, 2), 0);
	assert_int_equal(answered(rig, PR_SL), 1);
	assert_int_equal(ask_with(rig, query, PR_HAS_SL, PR_SL, 2), SA_STATUS(NO_RECORDS));
	rig_publish(rig, "");
	assert_int_equal(ask_with(rig, query, PR_HAS_SL, PR_SL, 2), 0);
	assert_int_equal(answered(rig, PR_SL), 2);
}

static void multipath_spreads_over_the_ports(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query query = { UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
			       .components = MPR_HAS_COUNTS | COMPONENT(6) | COMPONENT(10) | COMPONENT(11) };

	query.record[5] = 2;     /* NumbPath */
	query.record[10] = 0x83; /* MTU */
	field_set(query.record, MPR_SOURCE_COUNT, 2);
	field_set(query.record, MPR_DESTINATION_COUNT, 2);
	for (unsigned i = 0; i < 4; i++)
		rig_gid(rig, 2 + i, query.record + MULTIPATH_RECORD_SIZE + i * GID_SIZE);
	assert_int_equal(rig_ask(rig, 2, &query), 0);
	assert_int_equal(field_get(rig->last->data, MAD_ATTRIBUTE), UMAD_SA_ATTR_PATH_REC);
	assert_int_equal(rig_count(rig), 2);
	for (unsigned i = 0; i < 2; i++) {
		assert_int_equal(field_get(rig_record(rig, i), PR_SLID), rig_lid(rig, 2 + i));
		assert_int_equal(field_get(rig_record(rig, i), PR_DLID), rig_lid(rig, 4 + i));
		assert_int_equal(field_get(rig_record(rig, i), PR_MTU), 0x83);
	}
	assert_int_equal(ask_with(rig, query, 0, MPR_DESTINATION_COUNT, 3), SA_STATUS(INVALID_GID));
	assert_int_equal(ask_with(rig, query, 0, MPR_DESTINATION_COUNT, 30), SA_STATUS(REQ_INVALID));
}

static void a_path_to_a_group_has_its_settings(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);
	struct query query = path_query(rig, 2, 2, PR_HAS_DGID);

	memcpy(query.record + PR_DGID_AT, rig_join(rig, 2, RED_BROADCAST, 0, 0).record, GID_SIZE);
	assert_int_equal(rig_ask(rig, 2, &query), 0);
	assert_int_equal(answered(rig, PR_DLID), LID_MULTICAST_BASE);
	assert_int_equal(answered(rig, PR_MTU), 0x84);
	assert_int_equal(rig_ask(rig, 5, &query), SA_STATUS(NO_RECORDS));
}

static void aliases_resolve_in_paths_and_joins(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query claim = alias_query(rig, 7, 2, 0), path = path_query(rig, 2, 7, IPOIB_PATH);
	struct query joining = rig_join(rig, 7, BROADCAST, 0xffff, JOIN_BROADCAST);
	struct alias_block block;

	assert_int_equal(rig_ask(rig, 2, &claim), SA_STATUS(REQ_INVALID));
	assert_int_equal(rig_ask(rig, 7, &claim), 0);
	uint64_t alias = field_get64(rig_record(rig, 0) + SA_TABLE_AT, guid_entry(2));

	assert_true(sa_next_alias_block(rig->sa, &block));
	assert_int_equal(field_get64(block.data, guid_entry(0)), rig_guid(rig, 7));
	assert_int_equal(field_get64(block.data, guid_entry(2)), alias);
	assert_false(sa_next_alias_block(rig->sa, &block));
	field_set(path.record + PR_DGID_AT, GID_GUID, alias);
	field_set(joining.record + MCM_PORT_GID_AT, GID_GUID, alias);
	assert_int_equal(rig_ask(rig, 2, &path), 0);
	assert_int_equal(answered(rig, PR_DLID), rig_lid(rig, 7));
	assert_int_equal(rig_ask(rig, 7, &joining), 0);

	const uint64_t taken[] = { alias, rig_guid(rig, 8) };

	for (size_t i = 0; i < G_N_ELEMENTS(taken); i++) {
		struct query theft = alias_query(rig, 3, 1, taken[i]);

		assert_int_equal(rig_ask(rig, 3, &theft), 0);
		assert_int_equal(field_get64(rig_record(rig, 0) + SA_TABLE_AT, guid_entry(1)), 0);
	}
	claim.method = UMAD_SA_METHOD_DELETE;
	assert_int_equal(rig_ask(rig, 7, &claim), 0);
	sa_tick(rig->sa);
	assert_int_equal(rig_ask(rig, 2, &path), SA_STATUS(NO_RECORDS));
	assert_int_equal(sa_counters(rig->sa).members, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_the_queries_that_linux_sends),
		cmocka_unit_test(reports_the_least_mtu_and_rate_on_the_route),
		cmocka_unit_test(selectors_go_by_speed_and_not_by_code),
		cmocka_unit_test(tenants_learn_nothing_of_each_other),
		cmocka_unit_test(lmc_gives_disjoint_lids_first),
		cmocka_unit_test(the_first_matching_rule_shapes_the_path),
		cmocka_unit_test(multipath_spreads_over_the_ports),
		cmocka_unit_test(a_path_to_a_group_has_its_settings),
		cmocka_unit_test(aliases_resolve_in_paths_and_joins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
