/* The archive's records of the routes that reroutes replaced. */
#include "controller/observe/archive/database.h"

enum { MOST_RECORDS = 5000, MOST_BYTES = 16 << 20 };

bool archive_add_old_routes(struct archive *archive, int64_t time, GBytes *record, bool is_routine, GError **error)
{
	int64_t first_id = is_routine ? ROUTINE_IDS : 0;

	archive_begin(archive);
	g_autoptr(sqlite3_stmt) insert =
		archive_prepare(archive, "INSERT INTO old_routes VALUES (coalesce((SELECT max(id) FROM old_routes "
					 "WHERE id BETWEEN ?1 AND ?2), ?1) + 1, ?3, ?4)");
	g_autoptr(sqlite3_stmt) trim = archive_prepare(
		archive, "DELETE FROM old_routes WHERE id IN (SELECT id FROM (SELECT id, sum(length(data)) OVER "
			 "(ORDER BY id DESC) AS bytes FROM old_routes WHERE id BETWEEN ?1 AND ?2) WHERE bytes > ?3)");

	sqlite3_bind_int64(insert, 1, first_id);
	sqlite3_bind_int64(insert, 2, first_id + ROUTINE_IDS - 1);
	sqlite3_bind_int64(insert, 3, time);
	sqlite3_bind_blob64(insert, 4, g_bytes_get_data(record, NULL), g_bytes_get_size(record), SQLITE_STATIC);
	archive_step(archive, insert);
	archive_keep_latest(archive, "old_routes", first_id, MOST_RECORDS);
	sqlite3_bind_int64(trim, 1, first_id);
	sqlite3_bind_int64(trim, 2, first_id + ROUTINE_IDS - 1);
	sqlite3_bind_int64(trim, 3, MOST_BYTES);
	archive_step(archive, trim);
	return archive_end(archive, error);
}

bool archive_old_routes(struct archive *archive, int64_t since, old_routes_reader *read, void *context, GError **error)
{
	archive_begin(archive);
	g_autoptr(sqlite3_stmt) rows =
		archive_prepare(archive, "SELECT time, data, id FROM old_routes WHERE time >= ?1 ORDER BY time, id");

	sqlite3_bind_int64(rows, 1, since);
	while (archive_step(archive, rows)) {
		const void *data = sqlite3_column_blob(rows, 1);
		g_autoptr(GBytes) record = g_bytes_new_static(data, (size_t)sqlite3_column_bytes(rows, 1));

		if (!read(context, sqlite3_column_int64(rows, 0), record, sqlite3_column_int64(rows, 2) >= ROUTINE_IDS))
			archive_note_damage(archive, "a reroute cannot be read");
	}
	return archive_end(archive, error);
}
