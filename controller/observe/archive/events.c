/* The archive's events. */
#include "controller/observe/archive/database.h"
#include "schema/base/idmap.h"
#include "schema/base/json.h"
#include "schema/base/text.h"

/* An event takes one id for each ID_BYTES, so that a bound on the ids is one on the size. */
enum { MOST_IDS = 200000, MOST_ROUTINE_IDS = 100000, ID_BYTES = 400 };

int64_t event_time(const json_t *event)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_text_of(event, "time"), NULL);

	/* GLib reads the fraction as a real number, which may fall just short. */
	return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + (g_date_time_get_microsecond(time) + 1) / 1000 * 1000
		    : 0;
}

bool event_is_planned_work(const json_t *event)
{
	return json_is_true(json_object_get(event, "planned"));
}

struct port_place event_port_place(const json_t *port)
{
	return (struct port_place){ g_ascii_strtoull(json_text_of(port, "node_guid"), NULL, 16),
				    (uint8_t)json_count_of(port, "port") };
}

json_t *event_port(struct port_place place, const char *node)
{
	g_autofree char *name = g_strdup(node);

	if (name)
		text_make_inert(name);
	return json_pack("{s:o, s:i, s:s*}", "node_guid", json_guid(place.node_guid), "port", place.port_number, "node",
			 name);
}

void event_add_port(json_t *event, struct port_place place, const char *node)
{
	if (!json_object_get(event, "ports"))
		json_object_set_new(event, "ports", json_array());
	json_array_append_new(json_object_get(event, "ports"), event_port(place, node));
}

static void add_ports(struct archive *archive, sqlite3_stmt *insert, const json_t *ports)
{
	sqlite3_bind_int64(insert, 1, sqlite3_last_insert_rowid(archive->database));
	for (size_t i = 0; i < json_array_size(ports); i++) {
		const json_t *port = json_array_get(ports, i);
		struct port_place place = event_port_place(port);

		sqlite3_bind_int64(insert, 2, (int64_t)place.node_guid);
		sqlite3_bind_int(insert, 3, place.port_number);
		sqlite3_bind_text(insert, 4, json_text_of(port, "node"), -1, SQLITE_STATIC);
		archive_step(archive, insert);
	}
}

bool archive_add_events(struct archive *archive, const json_t *events, GError **error)
{
	archive_begin(archive);
	/* An event's time has milliseconds, so the column's microseconds can keep the order within one. */
	g_autoptr(sqlite3_stmt) insert = archive_prepare(
		archive,
		"INSERT INTO events VALUES (coalesce((SELECT max(id) FROM events WHERE id BETWEEN ?5 AND ?6), ?5) + 1 "
		"+ ?4,"
		" coalesce((SELECT max(time) + 1 FROM events WHERE time BETWEEN ?1 AND ?1 + 998), ?1), ?2, ?3)");
	g_autoptr(sqlite3_stmt) insert_port =
		archive_prepare(archive, "REPLACE INTO event_ports VALUES (?1, ?2, ?3, ?4)");

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);
		char *text = json_dumps(event, JSON_COMPACT);
		int64_t first_id = json_is_true(json_object_get(event, "routine")) ? ROUTINE_IDS : 0;

		sqlite3_bind_int64(insert, 1, event_time(event));
		sqlite3_bind_text(insert, 2, json_text_of(event, "event"), -1, SQLITE_STATIC);
		sqlite3_bind_int64(insert, 4, (int64_t)(strlen(text) / ID_BYTES));
		sqlite3_bind_text(insert, 3, text, -1, free);
		sqlite3_bind_int64(insert, 5, first_id);
		sqlite3_bind_int64(insert, 6, first_id + ROUTINE_IDS - 1);
		archive_step(archive, insert);
		add_ports(archive, insert_port, json_object_get(event, "ports"));
	}
	archive_keep_latest(archive, "events", 0, MOST_IDS);
	archive_keep_latest(archive, "events", ROUTINE_IDS, MOST_ROUTINE_IDS);
	return archive_end(archive, error);
}

void events_drop_before(struct archive *archive, int64_t time)
{
	archive_run(archive, "DELETE FROM events WHERE time < ?1", time);
}

