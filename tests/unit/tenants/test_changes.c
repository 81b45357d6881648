/* Which changes of the spec the gate lets a daemon make. */
#include <unistd.h>

#include "tests/unit/tenants/tenant_site.h"

#define BASE TENANTS(HOSTS("02-03"), HOSTS("05-06"))
#define DEFAULT(full) "  - {name: default, full: [self, " full "], limited: [all]}\n"
#define NO_PARTITIONS "this spec has no partitions"

static void expect_base(const struct site *site)
{
	assert_true(holds(site, 2, RED) && holds(site, 5, BLUE));
	assert_false(is_full_in_default(site, 2) || is_full_in_default(site, 5));
}

static void only_what_opens_tenants_needs_the_flag(void **state)
{
	static const struct {
		const char *yaml, *objection;
	} cases[] = {
		{ "", NO_PARTITIONS },
		{ BASE DEFAULT("all"), "every host a full member" },
		{ BASE "  - {name: default, full: [group:g]}\ngroups: [{name: g, members: [hosts]}]",
		  "every host a full member" },
		{ BASE DEFAULT(HOSTS("02")), "such as node0002 mlx5_0, which becomes a full member, and node0005" },
		{ BASE DEFAULT("/^node/"), "talk through the default partition" },
		{ BASE PARTITION("green", "0x30", HOSTS("09")) DEFAULT(HOSTS("09")),
		  "talk through the default partition" },
		{ "partitions:\n" DEFAULT(HOSTS("02-06")), "talk through the default partition" },
		{ "partitions:\n" DEFAULT(HOSTS("12")), "remove every tenant" },
		{ BASE "subnet: {enforce_partitions: false}", "switch enforcement off" },
		{ TENANTS(HOSTS("02"), HOSTS("03,05-06")), NULL },
		{ BASE PARTITION("green", "0x30", HOSTS("09-10")), NULL },
		{ BASE DEFAULT(HOSTS("12")), NULL },
		{ TENANTS(HOSTS("02-03,12"), HOSTS("05-06,12")), NULL },
		{ TENANTS(HOSTS("02-03,12"), HOSTS("05-06,12")) DEFAULT(HOSTS("12")), NULL },
		{ "partitions:\n" PARTITION("red", "0x10", HOSTS("02-03")), NULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(site_t) site = tenant_site_run(BASE);

		if (cases[i].objection) {
			assert_refused(reload(site, cases[i].yaml, false), cases[i].objection);
			assert_refused(apply(site, cases[i].yaml, false), "--allow-disruption");
			expect_base(site);
		}
		assert_taken(reload(site, cases[i].yaml, cases[i].objection));
		assert_says(site, "\"sync\":\"in-sync\"");
		site_expect_settled(site);
	}
}

static void a_file_that_is_cut_short_is_refused_on_every_path(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BASE);

	site_declare(site, "subnet: {manager: {priority: 5}}");
	daemon_reload_soon(site->daemon);
	site_run(site, SETTLE_MS);
	assert_says(site, NO_PARTITIONS);
	restart(site);
	assert_says(site, NO_PARTITIONS);
	expect_base(site);

	/* After a power cut, only the spec in force knows of the tenants. */
	g_autofree char *memory = g_build_filename(site->state_dir, "memory", NULL);

	g_clear_pointer(&site->daemon, daemon_free);
	assert_int_equal(unlink(memory), 0);
	for (uint32_t n = 0; n < 2 * site->lab->devices->nodes.count; n++)
		sim_power(site->lab->sim, n / 2, n % 2);
	restart(site);
	assert_says(site, NO_PARTITIONS);
	expect_base(site);
}

static void a_daemon_that_is_refused_goes_on_routing(void **state)
{
	g_autoptr(site_t) site = tenant_site_new("subnet: {lmc: 1}\n" BASE);
	g_autoptr(GError) error = NULL;
	uint32_t uplink = topology_port(site->lab->devices, "leaf02", 5);

	lab_apply(site->lab);
	site_write(site, "fabric.yaml", "version: 1\n");
	restart(site);
	assert_says(site, "no spec is in force");
	assert_says(site, "\"partitions_held\":true");
	sim_unplug(site->lab->sim, uplink);
	reboot(site, 2);
	restart(site);
	expect_base(site);
	for (unsigned lid = 1; lid <= node_lft_top(port_node(site->lab->devices, uplink)); lid++)
		assert_int_not_equal(node_forwards(port_node(site->lab->devices, uplink), lid), 5);
	assert_int_equal(port_get(site->lab->devices, host_port(site, 2), PI_LMC), 1);

	assert_false(daemon_resume(site->daemon, &(struct change_options){ 0 }, &error));
	assert_contains(error->message, NO_PARTITIONS);
	expect_base(site);
	assert_true(daemon_resume(site->daemon, &(struct change_options){ .allow_disruption = true }, NULL));
	assert_true(is_full_in_default(site, 2));
	assert_says(site, "\"sync\":\"in-sync\"");
}

