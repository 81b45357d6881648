/* Taking over routes that are sound only on another manager's lanes: a fabctl with another file, or a stored `nue`. */
#include <zlib.h>

#include "policies/routing/inherited/overrides.h"
#include "schema/fabric/snapshot.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

#define MANUAL "routing: {engine: layered, rebalance: manual}"

enum { LAYERS = 2 };

struct site {
	struct lab *lab;
	struct path_sls *given;
	struct fabric *before;
};

/* Plans as a new process would. */
static struct plan *assess(struct lab *lab, const struct path_sls *given)
{
	g_autoptr(GError) error = NULL;

	lab_restart(lab);
	lab_update(lab);
	const struct plan_inputs inputs = {
		.target = { lab->spec, lab->seen, lab->memory, &lab->keyring, .given_sls = given }, .kind = PLAN_REVIEW
	};
	struct plan *plan = plan_build(&inputs, &error);

	assert_no_error(error);
	return plan;
}

/* The verifier has then proved the tables on the SLs of the result. */
static struct plan *apply(struct lab *lab, const struct path_sls *given)
{
	struct plan *plan = assess(lab, given);

	assert_true(lab_try_apply(lab, plan, NULL));
	return plan;
}

/* Between hosts on different switches. Hosts with odd LIDs send `shift` SLs higher. */
static struct path_sls *sls_of(const struct plan *plan, unsigned shift)
{
	const struct fabric *fabric = plan->fabric;
	const struct lid_map *lids = plan->target->lids;
	const struct routes *routes = plan->target->routing->routes;
	g_autofree uint32_t *row = g_new(uint32_t, lids->top + 1);
	struct path_sls *sls = path_sls_new(lids->top, lids->top);

	for (unsigned lid = 1; lid <= lids->top; lid++) {
		uint32_t port = lids->owner[lid];

		row[lid] = port == NONE || port_on_switch(fabric, port)
				   ? NONE
				   : routes->row[fabric_port(fabric, fabric_port(fabric, port)->peer)->node];
	}
	for (unsigned from = 1; from <= lids->top; from++)
		for (unsigned to = 1; row[from] != NONE && to <= lids->top; to++)
			if (row[to] != NONE && row[to] != row[from])
				path_sls_set(sls, from, to,
					     routes_sl_between(routes, row[from], from, to) + from % 2 * shift);
	return sls;
}

static void map_each_sl_to_its_lane(struct fabric *devices)
{
	for (uint32_t p = 0; p < devices->ports.count; p++)
		for (unsigned in = 0; fabric_port(devices, p)->sl2vl && in < port_sl2vl_count(devices, p); in++)
			memcpy(fabric_port(devices, p)->sl2vl[in], "\x01\x23\x45\x67\x01\x23\x45\x67", SL2VL_SIZE);
}

/* A ring on two layers, and a copy of them on the next two SLs, so that the hosts of one switch differ. */
static int set_up(void **state)
{
	struct site *site = *state = g_new0(struct site, 1);

	site->lab = lab_new(topology_torus(8, 1, 1, 2));
	lab_declare(site->lab, "routing: {engine: layered, vls: 2}");
	g_autoptr(plan_t) plan = apply(site->lab, NULL);

	site->given = sls_of(plan, LAYERS);
	map_each_sl_to_its_lane(site->lab->devices);
	site->before = fabric_copy(site->lab->devices);
	g_clear_pointer(&site->lab->memory->routing, g_bytes_unref);
	lab_declare(site->lab, MANUAL);
	return 0;
}

/* A torus of 8x3 switches after a takeover from `nue`, which had filled both lanes. */
static int set_up_overridden(void **state)
{
	struct site *site = *state = g_new0(struct site, 1);
	g_auto(snapshot_t) snapshot = { 0 };

	assert_true(snapshot_load("tests/fixtures/routing-3/inherited.snap", &snapshot, NULL));
	site->before = fabric_copy(snapshot.fabric);
	site->lab = lab_new(g_steal_pointer(&snapshot.fabric));
	site->lab->memory->routing = g_bytes_ref(snapshot.memory->routing);
	lab_declare(site->lab, "qos: {vls: 2}\n" MANUAL);
	g_autoptr(plan_t) plan = apply(site->lab, NULL);

	site->given = sls_of(plan, 0);
	return 0;
}

