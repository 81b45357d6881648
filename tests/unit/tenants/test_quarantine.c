#include "tests/unit/tenants/tenant_site.h"

#define BASE TENANTS(HOSTS("02-03") ", 'at:leaf01:4'", HOSTS("05-06"))

/* Gives what reload() does. */
static char *order(struct site *site, const char *selector, const char *reason)
{
	g_autoptr(GError) error = NULL;

	json_decref(daemon_quarantine(site->daemon, (const char *const[]){ selector, NULL }, reason, NULL, &error));
	return error ? g_strdup(error->message) : NULL;
}

static bool switch_port_passes(const struct site *site, unsigned host, unsigned pkey)
{
	return site_holds_pkey(site, fabric_port(site->lab->devices, host_port(site, host))->peer, pkey);
}

static void no_guardrail_and_no_pause_delays_it(void **state)
{
	const char *guarded = BASE "guardrails: {max_disrupted_ports: 0, protected: [red],"
				   " always: [{from: " HOSTS("02") ", to: " HOSTS("03") "}]}\n";
	g_autoptr(site_t) site = tenant_site_run(guarded);
	g_autofree char *renamed = g_strconcat(guarded, "routing: {rebalance: manual}", NULL);

	assert_true(daemon_pause(site->daemon, NULL));
	assert_taken(order(site, "node0002 mlx5_0", "stolen"));
	assert_false(holds(site, 2, RED) || switch_port_passes(site, 2, RED) || is_full_in_default(site, 2));
	assert_true(holds(site, 3, RED));
	assert_true(daemon_resume(site->daemon, &(struct change_options){ 0 }, NULL));
	assert_taken(apply(site, renamed, false));
	assert_says(site, "in-sync");
	assert_says(site, "in quarantine (stolen)");
	assert_false(holds(site, 2, RED));
	assert_taken(order(site, "/node0002/", NULL));
	assert_true(holds(site, 2, RED) && switch_port_passes(site, 2, RED));
}

static void a_host_does_not_escape_it(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BASE);
	uint32_t other = host_port(site, 7);
	uint32_t seats[] = { fabric_port(site->lab->devices, host_port(site, 4))->peer,
			     fabric_port(site->lab->devices, other)->peer };

	assert_taken(order(site, "at:leaf01:4", "stolen"));
	rename_host(site, 4, "node0009x mlx5_0");
	reboot(site, 4);
	assert_taken(apply(site, TENANTS(HOSTS("02-03") ", 'at:leaf01:4', 'at:leaf02:3'", HOSTS("05-06")), false));
	g_clear_pointer(&site->daemon, daemon_free);
	site_lose(site, "memory");
	restart(site);
	assert_false(holds(site, 4, RED));

	/* Neither on another cable, nor as another adapter on its own. */
	sim_unplug(site->lab->sim, seats[0]);
	sim_unplug(site->lab->sim, seats[1]);
	sim_plug(site->lab->sim, host_port(site, 4), seats[1]);
	sim_plug(site->lab->sim, other, seats[0]);
	site_run(site, SETTLE_MS);
	assert_false(holds(site, 4, RED) || holds(site, 7, RED));
}

static void it_reaches_hosts_that_are_off_or_silent(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BASE);

	sim_power(site->lab->sim, host_node(site, 2), false);
	sim_silence(site->lab->sim, host_node(site, 3), true);
	site_run(site, SETTLE_MS);
	g_free(order(site, "node00[02-03] mlx5_0", "both"));
	site_run(site, SETTLE_MS);
	assert_false(switch_port_passes(site, 3, RED));
	sim_power(site->lab->sim, host_node(site, 2), true);
	site_run(site, SETTLE_MS);
	assert_false(holds(site, 2, RED));
}

static void it_is_not_called_done_behind_a_silent_switch(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BASE);
	uint32_t leaf = topology_node(site->lab->devices, "leaf02");

	sim_silence(site->lab->sim, leaf, true);
	site_run(site, 3 * SETTLE_MS);
	assert_refused(order(site, "node0005 mlx5_0", "stolen"), "keeps its P_Keys until its switch answers");
	sim_silence(site->lab->sim, leaf, false);
	site_run(site, 3 * SETTLE_MS);
	assert_false(holds(site, 5, BLUE));
}

static void a_bad_order_changes_nothing(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BASE);
	g_autoptr(site_t) open = tenant_site_run("");

	assert_refused(order(site, "nobody", "typo"), "`nobody` selects no host");
	assert_refused(order(site, "leaf01", "a switch"), "selects no host");
	assert_refused(order(site, "group:none", "typo"), "no group is named `none`");
	assert_refused(order(site, "/(/", "typo"), "bad pattern");
	assert_refused(order(site, "node0002 mlx5_0", NULL), "no host in quarantine matches");
	assert_says(site, "\"revision\":1,");
	assert_refused(order(open, "node0002 mlx5_0", "open"), "the fabric has no tenants");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_guardrail_and_no_pause_delays_it),
		cmocka_unit_test(a_host_does_not_escape_it),
		cmocka_unit_test(it_reaches_hosts_that_are_off_or_silent),
		cmocka_unit_test(it_is_not_called_done_behind_a_silent_switch),
		cmocka_unit_test(a_bad_order_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
