/* One cause is planted on a job's routes, among healthy links and worse faults that are not on them. */
#include <glib/gstdio.h>

#include "controller/observe/archive/archive.h"
#include "controller/observe/explain/recall.h"
#include "schema/base/json.h"
#include "schema/fabric/place.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { SEEDS = 12, DAYS = 7, BUSY_WORDS = 2000000000 };

enum plant { PLANT_NOTHING, PLANT_ERRORS, PLANT_FLAPS, PLANT_NARROW, PLANT_CONGESTION, PLANT_COUNT };

static const char *const kinds[] = { NULL, "link-health", "link-flapping", "link-degraded", "congestion" };

struct trial {
	struct arena *arena;
	struct lab *lab;
	GRand *rand;
	struct scope scope; /* of a copy of the fabric, which a test may change */
	struct fabric *fabric;
	VEC(uint32_t) job;
	GStrv words;
	bool *leaves_by;                        /* by port: some route of the job does, by the test's own walk */
	uint64_t (*counters)[ARCHIVE_COUNTERS]; /* by port */
	char *directory;
	json_t *json;
};

static struct lab *live_lab(struct fabric *devices, const char *yaml)
{
	struct lab *lab = lab_new(devices);

	lab_declare(lab, yaml);
	lab_apply(lab);
	lab_expect_settled(lab);
	return lab;
}

static uint32_t peer_of(const struct trial *trial, uint32_t port)
{
	return fabric_port(trial->fabric, port)->peer;
}

static uint32_t host(const struct trial *trial, unsigned number)
{
	return topology_port(trial->fabric, arena_printf(trial->arena, "node%04u mlx5_0", number), 1);
}

/* Takes the lab's fabric as it is now. */
static void look(struct trial *trial)
{
	g_auto(findings_t) ignored = { 0 };
	struct lab *lab = trial->lab;

	trial->fabric = arena_adopt(trial->arena, fabric_copy(lab->seen), (GDestroyNotify)fabric_unref);
	trial->scope =
		(struct scope){ lab->spec, trial->fabric,
				identity_resolve(trial->arena, lab->spec, trial->fabric, lab->memory, 0, &ignored) };
	trial->leaves_by = arena_array(trial->arena, bool, trial->fabric->ports.count);
	trial->counters = arena_alloc(trial->arena, trial->fabric->ports.count, sizeof *trial->counters);
}

static void open_trial(struct trial *trial, struct lab *lab, unsigned seed)
{
	*trial = (struct trial){ arena_new(), lab, g_rand_new_with_seed(seed),
				 .directory = g_dir_make_tmp("fabctl-explain-XXXXXX", NULL) };
	look(trial);
}

static void close_trial(struct trial *trial)
{
	g_remove(arena_printf(trial->arena, "%s/" ARCHIVE_NAME, trial->directory));
	assert_int_equal(g_rmdir(trial->directory), 0);
	g_free(trial->directory);
	json_decref(trial->json);
	g_strfreev(trial->words);
	vec_free(&trial->job);
	g_rand_free(trial->rand);
	arena_free(trial->arena);
}

typedef struct trial trial_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trial_t, close_trial)

static void walk(const struct trial *trial, uint32_t from, uint32_t to)
{
	for (uint32_t out = from;;) {
		trial->leaves_by[out] = true;
		if (peer_of(trial, out) == to)
			return;
		const struct node *next = port_node(trial->fabric, peer_of(trial, out));

		out = next->first_port + next->lft[port_get(trial->fabric, to, PI_LID)];
	}
}

/* The numbers end with 0. They are asked about by their servers' names, as one Slurm list. */
static void choose_job(struct trial *trial, const unsigned *numbers)
{
	g_autoptr(GString) list = g_string_new("node[");

	for (; *numbers; numbers++) {
		vec_push(&trial->job, host(trial, *numbers));
		g_string_append_printf(list, "%04u%s", *numbers, numbers[1] ? "," : "]");
	}
	trial->words = g_strsplit(list->str, " ", 1);
	vec_each(from, &trial->job)
		vec_each(to, &trial->job)
			if (from != to)
				walk(trial, *from, *to);
}

