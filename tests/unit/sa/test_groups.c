/* Joining and leaving multicast groups. */
#include "schema/base/gzip.h"
#include "schema/base/log.h"
#include "tests/unit/sa/common.h"

#define GROUP "ff12:401b:ffff::1"

static unsigned change(struct rig *rig, unsigned host, unsigned method, unsigned join_state)
{
	struct query query = rig_join(rig, host, GROUP, 0xffff, method == UMAD_METHOD_SET ? JOIN_IPOIB : LEAVE);

	query.method = method;
	field_set(query.record, MCM_JOIN_STATE, join_state);
	return rig_ask(rig, host, &query);
}

static void the_broadcast_join_returns_the_whole_group(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct umad_sa_mcmember_record record;

	assert_int_equal(join(rig, 2, BROADCAST, 0xffff, JOIN_BROADCAST), 0);
	assert_int_equal(field_get(rig->last->data, MAD_METHOD), UMAD_METHOD_GET_RESP);
	memcpy(&record, rig_record(rig, 0), sizeof record);
	assert_int_equal(be32toh(record.qkey), 0x0b1b);
	assert_int_equal(be16toh(record.mlid), 0xc000);
	assert_int_equal(be16toh(record.pkey), 0xffff);
	assert_int_equal(record.mtu, 0x84);
	assert_int_equal(record.rate, 0x83);
	assert_int_equal(record.pkt_life, 0x92);
	assert_int_equal(record.scope_state, 0x21);
	assert_int_equal(rig->changes, 1);
	/* Linux retransmits. */
	assert_int_equal(join(rig, 2, BROADCAST, 0xffff, JOIN_BROADCAST), 0);
	assert_int_equal(rig->changes, 1);
	assert_int_equal(join(rig, 2, GROUP, 0xffff, JOIN_BROADCAST), SA_STATUS(INSUF_COMPS));
	assert_int_equal(join(rig, 2, "::", 0xffff, JOIN_RDMA_CM), 0);
	assert_int_equal(answered(rig, MGID_SIGNATURE), MGID_ASSIGNED);
	assert_int_equal(answered(rig, MCM_MTU), 0x85);
}

static void a_group_lasts_as_long_as_a_full_member(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	g_autoptr(arena_t) arena = arena_new();

	assert_int_equal(change(rig, 2, UMAD_METHOD_SET, 4), SA_STATUS(REQ_INVALID));
	assert_int_equal(change(rig, 2, UMAD_METHOD_SET, 8), 0);
	assert_int_equal(change(rig, 3, UMAD_METHOD_SET, 2), 0);
	const struct multicast_demand *demand = sa_multicast_demand(rig->sa, arena);

	assert_int_equal(demand->group_count, 1);
	assert_int_equal(demand->groups[0].member_count, 2);
	assert_false(demand->groups[0].members[0].receives);
	assert_true(demand->groups[0].members[1].receives);
	assert_int_equal(change(rig, 2, UMAD_METHOD_SET, 1), 0);
	assert_int_equal(answered(rig, MCM_JOIN_STATE), 9);
	assert_int_equal(change(rig, 3, UMAD_SA_METHOD_DELETE, 1), SA_STATUS(REQ_INVALID));
	assert_int_equal(change(rig, 2, UMAD_SA_METHOD_DELETE, 8), 0);
	assert_int_equal(field_get(rig->last->data, MAD_METHOD), UMAD_SA_METHOD_DELETE_RESP);
	assert_int_equal(sa_counters(rig->sa).groups, 2);
	assert_int_equal(change(rig, 2, UMAD_SA_METHOD_DELETE, 1), 0);
	assert_int_equal(sa_counters(rig->sa).groups, 1);
	assert_int_equal(sa_counters(rig->sa).members, 0);
}

