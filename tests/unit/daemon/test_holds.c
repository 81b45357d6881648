/* Links and switches that the daemon keeps out of service: for an operator, or since they flap. */
#include "tests/unit/daemon/small_site.h"

static bool hold(struct site *site, const char *description, unsigned number, enum hold_cause cause, GError **error)
{
	uint64_t guid = port_node(site->lab->devices, port_of(site, description, number))->guid;

	return daemon_add_hold(site->daemon, &(struct hold){ guid, (uint8_t)number, .cause = cause, .reason = "why" },
			       NULL, error);
}

static void a_flapping_host_link_is_reported_until_it_is_steady(void **state)
{
	g_autoptr(site_t) site = running_site("");
	uint32_t port = port_of(site, "leaf02", 1);

	flap(site, port, 4);
	assert_says(site, "\"kind\":\"link-flapping\"");
	assert_says(site, "leaf02:1");
	assert_says(site, "mlx5_0 dropped 4 times within 120 s");
	assert_says(site, "\"holds\":[]");
	assert_true(carries_routes(site, port));
	site_run(site, 121000);
	g_autofree char *status = site_status(site);

	assert_null(strstr(status, "link-flapping"));
}

static void a_flapping_link_is_held_for_longer_each_time(void **state)
{
	g_autoptr(site_t) site = running_site("");
	uint32_t port = port_of(site, "leaf02", 3);

	flap(site, port, 3);
	assert_true(carries_routes(site, port));
	flap(site, port, 1);
	assert_false(carries_routes(site, port));
	assert_says(site, "\"kind\":\"link-flapping\"");
	site_run(site, 31000);
	assert_true(carries_routes(site, port));
	flap(site, port, 4);
	site_run(site, 31000);
	assert_false(carries_routes(site, port));
	/* Not when it is all that the leaf has left. */
	unplug(site, port_of(site, "leaf02", 4));
	site_run(site, 11000);
	assert_true(carries_routes(site, port));
	flap(site, port, 5);
	assert_says(site, "\"holds\":[]");
	site_expect_settled(site);
}

static void holds_are_capped_stored_and_never_cut_a_host_off(void **state)
{
	g_autoptr(site_t) site = running_site("health: {max_links: 1}");
	g_autoptr(GError) cut = NULL;
	g_autoptr(GError) capped = NULL;
	uint32_t far = fabric_port(site->lab->devices, port_of(site, "leaf02", 3))->peer;

	assert_true(hold(site, "leaf02", 3, HOLD_HEALTH, NULL));
	assert_false(hold(site, "leaf02", 4, HOLD_OPERATOR, &cut));
	assert_contains(cut->message,
			"leaf02:4: that would cut off 2 host ports, with leaf02:3 already out of service");
	assert_false(hold(site, "leaf03", 0, HOLD_OPERATOR, NULL));
	assert_false(hold(site, "leaf03", 3, HOLD_HEALTH, &capped));
	assert_contains(capped->message, "health.max_links");
	assert_int_equal(restart(site), 0);
	assert_false(carries_routes(site, port_of(site, "leaf02", 3)));
	assert_true(daemon_remove_hold(site->daemon,
				       (struct port_place){ port_node(site->lab->devices, far)->guid,
							    fabric_port(site->lab->devices, far)->number },
				       NULL, NULL));
	assert_true(carries_routes(site, port_of(site, "leaf02", 3)));
}

static void a_drained_switch_that_reboots_is_planned_work(void **state)
{
	g_autoptr(site_t) site = running_site("topology:\n"
					      "  switches: [{name: 'leaf[01-03]'}, {name: 'spine[01-02]'}]\n"
					      "  hosts: [{name: 'node000[1-6] mlx5_0'}]\n"
					      "  links:\n"
					      "    - {from: 'leaf[01-03]:[1-2]', to: 'node000[1-6] mlx5_0:1'}\n"
					      "    - {from: 'leaf[01-03]:3', to: 'spine01:[1-3]'}\n"
					      "    - {from: 'leaf[01-03]:4', to: 'spine02:[1-3]'}\n");
	uint32_t port = port_of(site, "spine01", 2), node = fabric_port(site->lab->devices, port)->node;

	assert_true(hold(site, "spine01", 0, HOLD_OPERATOR, NULL));
	for (unsigned boot = 0; boot < 5; boot++) {
		sim_power(site->lab->sim, node, false);
		site_run(site, 1100);
		assert_says(site, "spine01 is drained, and away");
		assert_says(site, IN_SYNC);
		sim_silence(site->lab->sim, node, !boot);
		sim_power(site->lab->sim, node, true);
		site_run(site, 11000);
		assert_says(site, IN_SYNC);
		sim_silence(site->lab->sim, node, false);
		site_run(site, 11000);
		assert_int_equal(port_get(site->lab->devices, port, PI_STATE), PORT_ACTIVE);
	}
	uint32_t peer = unplug(site, port);

	site_run(site, 1100);
	assert_says(site, "is drained, and down");
	assert_says(site, IN_SYNC);
	sim_plug(site->lab->sim, port, peer);
	flap(site, port, 5);
	assert_false(site_says(site, "flapping"));
	assert_true(daemon_remove_hold(
		site->daemon, (struct port_place){ fabric_node(site->lab->devices, node)->guid, 0 }, NULL, NULL));
	sim_power(site->lab->sim, node, false);
	site_run(site, 1100);
	assert_says(site, "spine01 is missing");
	assert_says(site, "\"sync\":\"drifted\"");
}

static void a_disabled_link_comes_back_when_its_hold_ends(void **state)
{
	g_autoptr(site_t) site = running_site("");
	uint32_t port = port_of(site, "leaf02", 3);
	const struct port_place place = { port_node(site->lab->devices, port)->guid, 3 };

	assert_true(daemon_add_hold(site->daemon, &(struct hold){ place.node_guid, 3, .disabled = true }, NULL, NULL));
	site_run(site, 11000);
	assert_int_equal(restart(site), 0);
	assert_int_equal(port_get(site->lab->devices, port, PI_STATE), PORT_DOWN);
	assert_true(daemon_remove_hold(site->daemon, place, NULL, NULL));
	site_run(site, 11000);
	assert_true(carries_routes(site, port));
	site_expect_settled(site);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flapping_host_link_is_reported_until_it_is_steady),
		cmocka_unit_test(a_flapping_link_is_held_for_longer_each_time),
		cmocka_unit_test(holds_are_capped_stored_and_never_cut_a_host_off),
		cmocka_unit_test(a_drained_switch_that_reboots_is_planned_work),
		cmocka_unit_test(a_disabled_link_comes_back_when_its_hold_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
