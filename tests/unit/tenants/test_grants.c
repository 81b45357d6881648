/* Doubt withholds grants from the ports in doubt, and from no others. */
#include <unistd.h>

#include "tests/unit/tenants/tenant_site.h"

#define FAR_RED TENANTS("'at:leaf03:[1-4]'", HOSTS("05-06"))
#define NEAR_RED TENANTS(HOSTS("02-03"), HOSTS("05-07"))

static void silence(struct site *site, uint32_t node, bool silent)
{
	sim_silence(site->lab->sim, node, silent);
	site_run(site, 3 * SETTLE_MS);
}

static uint32_t far_leaf(const struct site *site)
{
	return topology_node(site->lab->devices, "leaf03");
}

static void a_key_behind_a_silent_switch_goes_to_nobody_else(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);

	silence(site, far_leaf(site), true);
	/* The holders are remembered across a restart, and across a spec that does not have their partition. */
	assert_taken(reload(site, "partitions:\n" PARTITION("blue", "0x20", HOSTS("05-06")), false));
	restart(site);
	assert_taken(reload(site, NEAR_RED, false));
	assert_false(holds(site, 2, RED));
	assert_true(holds(site, 7, BLUE));
	assert_says(site, "\"subject\":\"node0002 mlx5_0\",\"message\":\"waits to join red, because node00");
	assert_says(site, "\"subject\":\"node0003 mlx5_0\",\"message\":\"waits to join red");
	silence(site, far_leaf(site), false);
	assert_true(holds(site, 2, RED) && !holds(site, 9, RED));
	assert_says(site, "\"sync\":\"in-sync\"");
}

static void a_tenant_with_hosts_behind_a_silent_switch_may_grow(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);

	silence(site, far_leaf(site), true);
	assert_taken(reload(site, TENANTS("/00(09|1.)/, " HOSTS("02"), HOSTS("05-06")), false));
	assert_true(holds(site, 2, RED));
	assert_false(site_says(site, "waits to"));
}

static void a_key_is_free_once_the_links_to_its_holders_are_down(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);

	silence(site, far_leaf(site), true);
	assert_taken(
		reload(site, NEAR_RED "topology: {exceptions: [{port: 'spine0[1-2]:3', state: disabled}]}", false));
	site_run(site, SETTLE_MS);
	assert_true(holds(site, 2, RED));
}

static void hosts_that_were_never_seen_may_hold_any_key(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);
	g_autofree char *memory = g_build_filename(site->state_dir, "memory", NULL);

	g_clear_pointer(&site->daemon, daemon_free);
	assert_int_equal(unlink(memory), 0);
	sim_silence(site->lab->sim, far_leaf(site), true);
	restart(site);
	assert_taken(reload(site, NEAR_RED, false));
	assert_false(holds(site, 2, RED));
	assert_says(site, "may hide hosts that still hold that P_Key");
	reboot(site, 5);
	assert_true(holds(site, 5, BLUE));
}

static void forget_and_restart(struct site *site)
{
	g_autofree char *memory = g_build_filename(site->state_dir, "memory", NULL);

	g_clear_pointer(&site->daemon, daemon_free);
	assert_int_equal(unlink(memory), 0);
	restart(site);
}

static void a_silent_host_that_was_never_seen_still_counts_once_its_switch_is_silent(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);

	sim_silence(site->lab->sim, host_node(site, 9), true);
	forget_and_restart(site);
	silence(site, far_leaf(site), true);
	assert_taken(reload(site, NEAR_RED, false));
	assert_false(holds(site, 2, RED));
}