struct wanted {
	const struct event_filter *filter;
	struct idmap latest; /* from a node's GUID to the last of its places in the filter */
	uint32_t *earlier;   /* from each place to the one before it of the same node */
};

static bool wants_port(const struct wanted *wanted, uint64_t guid, int number)
{
	const struct event_filter *filter = wanted->filter;

	for (uint32_t i = idmap_get(&wanted->latest, guid); i != NONE; i = wanted->earlier[i])
		if (!number || !filter->places[i].port_number || filter->places[i].port_number == number)
			return true;
	return false;
}

/* SQL's is_wanted(node_guid, port). */
static void is_wanted(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
	sqlite3_result_int(context, wants_port(sqlite3_user_data(context), (uint64_t)sqlite3_value_int64(values[0]),
					       sqlite3_value_int(values[1])));
}

static const char select_events[] = "SELECT json FROM (SELECT id, time, json FROM events WHERE time >= ?1"
				    "  AND (?2 IS NULL OR kind IN (SELECT value FROM json_each(?2)))"
				    "  AND (NOT ?3 OR coalesce((SELECT max(is_wanted(node_guid, port)) FROM "
				    "event_ports WHERE event = id), ?4))"
				    "  AND (NOT ?6 OR id < ?7 OR id > (SELECT max(id) FROM events) - ?6)"
				    "  ORDER BY time DESC, id DESC LIMIT ?5) ORDER BY time, id";

static void read_events(struct archive *archive, const struct event_filter *filter, json_t *events)
{
	g_autoptr(sqlite3_stmt) rows = archive_prepare(archive, select_events);
	json_auto_t *kinds = filter->kinds ? json_strings(filter->kinds) : NULL;

	sqlite3_bind_int64(rows, 1, filter->since);
	if (filter->kinds)
		sqlite3_bind_text(rows, 2, kinds ? json_dumps(kinds, 0) : strdup("[]"), -1, free);
	sqlite3_bind_int(rows, 3, filter->places != NULL);
	sqlite3_bind_int(rows, 4, filter->or_portless);
	sqlite3_bind_int64(rows, 5, filter->limit ? (int64_t)filter->limit : -1);
	sqlite3_bind_int64(rows, 6, (int64_t)filter->routine_limit);
	sqlite3_bind_int64(rows, 7, ROUTINE_IDS);
	while (archive_step(archive, rows)) {
		json_auto_t *event = json_loads((const char *)sqlite3_column_text(rows, 0), 0, NULL);

		if (json_is_object(event))
			json_array_append(events, event);
		else
			archive_note_damage(archive, "an event cannot be read");
	}
}

json_t *archive_events(struct archive *archive, const struct event_filter *filter, GError **error)
{
	json_auto_t *events = json_array();
	g_autofree uint32_t *earlier = g_new(uint32_t, filter->place_count);
	struct wanted wanted = { filter, .earlier = earlier };

	if (!archive->database)
		return json_incref(events);
	for (uint32_t i = 0; i < filter->place_count; i++) {
		earlier[i] = idmap_get(&wanted.latest, filter->places[i].node_guid);
		idmap_put(&wanted.latest, filter->places[i].node_guid, i);
	}
	sqlite3_create_function(archive->database, "is_wanted", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, &wanted, is_wanted,
				NULL, NULL);
	archive_begin(archive);
	read_events(archive, filter, events);
	idmap_clear(&wanted.latest);
	return archive_end(archive, error) ? json_incref(events) : NULL;
}

json_t *archive_nodes(struct archive *archive, GError **error)
{
	json_auto_t *nodes = json_array();

	archive_begin(archive);
	g_autoptr(sqlite3_stmt) rows = archive_prepare(archive, "SELECT DISTINCT node_guid, node FROM event_ports");

	while (archive_step(archive, rows))
		json_array_append_new(nodes,
				      event_port((struct port_place){ (uint64_t)sqlite3_column_int64(rows, 0), 0 },
						 (const char *)sqlite3_column_text(rows, 1)));
	return archive_end(archive, error) ? json_incref(nodes) : NULL;
}
