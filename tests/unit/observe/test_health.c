/* Reading and judging port counters on the simulator. */
#include "controller/observe/health/health.h"
#include "tests/support/lab.h"
#include "tests/support/test.h"
#include "tests/support/topologies.h"

enum { MINUTE_MS = 60000 };

struct bench {
	struct lab *lab;
	struct counter_history history;
	struct health *health;
	uint64_t now;
	uint32_t clear_saturated;
};

static void open_bench(struct bench *bench, struct fabric *devices, const char *yaml)
{
	bench->lab = lab_new(devices);
	lab_declare(bench->lab, yaml);
	lab_apply(bench->lab);
	lab_expect_settled(bench->lab);
	/* Changing a link's MTU took it down once. */
	for (uint32_t port = 0; port < devices->ports.count; port++)
		sim_set_counter(bench->lab->sim, port, COUNTER_LINK_DOWNS, 0);
}

static void close_bench(struct bench *bench)
{
	health_unref(bench->health);
	counter_history_clear(&bench->history);
	lab_free(bench->lab);
}

typedef struct bench bench_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bench_t, close_bench)

static void set(const struct bench *bench, const char *node, unsigned port, unsigned counter, uint64_t value)
{
	sim_set_counter(bench->lab->sim, topology_port(bench->lab->devices, node, port), counter, value);
}

/* Reads the counters a minute later, and returns the worst link's evidence. */
static const char *judge(struct bench *bench, enum health_basis basis)
{
	struct lab *lab = bench->lab;
	g_autoptr(arena_t) arena = arena_new();
	g_auto(findings_t) ignored = { 0 };
	const struct scope scope = { lab->spec, lab->seen,
				     identity_resolve(arena, lab->spec, lab->seen, lab->memory, 0, &ignored) };
	const struct reader_options options = { .timeout_ms = 100,
						.retries = 8,
						.clear_saturated = bench->clear_saturated };
	g_autofree struct reading *readings = counters_read(lab->seen, lab->transport, &options, NULL);

	assert_non_null(readings);
	counter_history_add(&bench->history, lab->seen, readings, bench->now += MINUTE_MS, health_watched(lab->spec));
	health_unref(bench->health);
	bench->health = health_judge(
		&(struct health_inputs){ &scope, readings, &bench->history, basis, .sample_ms = MINUTE_MS });
	return bench->health->links.count ? bench->health->links.items[0].evidence : "";
}

static void links_are_ranked_despite_losses(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(4, 2, 12),
		   "partitions: [{name: a, pkey: 1, index0: true, full: [hosts]}]");
	set(&bench, "leaf01", 2, COUNTER_SYMBOL_ERRORS, 100);
	set(&bench, "spine02", 3, COUNTER_SYMBOL_ERRORS, 101);
	set(&bench, "node0020 mlx5_0", 1, COUNTER_LINK_RECOVERIES, 200);
	set(&bench, "leaf03", 1, COUNTER_TRANSMIT_DISCARDS, 9000);
	set(&bench, "leaf04", 1, COUNTER_TRANSMIT_WAIT, 9000);
	sim_set_faults(bench.lab->sim, &(struct sim_faults){ .seed = 1, .loss = 0.1, .max_delay_ms = 20 });
	assert_string_equal(judge(&bench, JUDGE_TOTALS), "link_recoveries 200, limit 20");
	assert_int_equal(bench.health->ports_read, 2 * (48 + 8));
	assert_int_equal(bench.health->passed_links, 2);
	assert_int_equal(bench.health->links.count, 4);
	const char *const order[] = { "node0020 mlx5_0", "spine02:3", "leaf01:2", "leaf03:1" };

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		assert_string_equal(bench.health->links.items[i].ends[0].name, order[i]);
}

static void the_last_hour_is_counted_across_resets(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 1), "health: {thresholds: [{counter: link_downs, per_hour: 3}]}");
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 250);
	judge(&bench, JUDGE_LAST_HOUR);
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 252);
	assert_string_equal(judge(&bench, JUDGE_SAMPLE), "link_downs 120 an hour, limit 3");
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 2 in the last hour, limit 3");
	assert_int_equal(bench.health->passed_links, 0);
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 2);
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 4 in the last hour, limit 3");
	assert_int_equal(bench.health->passed_links, 1);
	bench.now += HOUR_MS;
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 2");
	assert_int_equal(bench.health->passed_links, 0);
}

static void a_saturated_counter_passes_until_it_is_cleared(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 1), "health: {thresholds: [{counter: link_downs, total: 300}]}");
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 1000);
	set(&bench, "leaf01", 2, COUNTER_SYMBOL_ERRORS, 5);
	assert_string_equal(judge(&bench, JUDGE_TOTALS), "link_downs 255 (saturated), limit 300");
	assert_int_equal(bench.health->passed_links, 1);
	bench.clear_saturated = 1 << COUNTER_LINK_DOWNS;
	judge(&bench, JUDGE_LAST_HOUR);
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 255, limit 300");
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 50);
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 305, limit 300");
	assert_int_equal(counter_history_tally(counter_history_find(&bench.history, bench.lab->seen,
								    topology_port(bench.lab->seen, "leaf01", 2)),
					       COUNTER_SYMBOL_ERRORS)
				 .last,
			 5);
}

