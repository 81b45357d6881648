/* That two managers on one thread behave as two machines would. */
#include "controller/reconcile/state/state.h"
#include "tests/support/topologies.h"
#include "tests/unit/tenants/managers.h"

enum { SETTLE_MS = 10000 };

static struct managers *two_managers(void)
{
	struct fabric *devices = topology_two_level(2, 2, 2);
	const uint32_t ports[] = { topology_port(devices, "node0001 mlx5_0", 1),
				   topology_port(devices, "node0003 mlx5_0", 1) };
	struct managers *managers = managers_new(devices, ports, 2);

	for (unsigned i = 0; i < managers->count; i++)
		sm_write_file(&managers->sm[i], "version: 1\n");
	return managers;
}

static void the_standby_takes_over_and_hands_back(void **state)
{
	g_autoptr(managers_t) managers = two_managers();

	sim_set_faults(managers->sim, &(struct sim_faults){ .max_delay_ms = 3 });
	assert_true(sm_start(&managers->sm[0], NULL));
	assert_true(sm_start(&managers->sm[1], NULL));
	assert_true(managers_run(managers, SETTLE_MS));
	assert_ptr_equal(managers_master(managers), &managers->sm[0]);
	assert_false(managers_run(managers, SETTLE_MS));

	sm_kill(&managers->sm[0]);
	managers_run(managers, SETTLE_MS);
	assert_ptr_equal(managers_master(managers), &managers->sm[1]);

	assert_true(sm_start(&managers->sm[0], NULL));
	managers_run(managers, SETTLE_MS);
	assert_ptr_equal(managers_master(managers), &managers->sm[0]);
}

static void a_killed_manager_sends_and_stores_nothing_more(void **state)
{
	g_autoptr(managers_t) managers = two_managers();
	struct sm *sm = &managers->sm[0];

	/* The first Set only clears PortStateChange, before there is a plan to remember. */
	sm->sets_allowed = 1;
	assert_true(sm_start(sm, NULL));
	assert_int_equal(managers_run(managers, SETTLE_MS), 1);
	assert_null(sm->daemon);
	assert_false(state_has_memory(sm->state_dir));
}

static void a_full_disk_takes_nothing_until_it_has_room(void **state)
{
	g_autoptr(managers_t) managers = two_managers();
	struct sm *sm = &managers->sm[0];

	sm->disk_full = true;
	assert_true(sm_start(sm, NULL));
	managers_run(managers, SETTLE_MS);
	assert_false(state_has_memory(sm->state_dir));
	sm->disk_full = false;
	managers_run(managers, 3 * SETTLE_MS);
	assert_true(state_has_memory(sm->state_dir));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_standby_takes_over_and_hands_back),
		cmocka_unit_test(a_killed_manager_sends_and_stores_nothing_more),
		cmocka_unit_test(a_full_disk_takes_nothing_until_it_has_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
