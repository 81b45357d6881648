/* The reconcile loop, on the simulator. */
#include <sys/stat.h>
#include <unistd.h>

#include "controller/manager/daemon/agenda.h"
#include "tests/unit/daemon/small_site.h"

/* The host has its factory's description, so the next that it gives is its first name. Returns its port. */
static uint32_t start_with_unnamed(struct site *site, const char *host)
{
	uint32_t port = topology_port(site->lab->devices, host, 1);

	sim_describe(site->lab->sim, fabric_port(site->lab->devices, port)->node, FACTORY_DESCRIPTION);
	site_start(site);
	site_run(site, 3000);
	return port;
}

static void take_red_away(struct site *site, const char *host)
{
	struct port *port = fabric_port(site->lab->devices, port_of(site, host, 1));

	for (unsigned index = 0; index < port->pkey_count; index++)
		if ((port->pkeys[index] & PKEY_BASE) == 0x10)
			port->pkeys[index] = 0;
}

static void a_quiet_fabric_gets_no_set_even_across_a_restart(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3") "subnet: {manager: {generate_m_key: false}}");

	assert_says(site, IN_SYNC);
	site_expect_settled(site);
	assert_int_equal(site_run(site, 700000), 0);
	assert_says(site, "\"reconciles\":1,");
	assert_int_equal(restart(site), 0);
}

static void hosts_register_again_only_if_their_records_are_in_doubt(void **state)
{
	g_autoptr(site_t) site = running_site("");
	g_autofree char *mark = g_build_filename(site->state_dir, "sa.current", NULL);
	uint64_t first = sim_totals(site->lab->sim).reregisters;

	assert_true(first >= 6);
	flap(site, port_of(site, "leaf02", 3), 1);
	assert_int_equal(sim_totals(site->lab->sim).reregisters, first);
	g_clear_pointer(&site->daemon, daemon_free);
	assert_int_equal(unlink(mark), 0);
	assert_int_equal(restart(site), first);
	assert_int_equal(sim_totals(site->lab->sim).reregisters, 2 * first);
}

static void a_trap_is_repressed_and_reads_only_its_switches(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(16, 2, 4), "");

	site_start(site);
	site_run(site, 3100);
	struct sim_totals before = sim_totals(site->lab->sim);

	unplug(site, port_of(site, "leaf02", 5));
	assert_true(site_run(site, 200) > 0);
	struct sim_totals after = sim_totals(site->lab->sim);

	assert_true(after.gets - before.gets < before.gets / 8);
	assert_true(after.represses > before.represses);
	site_expect_settled(site);
}

static void the_sweep_makes_up_for_a_lost_trap(void **state)
{
	g_autoptr(site_t) site = running_site("");

	sim_set_faults(site->lab->sim, &(struct sim_faults){ .trap_loss = 1 });
	unplug(site, port_of(site, "leaf02", 3));
	site_run(site, 10000);
	site_expect_settled(site);
}

static void drift_is_repaired_unless_paused_and_rerouting_always(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3") "subnet: {manager: {rescan_interval: 10s}}");

	take_red_away(site, "node0002 mlx5_0");
	assert_int_equal(site_run(site, 15000), 1);
	assert_true(daemon_pause(site->daemon, NULL));
	take_red_away(site, "node0002 mlx5_0");
	unplug(site, port_of(site, "leaf02", 3));
	site_run(site, 15000);
	restart(site);
	assert_false(carries_routes(site, port_of(site, "leaf02", 3)));
	assert_false(is_red(site, "node0002 mlx5_0"));
	assert_says(site, "\"kind\":\"partition\"");
	assert_true(daemon_resume(site->daemon, &(struct change_options){ 0 }, NULL));
	assert_says(site, IN_SYNC);
	site_expect_settled(site);
}

