/* Hosts on switches that forward data, but answer no SMP or take no tables. */
#include "tests/support/lab.h"
#include "tests/unit/daemon/traffic.h"
#include "tests/unit/sa/common.h"

static uint32_t switch_of_host(const struct lab *lab, const char *host)
{
	return fabric_port(lab->devices, fabric_port(lab->devices, topology_port(lab->devices, host, 1))->peer)->node;
}

static struct traffic follow(const struct lab *lab, uint32_t *hosts, unsigned *count)
{
	*count = 0;
	for (uint32_t port = 0; port < lab->devices->ports.count; port++)
		if (!port_on_switch(lab->devices, port) && port_is_endport(lab->devices, port))
			hosts[(*count)++] = port;
	return traffic_follow(lab->devices, hosts, *count, NULL);
}

/* The silent switch still sends by its old table, so only the ways to its hosts can be promised. */
static void expect_reached_by_all_in_sight(const struct lab *lab, uint32_t silent)
{
	uint32_t hosts[TRAFFIC_MAX_HOSTS];
	unsigned count;
	struct traffic traffic = follow(lab, hosts, &count);

	assert_false(traffic.forwarding_loop || traffic.credit_loop);
	for (unsigned from = 0; from < count; from++)
		if (fabric_port(lab->devices, fabric_port(lab->devices, hosts[from])->peer)->node != silent)
			assert_int_equal(traffic.reaches[from], (UINT64_C(1) << count) - 1);
}

static void routes_to_hidden_hosts_are_repaired_whichever_cable_fails(void **state)
{
	static const char *const files[] = { "", "routing: {engine: layered, vls: 1}" };

	for (unsigned run = 0; run < 2 * 4 * 3; run++) {
		g_autoptr(lab_t) lab = lab_new(topology_two_level(4, 3, 2));
		g_autofree char *leaf = g_strdup_printf("leaf%02u", 1 + run / 2 % 4);
		uint32_t silent = switch_of_host(lab, "node0008 mlx5_0");

		lab_declare(lab, files[run % 2]);
		lab_apply(lab);
		sim_silence(lab->sim, silent, true);
		lab_apply(lab);
		expect_reached_by_all_in_sight(lab, silent);
		sim_unplug(lab->sim, topology_port(lab->devices, leaf, 3 + run / 8));
		lab_apply(lab);
		expect_reached_by_all_in_sight(lab, silent);
		assert_int_equal(lab_apply(lab), 0);
		sim_silence(lab->sim, silent, false);
		lab_apply(lab);
		expect_reached_by_all_in_sight(lab, NONE);
	}
}

static struct plan *plan_beside(struct lab *lab, const struct stuck_switch *stuck, const struct target *previous,
				const struct multicast_demand *demand)
{
	const struct plan_inputs inputs = { .target = { lab->spec, lab->seen, lab->memory, &lab->keyring, demand,
							.stuck = stuck, .stuck_count = 2, .previous = previous } };
	struct plan *plan = plan_build(&inputs, NULL);

	assert_non_null(plan);
	return plan;
}

static void routes_beside_stuck_switches_depend_on_no_earlier_target_or_group(void **state)
{
	for (unsigned seed = 0; seed < 12; seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		g_autoptr(lab_t) lab = lab_new(seed % 2 ? topology_torus(4, 4, 1, 1) : topology_three_level(3, 2));
		struct multicast_member members[TRAFFIC_MAX_HOSTS];
		uint32_t hosts[TRAFFIC_MAX_HOSTS];
		struct stuck_switch stuck[2];
		unsigned count;

		lab_apply(lab);
		follow(lab, hosts, &count);
		for (unsigned i = 0; i < count; i++)
			members[i] = (struct multicast_member){ fabric_port(lab->devices, hosts[i])->guid, true };
		for (size_t i = 0; i < G_N_ELEMENTS(stuck); i++)
			stuck[i] = (struct stuck_switch){
				port_node(lab->devices, topology_random_isl(lab->devices, rand))->guid, STUCK_ROUTES
			};
		const struct multicast_demand demand = { 1, &(struct multicast_membership){ LID_MULTICAST_BASE, count,
											    members } };

		for (unsigned step = 0; step < 4; step++) {
			if (step % 2 == 0)
				sim_unplug(lab->sim, topology_random_isl(lab->devices, rand));
			g_autoptr(target_t) previous = target_ref(lab->previous);

			lab_restart(lab);
			lab_update(lab);
			g_autoptr(plan_t) plain = plan_beside(lab, stuck, NULL, NULL),
					  full = plan_beside(lab, stuck, previous, &demand);
			const struct routes *routes = plain->target->routing->routes;

			for (uint32_t row = 0; row < routes->switch_count; row++)
				assert_memory_equal(routes_table(routes, row),
						    routes_table(full->target->routing->routes, row), routes->stride);
			assert_true(step % 2 == 0 || !plain->sets.count);
			assert_true(lab_try_apply(lab, plain, NULL));
		}
	}
}

static unsigned ask_path(struct rig *rig, unsigned from, unsigned to)
{
	struct query query = { UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, .components = PR_HAS_SGID | PR_HAS_DGID };

	rig_gid(rig, from, query.record + PR_SGID_AT);
	rig_gid(rig, to, query.record + PR_DGID_AT);
	return rig_ask(rig, from, &query);
}

static void the_sa_answers_with_the_keys_that_hidden_hosts_held(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(4, 2, 2));

	lab_declare(lab, TENANTS);
	lab_apply(lab);
	lab_apply(lab);
	g_autoptr(rig_t) rig = rig_new(fabric_copy(lab->seen), TENANTS);

	sim_silence(lab->sim, switch_of_host(lab, "node0003 mlx5_0"), true);
	lab_declare(lab, "partitions:\n"
			 "  - {name: red, pkey: 0x10, full: ['node000[2-3] mlx5_0'], limited: ['node0004 mlx5_0']}\n"
			 "  - {name: blue, pkey: 0x20, full: ['node000[3,5-6] mlx5_0']}\n");
	g_autoptr(plan_t) plan = lab_plan(lab);

	sa_publish(rig->sa, fabric_copy(lab->seen), plan->target, &lab->keyring, MEMBERSHIP_DECLARED);
	assert_int_equal(ask_path(rig, 2, 3), 0);
	assert_int_equal(answered(rig, PR_DLID), lab_field(lab, "node0003 mlx5_0", 1, PI_LID));
	assert_int_equal(answered(rig, PR_PKEY), 0x8010);
	assert_int_equal(ask_path(rig, 4, 2), 0);
	assert_int_equal(answered(rig, PR_PKEY), 0x10);
	assert_int_equal(ask_path(rig, 3, 4), 0);
	assert_int_equal(ask_path(rig, 5, 3), SA_STATUS(NO_RECORDS));
	assert_int_equal(ask_path(rig, 3, 5), SA_STATUS(NO_RECORDS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(routes_to_hidden_hosts_are_repaired_whichever_cable_fails),
		cmocka_unit_test(routes_beside_stuck_switches_depend_on_no_earlier_target_or_group),
		cmocka_unit_test(the_sa_answers_with_the_keys_that_hidden_hosts_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