static int tear_down(void **state)
{
	struct site *site = *state;

	lab_free(site->lab);
	path_sls_free(site->given);
	fabric_unref(site->before);
	g_free(site);
	return 0;
}

static void expect_host_routes_kept(const struct site *site)
{
	const struct fabric *devices = site->lab->devices;

	for (unsigned lid = 1; lid <= site->given->top; lid++)
		for (uint32_t n = 0; site->given->from[lid] && n < devices->nodes.count; n++)
			if (fabric_node(devices, n)->type == NODE_SWITCH)
				assert_int_equal(node_forwards(fabric_node(devices, n), lid),
						 node_forwards(fabric_node(site->before, n), lid));
}

static void expect_sls(const struct plan *plan, const struct path_sls *expected)
{
	g_autoptr(path_sls_t) found = sls_of(plan, 0);

	for (unsigned from = 1; from <= expected->top; from++)
		for (unsigned to = 1; to <= expected->top; to++)
			if (path_sls_get(expected, from, to) != NO_SL)
				assert_int_equal(path_sls_get(found, from, to), path_sls_get(expected, from, to));
}

static bool says(const struct plan *plan, const char *part)
{
	vec_each(finding, &plan->findings.list)
		if (strstr(finding->message, part))
			return true;
	return false;
}

static void the_routes_and_the_sls_stay_and_are_remembered(void **state)
{
	struct site *site = *state;
	g_autoptr(plan_t) first = apply(site->lab, site->given);

	expect_host_routes_kept(site);
	expect_sls(first, site->given);
	assert_true(first->before.sound && !first->target->routing->moves_path_sls);
	assert_false(says(first, "Connections") || says(first, "in spite of"));
	g_autoptr(plan_t) second = apply(site->lab, NULL);

	assert_int_equal(second->sets.count, 0);
	expect_sls(second, site->given);
}

static void no_failure_and_no_new_host_changes_an_sl(void **state)
{
	struct site *site = *state;
	struct fabric *devices = site->lab->devices;
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	uint32_t host = topology_port(devices, "node0004 mlx5_0", 1), slot = fabric_port(devices, host)->peer;

	sim_unplug(site->lab->sim, host);
	site->lab->memory->lids.count = 0;
	g_autoptr(plan_t) without_host = apply(site->lab, site->given);

	path_sls_free(site->given);
	site->given = sls_of(without_host, 0);
	sim_plug(site->lab->sim, host, slot);
	for (unsigned round = 0; round < 4; round++) {
		uint32_t port = topology_random_isl(devices, rand), peer = fabric_port(devices, port)->peer;

		sim_unplug(site->lab->sim, port);
		g_autoptr(plan_t) plan = apply(site->lab, NULL);

		expect_sls(plan, site->given);
		assert_false(plan->target->routing->moves_path_sls);
		sim_plug(site->lab->sim, port, peer);
	}
}

static void without_an_answer_sls_are_found_and_the_plan_warns(void **state)
{
	struct site *site = *state;
	g_autoptr(plan_t) plan = apply(site->lab, NULL);

	expect_host_routes_kept(site);
	assert_true(says(plan, "no master's SA has told the SLs") && !says(plan, "in spite of"));
}

static void half_an_answer_is_kept_and_completed(void **state)
{
	struct site *site = *state;

	for (unsigned lid = 1; lid <= site->given->top; lid += 2)
		site->given->from[lid] = NULL;
	g_autoptr(plan_t) plan = apply(site->lab, site->given);

	expect_host_routes_kept(site);
	expect_sls(plan, site->given);
	assert_true(says(plan, "has told the SLs of only"));
}

static void sls_that_close_a_loop_are_not_believed(void **state)
{
	struct site *site = *state;

	for (unsigned lid = 1; lid <= site->given->top; lid++)
		if (site->given->from[lid])
			memset(site->given->from[lid], 1, site->given->top + 1);
	g_autoptr(plan_t) plan = apply(site->lab, site->given);

	expect_host_routes_kept(site);
	assert_true(says(plan, "the SLs that the master gave close a credit loop"));
	assert_true(plan->target->routing->moves_path_sls);
}