static void an_observer_reports_and_never_writes(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), RED("2-3"));

	lab_apply(site->lab);
	site_declare(site, RED("2-3") "subnet: {manager: {mode: observe, rescan_interval: 10s}}");
	assert_int_equal(restart(site), 0);
	assert_says(site, "\"role\":\"observer\",\"sync\":\"in-sync\"");
	take_red_away(site, "node0002 mlx5_0");
	assert_int_equal(site_run(site, 15000), 0);
	assert_says(site, "\"sync\":\"drifted\"");
	assert_false(port_can(site->lab->devices, site->lab->devices->local_port, CAP_IS_SM));
	site_declare(site, RED("2-3"));
	daemon_reload_soon(site->daemon);
	site_run(site, 3000);
	site_expect_settled(site);
}

static void a_guardrail_that_cabling_breaks_stops_grants_but_not_rerouting(void **state)
{
	g_autoptr(site_t) site =
		site_new(topology_two_level(3, 2, 2), "partitions: [{name: red, pkey: 0x10, full: [/0002/, /guest/]}]\n"
						      "guardrails: {never: [{from: [/0002/], to: ['at:leaf03:1']}]}");

	uint32_t port = start_with_unnamed(site, "node0005 mlx5_0");

	sim_describe(site->lab->sim, fabric_port(site->lab->devices, port)->node, "guest");
	unplug(site, port_of(site, "leaf02", 3));
	site_run(site, 11000);
	assert_says(site, "\"kind\":\"guardrail\"");
	assert_false(is_red(site, "guest"));
	assert_false(carries_routes(site, port_of(site, "leaf02", 3)));
}

static uint16_t default_key_of(const struct site *site, uint32_t port)
{
	return fabric_port(site->lab->devices, port)->pkeys[0];
}

static void under_a_broken_guardrail_a_rebooted_host_loses_its_factory_key(void **state)
{
	g_autoptr(site_t) site =
		site_new(topology_two_level(3, 2, 2), "partitions: [{name: red, pkey: 0x10, full: [/0002/, /guest/]}]\n"
						      "guardrails: {never: [{from: [/0002/], to: ['at:leaf03:1']}]}");
	uint32_t port = start_with_unnamed(site, "node0005 mlx5_0");
	uint32_t node = fabric_port(site->lab->devices, port)->node;

	sim_describe(site->lab->sim, node, "guest");
	sim_power(site->lab->sim, node, false);
	sim_power(site->lab->sim, node, true);
	assert_int_equal(default_key_of(site, port), PKEY_DEFAULT | PKEY_FULL);
	site_run(site, 11000);
	assert_says(site, "\"kind\":\"guardrail\"");
	assert_int_equal(port_get(site->lab->devices, port, PI_STATE), PORT_ACTIVE);
	assert_int_equal(default_key_of(site, port), PKEY_DEFAULT);
	assert_false(is_red(site, "guest"));
	assert_int_equal(site_run(site, 11000), 0);
}

static void a_silent_host_is_reported_and_found_again(void **state)
{
	g_autoptr(site_t) site = running_site("subnet: {manager: {rescan_interval: 10s}}");
	uint32_t node = fabric_port(site->lab->devices, port_of(site, "node0005 mlx5_0", 1))->node;

	sim_silence(site->lab->sim, node, true);
	site_run(site, 30000);
	assert_says(site, "\"kind\":\"node-unresponsive\"");
	sim_silence(site->lab->sim, node, false);
	site_run(site, 30000);
	assert_says(site, IN_SYNC);
	site_expect_settled(site);
}

static void a_manager_whose_trap_was_lost_is_found_by_what_it_wrote(void **state)
{
	g_autoptr(site_t) site = running_site("subnet: {manager: {allowed: [self]}}");
	struct fabric *devices = site->lab->devices;
	uint8_t *rival = fabric_port(devices, port_of(site, "node0005 mlx5_0", 1))->info;

	field_set(rival, PI_CAPABILITIES, field_get(rival, PI_CAPABILITIES) | CAP_IS_SM);
	field_set(fabric_port(devices, devices->local_port)->info, PI_SM_LID, field_get(rival, PI_LID));
	site_run(site, 3000);
	assert_says(site, "subnet.manager.allowed does not list");
}

