/* Services, subscriptions and Reports. */
#include "tests/unit/sa/common.h"

static void services_expire_and_keep_their_keys(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS "subnet: {manager: {sa: {max_services: 2}}}");
	struct query brief = service_query(rig, 2, 1, 0x8010, 10),
		     lasting = service_query(rig, 2, 2, 0x8010, UINT32_MAX);
	struct query third = service_query(rig, 2, 3, 0x8010, 10), foreign = service_query(rig, 2, 3, 0x8020, 10);

	rig->keyring.sa_key = 0x5a;
	rig_publish(rig, NULL);
	assert_int_equal(rig_ask(rig, 3, &brief), SA_STATUS(REQ_INVALID));
	assert_int_equal(rig_ask(rig, 2, &foreign), SA_STATUS(REQ_INVALID));
	assert_int_equal(rig_ask(rig, 2, &brief), 0);
	assert_int_equal(rig_ask(rig, 2, &lasting), 0);
	assert_int_equal(rig_ask(rig, 2, &lasting), 0);
	assert_int_equal(rig_ask(rig, 2, &third), SA_STATUS(NO_RESOURCES));
	assert_int_equal(table_size(rig, 5, UMAD_SA_ATTR_SERVICE_REC, 0x5a), 0);
	assert_int_equal(table_size(rig, 3, UMAD_SA_ATTR_SERVICE_REC, 0x5a), 2);
	assert_int_equal(rig_record(rig, 0)[SR_KEY_AT], 0x5e);
	assert_int_equal(table_size(rig, 3, UMAD_SA_ATTR_SERVICE_REC, 0), 2);
	assert_int_equal(rig_record(rig, 0)[SR_KEY_AT], 0);

	rig->now += 10000;
	sa_tick(rig->sa);
	assert_int_equal(sa_counters(rig->sa).services, 1);
	lasting.method = UMAD_SA_METHOD_DELETE;
	assert_int_equal(rig_ask(rig, 3, &lasting), SA_STATUS(NO_RECORDS));
	assert_int_equal(rig_ask(rig, 2, &lasting), 0);
	assert_int_equal(rig_ask(rig, 2, &third), 0);
	remove_host(rig, 2, FAULT_NONE);
	assert_int_equal(sa_counters(rig->sa).services, 0);
}

/* From queue pair 77, as srp_daemon does from its own. */
static unsigned subscribe(struct rig *rig, unsigned host, unsigned trap, bool subscribing, uint64_t key)
{
	struct query query = { UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, .key = key };
	uint8_t mad[MAD_SIZE];

	field_set(query.record, INFORM_FIRST_LID, 0xffff);
	field_set(query.record, INFORM_IS_GENERIC, 1);
	field_set(query.record, INFORM_SUBSCRIBE, subscribing);
	field_set(query.record, INFORM_TYPE, 0xffff);
	field_set(query.record, INFORM_TRAP_NUMBER, trap);
	field_set(query.record, INFORM_PRODUCER, 0xffffff);
	query_encode(&query, 1, mad);
	sa_receive(rig->sa, &(struct mad_packet){ { rig_lid(rig, host), 77, .pkey_index = 3 }, mad, MAD_SIZE, false });
	return rig_wait(rig);
}

static void expect_report(struct rig *rig, unsigned host, unsigned trap)
{
	assert_non_null(rig_next(rig));
	assert_int_equal(field_get(rig->last->data, MAD_METHOD), UMAD_METHOD_REPORT);
	assert_int_equal(rig->last->address.lid, rig_lid(rig, host));
	assert_int_equal(rig->last->address.qpn, 77);
	assert_int_equal(rig->last->address.pkey_index, 3);
	assert_true(rig->last->timeout_ms > 0);
	assert_int_equal(answered(rig, NOTICE_TRAP_NUMBER), trap);
}

static void acknowledge(struct rig *rig, unsigned host)
{
	field_set(rig->last->data, MAD_METHOD, UMAD_METHOD_REPORT_RESP);
	rig_deliver(rig, host, rig->last->data, MAD_SIZE);
}