static void the_verifier_follows_each_sender_on_its_own_sl(void **state)
{
	struct site *site = *state;
	g_autoptr(plan_t) plan = apply(site->lab, site->given);
	const struct scope scope = plan_scope(plan);
	struct routes routes = *plan->target->routing->routes;
	const struct tables tables = { .lids = plan->target->lids, .routes = &routes };
	g_auto(findings_t) findings = { 0 };
	struct verdict verdict;

	for (unsigned port = 1; port <= 2; port++) {
		g_autoptr(path_sls_t) sls = routes.lanes.sl_by_lids = sls_of(plan, 0);

		/* The hosts on one port of every switch crowd onto a lane that nobody else has. */
		for (unsigned lid = 1; lid <= sls->top; lid++) {
			uint32_t host = tables.lids->owner[lid];

			if (sls->from[lid] &&
			    fabric_port(scope.fabric, fabric_port(scope.fabric, host)->peer)->number == port)
				memset(sls->from[lid], 7, sls->top + 1);
		}
		assert_false(verify_tables(&scope, &tables, TABLES_INSTALLED, &verdict, &findings));
		routes.lanes = plan->target->routing->routes->lanes;
		assert_true(verify_tables(&scope, &tables, TABLES_INTENDED, &verdict, &findings));
	}
}

static void giving_the_lanes_up_is_disruptive(void **state)
{
	struct site *site = *state;

	plan_free(apply(site->lab, site->given));
	lab_declare(site->lab, "routing: {engine: layered}");
	g_autoptr(plan_t) plan = apply(site->lab, NULL);

	assert_true(plan->target->routing->moves_path_sls && !plan->target->routing->routes->lanes.sl_by_lids);
	lab_expect_settled(site->lab);
}

static void routes_are_judged_on_the_lanes_that_a_new_file_gives_up(void **state)
{
	static const char *const files[] = { "qos: {vls: 2}\nrouting: {engine: layered}",
					     "qos: {vls: 2, classes: [{name: storage, sl: 1, vl: 1}]}\n" MANUAL };
	struct site *site = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		lab_declare(site->lab, files[i]);
		g_autoptr(plan_t) plan = assess(site->lab, NULL);

		assert_true(plan->target->routing->moves_path_sls && plan->before.sound);
	}
}

static void classes_in_the_way_of_a_takeover_are_named(void **state)
{
	struct site *site = *state;

	g_clear_pointer(&site->lab->memory->routing, g_bytes_unref);
	lab_declare(site->lab, "qos: {vls: 4, classes: [{name: storage, sl: 1, vl: 1}]}\n" MANUAL);
	g_autoptr(plan_t) in_the_way = assess(site->lab, site->given);

	assert_true(says(in_the_way, "only the SLs below 1 and the VLs below 1"));
	lab_declare(site->lab, "qos: {vls: 4, classes: [{name: storage, sl: 15, vl: 3}]}\n" MANUAL);
	g_autoptr(plan_t) aside = assess(site->lab, site->given);

	assert_false(says(aside, "in spite of"));
}

static void stored_sls_read_back_and_cut_ones_are_refused(void **state)
{
	struct site *site = *state;
	g_autoptr(path_sls_t) compact = path_sls_compact(site->given);
	g_autoptr(GByteArray) blob = g_byte_array_new();

	path_sls_store(compact, blob);
	for (size_t size = 0; size < blob->len; size++)
		assert_null(path_sls_recall(&(struct blob_reader){ blob->data, size, false }));
	g_autoptr(path_sls_t) read = path_sls_recall(&(struct blob_reader){ blob->data, blob->len, false });

	for (unsigned from = 1; from <= compact->top; from++)
		for (unsigned to = 1; to <= compact->top; to++)
			assert_int_equal(path_sls_get(read, from, to), path_sls_get(site->given, from, to));
}

/* A snapshot may come from anywhere, so the checksum proves nothing. Only the last `tail` bytes are forged. */
static void expect_plans_from_forged_records(struct lab *lab, size_t tail)
{
	enum { HEADER = 5 };
	struct memory *memory = lab->memory;
	g_autoptr(GRand) rand = g_rand_new_with_seed(2);
	g_autoptr(GBytes) good = g_bytes_ref(memory->routing);
	size_t size = g_bytes_get_size(good), first = size - MIN(tail, size - HEADER);

	for (unsigned round = 0; round < 100; round++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(good, NULL), size);
		g_autoptr(GError) error = NULL;

		for (unsigned i = 0; i < 4; i++)
			bytes[g_rand_int_range(rand, (int)first, (int)size)] = (uint8_t)g_rand_int_range(rand, -1, 18);
		uint32_t checksum = GUINT32_TO_LE((uint32_t)crc32_z(0, bytes + HEADER, size - HEADER));

		memcpy(bytes + 1, &checksum, sizeof checksum);
		g_bytes_unref(memory->routing);
		memory->routing = g_bytes_new_take(bytes, size);
		plan_free(lab_try_plan(lab, &error));
		assert_no_error(error);
	}
}