static void the_daemon_sees_congestion_that_the_totals_would_hide(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 1), "");
	set(&bench, "leaf01", 2, COUNTER_TRANSMIT_DATA, UINT64_C(1) << 50);
	judge(&bench, JUDGE_LAST_HOUR);
	set(&bench, "leaf01", 2, COUNTER_TRANSMIT_WAIT, 400000000);
	judge(&bench, JUDGE_LAST_HOUR);
	assert_int_equal(bench.health->congested.count, 1);
	judge(&bench, JUDGE_LAST_HOUR);
	assert_int_equal(bench.health->congested.count, 0);
}

static void a_saturated_counter_has_no_rate(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 1), "");
	set(&bench, "leaf01", 2, COUNTER_LINK_DOWNS, 1000);
	judge(&bench, JUDGE_SAMPLE);
	assert_string_equal(judge(&bench, JUDGE_SAMPLE), "link_downs 0 an hour (saturated), limit 10");
	assert_int_equal(bench.health->rates_unknown, 1);
}

static void the_rises_of_a_silent_port_grow_old(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 1), "health: {thresholds: [{counter: link_downs, per_hour: 3}]}");
	judge(&bench, JUDGE_LAST_HOUR);
	set(&bench, "node0002 mlx5_0", 1, COUNTER_LINK_DOWNS, 4);
	assert_string_equal(judge(&bench, JUDGE_LAST_HOUR), "link_downs 4 in the last hour, limit 3");
	sim_power(bench.lab->sim, topology_node(bench.lab->devices, "node0002 mlx5_0"), false);
	bench.now += HOUR_MS;
	judge(&bench, JUDGE_LAST_HOUR);
	assert_int_equal(bench.health->passed_links, 0);
}

static void wide_counters_are_used_and_may_wrap(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };
	struct fabric *devices = topology_two_level(2, 1, 1);
	uint8_t *info = fabric_port(devices, topology_port(devices, "leaf01", 0))->info;

	field_set(info, PI_CAPABILITIES, field_get(info, PI_CAPABILITIES) | CAP_CAPABILITIES2);
	field_set(info, PI_CAPABILITIES2, CAP2_HDR);
	open_bench(&bench, devices, "");
	set(&bench, "leaf01", 2, COUNTER_SYMBOL_ERRORS, 5000000000);
	set(&bench, "leaf02", 2, COUNTER_TRANSMIT_DATA, UINT64_MAX - 9);
	assert_string_equal(judge(&bench, JUDGE_TOTALS), "symbol_errors 5,000,000,000, limit 100");
	set(&bench, "leaf02", 2, COUNTER_TRANSMIT_DATA, 5);
	judge(&bench, JUDGE_TOTALS);
	assert_int_equal(bench.health->sums[COUNTER_TRANSMIT_DATA], 15);
}

static void a_port_that_gives_nothing_is_named(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };

	open_bench(&bench, topology_two_level(2, 1, 2), "");
	sim_power(bench.lab->sim, topology_node(bench.lab->devices, "node0003 mlx5_0"), false);
	judge(&bench, JUDGE_TOTALS);
	assert_int_equal(bench.health->ports_silent, 1);
	assert_string_equal(bench.health->silent.items[0], "node0003 mlx5_0");
}

static bool after_two_packets(void *context)
{
	return ++*(unsigned *)context > 2;
}

static void a_reading_that_is_stopped_leaves_nothing_in_flight(void **state G_GNUC_UNUSED)
{
	g_auto(bench_t) bench = { 0 };
	g_autoptr(GError) error = NULL;
	struct mad_packet packet;

	open_bench(&bench, topology_two_level(2, 1, 1), "");
	struct transport *transport = bench.lab->transport;

	assert_null(counters_read(
		bench.lab->seen, transport,
		&(struct reader_options){ .timeout_ms = 100, .stop = after_two_packets, .context = &(unsigned){ 0 } },
		&error));
	assert_contains(error->message, "stopped");
	assert_int_equal(transport->ops->receive(transport, &packet, 1000, NULL), TRANSPORT_IDLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(links_are_ranked_despite_losses),
		cmocka_unit_test(the_last_hour_is_counted_across_resets),
		cmocka_unit_test(a_saturated_counter_passes_until_it_is_cleared),
		cmocka_unit_test(the_daemon_sees_congestion_that_the_totals_would_hide),
		cmocka_unit_test(a_saturated_counter_has_no_rate),
		cmocka_unit_test(the_rises_of_a_silent_port_grow_old),
		cmocka_unit_test(wide_counters_are_used_and_may_wrap),
		cmocka_unit_test(a_port_that_gives_nothing_is_named),
		cmocka_unit_test(a_reading_that_is_stopped_leaves_nothing_in_flight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