static void a_switch_that_rejoins_brings_no_doubtful_key_of_a_silent_host(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(TENANTS("'/0009/'", HOSTS("05")));
	const struct fabric *devices = site->lab->devices;
	uint32_t uplink = fabric_node(devices, far_leaf(site))->first_port + 5;
	const uint32_t far_ends[] = { fabric_port(devices, uplink)->peer, fabric_port(devices, uplink + 1)->peer };

	for (unsigned i = 0; i < 2; i++)
		sim_unplug(site->lab->sim, uplink + i);
	site_run(site, SETTLE_MS);
	assert_taken(reload(site, TENANTS("'/0002/'", HOSTS("05")), false));
	sim_silence(site->lab->sim, host_node(site, 9), true);
	for (unsigned i = 0; i < 2; i++)
		sim_plug(site->lab->sim, uplink + i, far_ends[i]);
	site_run(site, SETTLE_MS);
	assert_int_equal(port_get(devices, uplink, PI_STATE), PORT_ACTIVE);
	assert_true(holds(site, 2, RED));
	assert_false(site_holds_pkey(site, fabric_port(devices, host_port(site, 9))->peer, RED));
}

static void a_part_that_rejoins_brings_no_host_behind_a_silent_switch(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);
	const struct fabric *devices = site->lab->devices;
	uint32_t spine = fabric_node(devices, topology_node(devices, "spine02"))->first_port;
	uint32_t near_uplink = fabric_port(devices, spine + 1)->peer;

	/* The far leaf and the second spine are left with each other. */
	sim_unplug(site->lab->sim, spine + 1);
	sim_unplug(site->lab->sim, spine + 2);
	sim_unplug(site->lab->sim, fabric_node(devices, far_leaf(site))->first_port + 5);
	site_run(site, SETTLE_MS);
	assert_taken(reload(site, NEAR_RED, false));
	assert_true(holds(site, 2, RED) && holds(site, 9, RED));
	sim_silence(site->lab->sim, far_leaf(site), true);
	sim_plug(site->lab->sim, spine + 1, near_uplink);
	site_run(site, SETTLE_MS);
	assert_int_equal(port_get(devices, spine + 1, PI_STATE), PORT_ACTIVE);
	assert_int_equal(port_get(devices, spine + 3, PI_STATE), PORT_INIT);
	assert_true(holds(site, 2, RED));
	silence(site, far_leaf(site), false);
	assert_int_equal(port_get(devices, spine + 3, PI_STATE), PORT_ACTIVE);
	assert_false(holds(site, 9, RED));
}

static void a_key_that_was_given_in_a_split_does_not_rejoin_paused_holders(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);
	const struct fabric *devices = site->lab->devices;
	uint32_t uplink = fabric_node(devices, topology_node(devices, "leaf01"))->first_port + 5;
	const uint32_t far_ends[] = { fabric_port(devices, uplink)->peer, fabric_port(devices, uplink + 1)->peer };

	for (unsigned i = 0; i < 2; i++)
		sim_unplug(site->lab->sim, uplink + i);
	site_run(site, SETTLE_MS);
	assert_taken(reload(site, NEAR_RED, false));
	assert_true(holds(site, 2, RED) && daemon_pause(site->daemon, NULL));
	for (unsigned i = 0; i < 2; i++)
		sim_plug(site->lab->sim, uplink + i, far_ends[i]);
	site_run(site, SETTLE_MS);
	assert_true(holds(site, 9, RED) && !holds(site, 2, RED));
}

static void a_silent_host_loses_its_key_at_its_switch_port(void **state)
{
	g_autoptr(site_t) site =
		tenant_site_run(TENANTS("'/000[23]/'", HOSTS("05")) "subnet: {manager: {rescan_interval: 10s}}");
	uint32_t switch_port = fabric_port(site->lab->devices, host_port(site, 3))->peer;

	silence(site, host_node(site, 3), true);
	assert_true(site_holds_pkey(site, switch_port, RED));
	assert_taken(reload(site, TENANTS("'/000[24]/'", HOSTS("05")), false));
	assert_false(site_holds_pkey(site, switch_port, RED));
	assert_true(holds(site, 4, RED));
}

