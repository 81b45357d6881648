/* After a lost ISL, routes go out before the rest of the pass. Leaves have hosts on ports 1-2, and spines on 3-4. */
#include "controller/manager/daemon/model.h"
#include "controller/manager/daemon/watch.h"
#include "schema/base/json.h"
#include "tests/unit/daemon/site.h"

#define RED "partitions: [{name: red, pkey: 0x10, full: ['node0002 mlx5_0']}]\n"

/* The Sets of one pass: `r` for a run of forwarding tables, `k` for a run of P_Key tables. */
struct trail {
	const struct daemon *daemon;
	uint64_t pass;
	char order[16];
	size_t length;
};

static void note_set(struct sim *sim, const struct sim_set *set, void *context)
{
	struct trail *trail = context;
	char letter = set->attribute == UMAD_SM_ATTR_LINEAR_FT ? 'r' : 'k';

	/* A pass that finds no plan is not counted, but it sets a node aside. */
	if (trail->daemon->counters.reconciles != trail->pass || model_left_out(trail->daemon)->set_aside.count ||
	    (set->attribute != UMAD_SM_ATTR_LINEAR_FT && set->attribute != UMAD_SM_ATTR_PKEY_TABLE))
		return;
	if (!trail->length || trail->order[trail->length - 1] != letter)
		trail->order[trail->length++] = letter;
}

static struct site *running_site(struct fabric *devices, const char *yaml)
{
	struct site *site = site_new(devices, yaml);

	site_start(site);
	site_run(site, 3000);
	return site;
}

static struct site *running_tree(const char *yaml)
{
	return running_site(topology_two_level(3, 2, 2), yaml);
}

static uint32_t port_of(const struct site *site, const char *description, unsigned number)
{
	return topology_port(site->lab->devices, description, number);
}

/* Takes its partition from a host, which the daemon's next discovery will see. */
static void lose_key(struct site *site)
{
	struct port *host = fabric_port(site->lab->devices, port_of(site, "node0002 mlx5_0", 1));
	struct fabric *model = model_fabric(site->daemon);

	assert_int_equal(host->pkeys[1], PKEY_FULL | 0x10);
	host->pkeys[1] = 0;
	attribute_forget(model, fabric_find_port(model, host->guid), UMAD_SM_ATTR_PKEY_TABLE);
}

/* Cuts a cable, and checks the order of the Sets in the pass that follows. */
static void expect_order(struct site *site, uint32_t port, const char *order)
{
	struct trail trail = { site->daemon, .pass = site->daemon->counters.reconciles };

	sim_observe(site->lab->sim, note_set, &trail);
	sim_unplug(site->lab->sim, port);
	site_run(site, 200);
	sim_observe(site->lab->sim, NULL, NULL);
	assert_string_equal(trail.order, order);
}

static void routes_go_before_a_repair_of_keys(void **state)
{
	g_autoptr(site_t) site = running_tree(RED);

	lose_key(site);
	expect_order(site, port_of(site, "leaf02", 3), "rk");
	site_expect_settled(site);
}

static void a_new_isl_is_armed_first(void **state)
{
	g_autoptr(site_t) site = running_tree(RED);
	uint32_t spare = port_of(site, "leaf02", 4);
	uint32_t peer = fabric_port(site->lab->devices, spare)->peer;

	sim_unplug(site->lab->sim, spare);
	site_run(site, 3000);
	sim_plug(site->lab->sim, spare, peer);
	smp_pause(site->lab->smp, 2 * SIM_TRAINING_MS);
	lose_key(site);
	expect_order(site, port_of(site, "leaf03", 3), "kr");
	site_expect_settled(site);
}

static void lids_are_given_first(void **state)
{
	g_autoptr(site_t) site = running_tree(RED);
	uint32_t host = topology_node(site->lab->devices, "node0005 mlx5_0");

	sim_power(site->lab->sim, host, false);
	sim_power(site->lab->sim, host, true);
	smp_pause(site->lab->smp, 2 * SIM_TRAINING_MS);
	lose_key(site);
	expect_order(site, port_of(site, "leaf02", 3), "kr");
	site_expect_settled(site);
}

static void routes_that_use_lanes_wait_for_their_maps(void **state)
{
	g_autoptr(site_t) site = running_site(topology_torus(5, 5, 1, 1), RED "routing: {engine: torus}");
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);

	lose_key(site);
	expect_order(site, topology_random_isl(site->lab->devices, rand), "kr");
	site_expect_settled(site);
}

/* The other tables are free of loops only once its links are down. */
static void a_stuck_switch_is_isolated_first(void **state)
{
	g_autoptr(lab_t) lab = lab_new(topology_two_level(3, 3, 2));
	const struct stuck_switch stuck = { fabric_node(lab->devices, topology_node(lab->devices, "spine03"))->guid,
					    STUCK_ROUTES | STUCK_ISOLATED };

	lab_apply(lab);
	sim_unplug(lab->sim, topology_port(lab->devices, "leaf02", 3));
	lab_restart(lab);
	lab_update(lab);
	struct plan_inputs inputs = {
		.target = { lab->spec, lab->seen, lab->memory, &lab->keyring, .stuck = &stuck, .stuck_count = 1 },
	};
	g_autoptr(plan_t) plan = plan_build(&inputs, NULL);

	inputs.kind = PLAN_REROUTE;
	g_autoptr(plan_t) reroute = plan_build(&inputs, NULL);

	assert_int_equal(reroute->sets.count, 0);

	assert_int_equal(plan->sets.items[0].stage, STAGE_BOUNCE);
	assert_int_equal(vec_last(&plan->sets)->stage, STAGE_ROUTES);
}