static void subscribers_hear_of_their_own_partition(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);
	uint64_t departed = rig_guid(rig, 3);

	assert_int_equal(subscribe(rig, 2, 0xffff, true, 0), 0);
	assert_int_equal(subscribe(rig, 2, 0xffff, true, 0), 0);
	assert_int_equal(subscribe(rig, 5, 0xffff, true, 0), 0);
	assert_int_equal(table_size(rig, 2, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 1);
	assert_int_equal(table_size(rig, 1, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 0);
	assert_int_equal(table_size(rig, 1, UMAD_SA_ATTR_INFORM_INFO_REC, 1), 2);
	assert_int_equal(join(rig, 3, "ff12:401b:8010::1", 0x8010, JOIN_IPOIB), 0);
	remove_host(rig, 3, FAULT_NONE);
	expect_report(rig, 2, UMAD_SM_MGID_CREATED_TRAP);
	acknowledge(rig, 2);
	expect_report(rig, 2, UMAD_SM_GID_OUT_OF_SERVICE_TRAP);
	assert_int_equal(field_get64(rig_record(rig, 0) + NOTICE_GID_AT, GID_GUID), departed);
	acknowledge(rig, 2);
	expect_report(rig, 2, UMAD_SM_MGID_DESTROYED_TRAP);
	acknowledge(rig, 2);

	/* A restarted link is announced once it is Active again. */
	field_set(fabric_port(rig->fabric, rig_port(rig, 4))->info, PI_STATE, PORT_INIT);
	rig_publish_unapplied(rig, NULL);
	expect_report(rig, 2, UMAD_SM_GID_OUT_OF_SERVICE_TRAP);
	acknowledge(rig, 2);
	assert_null(rig_next(rig));
	rig_publish(rig, NULL);
	expect_report(rig, 2, UMAD_SM_GID_IN_SERVICE_TRAP);
	assert_int_equal(subscribe(rig, 2, 0xffff, false, 0), 0);
	assert_int_equal(subscribe(rig, 2, 0xffff, false, 0), SA_STATUS(REQ_INVALID));
	rig->now += 5000;
	sa_tick(rig->sa);
	assert_null(rig_next(rig));
}

/* Each claims to be from host 3. */
static void trap(struct rig *rig, unsigned host, unsigned number)
{
	uint8_t notice[SMP_DATA_SIZE] = { 0 };

	field_set(notice, NOTICE_IS_GENERIC, 1);
	field_set(notice, NOTICE_TRAP_NUMBER, number);
	field_set(notice, NOTICE_ISSUER_LID, rig_lid(rig, 3));
	field_set(notice, NOTICE_256_M_KEY, 0x5ec2e7);
	sa_forward_notice(rig->sa, rig_lid(rig, host), notice);
	sa_tick(rig->sa);
}

static void reports_are_repeated_and_then_given_up(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");

	assert_int_equal(subscribe(rig, 2, UMAD_SM_LOCAL_CHANGES_TRAP, true, 0), 0);
	g_autoptr(GBytes) saved = sa_save(rig->sa);

	rig_restart(rig);
	assert_true(sa_restore(rig->sa, saved, NULL));
	rig_publish(rig, NULL);
	trap(rig, 3, UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP);
	trap(rig, 3, UMAD_SM_LOCAL_CHANGES_TRAP);
	for (unsigned attempt = 0; attempt < 4; attempt++) {
		expect_report(rig, 2, UMAD_SM_LOCAL_CHANGES_TRAP);
		acknowledge(rig, 4);
		rig->now += 2000;
		sa_tick(rig->sa);
	}
	assert_null(rig_next(rig));
	assert_int_equal(sa_counters(rig->sa).reports, 1);
}

static void key_violations_are_for_the_trusted(void **state)
{
	g_autoptr(rig_t) rig = small_rig("subnet: {manager: {sa: {max_subscriptions: 1}}}");

	rig->keyring.sa_key = 0x5a;
	rig_publish(rig, NULL);
	assert_int_equal(subscribe(rig, 2, UMAD_SM_BAD_MKEY_TRAP, true, 0), SA_STATUS(REQ_INVALID));
	assert_int_equal(subscribe(rig, 2, 0xffff, true, 0), 0);
	assert_int_equal(subscribe(rig, 2, 64, true, 0), SA_STATUS(NO_RESOURCES));
	assert_int_equal(subscribe(rig, 3, 0xffff, true, 0x5a), 0);
	trap(rig, 4, UMAD_SM_GID_OUT_OF_SERVICE_TRAP);
	trap(rig, 4, UMAD_SM_BAD_MKEY_TRAP);
	expect_report(rig, 3, UMAD_SM_BAD_MKEY_TRAP);
	assert_int_equal(answered(rig, NOTICE_256_M_KEY), 0);
	assert_null(rig_next(rig));
}

static void a_trap_stays_in_the_partitions_of_its_sender(void **state)
{
	g_autoptr(rig_t) rig = small_rig(TENANTS);

	assert_int_equal(subscribe(rig, 2, UMAD_SM_LOCAL_CHANGES_TRAP, true, 0), 0);
	trap(rig, 5, UMAD_SM_LOCAL_CHANGES_TRAP);
	assert_null(rig_next(rig));
	trap(rig, 4, UMAD_SM_LOCAL_CHANGES_TRAP);
	expect_report(rig, 2, UMAD_SM_LOCAL_CHANGES_TRAP);
	assert_int_equal(answered(rig, NOTICE_ISSUER_LID), rig_lid(rig, 4));
}

static void trust_ends_with_the_key_that_gave_it(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");

	assert_int_equal(subscribe(rig, 1, UMAD_SM_BAD_PKEY_TRAP, true, 1), 0);
	rig->keyring.sa_key = 0x5a;
	rig_publish(rig, NULL);
	trap(rig, 4, UMAD_SM_BAD_PKEY_TRAP);
	assert_null(rig_next(rig));
}

static void the_default_key_counts_only_on_the_port_of_a_trusted_manager(void **state)
{
	g_autoptr(rig_t) rig = small_rig("");
	const struct query tables = { UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, .key = 1 };

	vec_push(&rig->fabric->managers, (struct manager){ rig_guid(rig, 2), true, .trusted = true });
	vec_push(&rig->fabric->managers, (struct manager){ rig_guid(rig, 3), true, .sm_key = 1 });
	rig_publish(rig, NULL);
	for (unsigned host = 1; host <= 4; host++)
		assert_int_equal(rig_ask(rig, host, &tables), host <= 2 ? 0 : SA_STATUS(REQ_INVALID));
	assert_true(table_size(rig, 4, UMAD_SA_ATTR_NODE_REC, 1) > 0);
	assert_int_equal(subscribe(rig, 3, UMAD_SM_BAD_PKEY_TRAP, true, 1), SA_STATUS(REQ_INVALID));
	assert_int_equal(subscribe(rig, 2, UMAD_SM_BAD_PKEY_TRAP, true, 1), 0);
	g_autoptr(GBytes) saved = sa_save(rig->sa);
	uint32_t print = sa_key_print(rig->sa);

	trap(rig, 4, UMAD_SM_BAD_PKEY_TRAP);
	expect_report(rig, 2, UMAD_SM_BAD_PKEY_TRAP);

	/* A stored subscription is worth no more than a new one. */
	rig->fabric->managers.count = 0;
	rig_restart(rig);
	assert_true(sa_restore(rig->sa, saved, NULL));
	sa_restore_trust(rig->sa, print);
	rig_publish(rig, NULL);
	assert_int_equal(sa_counters(rig->sa).subscriptions, 1);
	trap(rig, 4, UMAD_SM_BAD_PKEY_TRAP);
	assert_null(rig_next(rig));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(services_expire_and_keep_their_keys),
		cmocka_unit_test(subscribers_hear_of_their_own_partition),
		cmocka_unit_test(reports_are_repeated_and_then_given_up),
		cmocka_unit_test(key_violations_are_for_the_trusted),
		cmocka_unit_test(a_trap_stays_in_the_partitions_of_its_sender),
		cmocka_unit_test(trust_ends_with_the_key_that_gave_it),
		cmocka_unit_test(the_default_key_counts_only_on_the_port_of_a_trusted_manager),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
