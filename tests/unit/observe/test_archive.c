/* The stored history of events and counters. */
#include <glob.h>
#include <sqlite3.h>

#include "controller/observe/archive/archive.h"
#include "schema/base/date.h"
#include "schema/base/file.h"
#include "schema/base/json.h"
#include "tests/support/test.h"

#define START (20000 * G_TIME_SPAN_DAY)
#define MINUTE G_TIME_SPAN_MINUTE
#define HOUR G_TIME_SPAN_HOUR
#define DAY G_TIME_SPAN_DAY
#define GUID UINT64_C(0xb8cef60300a10000)

static int make_directory(void **state)
{
	*state = g_dir_make_tmp("archive-XXXXXX", NULL);
	return 0;
}

static int remove_directory(void **state)
{
	file_remove_tree(*state);
	g_free(*state);
	return 0;
}

static void add_errors(struct archive *archive, int64_t time, int64_t observed, uint8_t port, uint64_t errors)
{
	const struct port_rises rises = { { GUID, port }, { [COUNTER_SYMBOL_ERRORS] = errors } };

	assert_true(archive_add_rises(archive, time, observed, &rises, 1, NULL));
}

static uint64_t errors_since(struct archive *archive, int64_t since, uint8_t port, struct archive_period *period)
{
	struct port_rises rises = { .place = { GUID, port } };

	assert_true(archive_rises(archive, since, &rises, 1, period, NULL));
	return rises.counters[COUNTER_SYMBOL_ERRORS];
}

static void a_directory_without_history_reads_as_empty(void **state)
{
	g_autoptr(archive_t) archive = archive_open(*state, NULL);
	json_auto_t *events = archive_events(archive, &(struct event_filter){ 0 }, NULL);
	struct archive_period period;
	port_series_t series = { 0 };

	assert_true(json_is_array(events) && !json_array_size(events));
	assert_int_equal(errors_since(archive, 0, 1, &period), 0);
	assert_int_equal(period.to, 0);
	assert_true(archive_series(archive, (struct port_place){ GUID, 1 }, 0, &series, NULL));
	assert_int_equal(series.count, 0);
}