static void its_own_port_and_its_device_may_go_and_return(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3"));
	uint32_t local = site->lab->devices->local_port;
	uint32_t node = fabric_port(site->lab->devices, local)->node;
	unsigned lid = port_get(site->lab->devices, local, PI_LID);
	uint32_t peer = unplug(site, local);

	assert_int_equal(site_run(site, 5000), 0);
	assert_says(site, "has no link");
	sim_plug(site->lab->sim, local, peer);
	site_run(site, 3000);
	assert_says(site, IN_SYNC);

	site->device_missing = true;
	sim_power(site->lab->sim, node, false);
	site_run(site, 1000);
	site_run(site, 1000);
	assert_says(site, "\"role\":\"discovering\"");
	sim_power(site->lab->sim, node, true);
	site->device_missing = false;
	lab_restart(site->lab);
	smp_pause(site->lab->smp, 1000);
	site_run(site, 3000);
	assert_says(site, IN_SYNC);
	assert_int_equal(port_get(site->lab->devices, local, PI_LID), lid);
	site_expect_settled(site);
}

static void what_was_written_while_its_link_was_down_is_read_at_once(void **state)
{
	g_autoptr(site_t) site = running_site(RED("2-3"));
	uint32_t local = site->lab->devices->local_port;
	uint32_t far = port_of(site, "node0005 mlx5_0", 1);
	uint32_t peer = unplug(site, local);

	fabric_port(site->lab->devices, far)->pkeys[5] = PKEY_FULL | 0x77;
	sim_plug(site->lab->sim, local, peer);
	site_run(site, 3000);
	assert_false(site_holds_pkey(site, far, 0x77));
	site_expect_settled(site);
}

static void joins_update_only_the_trees_and_survive_a_restart(void **state)
{
	g_autoptr(site_t) site = running_site("");
	const struct node *leaf = port_node(site->lab->devices, port_of(site, "leaf03", 0));

	site_join_broadcast(site, port_of(site, "node0003 mlx5_0", 1));
	site_join_broadcast(site, port_of(site, "node0005 mlx5_0", 1));
	assert_true(site_run(site, 1000) > 0);
	assert_true(leaf->mft[0] & 1 << 1);
	assert_says(site, "\"reconciles\":1,");
	assert_int_equal(restart(site), 0);
	assert_says(site, "\"multicast_members\":2");
}

static void a_switch_that_refuses_its_multicast_top_stays_in_service(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), "");
	uint32_t leaf = topology_node(site->lab->devices, "leaf02");

	sim_set_quirks(site->lab->sim, leaf, (struct sim_quirks){ .refuses_multicast_top = true });
	site_start(site);
	site_run(site, 1000);
	site_join_broadcast(site, port_of(site, "node0003 mlx5_0", 1));
	site_join_broadcast(site, port_of(site, "node0005 mlx5_0", 1));
	site_run(site, 1000);
	assert_true(fabric_node(site->lab->devices, leaf)->mft[0] & 1 << 1);
	assert_int_equal(site_run(site, 60000), 0);
	assert_int_equal(sim_totals(site->lab->sim).refused, 1);
	assert_says(site, "does not keep it: highest multicast LID");
	assert_says(site, "\"sync\":\"in-sync\"");
	site_expect_settled(site);
}

static uint64_t m_key_of(const struct site *site, const char *host)
{
	return field_get64(fabric_port(site->lab->devices, port_of(site, host, 1))->info, PI_M_KEY);
}

