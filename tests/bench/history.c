/*
 * The size of a month of history, and what reading and writing it cost.
 *
 *   bench-history [HOSTS]
 *
 * A three-level fat tree has six ports for each host. Each sends at up to 400 Gb/s and waits all the time, and one in a
 * hundred counts errors of three kinds. Then come more events than are kept, each about a link.
 */
#include <glib/gstdio.h>
#include <stdio.h>

#include "controller/observe/archive/archive.h"
#include "schema/base/date.h"
#include "schema/base/file.h"

enum { PORTS_PER_HOST = 6, SWITCH_PORTS = 64, EVENTS = 320000, EVENTS_AT_ONCE = 10000, WORDS_PER_US = 12500 };

#define KEEP (30 * G_TIME_SPAN_DAY)

static double ms_since(int64_t began)
{
	return (double)(g_get_monotonic_time() - began) / 1000;
}

static void require(bool worked, GError **error)
{
	if (!worked)
		g_error("%s", (*error)->message);
}

static double megabytes(const char *directory)
{
	g_autofree char *path = g_build_filename(directory, ARCHIVE_NAME, NULL);
	GStatBuf status = { 0 };

	g_stat(path, &status);
	return (double)status.st_size / 1e6;
}

/* Polls every minute would be thinned to the same samples, so the early ones are longer. */
static int64_t step_at(int64_t age)
{
	return age > 8 * G_TIME_SPAN_DAY    ? 6 * G_TIME_SPAN_HOUR
	       : age > 4 * G_TIME_SPAN_HOUR ? G_TIME_SPAN_HOUR
					    : G_TIME_SPAN_MINUTE;
}

static void plant_counters(const char *directory, struct port_rises *ports, size_t count, int64_t end)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	GError *error = NULL;
	g_autoptr(archive_t) archive = archive_open_writer(directory, &error);
	double last_ms = 0;

	require(archive, &error);
	for (int64_t now = end - KEEP - G_TIME_SPAN_DAY; now < end;) {
		int64_t step = step_at(end - now);

		for (size_t p = 0; p < count; p++) {
			uint64_t *counters = ports[p].counters;

			counters[COUNTER_TRANSMIT_DATA] = (uint64_t)step * g_rand_int_range(random, 1, WORDS_PER_US);
			counters[COUNTER_TRANSMIT_WAIT] = counters[COUNTER_TRANSMIT_DATA] / 100;
			counters[COUNTER_SYMBOL_ERRORS] = counters[COUNTER_RECEIVE_ERRORS] =
				counters[COUNTER_TRANSMIT_DISCARDS] = p % 100 ? 0 : step / G_TIME_SPAN_SECOND;
		}
		int64_t began = g_get_monotonic_time();

		now += step;
		require(archive_thin(archive, now, KEEP, &error) &&
				archive_add_rises(archive, now, step, ports, count, &error),
			&error);
		last_ms = ms_since(began);
	}
	printf("storing a poll of %zu ports      %6.0f ms\n", count, last_ms);
}

static void plant_events(const char *directory, const struct port_rises *ports, size_t count, int64_t end)
{
	GError *error = NULL;
	g_autoptr(archive_t) archive = archive_open_writer(directory, &error);
	json_auto_t *events = json_array();

	require(archive, &error);
	for (size_t i = 1; i <= EVENTS; i++) {
		g_autofree char *time = date_format_time(end - KEEP / EVENTS * (int64_t)(EVENTS - i));
		json_t *event = json_pack("{s:s, s:s, s:s, s:s, s:s, s:s}", "time", time, "level", "info", "event",
					  "link-down", "subject", "leaf07-19:41", "message",
					  "the link to spine07-09:19 is lost", "cause", "trap");

		event_add_port(event, ports[i % count].place, "leaf07-19");
		event_add_port(event, ports[(i + count / 2) % count].place, "spine07-09");
		json_array_append_new(events, event);
		if (i % EVENTS_AT_ONCE)
			continue;
		require(archive_add_events(archive, events, &error), &error);
		json_array_clear(events);
	}
}

static void time_readers(const char *directory, struct port_rises *ports, size_t count, int64_t end)
{
	GError *error = NULL;
	g_autoptr(archive_t) archive = archive_open(directory, &error);
	int64_t since = end - 7 * G_TIME_SPAN_DAY, began = g_get_monotonic_time();
	port_series_t series = { 0 };

	require(archive && archive_rises(archive, since, ports, count, &(struct archive_period){ 0 }, &error), &error);
	printf("every port's rises in a week       %6.0f ms\n", ms_since(began));
	began = g_get_monotonic_time();
	require(archive_series(archive, ports->place, 0, &series, &error), &error);
	printf("one port's %zu points              %6.0f ms\n", series.count, ms_since(began));
	began = g_get_monotonic_time();
	json_auto_t *events = archive_events(
		archive, &(struct event_filter){ since, .places = &ports->place, .place_count = 1 }, &error);

	require(events, &error);
	printf("one port's events in a week        %6.0f ms\n", ms_since(began));
	began = g_get_monotonic_time();
	require(archive_verify(archive, &error), &error);
	printf("the check at a start               %6.0f ms\n", ms_since(began));
	vec_free(&series);
}

int main(int argc, char **argv)
{
	guint64 hosts = 16384;

	if (argc > 2 || (argc == 2 && !g_ascii_string_to_unsigned(argv[1], 10, 1, 49151, &hosts, NULL))) {
		fputs("usage: bench-history [HOSTS]\n", stderr);
		return 1;
	}
	GError *error = NULL;
	g_autofree char *directory = g_dir_make_tmp("bench-history-XXXXXX", &error);
	size_t count = hosts * PORTS_PER_HOST;
	g_autofree struct port_rises *ports = g_new0(struct port_rises, count);
	int64_t end = g_get_real_time() / G_TIME_SPAN_DAY * G_TIME_SPAN_DAY;

	require(directory, &error);
	for (size_t p = 0; p < count; p++)
		ports[p].place = p < hosts ? (struct port_place){ UINT64_C(0xa088c20300000000) + p, 1 }
					   : (struct port_place){ UINT64_C(0xfc6a1c0300000000) + p / SWITCH_PORTS,
								  p % SWITCH_PORTS + 1 };
	plant_counters(directory, ports, count, end);
	printf("a month of counters                %6.0f MB\n", megabytes(directory));
	plant_events(directory, ports, count, end);
	printf("with all the events that are kept  %6.0f MB\n", megabytes(directory));
	time_readers(directory, ports, count, end);
	file_remove_tree(directory);
	return 0;
}
