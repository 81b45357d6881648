/* The daemon beside adaptive routing and multi-plane adapters. */
#include "schema/fabric/devices.h"
#include "schema/wire/nvidia.h"
#include "tests/unit/daemon/site.h"

enum { SECOND_MS = 1000, MINUTE_MS = 60000 };

static void switch_adaptive_routing(const struct site *site, bool on)
{
	uint8_t info[SMP_DATA_SIZE] = { 0 };

	field_set(info, AR_ENABLED, on);
	sim_set_vendor(site->lab->sim, topology_port(site->lab->devices, "spine01", 0), VENDOR_ADAPTIVE_ROUTING, 0,
		       info);
}

static void a_bring_up_and_a_reroute_ask_for_nothing_of_nvidias(void **state)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), "");

	site_start(site);
	site_run(site, MINUTE_MS);
	sim_unplug(site->lab->sim, topology_port(site->lab->devices, "spine01", 1));
	assert_true(site_run(site, MINUTE_MS));
	assert_int_equal(sim_totals(site->lab->sim).vendor_requests, 0);
}

/* The other manager has run on the daemon's own port, or on another host's. */
static void refuse_until_it_is_off(const char *other_host)
{
	g_autoptr(site_t) site = site_new(topology_two_level(3, 2, 2), "");
	struct fabric *devices = site->lab->devices;
	uint32_t own = devices->local_port;

	devices->local_port = topology_port(devices, other_host, 1);
	lab_apply(site->lab);
	devices->local_port = own;
	switch_adaptive_routing(site, true);
	uint64_t traps = sim_totals(site->lab->sim).traps;

	site_start(site);
	assert_int_equal(site_run(site, MINUTE_MS), 0);
	assert_says(site, "\"role\":\"observer\"");
	assert_says(site, "adaptive routing is on at spine01");
	assert_false(port_can(devices, own, CAP_IS_SM));
	/* A master elsewhere must never have heard of us, or it would have handed over. */
	if (topology_port(devices, other_host, 1) != own)
		assert_int_equal(sim_totals(site->lab->sim).traps, traps);
	switch_adaptive_routing(site, false);
	site_run(site, MINUTE_MS);
	assert_says(site, "\"role\":\"master\"");
	assert_says(site, "\"sync\":\"in-sync\"");
}

static void it_is_refused_after_a_manager_on_the_same_port(void **state)
{
	refuse_until_it_is_off("node0001 mlx5_0");
}

static void it_is_refused_before_a_manager_elsewhere_can_hand_over(void **state)
{
	refuse_until_it_is_off("node0004 mlx5_0");
}

static void note_written_table(struct sim *sim, const struct sim_set *set, void *nodes)
{
	if (set->attribute == UMAD_SM_ATTR_LINEAR_FT)
		*(uint64_t *)nodes |= UINT64_C(1) << fabric_port(sim_fabric(sim), set->port)->node;
}

/* The earlier manager has run on the daemon's own port, so only the memory can tell what is left to do. */
static void a_first_takeover_writes_every_table_wherever_it_is_cut_off(void **state)
{
	enum { SWITCHES = 3 };
	bool was_cut_off = true;

	for (unsigned allowed = 1; was_cut_off; allowed++) {
		g_autoptr(site_t) site = site_new(topology_two_level(2, 1, 1), "");
		uint64_t written = 0;

		lab_apply(site->lab);
		vendor_forget(site->lab->devices, TOPIC_ADAPTIVE_ROUTING);
		sim_observe(site->lab->sim, note_written_table, &written);
		sim_set_faults(site->lab->sim, &(struct sim_faults){ .sets_allowed = allowed });
		site_start(site);
		site->device_missing = true;
		was_cut_off = site_run(site, SECOND_MS) == allowed;
		site->device_missing = false;
		sim_set_faults(site->lab->sim, &(struct sim_faults){ 0 });
		site_start(site);
		site_run(site, 2 * MINUTE_MS);
		assert_int_equal(__builtin_popcountll(written), SWITCHES);
		written = 0;
		site_start(site);
		site_run(site, MINUTE_MS);
		assert_says(site, "\"sync\":\"in-sync\"");
		assert_int_equal(written, 0);
	}
}

static void one_plane_runs_and_the_next_takes_its_place(void **state)
{
	struct fabric *devices = fabric_new();
	uint32_t leaves[] = { topology_add_switch(devices, "leaf01", 4), topology_add_switch(devices, "leaf02", 4) };

	topology_cable(devices, topology_add_host(devices, "manager"), leaves[0]);
	topology_cable(devices, leaves[0], leaves[1]);
	uint32_t gpu = device_add(devices, 0x1000, NODE_ADAPTER, 2, "gpu01");
	uint32_t first = topology_cable(devices, gpu, leaves[0]), second = topology_cable(devices, gpu, leaves[1]);

	fabric_set_port_guid(devices, first, 0x1001);
	fabric_set_port_guid(devices, second, 0x1001);
	topology_finish(devices);
	g_autoptr(site_t) site = site_new(devices, "partitions: [{name: a, pkey: 0x10, full: [0x1001]}]");

	site_start(site);
	site_run(site, MINUTE_MS);
	unsigned lid = port_get(devices, first, PI_LID);
	uint32_t cable = fabric_port(devices, first)->peer;

	assert_true(port_get(devices, first, PI_STATE) == PORT_ACTIVE && site_holds_pkey(site, first, 0x10));
	assert_true(port_get(devices, second, PI_STATE) == PORT_INIT && !site_holds_pkey(site, second, 0x10));
	sim_unplug(site->lab->sim, first);
	site_run(site, MINUTE_MS);
	sim_plug(site->lab->sim, first, cable);
	site_run(site, MINUTE_MS);
	assert_true(port_get(devices, second, PI_STATE) == PORT_ACTIVE && site_holds_pkey(site, second, 0x10));
	assert_int_equal(port_get(devices, second, PI_LID), lid);
	assert_int_equal(port_get(devices, first, PI_STATE), PORT_INIT);
	assert_says(site, "\"sync\":\"in-sync\"");
	assert_int_equal(site_run(site, 10 * MINUTE_MS), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bring_up_and_a_reroute_ask_for_nothing_of_nvidias),
		cmocka_unit_test(it_is_refused_after_a_manager_on_the_same_port),
		cmocka_unit_test(it_is_refused_before_a_manager_elsewhere_can_hand_over),
		cmocka_unit_test(a_first_takeover_writes_every_table_wherever_it_is_cut_off),
		cmocka_unit_test(one_plane_runs_and_the_next_takes_its_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