static void a_port_acts_only_for_itself_and_in_its_partitions(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);
	struct query query = rig_join(rig, 2, RED_BROADCAST, 0x8010, JOIN_BROADCAST);

	query.key = rig->keyring.sa_key = 0x5a;
	rig_publish(rig, NULL);
	assert_int_equal(rig_ask(rig, 3, &query), SA_STATUS(REQ_INVALID));
	assert_int_equal(rig_ask(rig, 2, &query), 0);
	query.method = UMAD_SA_METHOD_DELETE;
	assert_int_equal(rig_ask(rig, 3, &query), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 4, RED_BROADCAST, 0x8010, JOIN_BROADCAST), 0);
	assert_int_equal(join(rig, 5, RED_BROADCAST, 0x8010, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 5, RED_BROADCAST, 0x8020, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 5, "ff12:401b:8010::1", 0x8020, JOIN_IPOIB), SA_STATUS(REQ_INVALID));

	assert_int_equal(table_size(rig, 3, UMAD_SA_ATTR_MCMEMBER_REC, 0), 1);
	assert_true(gid_is_zero(rig_record(rig, 0) + MCM_PORT_GID_AT));
	assert_int_equal(table_size(rig, 3, UMAD_SA_ATTR_MCMEMBER_REC, 0x5a), 2);
	assert_int_equal(table_size(rig, 7, UMAD_SA_ATTR_MCMEMBER_REC, 0x5a), 0);
}

static GString *logged;

static void keep_log(enum log_level level, const char *message)
{
	g_string_append_printf(logged, "%s\n", message);
}