static void a_failed_table_ends_the_pass_and_the_next_goes_on(void **state)
{
	static const enum sim_manner manners[] = { SIM_REFUSES, SIM_IGNORES };

	for (size_t i = 0; i < G_N_ELEMENTS(manners); i++) {
		g_autoptr(site_t) site = running_tree(RED);
		uint32_t leaf = topology_node(site->lab->devices, "leaf02");

		sim_set_defect(site->lab->sim, leaf,
			       (struct sim_defect){ manners[i], .attribute = UMAD_SM_ATTR_LINEAR_FT });
		lose_key(site);
		expect_order(site, port_of(site, "leaf02", 3), "r");
		assert_true(site->daemon->counters.failed_reconciles > 0);
		assert_true(site_holds_pkey(site, port_of(site, "node0002 mlx5_0", 1), 0x10));
		sim_set_defect(site->lab->sim, leaf, (struct sim_defect){ .manner = SIM_OBEYS });
		site_run(site, 3000);
		site_expect_settled(site);
	}
}

static void the_device_may_break_after_any_set(void **state)
{
	for (uint64_t allowed = 1, sent = 1; sent >= allowed - 1; allowed++) {
		g_autoptr(site_t) site = running_tree(RED);

		lose_key(site);
		sim_set_faults(site->lab->sim, &(struct sim_faults){ .sets_allowed = allowed });
		sim_unplug(site->lab->sim, port_of(site, "leaf02", 3));
		sent = site_run(site, 200);
		sim_set_faults(site->lab->sim, &(struct sim_faults){ 0 });
		site_start(site);
		site_run(site, 3000);
		site_expect_settled(site);
	}
}

static void routes_are_repaired_though_the_partitions_then_do_not_fit(void **state)
{
	g_autoptr(site_t) site = running_tree("partitions:\n"
					      "  - {name: red, pkey: 0x10, index0: true, full: [/red/]}\n"
					      "  - {name: blue, pkey: 0x20, index0: true, full: [/blue/]}\n");
	uint32_t host = topology_node(site->lab->devices, "node0005 mlx5_0");

	/* So that the next name is the host's first. */
	sim_describe(site->lab->sim, host, FACTORY_DESCRIPTION);
	g_clear_pointer(&site->daemon, daemon_free);
	site_lose(site, "memory");
	site_lose(site, "revisions.db");
	site_start(site);
	site_run(site, 3000);
	sim_describe(site->lab->sim, host, "red and blue");
	expect_order(site, port_of(site, "leaf02", 3), "r");
	json_auto_t *events = journal_recent(daemon_journal(site->daemon));
	g_autofree char *log = json_dumps(events, 0);

	assert_contains(log, "Sets sent to repair routes");
	assert_says(site, "P_Key index 0");
	sim_describe(site->lab->sim, host, "red");
	site_start(site);
	site_run(site, 3000);
	site_expect_settled(site);
}

static void read_again(struct site *site, const char *description)
{
	model_suspect(site->daemon, topology_node(model_fabric(site->daemon), description), "trap");
	assert_true(watch_refresh(site->daemon, NULL));
}

static void each_change_of_a_link_within_one_pass_is_logged_once(void **state)
{
	static const char *const expected[] = { "link-down link-up link-down ",
						"link-down link-up link-down link-up " };

	for (unsigned was_down = 0; was_down < 2; was_down++) {
		g_autoptr(site_t) site = running_tree("");
		g_autoptr(GString) kinds = g_string_new(NULL);
		uint32_t port = port_of(site, "leaf02", 4), peer = fabric_port(site->lab->devices, port)->peer;

		if (was_down) {
			sim_unplug(site->lab->sim, port);
			site_run(site, 1000);
		}
		for (unsigned step = was_down; step < was_down + 3; step++) {
			if (step % 2)
				sim_plug(site->lab->sim, port, peer);
			else
				sim_unplug(site->lab->sim, port);
			read_again(site, "leaf02");
			assert_int_equal(watch_note_links(site->daemon), !(step % 2));
			assert_false(watch_note_links(site->daemon));
		}
		site_run(site, 1000);
		json_auto_t *events = journal_recent(site->daemon->journal);

		for (size_t i = 0; i < json_array_size(events); i++)
			if (g_str_has_prefix(json_text_of(json_array_get(events, i), "event"), "link-"))
				g_string_append_printf(kinds, "%s ", json_text_of(json_array_get(events, i), "event"));
		assert_string_equal(kinds->str, expected[was_down]);
		site_expect_settled(site);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(routes_go_before_a_repair_of_keys),
		cmocka_unit_test(a_new_isl_is_armed_first),
		cmocka_unit_test(lids_are_given_first),
		cmocka_unit_test(routes_that_use_lanes_wait_for_their_maps),
		cmocka_unit_test(a_stuck_switch_is_isolated_first),
		cmocka_unit_test(a_failed_table_ends_the_pass_and_the_next_goes_on),
		cmocka_unit_test(the_device_may_break_after_any_set),
		cmocka_unit_test(routes_are_repaired_though_the_partitions_then_do_not_fit),
		cmocka_unit_test(each_change_of_a_link_within_one_pass_is_logged_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
