#include "controller/observe/map/answers.h"

#include <inttypes.h>

#include "controller/report/json.h"
#include "schema/base/date.h"
#include "schema/base/json.h"

enum { MOST_EVENTS = 1000, MOST_ROUTINE_EVENTS = 300 };

json_t *map_timeline(struct archive *archive, int64_t since, const struct port_place *place, GError **error)
{
	const struct event_filter filter = { since, .places = place, .place_count = place != NULL,
					     .limit = MOST_EVENTS + 1,
					     .routine_limit = place ? 0 : MOST_ROUTINE_EVENTS };
	json_t *events = archive_events(archive, &filter, error);
	bool more = json_array_size(events) > MOST_EVENTS;

	if (more)
		json_array_remove(events, 0);
	return events ? json_pack("{si so sb}", "format_version", REPORT_FORMAT_VERSION, "events", events, "more", more)
		      : NULL;
}

static json_t *point_to_json(const struct series_point *point)
{
	g_autofree char *from = date_format_time(point->period.from), *to = date_format_time(point->period.to);
	json_t *rises = json_object();

	for (unsigned counter = 0; counter < ARCHIVE_DEVICE_COUNTERS; counter++)
		if (point->counters[counter])
			json_object_set_new(rises,
					    counter == COUNTER_TRANSMIT_DATA ? "transmit_data" : counter_name(counter),
					    json_integer((json_int_t)MIN(point->counters[counter], INT64_MAX)));
	return json_pack("{ss ss sf so}", "from", from, "to", to, "seconds",
			 (double)point->period.observed / G_USEC_PER_SEC, "rises", rises);
}

json_t *map_counters(struct archive *archive, int64_t since, struct port_place place, GError **error)
{
	port_series_t series = { 0 };
	bool is_read = archive_series(archive, place, since, &series, error);
	json_auto_t *points = json_array();

	vec_each(point, &series)
		json_array_append_new(points, point_to_json(point));
	vec_free(&series);
	return is_read ? json_pack("{si sO}", "format_version", REPORT_FORMAT_VERSION, "points", points) : NULL;
}

json_t *map_explanation(const struct explanation *explanation)
{
	const struct fabric *fabric = explanation->inputs.scope->fabric;
	json_t *json = explanation_to_json(explanation, false), *crossed = json_array();

	vec_each(port, &explanation->inputs.crossings->links)
		json_array_append_new(crossed, json_pack("[oi]", json_guid(port_node(fabric, *port)->guid),
							 fabric_port(fabric, *port)->number));
	json_object_set_new(json, "crossed", crossed);
	return json;
}

bool map_store_history(json_t *answers, struct archive *archive, const struct port_place *places, size_t count,
		       GError **error)
{
	json_auto_t *timeline = map_timeline(archive, 0, NULL, error);

	if (!json_array_size(json_object_get(timeline, "events")))
		return timeline;
	json_object_set(answers, "timeline", timeline);
	for (const struct port_place *place = places; place < places + count; place++) {
		g_autofree char *question =
			g_strdup_printf("counters 0x%016" PRIx64 " %u", place->node_guid, place->port_number);
		json_t *counters = map_counters(archive, 0, *place, error);

		if (!counters)
			return false;
		json_object_set_new(answers, question, counters);
	}
	return true;
}