/* One from each part of the fabric, so that it crosses switches. */
static void choose_random_job(struct trial *trial, unsigned hosts)
{
	unsigned numbers[8] = { 0 }, size = (unsigned)g_rand_int_range(trial->rand, 3, 7);

	for (unsigned i = 0; i < size; i++)
		numbers[i] = 1 + i * (hosts / size) + (unsigned)g_rand_int_range(trial->rand, 0, (int)(hosts / size));
	choose_job(trial, numbers);
}

static bool is_crossed(const struct trial *trial, uint32_t port)
{
	return trial->leaves_by[port] || trial->leaves_by[peer_of(trial, port)];
}

static uint32_t random_port(const struct trial *trial, bool of_job, bool is_isl)
{
	for (;;) {
		uint32_t port = (uint32_t)g_rand_int_range(trial->rand, 0, (int)trial->fabric->ports.count);

		if (peer_of(trial, port) != NONE && (!is_isl || port_is_isl(trial->fabric, port)) &&
		    (of_job ? trial->leaves_by[port] : !is_crossed(trial, port)))
			return port;
	}
}

static void plant(const struct trial *trial, enum plant what, uint32_t port, uint64_t times)
{
	if (what == PLANT_ERRORS)
		trial->counters[port][g_rand_boolean(trial->rand) ? COUNTER_SYMBOL_ERRORS : COUNTER_RECEIVE_ERRORS] =
			150 * times;
	if (what == PLANT_FLAPS)
		trial->counters[port][COUNTER_LINK_DOWNS] = 120 + times;
	if (what == PLANT_CONGESTION)
		trial->counters[port][COUNTER_TRANSMIT_WAIT] = 400000000 * times;
	for (unsigned end = 0; end < 2 && what == PLANT_NARROW; end++)
		field_set(fabric_port(trial->fabric, end ? peer_of(trial, port) : port)->info, PI_WIDTH_ACTIVE,
			  width_code(1));
}

/* Every link is busy, waits a little and has the odd error. Other jobs' links have faults of every kind. */
static void make_noise(const struct trial *trial)
{
	for (uint32_t port = 0; port < trial->fabric->ports.count; port++) {
		trial->counters[port][COUNTER_TRANSMIT_DATA] = BUSY_WORDS;
		trial->counters[port][COUNTER_TRANSMIT_WAIT] = (uint64_t)g_rand_int_range(trial->rand, 0, 12000000);
		trial->counters[port][COUNTER_SYMBOL_ERRORS] = (uint64_t)g_rand_int_range(trial->rand, 0, 20);
		trial->counters[port][COUNTER_LINK_DOWNS] = (uint64_t)g_rand_int_range(trial->rand, 0, 2);
	}
	for (enum plant what = PLANT_ERRORS; what < PLANT_COUNT; what++)
		plant(trial, what, random_port(trial, false, false), 9);
}

static struct health *read_counters(const struct trial *trial, enum health_basis basis)
{
	g_auto(counter_history_t) history = { 0 };

	for (uint32_t port = 0; port < trial->fabric->ports.count; port++)
		for (unsigned counter = 0; counter < ARCHIVE_DEVICE_COUNTERS; counter++)
			sim_set_counter(trial->lab->sim,
					fabric_find_place(trial->lab->devices, port_place(trial->fabric, port)),
					counter, trial->counters[port][counter]);
	g_autofree struct reading *readings = counters_read(trial->fabric, trial->lab->transport,
							    &(struct reader_options){ .timeout_ms = 100 }, NULL);

	counter_history_add(&history, trial->fabric, readings, 0, 0);
	return health_judge(&(struct health_inputs){ &trial->scope, readings, &history, .basis = basis });
}

