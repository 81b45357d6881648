/* A host gains no P_Key by its description, unless that is its first, or an operator accepts it. */
#include <unistd.h>

#include "tests/unit/tenants/tenant_site.h"

#define BY_NAME TENANTS(HOSTS("02") ", /^red/", HOSTS("03"))
#define IN_SYNC "\"sync\":\"in-sync\""
#define CABLED                                                               \
	"topology: {unexpected: ignore, switches: [leaf01], hosts: [" HOSTS( \
		"01-04") "], links: ["                                       \
			 "{from: 'leaf01:[1-4]', to: " HOSTS("01-04") "}]}\n"

static void a_later_name_gives_nothing_until_an_apply_accepts_it(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BY_NAME);

	rename_host(site, 3, "red7");
	reboot(site, 3);
	restart(site);
	assert_taken(reload(site, BY_NAME PARTITION("green", "0x30", HOSTS("09")), false));
	assert_true(holds(site, 3, BLUE) && !holds(site, 3, RED));
	assert_says(site, "describes itself as `red7`, but was first `node0003 mlx5_0`");
	assert_taken(apply(site, BY_NAME, false));
	restart(site);
	assert_true(holds(site, 3, RED) && !holds(site, 3, BLUE));
	assert_false(site_says(site, "\"severity\":\"error\""));
}

static void a_factory_description_neither_takes_a_name_away_nor_frees_a_host_of_it(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BY_NAME);

	rename_host(site, 3, FACTORY_DESCRIPTION);
	reboot(site, 3);
	assert_true(holds(site, 3, BLUE));
	assert_says(site, IN_SYNC);
	rename_host(site, 3, "red7");
	assert_false(holds(site, 3, RED));
	rename_host(site, 3, "node0003 mlx5_0");
	assert_says(site, IN_SYNC);
}

static void the_first_real_name_counts_unless_it_is_taken(void **state)
{
	g_autoptr(site_t) site = tenant_site_new(BY_NAME);

	sim_describe(site->lab->sim, host_node(site, 5), FACTORY_DESCRIPTION);
	sim_describe(site->lab->sim, host_node(site, 6), FACTORY_DESCRIPTION);
	restart(site);
	rename_host(site, 5, "red5");
	assert_true(holds(site, 5, RED));
	assert_says(site, IN_SYNC);
	sim_power(site->lab->sim, host_node(site, 2), false);
	rename_host(site, 6, "node0002 mlx5_0");
	assert_false(holds(site, 6, RED));
	assert_says(site, "describes itself as `node0002 mlx5_0`, which is the name of 0x");
}

static void an_apply_accepts_a_name_that_two_hosts_give_only_with_the_flag(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(BY_NAME);

	rename_host(site, 3, "node0002 mlx5_0");
	assert_taken(apply(site, BY_NAME, false));
	assert_false(holds(site, 3, RED));
	assert_taken(apply(site, BY_NAME, true));
	assert_true(holds(site, 2, RED) && holds(site, 3, RED));
}

static void the_finding_lasts_while_the_real_host_is_down(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(CABLED BY_NAME);

	rename_host(site, 3, "node0002 mlx5_0");
	sim_power(site->lab->sim, host_node(site, 2), false);
	site_run(site, SETTLE_MS);
	assert_says(site, "the host on leaf01:3 describes itself as `node0002 mlx5_0`");
	assert_false(site_says(site, "move that plug"));
	assert_true(holds(site, 3, BLUE) && !holds(site, 3, RED));

	/* With no memory of it, nothing tells which of the two it is. */
	g_clear_pointer(&site->daemon, daemon_free);
	site_lose(site, "memory");
	site_lose(site, "revisions.db");
	restart(site);
	assert_says(site, "where node0003 mlx5_0 belongs, says that it is node0002 mlx5_0");
	assert_false(site_says(site, "move that plug") || holds(site, 3, RED));
}

static void the_file_accepts_the_name_that_it_gives_to_that_cable(void **state)
{
	g_autoptr(site_t) site = tenant_site_run(CABLED BY_NAME);

	rename_host(site, 4, "red4");
	assert_says(site, "but was first");
	assert_taken(reload(site,
			    "topology: {unexpected: ignore, switches: [leaf01], hosts: [red4], links: [{from: "
			    "'leaf01:4', to: red4}]}\n" BY_NAME,
			    false));
	assert_true(holds(site, 4, RED));
	assert_false(site_says(site, "but was first"));
}

static void a_new_adapter_on_the_old_cable_may_have_the_old_name(void **state)
{
	static const struct {
		const char *name;
		bool is_taken;
	} cases[] = { { "node0003 mlx5_0", true }, { "red3", false }, { "node0002 mlx5_0", false } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(site_t) site = tenant_site_new(BY_NAME);
		struct sim *sim = site->lab->sim;
		uint32_t cable = fabric_port(site->lab->devices, host_port(site, 3))->peer;

		sim_unplug(sim, host_port(site, 12));
		sim_describe(sim, host_node(site, 12), FACTORY_DESCRIPTION);
		restart(site);
		sim_unplug(sim, cable);
		sim_plug(sim, cable, host_port(site, 12));
		site_run(site, SETTLE_MS);
		rename_host(site, 12, cases[i].name);
		restart(site);
		assert_false(holds(site, 12, RED));
		assert_int_equal(holds(site, 12, BLUE), cases[i].is_taken);
		assert_int_equal(site_says(site, IN_SYNC), cases[i].is_taken);
	}
}

static void with_its_memory_lost_a_daemon_goes_by_what_hosts_hold(void **state)
{
	static const char *const names[] = { "red7", "node0002 mlx5_0" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autoptr(site_t) site = tenant_site_run(BY_NAME);
		g_autofree char *memory = g_build_filename(site->state_dir, "memory", NULL);

		g_clear_pointer(&site->daemon, daemon_free);
		assert_int_equal(unlink(memory), 0);
		sim_describe(site->lab->sim, host_node(site, 3), names[i]);
		restart(site);
		reboot(site, 3);
		assert_true(holds(site, 2, RED) && !holds(site, 3, RED));
		assert_says(site, "accept it with `fabctl apply`");
	}
}

static void names_are_free_where_the_spec_gives_them_no_meaning(void **state)
{
	g_autoptr(site_t) site = tenant_site_run("");

	rename_host(site, 3, "red7");
	assert_says(site, IN_SYNC);
	assert_taken(reload(site, BY_NAME, false));
	assert_true(holds(site, 3, RED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_name_gives_nothing_until_an_apply_accepts_it),
		cmocka_unit_test(a_factory_description_neither_takes_a_name_away_nor_frees_a_host_of_it),
		cmocka_unit_test(the_first_real_name_counts_unless_it_is_taken),
		cmocka_unit_test(an_apply_accepts_a_name_that_two_hosts_give_only_with_the_flag),
		cmocka_unit_test(the_finding_lasts_while_the_real_host_is_down),
		cmocka_unit_test(the_file_accepts_the_name_that_it_gives_to_that_cable),
		cmocka_unit_test(a_new_adapter_on_the_old_cable_may_have_the_old_name),
		cmocka_unit_test(with_its_memory_lost_a_daemon_goes_by_what_hosts_hold),
		cmocka_unit_test(names_are_free_where_the_spec_gives_them_no_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