static void rises_are_the_sums_of_what_was_added_across_restarts(void **state)
{
	enum { PORTS = 1200, SAMPLES = 6, FIRST_ASKED = 2 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree struct port_rises *added = g_new0(struct port_rises, PORTS),
				     *sums = g_new0(struct port_rises, PORTS);
	struct archive_period period;

	for (int sample = 0; sample < SAMPLES; sample++) {
		g_autoptr(archive_t) writer = archive_open_writer(*state, NULL);
		size_t count = (size_t)PORTS * (sample + 1) / SAMPLES;

		for (size_t p = 0; p < count; p++) {
			added[p].place = sums[p].place = (struct port_place){ GUID + p / 40, p % 40 + 1 };
			for (unsigned c = 0; c < ARCHIVE_COUNTERS; c++) {
				added[p].counters[c] = g_rand_boolean(random)
							       ? 0
							       : (uint64_t)g_rand_int(random)
									 << g_rand_int_range(random, 0, 33);
				sums[p].counters[c] += sample >= FIRST_ASKED ? added[p].counters[c] : 0;
			}
		}
		assert_true(archive_add_rises(writer, START + (sample + 1) * HOUR, HOUR, added, count, NULL));
	}
	g_autoptr(archive_t) reader = archive_open(*state, NULL);

	assert_true(archive_rises(reader, START + FIRST_ASKED * HOUR + MINUTE, added, PORTS, &period, NULL));
	for (size_t p = 0; p < PORTS; p++)
		assert_memory_equal(added[p].counters, sums[p].counters, sizeof sums[p].counters);
	assert_int_equal(period.from, START + FIRST_ASKED * HOUR);
	assert_int_equal(period.to, START + SAMPLES * HOUR);
	assert_int_equal(period.observed, (SAMPLES - FIRST_ASKED) * HOUR);
}

static void a_series_leaves_out_what_nobody_observed(void **state)
{
	g_autoptr(archive_t) writer = archive_open_writer(*state, NULL), reader = archive_open(*state, NULL);
	port_series_t series = { 0 };
	struct archive_period period;

	add_errors(writer, START + HOUR, HOUR, 1, 5);
	add_errors(writer, START + DAY, 0, 1, 0);
	add_errors(writer, START + DAY + HOUR, HOUR, 1, 7);
	assert_true(archive_series(reader, (struct port_place){ GUID, 1 }, 0, &series, NULL));
	assert_int_equal(series.count, 2);
	assert_int_equal(series.items[0].period.from, START);
	assert_int_equal(series.items[0].counters[COUNTER_SYMBOL_ERRORS], 5);
	assert_int_equal(series.items[1].period.from, START + DAY);
	assert_int_equal(series.items[1].counters[COUNTER_SYMBOL_ERRORS], 7);
	assert_int_equal(errors_since(reader, 0, 1, &period), 12);
	assert_int_equal(period.observed, 2 * HOUR);
	assert_int_equal(errors_since(reader, 0, 2, &period), 0);
	vec_free(&series);
}

static void thinning_bounds_the_samples_and_changes_no_sum(void **state)
{
	g_autoptr(archive_t) archive = archive_open_writer(*state, NULL);
	const int64_t end = START + 33 * DAY;
	port_series_t series = { 0 };
	struct archive_period period;

	for (int64_t now = START, step; now < end;) {
		step = now < end - 4 * HOUR ? HOUR : MINUTE;
		now += step;
		add_errors(archive, now, step, 1, step / MINUTE);
		assert_true(archive_thin(archive, now, 30 * DAY, NULL));
	}
	assert_true(archive_series(archive, (struct port_place){ GUID, 1 }, 0, &series, NULL));
	assert_in_range(series.count, 280, 292);
	assert_int_equal(series.items[0].period.from, end - 30 * DAY);
	vec_each(point, &series)
		assert_int_equal(point->counters[COUNTER_SYMBOL_ERRORS],
				 (point->period.to - point->period.from) / MINUTE);
	assert_int_equal(errors_since(archive, end - 7 * MINUTE, 1, &period), 7);
	assert_int_equal(errors_since(archive, end - 101 * HOUR, 1, &period), 101 * 60);
	vec_free(&series);
}

static void a_clock_that_is_set_back_loses_no_rise(void **state)
{
	g_autoptr(archive_t) archive = archive_open_writer(*state, NULL);
	struct archive_period period;

	add_errors(archive, START + MINUTE, MINUTE, 1, 1);
	add_errors(archive, START + DAY, MINUTE, 1, 10);
	add_errors(archive, START + 3 * MINUTE, MINUTE, 1, 100);
	assert_int_equal(errors_since(archive, 0, 1, &period), 111);
	assert_int_equal(period.to, START + 3 * MINUTE);
}

/* Without a `node` it names no port. */
static void add_event(struct archive *archive, int64_t time, const char *kind, const char *message, const char *node,
		      struct port_place place)
{
	g_autofree char *text = date_format_time(time);
	json_auto_t *events = json_pack("[{s:s, s:s, s:s}]", "time", text, "event", kind, "message", message);

	if (node)
		event_add_port(json_array_get(events, 0), place, node);
	assert_int_equal(event_time(json_array_get(events, 0)), time);
	assert_true(archive_add_events(archive, events, NULL));
}

static void expect_events(struct archive *archive, struct event_filter filter, const char *messages)
{
	json_auto_t *events = archive_events(archive, &filter, NULL);
	g_autoptr(GString) found = g_string_new(NULL);

	assert_non_null(events);
	for (size_t i = 0; i < json_array_size(events); i++)
		g_string_append(found, json_text_of(json_array_get(events, i), "message"));
	assert_string_equal(found->str, messages);
}

static void events_are_found_by_time_kind_node_and_port(void **state)
{
	g_autoptr(archive_t) writer = archive_open_writer(*state, NULL), reader = archive_open(*state, NULL);
	const struct port_place places[] = { { GUID, 1 }, { GUID, 2 }, { GUID, 0 }, { GUID + 1, 1 } };

	add_event(writer, START + 1000, "link-down", "a", "leaf1", places[0]);
	add_event(writer, START + 29000, "link-up", "b", "leaf1", places[1]);
	add_event(writer, START + HOUR, "trap", "c", "leaf1", places[2]);
	add_event(writer, START + 2 * HOUR, "link-down", "d", "gpu1", places[3]);
	add_event(writer, START + DAY, "applied", "e", NULL, places[0]);
	expect_events(reader, (struct event_filter){ 0 }, "abcde");
	expect_events(reader, (struct event_filter){ .since = START + HOUR }, "cde");
	expect_events(reader, (struct event_filter){ .limit = 2 }, "de");
	expect_events(reader, (struct event_filter){ .kinds = (const char *[]){ "link-down", "trap", NULL } }, "acd");
	expect_events(reader, (struct event_filter){ .places = places, .place_count = 1 }, "ac");
	expect_events(reader, (struct event_filter){ .places = places, .place_count = 2 }, "abc");
	expect_events(reader, (struct event_filter){ .places = places + 2, .place_count = 1 }, "abc");
	expect_events(reader, (struct event_filter){ .places = places + 3, .place_count = 1, .or_portless = true },
		      "de");
	assert_true(archive_thin(writer, START + DAY, DAY - HOUR, NULL));
	expect_events(reader, (struct event_filter){ 0 }, "cde");
}

static bool count_record(void *counts, int64_t time G_GNUC_UNUSED, GBytes *record G_GNUC_UNUSED, bool is_routine)
{
	((unsigned *)counts)[is_routine]++;
	return true;
}

static void what_is_routine_displaces_nothing_else(void **state)
{
	g_autoptr(archive_t) archive = archive_open_writer(*state, NULL);
	g_autoptr(GBytes) record = g_bytes_new_take(g_malloc0(5 << 20), 5 << 20);
	g_autofree char *time = date_format_time(START), *filler = g_strnfill(4000000, 'x');
	json_auto_t *routine = json_pack("[{ss ss ss ss sb}]", "time", time, "event", "change", "message", "r", "cause",
					 filler, "routine", true);
	unsigned records[2] = { 0 };

	add_event(archive, START, "link-down", "a", "leaf1", (struct port_place){ GUID, 1 });
	for (unsigned i = 0; i < 12; i++)
		assert_true(archive_add_events(archive, routine, NULL));
	add_event(archive, START, "link-up", "b", "leaf1", (struct port_place){ GUID, 1 });
	expect_events(archive, (struct event_filter){ 0 }, "arrrrrrrrrrb");
	expect_events(archive, (struct event_filter){ .routine_limit = 1 }, "arb");
	for (unsigned i = 0; i < 6; i++)
		assert_true(archive_add_old_routes(archive, START + i, record, i > 0, NULL));
	assert_true(archive_old_routes(archive, 0, count_record, records, NULL));
	assert_true(records[false] == 1 && records[true] == 3);
}

static void alter(const char *directory, const char *sql)
{
	g_autofree char *path = g_build_filename(directory, ARCHIVE_NAME, NULL);
	sqlite3 *database;

	assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
	assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(database);
}

static void damage_gives_an_error_and_never_a_wrong_count(void **state)
{
	static const char *const harms[] = { "UPDATE totals SET data = x'01000106'", "DELETE FROM totals",
					     "UPDATE samples SET ports = -1", "DROP TABLE samples" };

	for (size_t i = 0; i < G_N_ELEMENTS(harms); i++) {
		g_autofree char *path = g_build_filename(*state, ARCHIVE_NAME, NULL);
		g_autoptr(archive_t) archive = archive_open_writer(*state, NULL);
		struct port_rises rises = { .place = { GUID, 1 } };
		g_autoptr(GError) error = NULL;

		add_errors(archive, START, MINUTE, 1, 5);
		alter(*state, harms[i]);
		assert_false(archive_rises(archive, 0, &rises, 1, &(struct archive_period){ 0 }, &error));
		assert_true(archive_is_damage(error));
		g_clear_pointer(&archive, archive_close);
		assert_int_equal(remove(path), 0);
	}
}

static void a_later_version_is_refused_and_is_no_damage(void **state)
{
	g_autoptr(GError) error = NULL;

	alter(*state, "PRAGMA user_version = 2");
	assert_null(archive_open(*state, NULL));
	assert_null(archive_open_writer(*state, &error));
	assert_contains(error->message, "a later release");
	assert_false(archive_is_damage(error));
}

static void the_counters_that_each_release_stored_are_read(void **state)
{
	glob_t sets;

	assert_int_equal(glob("tests/fixtures/{*/history,history-*}", GLOB_BRACE, NULL, &sets), 0);
	for (size_t i = 0; i < sets.gl_pathc; i++) {
		g_autoptr(archive_t) archive = archive_open(sets.gl_pathv[i], NULL);
		struct port_rises leaf02 = { .place = { UINT64_C(0x0002c90200000020), 3 } };

		assert_true(archive_verify(archive, NULL));
		assert_true(archive_rises(archive, 0, &leaf02, 1, &(struct archive_period){ 0 }, NULL));
		assert_int_equal(leaf02.counters[COUNTER_SYMBOL_ERRORS], 4321);
	}
	globfree(&sets);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_directory_without_history_reads_as_empty),
		TEST(rises_are_the_sums_of_what_was_added_across_restarts),
		TEST(a_series_leaves_out_what_nobody_observed),
		TEST(thinning_bounds_the_samples_and_changes_no_sum),
		TEST(a_clock_that_is_set_back_loses_no_rise),
		TEST(events_are_found_by_time_kind_node_and_port),
		TEST(what_is_routine_displaces_nothing_else),
		TEST(damage_gives_an_error_and_never_a_wrong_count),
		TEST(a_later_version_is_refused_and_is_no_damage),
		TEST(the_counters_that_each_release_stored_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