/* A week in which the counters rose on one day, 0 being the last. On the others there was just traffic. */
static void store_week(const struct trial *trial, int day)
{
	g_autoptr(archive_t) archive = archive_open_writer(trial->directory, NULL);
	size_t count = trial->fabric->ports.count;
	g_autofree struct port_rises *rises = g_new0(struct port_rises, count);
	int64_t now = g_get_real_time();

	for (int age = DAYS; age >= 0; age--) {
		for (uint32_t port = 0; port < count; port++) {
			rises[port] = (struct port_rises){ port_place(trial->fabric, port),
							   .counters[COUNTER_TRANSMIT_DATA] = 5ULL * BUSY_WORDS };
			if (age == day)
				memcpy(rises[port].counters, trial->counters[port], sizeof rises->counters);
		}
		assert_true(
			archive_add_rises(archive, now - age * G_TIME_SPAN_DAY, G_TIME_SPAN_DAY, rises, count, NULL));
	}
}

/* Returns the findings. With `days`, it goes by that much of the history. */
static const json_t *ask(struct trial *trial, int days)
{
	g_autoptr(health_t) health = read_counters(trial, days ? JUDGE_LAST_HOUR : JUDGE_TOTALS);
	g_autoptr(GError) error = NULL;
	struct host_list hosts;

	host_list_select(trial->arena, &trial->scope, NULL, trial->lab->memory->roster,
			 (const char *const *)trial->words, &hosts, &error);
	assert_no_error(error);
	const struct explain_inputs inputs = {
		&trial->scope, &hosts,
		crossings_find(trial->arena, trial->fabric, hosts.ports.items, hosts.ports.count), .health = health
	};
	const struct explanation *explanation =
		days ? explain_with_history(trial->arena, &inputs, trial->directory,
					    (g_get_real_time() - days * G_TIME_SPAN_DAY) / 1000)
		     : explain(trial->arena, &inputs);

	assert_false(explanation->incomplete);
	json_decref(trial->json);
	trial->json = explanation_to_json(explanation, true);
	return json_object_get(trial->json, "findings");
}

static uint32_t port_of(const struct trial *trial, const json_t *end)
{
	return fabric_find_place(trial->fabric, event_port_place(end));
}

static void expect_count(const json_t *findings, size_t count)
{
	if (json_array_size(findings) != count)
		fail_msg("expected %zu findings: %s", count, json_dumps(findings, JSON_INDENT(1)));
}

static const json_t *expect_only(const struct trial *trial, const json_t *findings, const char *kind, uint32_t port)
{
	const json_t *first = json_array_get(findings, 0);

	expect_count(findings, 1);
	assert_string_equal(json_text_of(first, "kind"), kind);
	assert_true(port_of(trial, first) == port || port_of(trial, first) == peer_of(trial, port));
	assert_true(*json_text_of(first, "evidence") && *json_text_of(first, "remedy"));
	return first;
}

static void expect_links(const struct trial *trial)
{
	const json_t *links = json_object_get(trial->json, "links");
	size_t used = 0;

	for (size_t i = 0; i < 2 * json_array_size(links); i++) {
		const json_t *end = json_array_get(json_object_get(json_array_get(links, i / 2), "ends"), i % 2);

		assert_true(is_crossed(trial, port_of(trial, end)));
		assert_int_equal(json_count_of(end, "routes") > 0, trial->leaves_by[port_of(trial, end)]);
		used += json_count_of(end, "routes") > 0;
	}
	for (uint32_t port = 0; port < trial->fabric->ports.count; port++)
		used -= trial->leaves_by[port];
	assert_int_equal(used, 0);
}