static void with_no_memory_a_silent_switch_counts_as_enforcing(void **state)
{
	g_autoptr(site_t) site = tenant_site_new(BASE);
	const struct fabric *devices = site->lab->devices;

	lab_apply(site->lab);
	sim_silence(site->lab->sim, topology_node(devices, "leaf02"), true);
	for (unsigned on = 0; on < 2; on++) {
		sim_power(site->lab->sim, topology_node(devices, "leaf01"), on);
		sim_power(site->lab->sim, topology_node(devices, "leaf03"), on);
	}
	site_declare(site, BASE "subnet: {enforce_partitions: false}");
	restart(site);
	assert_says(site, "switch enforcement off");
	sim_silence(site->lab->sim, topology_node(devices, "leaf02"), false);
	site_run(site, SETTLE_MS);
	assert_true(port_get(devices, fabric_port(devices, host_port(site, 5))->peer, PI_ENFORCE_INBOUND));
	assert_taken(reload(site, BASE "subnet: {enforce_partitions: false}", true));
}

static void a_deleted_tenant_is_still_protected(void **state)
{
	const char *without_blue = "partitions:\n" PARTITION("red", "0x10", HOSTS("02-03"));

	for (unsigned blue_is_off = 0; blue_is_off < 2; blue_is_off++) {
		g_autoptr(site_t) site = tenant_site_run(BASE "guardrails: {protected: [blue]}");

		for (unsigned host = 5; blue_is_off && host <= 6; host++)
			sim_power(site->lab->sim, host_node(site, host), false);
		site_run(site, SETTLE_MS);
		assert_refused(
			reload(site, without_blue, false),
			"blue is protected by the spec in force, and this would take it from node[0005-0006] mlx5_0");
		/* Lifting the protection first is two changes. */
		assert_taken(reload(site, BASE, false));
		assert_taken(reload(site, without_blue, false));
		reboot(site, 5);
		assert_false(holds(site, 5, BLUE));
	}
}

#define GROUPED(red, blue)                                                  \
	"groups: [{name: r, members: [" red "]}, {name: b, members: [" blue \
	"]}]\n" TENANTS("group:r", "group:b") "guardrails: {never: [{from: group:r, to: group:b}]}"
#define EXCLUSIVE(flag, blue)                                       \
	"partitions:\n  - {name: red, pkey: 0x10, exclusive: " flag \
	", full: [" HOSTS("02-03") "]}\n"                           \
				   "  - {name: blue, pkey: 0x20, exclusive: " flag ", full: [" blue "]}\n"

