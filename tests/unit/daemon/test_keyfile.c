/* Reading the key file, and remembering keys. */
#include <sys/stat.h>

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/state/keyfile.h"
#include "tests/support/sa_rig.h"
#include "tests/unit/daemon/site.h"

static bool load(const struct site *site, const char *text, struct keyring *keyring, GError **error)
{
	g_autofree char *path = g_build_filename(site->directory, "file", NULL);

	site_write(site, "file", text);
	return keyfile_load(path, site->directory, keyring, error);
}

static void it_reads_however_it_was_saved(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(1, 1, 1), "");
	struct keyring keyring;

	assert_true(load(site,
			 "\xef\xbb\xbf# keys\r\nprevious_m_key=0x2\r\n\r\n M_Key\t= 0XFFFFFFFFFFFFFFFF  per-port # "
			 "new\r\nsa_key =\xc2\xa0'0xab'",
			 &keyring, NULL));
	assert_true(keyring.manages_m_key && keyring.m_keys[0].per_port && keyring.m_keys[0].value == UINT64_MAX);
	assert_int_equal(keyring.m_key_count, 2);
	assert_int_equal(keyring.m_keys[1].value, 2);
	assert_int_equal(keyring.sm_key, 1);
	assert_int_equal(keyring.sa_key, 0xab);
}

static void errors_name_the_line_and_quote_nothing(void **state)
{
	static const char *const lines[] = {
		"0x5ec4e7",
		"5ec4e7 = 1",
		"m_key = 5ec4e7",
		"m_key = 0x5ec4e7 5ec4e7",
		"m_key =",
		"m_key = 1234567890",
		"m_key = 0x5ec4e75ec4e75ec4e7",
		"sm_key = 0x5ec4e7",
		"sa_key = 0",
		"m_key = 0 per-port",
		"version = 2",
		"m_key = -1",
	};
	g_autoptr(site_t) site = site_new(topology_two_level(1, 1, 1), "");

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_autofree char *text = g_strconcat("sm_key = 1\n", lines[i], NULL);
		g_autoptr(GError) error = NULL;
		struct keyring keyring;

		assert_false(load(site, text, &keyring, &error));
		assert_contains(error->message, "file:2: ");
		assert_null(strstr(error->message, "5ec4e7"));
	}
}

static void the_latest_keys_are_remembered_in_private(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(1, 1, 1), "");
	g_autofree char *store = g_build_filename(site->directory, "keys", NULL);
	struct keyring keyring;
	struct stat status;

	for (unsigned key = 1; key <= 6; key++) {
		g_autofree char *text = g_strdup_printf("m_key = %u", key);

		assert_true(load(site, text, &keyring, NULL) && keyfile_remember(site->directory, &keyring, NULL));
	}
	assert_true(keyfile_load(NULL, site->directory, &keyring, NULL));
	assert_false(keyring.manages_m_key);
	assert_int_equal(keyring.m_key_count, MAX_M_KEYS);
	for (unsigned i = 0; i < MAX_M_KEYS; i++)
		assert_int_equal(keyring.m_keys[i].value, 6 - i);
	assert_int_equal(stat(store, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

/* Whether host 3, which subscribed with the SA key 0x5a before a restart, hears of host 5's bad M_Key after it. */
static bool hears_secrets_after_restart(const char *keys, bool with_empty_mark)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), "subnet: {manager: {key_file: keys}}");
	uint32_t subscriber = topology_port(site->lab->devices, "node0003 mlx5_0", 1);
	g_autoptr(transport_t) host = sim_attach(site->lab->sim, subscriber);
	struct query query = { UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, .key = 0x5a };
	uint8_t mad[MAD_SIZE], notice[SMP_DATA_SIZE] = { 0 };
	struct mad_packet packet = { .address.qpn = 1, .data = mad, .length = MAD_SIZE };

	site_write(site, "keys", "sa_key = 0x5a\n");
	site_start(site);
	site_run(site, 3000);
	memset(query.record + GID_SIZE, 0xff, INFORM_INFO_SIZE - GID_SIZE);
	field_set(query.record, INFORM_IS_GENERIC, 1);
	field_set(query.record, INFORM_SUBSCRIBE, 1);
	query_encode(&query, 1, mad);
	packet.address.lid = (uint16_t)port_get(site->lab->devices, subscriber, PI_SM_LID);
	assert_true(host->ops->send(host, &packet, 1000, NULL));
	site_run(site, 500);
	assert_int_equal(host->ops->receive(host, &packet, 0, NULL), TRANSPORT_PACKET);
	assert_int_equal(field_get(packet.data, MAD_STATUS), 0);

	g_clear_pointer(&site->daemon, daemon_free);
	g_autofree char *mark = g_build_filename(site->state_dir, "sa.current", NULL);

	assert_true(!with_empty_mark || g_file_set_contents(mark, "", 0, NULL));
	site_write(site, "keys", keys);
	site_start(site);
	site_run(site, 3000);
	uint64_t reports = sa_counters(site->daemon->sa).reports;

	field_set(notice, NOTICE_IS_GENERIC, 1);
	field_set(notice, NOTICE_TRAP_NUMBER, UMAD_SM_BAD_MKEY_TRAP);
	sa_forward_notice(site->daemon->sa, lab_field(site->lab, "node0005 mlx5_0", 1, PI_LID), notice);
	site_run(site, 10000);
	assert_int_equal(sa_counters(site->daemon->sa).subscriptions, 1);
	return sa_counters(site->daemon->sa).reports > reports;
}

static void a_subscription_stays_trusted_across_a_restart_only_under_its_key(void **state)
{
	assert_true(hears_secrets_after_restart("sa_key = 0x5a\n", false));
	/* As release 0.1.0 left it. */
	assert_true(hears_secrets_after_restart("sa_key = 0x5a\n", true));
	assert_false(hears_secrets_after_restart("sa_key = 0x77\n", false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_reads_however_it_was_saved),
		cmocka_unit_test(errors_name_the_line_and_quote_nothing),
		cmocka_unit_test(the_latest_keys_are_remembered_in_private),
		cmocka_unit_test(a_subscription_stays_trusted_across_a_restart_only_under_its_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