static void try_plant(struct lab *lab, unsigned hosts, unsigned seed, enum plant what)
{
	g_auto(trial_t) trial;
	bool by_history = seed % 2;

	open_trial(&trial, lab, seed * PLANT_COUNT + what);
	choose_random_job(&trial, hosts);
	make_noise(&trial);
	uint32_t port = random_port(&trial, true, false);

	plant(&trial, what, port, 1);
	if (by_history)
		store_week(&trial, what == PLANT_CONGESTION ? 0 : g_rand_int_range(trial.rand, 0, DAYS));
	const json_t *findings = ask(&trial, by_history ? DAYS : 0);

	if (what)
		expect_only(&trial, findings, kinds[what], port);
	else
		expect_count(findings, 0);
	expect_links(&trial);
}

static void the_planted_cause_is_the_only_one(void **state G_GNUC_UNUSED)
{
	struct fabric *fabrics[] = { topology_two_level(8, 6, 6), topology_three_level(3, 4),
				     topology_torus(4, 4, 1, 3) };

	for (size_t i = 0; i < G_N_ELEMENTS(fabrics); i++) {
		g_autoptr(lab_t) lab = live_lab(fabrics[i], "");

		for (unsigned seed = 0; seed < SEEDS; seed++)
			for (enum plant what = 0; what < PLANT_COUNT; what++)
				try_plant(lab, 48, seed + (unsigned)i * SEEDS, what);
	}
}

static void a_fault_outranks_the_waiting_that_it_causes(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(8, 6, 6), "");

	for (enum plant what = PLANT_ERRORS; what < PLANT_CONGESTION; what++) {
		g_auto(trial_t) trial;

		open_trial(&trial, lab, what);
		choose_random_job(&trial, 48);
		plant(&trial, what, random_port(&trial, true, true), 1);
		vec_each(port, &trial.job)
			plant(&trial, PLANT_CONGESTION, *port, 9);
		assert_string_equal(json_text_of(json_array_get(ask(&trial, 0), 0), "kind"), kinds[what]);
	}
}

static void what_is_older_than_the_time_asked_about_stays_out(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(4, 2, 2), "");
	g_auto(trial_t) trial;

	open_trial(&trial, lab, 1);
	choose_job(&trial, (unsigned[]){ 1, 8, 0 });
	plant(&trial, PLANT_ERRORS, trial.job.items[0], 1);
	plant(&trial, PLANT_CONGESTION, trial.job.items[1], 9);
	store_week(&trial, 4);
	expect_count(ask(&trial, 3), 0);
	expect_count(ask(&trial, 6), 2);
	/* As on a manager that has stood by for the last day. */
	g_autoptr(archive_t) archive = archive_open_writer(trial.directory, NULL);

	assert_true(archive_add_rises(archive, g_get_real_time() + G_TIME_SPAN_DAY, 0, NULL, 0, NULL));
	expect_count(ask(&trial, 3), 2);
}

static void congestion_names_who_shares_the_link(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab =
		live_lab(topology_two_level(3, 1, 4), "partitions:\n"
						      "- {name: ours, pkey: 1, full: ['node[0001,0005] mlx5_0']}\n"
						      "- {name: across, pkey: 2, full: ['node[0002,0009] mlx5_0']}\n"
						      "- {name: elsewhere, pkey: 3, full: ['node[0006,0010] mlx5_0']}\n"
						      "- {name: within, pkey: 4, full: ['node[0003,0004] mlx5_0']}\n"
						      "- {name: mute, pkey: 5, limited: ['node[0003,0011] mlx5_0']}\n");
	g_auto(trial_t) trial;

	open_trial(&trial, lab, 1);
	trial.words = g_strsplit("partition:ours", " ", 1);
	uint32_t uplink = topology_port(trial.fabric, "leaf01", 5);

	plant(&trial, PLANT_CONGESTION, uplink, 1);
	const json_t *shared =
		json_object_get(expect_only(&trial, ask(&trial, 0), "congestion", uplink), "shared_with");

	assert_int_equal(json_array_size(shared), 1);
	assert_string_equal(json_string_value(json_array_get(shared, 0)), "partition across");
}