static void a_rule_binds_the_change_that_removes_it(void **state)
{
	static const struct {
		const char *before, *after, *objection;
	} cases[] = {
		{ GROUPED(HOSTS("02-03"), HOSTS("05-06")), TENANTS(HOSTS("02-03,05"), HOSTS("05-06")),
		  "a rule of the spec in force: node[0002-0003] mlx5_0 must never reach node0005" },
		{ GROUPED(HOSTS("02-03"), HOSTS("05-06")), GROUPED(HOSTS("02"), HOSTS("03,05-06")), NULL },
		{ GROUPED(HOSTS("02-03"), HOSTS("05-06")), BASE, NULL },
		{ BASE "guardrails: {always: [{from: /0002/, to: /0003/}]}", TENANTS(HOSTS("02"), HOSTS("05-06")),
		  "must always reach" },
		{ EXCLUSIVE("true", HOSTS("05")), EXCLUSIVE("false", HOSTS("03,05")), "a rule of the spec in force" },
		{ BASE "guardrails: {max_disrupted_ports: 1}", "subnet: {mtu: 2048}\n" BASE,
		  "max_disrupted_ports is 1 in the spec in force" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(site_t) site = tenant_site_run(cases[i].before);

		if (cases[i].objection)
			assert_refused(reload(site, cases[i].after, false), cases[i].objection);
		assert_taken(reload(site, cases[i].after, cases[i].objection));
	}
}

static void no_flag_lifts_a_rule_that_stays(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(EXCLUSIVE("true", HOSTS("05")));

	assert_refused(reload(site, EXCLUSIVE("true", "'at:leaf01:3'"), true), "nothing is applied while a guardrail");
	assert_false(holds(site, 3, BLUE));
}

static void a_file_for_another_fabric_is_refused(void **state)
{
	const char *other = "topology: {unexpected: isolate, switches: [store1, store2], hosts: [disk1]}\n"
			    "partitions: [{name: disks, pkey: 0x10, full: [hosts]}]";
	g_autoptr(site_t) site = tenant_site_run(BASE);

	assert_refused(reload(site, other, true), "this file is for another fabric");
	g_clear_pointer(&site->daemon, daemon_free);
	site_lose(site, "spec.json");
	site_lose(site, "revisions.db");
	restart(site);
	assert_says(site, "this file is for another fabric");
	expect_base(site);
	assert_int_equal(port_get(site->lab->devices, host_port(site, 5), PI_STATE), PORT_ACTIVE);
	assert_taken(reload(site, "topology: {switches: [leaf01, store2]}\n" BASE, false));
}

static void a_reload_of_an_unchanged_file_rereads_only_the_keys(void **state)
{
	g_autoptr(site_t) site = tenant_site_new("subnet: {manager: {key_file: keys}}\n" BASE);
	g_autofree char *moved = g_strdup_printf(
		"subnet: {manager: {key_file: '%s/keys'}}\n" TENANTS(HOSTS("02"), HOSTS("03")), site->directory);

	site_write(site, "keys", "m_key = 0x1111\n");
	restart(site);
	assert_taken(apply(site, moved, false));
	site_write(site, "keys", "m_key = 0x2222\n");
	json_decref(daemon_reload(site->daemon, &(struct change_options){ 0 }, NULL));
	daemon_reload_soon(site->daemon);
	site_run(site, SETTLE_MS);
	assert_true(holds(site, 3, BLUE) && !holds(site, 3, RED));
	assert_int_equal(field_get64(fabric_port(site->lab->devices, host_port(site, 3))->info, PI_M_KEY), 0x2222);
}

static void a_change_that_cannot_be_stored_is_refused(void **state)
{
	const char *moved = TENANTS(HOSTS("02"), HOSTS("03,05-06"));
	g_autoptr(site_t) site = tenant_site_run(BASE);
	g_autofree char *stored = g_build_filename(site->state_dir, "revisions.db", NULL);

	g_clear_pointer(&site->daemon, daemon_free);
	assert_int_equal(unlink(stored) || symlink("missing/revisions.db", stored), 0);
	restart(site);
	assert_refused(reload(site, moved, false), "a change that cannot be stored is not made");
	daemon_reload_soon(site->daemon);
	site_run(site, SETTLE_MS);
	assert_refused(apply(site, moved, false), "revisions.db: cannot write it");
	assert_true(holds(site, 3, RED));
	assert_int_equal(unlink(stored), 0);
	assert_taken(reload(site, moved, false));
	assert_false(holds(site, 3, RED));
}

static void a_rule_binds_its_removal_while_a_host_is_off(void **state)
{
	g_autoptr(site_t) site =
		tenant_site_run(BASE "guardrails: {never: [{from: " HOSTS("02") ", to: 'at:leaf02:1'}]}");

	sim_unplug(site->lab->sim, host_port(site, 5));
	site_run(site, SETTLE_MS);
	assert_refused(reload(site, BASE PARTITION("green", "0x30", HOSTS("02,05")), false),
		       "a rule of the spec in force");
	assert_taken(reload(site, BASE, false));
}

static void a_lost_spec_does_not_let_an_older_file_back(void **state)
{
	for (unsigned memory_too = 0; memory_too < 2; memory_too++) {
		g_autoptr(site_t) site = tenant_site_run(BASE);

		assert_taken(apply(site, TENANTS(HOSTS("02"), HOSTS("03,05-06")), false));
		g_clear_pointer(&site->daemon, daemon_free);
		site_lose(site, "spec.json");
		if (memory_too)
			site_lose(site, "memory");
		restart(site);
		assert_true(holds(site, 3, BLUE) && !holds(site, 3, RED));
		assert_says(site, "in-sync");

		g_clear_pointer(&site->daemon, daemon_free);
		site_lose(site, "revisions.db");
		site_write(site, "state/spec.json", "");
		if (memory_too)
			site_lose(site, "memory");
		restart(site);
		assert_true(holds(site, 3, BLUE) && !holds(site, 3, RED));
		assert_says(site, "waits to join red");
		assert_true(daemon_resume(site->daemon, &(struct change_options){ 0 }, NULL));
		expect_base(site);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rule_binds_its_removal_while_a_host_is_off),
		cmocka_unit_test(a_lost_spec_does_not_let_an_older_file_back),
		cmocka_unit_test(only_what_opens_tenants_needs_the_flag),
		cmocka_unit_test(a_file_that_is_cut_short_is_refused_on_every_path),
		cmocka_unit_test(a_daemon_that_is_refused_goes_on_routing),
		cmocka_unit_test(with_no_memory_a_silent_switch_counts_as_enforcing),
		cmocka_unit_test(a_deleted_tenant_is_still_protected),
		cmocka_unit_test(a_rule_binds_the_change_that_removes_it),
		cmocka_unit_test(no_flag_lifts_a_rule_that_stays),
		cmocka_unit_test(a_file_for_another_fabric_is_refused),
		cmocka_unit_test(a_reload_of_an_unchanged_file_rereads_only_the_keys),
		cmocka_unit_test(a_change_that_cannot_be_stored_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