static void keys_are_stored_before_they_are_set_and_can_be_rotated(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), "subnet: {manager: {key_file: keys}}");
	g_autofree char *store = g_build_filename(site->state_dir, "keys", NULL);

	site_write(site, "keys", "m_key = 0x1111222233334444\n");
	site_start(site);
	assert_int_equal(mkdir(store, 0700), 0);
	site_run(site, 3000);
	assert_says(site, "no M_Key is set until it is stored");
	assert_int_equal(m_key_of(site, "node0004 mlx5_0"), 0);
	assert_int_equal(rmdir(store), 0);
	site_run(site, 11000);
	assert_int_equal(m_key_of(site, "node0004 mlx5_0"), 0x1111222233334444);

	/* One host misses the rotation, and the file forgets the old key. */
	uint32_t peer = unplug(site, port_of(site, "node0004 mlx5_0", 1));

	site_write(site, "keys", "m_key = 0x5555666677778888 per-port\n");
	json_decref(daemon_reload(site->daemon, &(struct change_options){ 0 }, NULL));
	restart(site);
	sim_plug(site->lab->sim, port_of(site, "node0004 mlx5_0", 1), peer);
	site_run(site, 11000);
	assert_says(site, IN_SYNC);
	site->lab->keyring = (struct keyring){ true, { { 0x5555666677778888, true } }, 1, .sm_key = 1, .sa_key = 1 };
	site_expect_settled(site);
	assert_int_not_equal(m_key_of(site, "node0004 mlx5_0"), m_key_of(site, "node0003 mlx5_0"));
}

static void a_host_that_renames_itself_into_a_conflict_is_set_aside(void **state)
{
	g_autoptr(site_t) site =
		site_new(topology_two_level(3, 2, 2), "partitions:\n"
						      "  - {name: red, pkey: 0x10, index0: true, full: [/red/]}\n"
						      "  - {name: blue, pkey: 0x11, index0: true, full: [/blue/]}");
	uint32_t port = start_with_unnamed(site, "node0004 mlx5_0");
	uint32_t host = fabric_port(site->lab->devices, port)->node;

	sim_describe(site->lab->sim, host, "red blue");
	site_run(site, 1000);
	assert_says(site, "is set aside");
	assert_says(site, "each want P_Key index 0");
	assert_false(site_holds_pkey(site, port, 0x10));
	unplug(site, port_of(site, "leaf03", 3));
	assert_true(site_run(site, 1000) > 0);
	assert_says(site, "\"sync\":\"drifted\"");

	sim_describe(site->lab->sim, host, "red");
	site_run(site, 11 * 60 * 1000);
	assert_says(site, IN_SYNC);
	assert_true(site_holds_pkey(site, port, 0x10));
	site_expect_settled(site);
}

static void endless_events_do_not_starve_the_sweep(void **state)
{
	g_autoptr(site_t) site = running_site("");

	for (unsigned second = 0; second < 25; second++) {
		smp_pause(site->daemon->smp, 1000);
		agenda_want_pass(site->daemon, "an event");
		site_run(site, 0);
	}
	assert_says(site, "\"sweeps\":1,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quiet_fabric_gets_no_set_even_across_a_restart),
		cmocka_unit_test(hosts_register_again_only_if_their_records_are_in_doubt),
		cmocka_unit_test(a_trap_is_repressed_and_reads_only_its_switches),
		cmocka_unit_test(the_sweep_makes_up_for_a_lost_trap),
		cmocka_unit_test(drift_is_repaired_unless_paused_and_rerouting_always),
		cmocka_unit_test(an_observer_reports_and_never_writes),
		cmocka_unit_test(a_guardrail_that_cabling_breaks_stops_grants_but_not_rerouting),
		cmocka_unit_test(under_a_broken_guardrail_a_rebooted_host_loses_its_factory_key),
		cmocka_unit_test(a_silent_host_is_reported_and_found_again),
		cmocka_unit_test(a_manager_whose_trap_was_lost_is_found_by_what_it_wrote),
		cmocka_unit_test(its_own_port_and_its_device_may_go_and_return),
		cmocka_unit_test(what_was_written_while_its_link_was_down_is_read_at_once),
		cmocka_unit_test(joins_update_only_the_trees_and_survive_a_restart),
		cmocka_unit_test(a_switch_that_refuses_its_multicast_top_stays_in_service),
		cmocka_unit_test(keys_are_stored_before_they_are_set_and_can_be_rotated),
		cmocka_unit_test(a_host_that_renames_itself_into_a_conflict_is_set_aside),
		cmocka_unit_test(endless_events_do_not_starve_the_sweep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