static void a_key_that_a_pause_leaves_in_place_goes_to_no_new_port(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(FAR_RED);

	assert_true(daemon_pause(site->daemon, NULL));
	assert_taken(reload(site, NEAR_RED, false));
	reboot(site, 2);
	reboot(site, 7);
	assert_true(holds(site, 9, RED) && !holds(site, 2, RED) && holds(site, 7, BLUE));
	assert_true(daemon_resume(site->daemon, &(struct change_options){ 0 }, NULL));
	site_expect_settled(site);
}

/* Red's host 4 is plugged into blue's rack, in the place of host 8. */
static struct site *miscabled_site(const char *yaml)
{
	struct site *site = tenant_site_new(yaml);
	struct sim *sim = site->lab->sim;
	uint32_t place = fabric_port(site->lab->devices, host_port(site, 8))->peer;

	sim_unplug(sim, place);
	restart(site);
	sim_unplug(sim, host_port(site, 4));
	site_run(site, SETTLE_MS);
	sim_plug(sim, host_port(site, 4), place);
	site_run(site, SETTLE_MS);
	return site;
}

#define RULED(red, green)                        \
	TENANTS(HOSTS(red), "'at:leaf02:[1-4]'") \
	PARTITION("green", "0x30", HOSTS(green)) \
	"guardrails: {never: [{from: 'at:leaf01:[2-3]', to: 'at:leaf02:[1-4]'}]}"

static void a_rule_that_cabling_breaks_costs_only_the_port_that_breaks_it(void **state)
{
	g_autoptr(site_t) site = miscabled_site(RULED("02-04", "09"));

	assert_false(holds(site, 4, RED));
	assert_says(site, "\"subject\":\"node0004 mlx5_0\",\"message\":\"waits to join red, because that would break");
	reboot(site, 2);
	reboot(site, 9);
	assert_true(holds(site, 2, RED) && holds(site, 9, GREEN));
	assert_taken(reload(site, RULED("02-04", "09-10"), false));
	assert_true(holds(site, 10, GREEN) && !holds(site, 4, RED));
	assert_refused(reload(site, RULED("02-05", "09-10"), true), "must never reach");
}

static void a_port_in_two_exclusive_partitions_gets_neither(void **state)
{
	g_autoptr(site_t) site = miscabled_site(
		"partitions:\n"
		"  - {name: red, pkey: 0x10, exclusive: true, full: [" HOSTS(
			"02-04") "]}\n"
				 "  - {name: blue, pkey: 0x20, exclusive: true, full: ['at:leaf02:[1-4]']}\n");

	assert_false(holds(site, 4, RED) || holds(site, 4, BLUE));
	assert_int_equal(port_get(site->lab->devices, host_port(site, 4), PI_STATE), PORT_ACTIVE);
	reboot(site, 5);
	assert_true(holds(site, 5, BLUE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_behind_a_silent_switch_goes_to_nobody_else),
		cmocka_unit_test(a_tenant_with_hosts_behind_a_silent_switch_may_grow),
		cmocka_unit_test(a_key_is_free_once_the_links_to_its_holders_are_down),
		cmocka_unit_test(hosts_that_were_never_seen_may_hold_any_key),
		cmocka_unit_test(a_silent_host_that_was_never_seen_still_counts_once_its_switch_is_silent),
		cmocka_unit_test(a_switch_that_rejoins_brings_no_doubtful_key_of_a_silent_host),
		cmocka_unit_test(a_part_that_rejoins_brings_no_host_behind_a_silent_switch),
		cmocka_unit_test(a_key_that_was_given_in_a_split_does_not_rejoin_paused_holders),
		cmocka_unit_test(a_silent_host_loses_its_key_at_its_switch_port),
		cmocka_unit_test(a_key_that_a_pause_leaves_in_place_goes_to_no_new_port),
		cmocka_unit_test(a_rule_that_cabling_breaks_costs_only_the_port_that_breaks_it),
		cmocka_unit_test(a_port_in_two_exclusive_partitions_gets_neither),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
