/* What may and may not happen to a fabric between a plan's approval and its apply. */
#include "controller/report/saved_plan/saved_plan.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

#define TENANTS(red)                                                               \
	"partitions: [{name: red, pkey: 0x10, full: ['node000[" red "] mlx5_0']}," \
	"             {name: blue, pkey: 0x20, full: ['/^node000[78]/']}]\n"
#define BEFORE TENANTS("1-2")
#define NEW_MEMBER TENANTS("1-3")
#define NEW_ROUTES BEFORE "topology: {exceptions: [{port: 'leaf01:5', state: drained}]}"

static const char touched[] = "node0003 mlx5_0";
static const char bystander[] = "node0007 mlx5_0";

static struct lab *running_lab(void)
{
	struct lab *lab = lab_new(topology_two_level(3, 3, 4));

	lab_declare(lab, BEFORE);
	lab_apply(lab);
	return lab;
}

/* By way of the stored form. */
static struct saved_plan *approve(struct lab *lab, const char *spec)
{
	lab_declare(lab, spec);
	g_autoptr(plan_t) plan = lab_plan(lab);
	g_autoptr(report_t) report = report_of_plan(plan, NULL);
	g_autoptr(saved_plan_t) saved = saved_plan_of(plan, lab->memory, (struct plan_choices){ 0 });
	g_autoptr(GBytes) bytes = saved_plan_encode(saved, report);

	assert_true(plan->sets.count);
	return saved_plan_decode("plan", bytes, NULL);
}

/* `complaint` is NULL if the plan must still hold. */
static void expect(struct lab *lab, const struct saved_plan *approved, const char *complaint)
{
	g_autoptr(spec_t) spec = spec_ref(lab->spec);
	g_autoptr(GError) error = NULL;

	lab_declare(lab, BEFORE);
	g_autoptr(plan_t) base = lab_plan(lab);

	spec_unref(lab->spec);
	lab->spec = spec_ref(spec);
	g_autoptr(plan_t) plan = lab_try_plan(lab, NULL);
	g_autoptr(report_t) report = report_of_plan(plan, base);
	bool holds = saved_plan_covers(approved, plan, report, lab->memory, &error);

	if (!complaint)
		assert_no_error(error);
	assert_int_equal(holds, !complaint);
	if (complaint)
		assert_contains(error->message, complaint);
}

static void power(struct lab *lab, const char *name, bool on)
{
	sim_power(lab->sim, topology_node(lab->devices, name), on);
	smp_pause(lab->smp, 1000);
}

static void a_bystander_may_go_and_come_back(void **state)
{
	static const char *const changes[] = { NEW_MEMBER, NEW_ROUTES };

	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		g_autoptr(lab_t) lab = running_lab();
		g_autoptr(saved_plan_t) approved = approve(lab, changes[i]);

		expect(lab, approved, NULL);
		power(lab, bystander, false);
		expect(lab, approved, NULL);
		power(lab, bystander, true);
		expect(lab, approved, NULL);
		lab_apply(lab);
		assert_int_equal(lab_field(lab, bystander, 1, PI_STATE), PORT_ACTIVE);
	}
}

static void a_host_that_was_away_may_come_back_only_to_what_it_had(void **state)
{
	const char *const hosts[] = { bystander, "node0004 mlx5_0" };

	for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
		g_autoptr(lab_t) lab = running_lab();

		power(lab, hosts[i], false);
		g_autoptr(saved_plan_t) approved = approve(lab, TENANTS("1-4"));

		power(lab, hosts[i], true);
		expect(lab, approved, i ? "needs a change that the plan does not have" : NULL);
	}
}

static void a_host_may_not_reboot_into_another_partition(void **state)
{
	g_autoptr(lab_t) lab = running_lab();
	uint32_t host = topology_node(lab->devices, "node0010 mlx5_0");

	/* So that the next name is the host's first. */
	sim_describe(lab->sim, host, FACTORY_DESCRIPTION);
	memory_set_roster(lab->memory, roster_new(NULL));
	lab_apply(lab);
	g_autoptr(saved_plan_t) approved = approve(lab, NEW_MEMBER);

	power(lab, FACTORY_DESCRIPTION, false);
	power(lab, FACTORY_DESCRIPTION, true);
	sim_describe(lab->sim, host, "node0008 mlx5_1");
	expect(lab, approved, "needs a change that the plan does not have");
}

static void a_touched_host_may_not_change_or_go(void **state)
{
	g_autoptr(lab_t) lab = running_lab();
	g_autoptr(saved_plan_t) approved = approve(lab, NEW_MEMBER);

	fabric_port(lab->devices, topology_port(lab->devices, touched, 1))->pkeys[5] = 0x8666;
	expect(lab, approved, "the P_Key table of node0003 mlx5_0 has changed");
	power(lab, touched, false);
	expect(lab, approved, "");
}

static void new_drift_is_not_undone_unseen(void **state)
{
	g_autoptr(lab_t) lab = running_lab();
	g_autoptr(saved_plan_t) approved = approve(lab, NEW_MEMBER);

	fabric_port(lab->devices, topology_port(lab->devices, bystander, 1))->pkeys[5] = 0x8666;
	expect(lab, approved, "node0007 mlx5_0 now needs a change that the plan does not have");
}

static void routes_are_not_repaired_unseen(void **state)
{
	g_autoptr(lab_t) lab = running_lab();
	g_autoptr(saved_plan_t) approved = approve(lab, NEW_MEMBER);

	sim_unplug(lab->sim, topology_port(lab->devices, "leaf03", 6));
	expect(lab, approved, "the forwarding table of");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bystander_may_go_and_come_back),
		cmocka_unit_test(a_host_that_was_away_may_come_back_only_to_what_it_had),
		cmocka_unit_test(a_host_may_not_reboot_into_another_partition),
		cmocka_unit_test(a_touched_host_may_not_change_or_go),
		cmocka_unit_test(new_drift_is_not_undone_unseen),
		cmocka_unit_test(routes_are_not_repaired_unseen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