static void a_forged_record_still_gives_sound_tables(void **state)
{
	struct site *site = *state;

	plan_free(apply(site->lab, site->given));
	expect_plans_from_forged_records(site->lab, SIZE_MAX);
}

static void forged_overrides_still_give_sound_tables(void **state)
{
	enum { STORED_OVERRIDES = 4 + 9 * 11 };
	struct site *site = *state;

	expect_plans_from_forged_records(site->lab, STORED_OVERRIDES);
}

static void overrides_and_sls_outlast_failures(void **state)
{
	struct site *site = *state;
	struct fabric *devices = site->lab->devices;
	g_autoptr(GRand) rand = g_rand_new_with_seed(3);

	expect_host_routes_kept(site);
	for (unsigned round = 0; round < 20; round++) {
		uint32_t port = topology_random_isl(devices, rand), peer = fabric_port(devices, port)->peer;

		sim_unplug(site->lab->sim, port);
		g_autoptr(plan_t) plan = apply(site->lab, NULL);

		expect_sls(plan, site->given);
		assert_true(says(plan, "takes another lane at 9 turns") && !plan->target->routing->moves_path_sls);
		sim_plug(site->lab->sim, port, peer);
	}
}

static void a_successor_keeps_the_overrides_and_the_repairs_that_rely_on_them(void **state)
{
	struct site *site = *state;
	struct fabric *devices = site->lab->devices;
	g_autoptr(GRand) rand = g_rand_new_with_seed(4);

	for (unsigned round = 0; round < 6; round++) {
		fabric_unref(site->before);
		site->before = fabric_copy(devices);
		g_clear_pointer(&site->lab->memory->routing, g_bytes_unref);
		g_autoptr(plan_t) plan = apply(site->lab, site->given);

		expect_host_routes_kept(site);
		expect_sls(plan, site->given);
		assert_true(round || !plan->sets.count);
		sim_unplug(site->lab->sim, topology_random_isl(devices, rand));
		plan_free(apply(site->lab, NULL));
	}
}

static void overrides_onto_lanes_that_are_not_there_are_forgotten(void **state)
{
	struct arena *arena = arena_new();
	const struct graph no_switches = { .switches = &(struct vertex){ 0 } };
	struct scheme scheme = { .graph = &no_switches, .vl_count = 4 };

	overrides_add(arena, &scheme, (struct override[]){ { .lane = 4 }, { .lane = 3 } }, 2);
	assert_true(scheme.overrides.count == 1 && scheme.overrides.list[0].lane == 3);
	arena_free(arena);
}

#define ON_A_RING(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define WITH_OVERRIDES(test) cmocka_unit_test_setup_teardown(test, set_up_overridden, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_A_RING(the_routes_and_the_sls_stay_and_are_remembered),
		ON_A_RING(no_failure_and_no_new_host_changes_an_sl),
		ON_A_RING(without_an_answer_sls_are_found_and_the_plan_warns),
		ON_A_RING(half_an_answer_is_kept_and_completed),
		ON_A_RING(sls_that_close_a_loop_are_not_believed),
		ON_A_RING(the_verifier_follows_each_sender_on_its_own_sl),
		ON_A_RING(giving_the_lanes_up_is_disruptive),
		ON_A_RING(stored_sls_read_back_and_cut_ones_are_refused),
		ON_A_RING(a_forged_record_still_gives_sound_tables),
		WITH_OVERRIDES(forged_overrides_still_give_sound_tables),
		WITH_OVERRIDES(routes_are_judged_on_the_lanes_that_a_new_file_gives_up),
		WITH_OVERRIDES(classes_in_the_way_of_a_takeover_are_named),
		WITH_OVERRIDES(overrides_and_sls_outlast_failures),
		WITH_OVERRIDES(a_successor_keeps_the_overrides_and_the_repairs_that_rely_on_them),
		cmocka_unit_test(overrides_onto_lanes_that_are_not_there_are_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