/* Sends what leaves the first leaf for these hosts by its first uplink. */
static uint32_t steer(const struct trial *trial, unsigned first, unsigned last)
{
	uint32_t uplink = topology_port(trial->fabric, "leaf01", 5);
	struct node *leaf = port_node(trial->fabric, uplink);

	node_reserve_lft(leaf, leaf->lft_size);
	for (unsigned number = first; number <= last; number++)
		leaf->lft[port_get(trial->fabric, host(trial, number), PI_LID)] = 5;
	return uplink;
}

static void flows_that_share_a_link_are_a_cause_once_they_wait(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(3, 4, 4), "");
	g_auto(trial_t) trial;

	open_trial(&trial, lab, 1);
	uint32_t uplink = steer(&trial, 5, 12);

	choose_job(&trial, (unsigned[]){ 1, 5, 2, 9, 0 });
	expect_count(ask(&trial, 0), 0);
	assert_contains(json_text_of(json_array_get(json_object_get(trial.json, "context"), 0), "evidence"),
			"at most 2");
	plant(&trial, PLANT_CONGESTION, host(&trial, 1), 1);
	plant(&trial, PLANT_CONGESTION, host(&trial, 2), 1);
	assert_contains(json_text_of(expect_only(&trial, ask(&trial, 0), "colliding-flows", uplink), "evidence"),
			"2 flows of a ring through these hosts share the link, and get 50% of their rate");
}

static void flows_that_all_take_one_of_many_links_are_a_cause(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(5, 4, 4), "");
	g_auto(trial_t) trial;

	open_trial(&trial, lab, 1);
	uint32_t uplink = steer(&trial, 5, 20);

	choose_job(&trial, (unsigned[]){ 1, 5, 2, 9, 3, 13, 4, 17, 0 });
	expect_only(&trial, ask(&trial, 0), "colliding-flows", uplink);
}

static void congestion_that_has_just_begun_is_a_cause(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(3, 2, 2), "");
	g_auto(trial_t) trial;

	open_trial(&trial, lab, 1);
	choose_job(&trial, (unsigned[]){ 1, 4, 0 });
	g_autoptr(archive_t) archive = archive_open_writer(trial.directory, NULL);
	uint32_t port = random_port(&trial, true, true);
	int64_t now = g_get_real_time(), step = 6 * G_TIME_SPAN_MINUTE;

	for (int age = 240; age >= 0; age--) {
		const struct port_rises rises = { port_place(trial.fabric, port),
						  { [COUNTER_TRANSMIT_WAIT] = age ? 0 : 50000000,
						    [COUNTER_TRANSMIT_DATA] = age ? 50ULL * BUSY_WORDS : 0 } };

		assert_true(archive_add_rises(archive, now - age * step, step, &rises, 1, NULL));
	}
	expect_only(&trial, ask(&trial, 1), "congestion", port);
}

/* Pulls or puts back a cable, routes anew, and stores what that replaced. */
static void move_cable(struct trial *trial, const struct port_place ends[2], bool is_in)
{
	g_autoptr(archive_t) archive = archive_open_writer(trial->directory, NULL);
	const struct fabric *before = trial->fabric;
	struct lab *lab = trial->lab;
	struct reroute reroute;

	if (is_in)
		sim_plug(lab->sim, fabric_find_place(lab->devices, ends[0]), fabric_find_place(lab->devices, ends[1]));
	else
		sim_unplug(lab->sim, fabric_find_place(lab->devices, ends[0]));
	sim_skip(lab->sim, 2 * SIM_TRAINING_MS);
	lab_apply(lab);
	lab_expect_settled(lab);
	look(trial);
	reroute_between(before, &trial->scope, &(struct idmap){ 0 }, &reroute);
	g_autoptr(GBytes) record = reroute_encode(&reroute);

	assert_true(archive_add_old_routes(archive, g_get_real_time(), record, false, NULL));
	reroute_clear(&reroute);
}

