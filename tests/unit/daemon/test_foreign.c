/* The election beside a manager that is not fabctl, and behaves as OpenSM does. */
#include "controller/manager/daemon/role.h"
#include "tests/unit/daemon/site.h"

enum { FAILOVER_MS = 5000, OPENSM_PATIENCE_MS = 50000 };

static uint32_t foreign_port(const struct site *site)
{
	return topology_port(site->lab->devices, "node0004 mlx5_0", 1);
}

static void show_is_sm(struct site *site, bool shown)
{
	uint8_t *info = fabric_port(site->lab->devices, foreign_port(site))->info;

	field_set(info, PI_CAPABILITIES,
		  (field_get(info, PI_CAPABILITIES) & ~(uint32_t)CAP_IS_SM) | (shown ? CAP_IS_SM : 0));
}

/* The simulator answers for it as it is recorded. */
static struct manager *start_foreign(struct site *site, enum sm_state state)
{
	struct fabric *devices = site->lab->devices;

	show_is_sm(site, true);
	vec_push(&devices->managers, (struct manager){ .port_guid = fabric_port(devices, foreign_port(site))->guid,
						       .answered = true,
						       .state = state,
						       .priority = 15,
						       .sm_key = KEYRING_DEFAULT.sm_key });
	return vec_last(&devices->managers);
}

static struct site *running_fabric(void)
{
	struct site *site = site_new(topology_two_level(2, 2, 2), "");

	lab_apply(site->lab);
	return site;
}

static struct manager *start_foreign_master(struct site *site)
{
	vec_each(port, &site->lab->devices->ports)
		if (field_get(port->info, PI_SM_LID))
			field_set(port->info, PI_SM_LID, port_get(site->lab->devices, foreign_port(site), PI_LID));
	return start_foreign(site, SM_MASTER);
}

static void stand_by_until_it_falls_silent(struct site *site)
{
	struct manager *foreign = start_foreign_master(site);

	site_start(site);
	site_run(site, FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_STANDBY);
	foreign->answered = false;
}

static void expect_patience(struct site *site)
{
	assert_int_equal(site_run(site, OPENSM_PATIENCE_MS - FAILOVER_MS), 0);
	assert_int_equal(role_get(site->daemon), DAEMON_STANDBY);
	site_run(site, 2 * FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
}

static void a_busy_master_gets_the_time_that_its_own_standbys_give(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	stand_by_until_it_falls_silent(site);
	assert_int_equal(site_run(site, OPENSM_PATIENCE_MS - FAILOVER_MS), 0);
	site->lab->devices->managers.items[0].answered = true;
	site_run(site, FAILOVER_MS);
	site->lab->devices->managers.items[0].answered = false;
	expect_patience(site);
}

static void so_does_one_that_is_busy_when_the_daemon_starts(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	start_foreign_master(site)->answered = false;
	site_start(site);
	expect_patience(site);
}

static void a_master_that_has_exited_is_replaced_at_once(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	stand_by_until_it_falls_silent(site);
	show_is_sm(site, false);
	site_run(site, FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
}

static void so_is_one_whose_machine_is_off(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	stand_by_until_it_falls_silent(site);
	sim_power(site->lab->sim, fabric_port(site->lab->devices, foreign_port(site))->node, false);
	site_run(site, FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
}

static void a_mere_claim_to_run_a_manager_delays_nothing(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	start_foreign(site, SM_MASTER)->answered = false;
	g_autoptr(plan_t) plan = lab_plan(site->lab);
	g_auto(findings_t) silent = { 0 };

	plan_list_silent_masters(plan, &silent);
	assert_int_equal(silent.list.count, 0);
	site_start(site);
	site_run(site, FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
}

static void the_master_stays_until_its_successor_has_taken_the_handover(void **state)
{
	g_autoptr(site_t) site = running_fabric();

	site_start(site);
	site_run(site, FAILOVER_MS);
	struct manager *foreign = start_foreign(site, SM_DISCOVERING);
	uint32_t host = fabric_port(site->lab->devices, foreign_port(site))->node;

	sim_describe(site->lab->sim, host, "node0004 mlx5_0");
	site_run(site, FAILOVER_MS);
	assert_says(site, "\"state\":\"discovering\"");
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
	foreign->state = SM_STANDBY;
	sim_set_defect(site->lab->sim, host, (struct sim_defect){ .manner = SIM_IGNORES });
	site_run(site, FAILOVER_MS);
	assert_int_equal(role_get(site->daemon), DAEMON_MASTER);
	sim_set_defect(site->lab->sim, host, (struct sim_defect){ .manner = SIM_OBEYS });
	site_run(site, FAILOVER_MS);
	assert_int_equal(foreign->state, SM_MASTER);
	assert_int_equal(role_get(site->daemon), DAEMON_STANDBY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_busy_master_gets_the_time_that_its_own_standbys_give),
		cmocka_unit_test(so_does_one_that_is_busy_when_the_daemon_starts),
		cmocka_unit_test(a_master_that_has_exited_is_replaced_at_once),
		cmocka_unit_test(so_is_one_whose_machine_is_off),
		cmocka_unit_test(a_mere_claim_to_run_a_manager_delays_nothing),
		cmocka_unit_test(the_master_stays_until_its_successor_has_taken_the_handover),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