static void a_refusal_is_explained_once(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);

	logged = g_string_new("");
	log_set_sink(keep_log);
	for (unsigned attempt = 0; attempt < 3; attempt++)
		assert_int_equal(join(rig, 5, RED_BROADCAST, 0x8010, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	log_set_sink(NULL);
	assert_string_equal(logged->str, "node0005 mlx5_0 cannot join " RED_BROADCAST
					 ": the port is not in the group's partition\n");
	g_string_free(logged, true);
}

static void a_link_must_carry_the_group(void **state)
{
	struct fabric *fabric = topology_two_level(2, 1, 2);

	field_set(fabric_port(fabric, topology_port(fabric, "node0003 mlx5_0", 1))->info, PI_MTU_CAP, mtu_code(1024));
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	assert_int_equal(join(rig, 3, BROADCAST, 0xffff, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 2, GROUP, 0xffff, JOIN_IPOIB), 0);
	rig_publish(rig, "partitions: [{name: default, ipoib: true, rate: 200, full: [all]}]");
	assert_int_equal(join(rig, 2, BROADCAST, 0xffff, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
}

static void members_go_with_their_port_link_or_partition(void **state)
{
	g_autoptr(rig_t) rig = small_rig("partitions: [{name: red, pkey: 0x10, ipoib: true, full: [hosts]}]");

	for (unsigned host = 2; host <= 8; host++)
		assert_int_equal(join(rig, host, RED_BROADCAST, 0x8010, JOIN_BROADCAST), 0);
	remove_host(rig, 8, FAULT_SILENT);
	assert_int_equal(sa_counters(rig->sa).members, 7);
	remove_host(rig, 7, FAULT_NONE);
	assert_int_equal(sa_counters(rig->sa).members, 6);
	field_set(fabric_port(rig->fabric, rig_port(rig, 6))->info, PI_STATE, PORT_INIT);
	rig_publish(rig, NULL);
	assert_int_equal(sa_counters(rig->sa).members, 5);
	fabric_port(rig->fabric, topology_port(rig->fabric, "leaf04", 2))->fault = FAULT_NONE;
	int changes = rig->changes;

	rig_publish_unapplied(rig, TENANTS);
	assert_int_equal(sa_counters(rig->sa).members, 3);
	assert_int_equal(rig->changes, changes + 1);
	rig_publish(rig, "");
	assert_int_equal(sa_counters(rig->sa).groups, 1);
}

static void new_settings_reach_every_ipoib_group(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query query = rig_join(rig, 3, GROUP, 0xffff, JOIN_IPOIB);

	assert_int_equal(join(rig, 2, BROADCAST, 0xffff, JOIN_BROADCAST), 0);
	assert_int_equal(join(rig, 2, GROUP, 0xffff, JOIN_IPOIB), 0);
	rig_publish(rig, NULL);
	assert_false(sa_take_reregister(rig->sa));
	rig_publish(rig, "partitions: [{name: default, ipoib: true, mtu: 4096, full: [all]}]");
	assert_true(sa_take_reregister(rig->sa));
	assert_false(sa_take_reregister(rig->sa));
	assert_int_equal(rig_ask(rig, 3, &query), SA_STATUS(REQ_INVALID));
	field_set(query.record, MCM_MTU, 0x85);
	assert_int_equal(rig_ask(rig, 3, &query), 0);
}

static unsigned solicit(struct rig *rig, unsigned host, unsigned address)
{
	g_autofree char *mgid = g_strdup_printf("ff12:601b:ffff::1:ff00:%x", address);

	return join(rig, host, mgid, 0xffff, JOIN_IPOIB);
}

static void mlids_stay_within_the_smallest_switch(void **state)
{
	struct fabric *fabric = topology_two_level(4, 2, 2);

	field_set(fabric_node(fabric, topology_node(fabric, "spine02"))->switch_info, SI_MULTICAST_CAP, 3);
	g_autoptr(rig_t) rig = rig_new(fabric, "");

	assert_int_equal(solicit(rig, 2, 1), 0);
	assert_int_equal(solicit(rig, 3, 1), 0);
	assert_int_equal(solicit(rig, 2, 2), 0);
	assert_int_equal(answered(rig, MCM_MLID), 0xc001);
	assert_int_equal(join(rig, 2, "ff12:401b:ffff::2", 0xffff, JOIN_IPOIB), 0);
	assert_int_equal(join(rig, 2, "ff12:401b:ffff::3", 0xffff, JOIN_IPOIB), SA_STATUS(NO_RESOURCES));
	/* A host's group gives way to a declared one. */
	rig_publish(rig, "partitions: [{name: default, ipoib: true, full: [all], multicast: [{mgid: '" GROUP "'}]}]");
	assert_int_equal(join(rig, 4, GROUP, 0xffff, JOIN_BROADCAST), 0);
	assert_int_equal(answered(rig, MCM_MLID), 0xc002);
}

static void solicited_node_groups_can_share_an_mlid(void **state)
{
	g_autoptr(rig_t) rig = small_rig("subnet: {manager: {sa: {consolidate_ipv6: true, max_groups: 3}}}");
	g_autoptr(arena_t) arena = arena_new();

	for (unsigned address = 0; address < 6; address++) {
		assert_int_equal(solicit(rig, 2 + address % 2, address), 0);
		assert_int_equal(answered(rig, MCM_MLID), 0xc001);
	}
	const struct multicast_demand *demand = sa_multicast_demand(rig->sa, arena);

	assert_int_equal(demand->group_count, 1);
	assert_int_equal(demand->groups[0].member_count, 2);
	assert_int_equal(solicit(rig, 2, 6), SA_STATUS(NO_RESOURCES));
	assert_int_equal(solicit(rig, 4, 6), 0);
	assert_int_equal(join(rig, 2, BROADCAST, 0xffff, JOIN_BROADCAST), 0);
}

static void registrations_survive_a_restart(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	struct query service = service_query(rig, 3, 7, 0xffff, 60), alias = alias_query(rig, 4, 1, 0xabc);
	g_autoptr(GError) error = NULL;
	uint64_t generation = sa_generation(rig->sa);

	assert_int_equal(solicit(rig, 2, 1), 0);
	assert_int_equal(solicit(rig, 5, 2), 0);
	assert_int_equal(rig_ask(rig, 3, &service), 0);
	assert_int_equal(rig_ask(rig, 4, &alias), 0);
	assert_true(sa_generation(rig->sa) > generation);
	rig->now += 20000;
	g_autoptr(GBytes) saved = sa_save(rig->sa);

	rig_restart(rig);
	assert_true(sa_restore(rig->sa, saved, &error));
	rig_publish(rig, NULL);
	g_autoptr(GBytes) again = sa_save(rig->sa);

	assert_true(g_bytes_equal(saved, again));
	assert_int_equal(solicit(rig, 6, 2), 0);
	assert_int_equal(answered(rig, MCM_MLID), 0xc002);
	assert_int_equal(table_size(rig, 2, UMAD_SA_ATTR_SERVICE_REC, 0), 1);
	assert_int_equal(answered(rig, SR_LEASE), 40);
	sa_withdraw(rig->sa);
	rig_send(rig, 3, &service);
	assert_null(rig_next(rig));
	assert_int_equal(sa_counters(rig->sa).members, 0);
}

static void damaged_or_newer_state_restores_nothing(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	g_autoptr(GError) damaged = NULL, newer = NULL;

	assert_int_equal(solicit(rig, 2, 1), 0);
	g_autoptr(GBytes) saved = sa_save(rig->sa);
	g_autoptr(GByteArray) plain = g_bytes_unref_to_array(gzip_expand(saved, 1 << 20, NULL));
	g_autoptr(GBytes) cut = gzip_compress(plain->data, plain->len - 1);

	plain->data[sizeof "fabctl sa"]++;
	g_autoptr(GBytes) later = gzip_compress(plain->data, plain->len);

	rig_restart(rig);
	assert_false(sa_restore(rig->sa, cut, &damaged));
	assert_contains(damaged->message, "damaged");
	assert_false(sa_restore(rig->sa, later, &newer));
	assert_contains(newer->message, "format 2");
	assert_int_equal(sa_counters(rig->sa).groups, 0);
}

static void held_partitions_are_served_as_the_ports_have_them(void **state)
{
	static const char *const blue = "ff12:401b:8020::ffff:ffff";
	g_autoptr(rig_t) rig = small_rig(TENANTS);
	struct port *liar = fabric_port(rig->fabric, rig_port(rig, 8));

	liar->pkeys[1] = 0x8020;
	rig->membership = MEMBERSHIP_OBSERVED;
	rig_restart(rig);
	rig_publish_unapplied(rig, "partitions: [{name: red, pkey: 0x10, ipoib: true, full: ['node000[27] mlx5_0']}]");
	assert_int_equal(join(rig, 3, RED_BROADCAST, 0x8010, JOIN_BROADCAST), 0);
	assert_int_equal(join(rig, 7, RED_BROADCAST, 0x8010, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 8, blue, 0x8020, JOIN_BROADCAST), SA_STATUS(REQ_INVALID));
	assert_int_equal(join(rig, 5, blue, 0x8020, JOIN_BROADCAST), 0);
	assert_int_equal(answered(rig, MCM_Q_KEY), 0x0b1b);
	rig_publish_unapplied(rig, NULL);
	assert_int_equal(sa_counters(rig->sa).members, 2);

	rig->membership = MEMBERSHIP_DECLARED;
	rig_publish(rig, NULL);
	assert_int_equal(sa_counters(rig->sa).members, 0);
	assert_int_equal(join(rig, 5, blue, 0x8020, JOIN_BROADCAST), SA_STATUS(INSUF_COMPS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_broadcast_join_returns_the_whole_group),
		cmocka_unit_test(a_group_lasts_as_long_as_a_full_member),
		cmocka_unit_test(a_port_acts_only_for_itself_and_in_its_partitions),
		cmocka_unit_test(a_refusal_is_explained_once),
		cmocka_unit_test(a_link_must_carry_the_group),
		cmocka_unit_test(members_go_with_their_port_link_or_partition),
		cmocka_unit_test(new_settings_reach_every_ipoib_group),
		cmocka_unit_test(mlids_stay_within_the_smallest_switch),
		cmocka_unit_test(solicited_node_groups_can_share_an_mlid),
		cmocka_unit_test(registrations_survive_a_restart),
		cmocka_unit_test(damaged_or_newer_state_restores_nothing),
		cmocka_unit_test(held_partitions_are_served_as_the_ports_have_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