static void a_lost_link_is_a_cause_only_if_the_job_crossed_it(void **state G_GNUC_UNUSED)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(lab_t) lab =
			live_lab(seed % 2 ? topology_two_level(8, 6, 6) : topology_three_level(3, 4), "");
		g_auto(trial_t) trial;

		open_trial(&trial, lab, seed);
		choose_random_job(&trial, 48);
		bool is_crossed = seed % 4 < 2;
		uint32_t port = random_port(&trial, is_crossed, true);
		const struct port_place ends[2] = { port_place(trial.fabric, port),
						    port_place(trial.fabric, peer_of(&trial, port)) };

		move_cable(&trial, ends, false);
		if (seed % 3 == 0)
			move_cable(&trial, ends, true);
		const json_t *findings = ask(&trial, 1), *first = json_array_get(findings, 0);

		expect_count(findings, is_crossed);
		if (!is_crossed)
			continue;
		assert_string_equal(json_text_of(first, "kind"), "reroute");
		assert_true(port_place_equal(event_port_place(first), ends[0]) ||
			    port_place_equal(event_port_place(first), ends[1]));
		assert_contains(json_text_of(first, "remedy"), seed % 3 ? "still down" : "back in service");
	}
}

static void a_route_that_does_not_arrive_comes_first(void **state G_GNUC_UNUSED)
{
	g_autoptr(lab_t) lab = live_lab(topology_two_level(3, 2, 2), "");

	/* No route, the switch itself, the wrong host, and a loop. */
	static const uint8_t entries[] = { LFT_NO_ROUTE, 0, 1, 3 };

	for (const uint8_t *entry = entries; entry < entries + sizeof entries; entry++) {
		g_auto(trial_t) trial;

		open_trial(&trial, lab, 1);
		choose_job(&trial, (unsigned[]){ 1, 4, 0 });
		struct node *leaf = port_node(trial.fabric, peer_of(&trial, trial.job.items[1]));

		node_reserve_lft(leaf, leaf->lft_size);
		leaf->lft[port_get(trial.fabric, trial.job.items[1], PI_LID)] = *entry;
		plant(&trial, PLANT_ERRORS, trial.job.items[0], 9);
		assert_string_equal(json_text_of(json_array_get(ask(&trial, 0), 0), "kind"), "route-unreachable");
	}
}

static void a_stored_reroute_that_is_cut_short_is_refused(void **state G_GNUC_UNUSED)
{
	struct reroute whole = { .moved_count = 1 }, read;

	vec_push(&whole.lost, (struct lost_link){ .ends = { { 1, 2 }, { 3, 4 } }, .names = { "leaf\033", "spine" } });
	vec_push(&whole.moved, (struct moved_entry){ 1, 7, 2 });
	g_autoptr(GBytes) record = reroute_encode(&whole);

	for (size_t size = 0; size <= g_bytes_get_size(record); size++) {
		g_autoptr(GBytes) part = g_bytes_new_from_bytes(record, 0, size);
		bool is_whole = size == g_bytes_get_size(record);

		assert_int_equal(reroute_decode(part, &read), is_whole);
		if (is_whole)
			assert_string_equal(read.lost.items[0].names[0], "leaf?");
		reroute_clear(&read);
	}
	reroute_clear(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_planted_cause_is_the_only_one),
		cmocka_unit_test(a_fault_outranks_the_waiting_that_it_causes),
		cmocka_unit_test(what_is_older_than_the_time_asked_about_stays_out),
		cmocka_unit_test(congestion_names_who_shares_the_link),
		cmocka_unit_test(flows_that_share_a_link_are_a_cause_once_they_wait),
		cmocka_unit_test(flows_that_all_take_one_of_many_links_are_a_cause),
		cmocka_unit_test(congestion_that_has_just_begun_is_a_cause),
		cmocka_unit_test(a_lost_link_is_a_cause_only_if_the_job_crossed_it),
		cmocka_unit_test(a_route_that_does_not_arrive_comes_first),
		cmocka_unit_test(a_stored_reroute_that_is_cut_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
