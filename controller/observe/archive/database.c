#include "controller/observe/archive/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "schema/base/error.h"

#define ARCHIVE_VERSION 1
#define DAMAGE_ERROR g_quark_from_static_string("fabctl-archive-damage")

enum { BUSY_MS = 2000 };

static const char schema[] =
	"BEGIN;"
	"CREATE TABLE events (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL, json TEXT NOT NULL);"
	"CREATE INDEX events_by_time ON events (time);"
	"CREATE TABLE event_ports (event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,"
	"  node_guid INTEGER NOT NULL, port INTEGER NOT NULL, node TEXT NOT NULL,"
	"  PRIMARY KEY (event, node_guid, port)) WITHOUT ROWID;"
	"CREATE TABLE ports (node_guid INTEGER NOT NULL, port INTEGER NOT NULL, position INTEGER NOT NULL,"
	"  PRIMARY KEY (node_guid, port)) WITHOUT ROWID;"
	"CREATE TABLE samples (time INTEGER PRIMARY KEY, observed INTEGER NOT NULL, ports INTEGER NOT NULL);"
	"CREATE TABLE totals (time INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE, block INTEGER NOT NULL,"
	"  crc INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (time, block));"
	"CREATE TABLE old_routes (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, data BLOB NOT NULL);"
	"PRAGMA user_version = " G_STRINGIFY(ARCHIVE_VERSION) "; COMMIT";

/* With a write-ahead log no reader holds up the writer. A power cut may cost the last writes, but not the file. */
static const char writer_settings[] = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
				      "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;"
				      "PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF";

bool archive_is_damage(const GError *error)
{
	return error && error->domain == DAMAGE_ERROR;
}

void archive_note_damage(struct archive *archive, const char *what)
{
	if (!archive->failure)
		g_set_error(&archive->failure, DAMAGE_ERROR, 0, "%s is damaged (%s)%s", archive->path, what,
			    archive->is_writer ? "" : "; move it away, and the daemon begins a new one");
}

/* The statements are fixed, so one that makes no sense or breaks a constraint has met tables that are not ours. */
static bool check(struct archive *archive, int status)
{
	if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR ||
	    status == SQLITE_CONSTRAINT)
		archive_note_damage(archive, sqlite3_errmsg(archive->database));
	else if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE && !archive->failure)
		error_set(&archive->failure,
			  "%s: cannot %s it: %s; check the directory, its permissions and free space", archive->path,
			  archive->is_writer ? "write" : "read", sqlite3_errmsg(archive->database));
	return !archive->failure;
}

static void execute(struct archive *archive, const char *sql)
{
	if (archive->database && !archive->failure)
		check(archive, sqlite3_exec(archive->database, sql, NULL, NULL, NULL));
}

sqlite3_stmt *archive_prepare(struct archive *archive, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (archive->database && !archive->failure)
		check(archive, sqlite3_prepare_v2(archive->database, sql, -1, &statement, NULL));
	return statement;
}

bool archive_step(struct archive *archive, sqlite3_stmt *statement)
{
	int status = statement && !archive->failure ? sqlite3_step(statement) : SQLITE_DONE;

	if (check(archive, status) && status == SQLITE_ROW)
		return true;
	sqlite3_reset(statement);
	return false;
}

int64_t archive_run(struct archive *archive, const char *sql, int64_t parameter)
{
	g_autoptr(sqlite3_stmt) statement = archive_prepare(archive, sql);

	sqlite3_bind_int64(statement, 1, parameter);
	return archive_step(archive, statement) ? sqlite3_column_int64(statement, 0) : 0;
}

void archive_keep_latest(struct archive *archive, const char *table, int64_t first_id, unsigned ids)
{
	g_autofree char *sql = g_strdup_printf("DELETE FROM %s WHERE id BETWEEN ?1 AND (SELECT max(id) FROM %s WHERE "
					       "id < ?1 + %" G_GINT64_FORMAT ") - %u",
					       table, table, ROUTINE_IDS, ids);

	archive_run(archive, sql, first_id);
}

static bool report(struct archive *archive, GError **error)
{
	if (!archive->failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&archive->failure));
	return false;
}

void archive_begin(struct archive *archive)
{
	execute(archive, archive->is_writer ? "BEGIN IMMEDIATE" : "BEGIN");
}

bool archive_end(struct archive *archive, GError **error)
{
	execute(archive, "COMMIT");
	if (archive->failure)
		sqlite3_exec(archive->database, "ROLLBACK", NULL, NULL, NULL);
	return report(archive, error);
}

static struct archive *archive_new(const char *state_dir)
{
	struct archive *archive = g_new0(struct archive, 1);
	g_autofree char *name = g_build_filename(state_dir, ARCHIVE_NAME, NULL);

	/* SQLite would take a relative one that begins with "file:" for a URI. */
	archive->path = g_canonicalize_filename(name, NULL);
	return archive;
}

/* Returns whether the file has its tables. */
static bool attach(struct archive *archive, int mode)
{
	check(archive, sqlite3_open_v2(archive->path, &archive->database, mode | SQLITE_OPEN_NOMUTEX, NULL));
	sqlite3_busy_timeout(archive->database, BUSY_MS);
	int64_t version = archive_run(archive, "PRAGMA user_version", 0);

	if (version > ARCHIVE_VERSION)
		error_set(&archive->failure,
			  "%s: a later release of fabctl wrote it; use that release, or move the file away",
			  archive->path);
	else if (version <= 0 && archive_run(archive, "SELECT count(*) FROM sqlite_master", 0))
		archive_note_damage(archive, "it has no version");
	return version > 0;
}

struct archive *archive_open(const char *state_dir, GError **error)
{
	g_autoptr(archive_t) archive = archive_new(state_dir);

	if (access(archive->path, R_OK)) {
		if (errno == ENOENT)
			return g_steal_pointer(&archive);
		error_set(error, "%s: cannot read it: %s; run as the daemon's user, or as root", archive->path,
			  g_strerror(errno));
		return NULL;
	}
	if (!attach(archive, SQLITE_OPEN_READONLY))
		g_clear_pointer(&archive->database, sqlite3_close);
	return report(archive, error) ? g_steal_pointer(&archive) : NULL;
}

struct archive *archive_open_writer(const char *state_dir, GError **error)
{
	g_autoptr(archive_t) archive = archive_new(state_dir);
	/* SQLite would let others read it. An existing one is not opened: closing it would drop this process's locks.
	 */
	int descriptor = open(archive->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (descriptor >= 0)
		close(descriptor);
	archive->is_writer = true;
	bool has_tables = attach(archive, SQLITE_OPEN_READWRITE);

	execute(archive, writer_settings);
	if (!has_tables)
		execute(archive, schema);
	/* A file that is refused must not be touched on closing. */
	archive->is_writer = !archive->failure;
	return report(archive, error) ? g_steal_pointer(&archive) : NULL;
}

void archive_close(struct archive *archive)
{
	if (!archive)
		return;
	/* This leaves one plain file, which can be read where nothing may be written. It fails if a reader is at it. */
	if (archive->is_writer && !archive_has_moved(archive)) {
		sqlite3_busy_timeout(archive->database, 0);
		execute(archive, "PRAGMA journal_mode = DELETE");
	}
	sqlite3_close(archive->database);
	g_clear_error(&archive->failure);
	g_free(archive->path);
	g_free(archive);
}

bool archive_exists(const struct archive *archive)
{
	return archive->database;
}

bool archive_has_moved(const struct archive *archive)
{
	int has_moved = 0;

	sqlite3_file_control(archive->database, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	return has_moved;
}

bool archive_verify(struct archive *archive, GError **error)
{
	archive_begin(archive);
	if (archive_run(archive, "SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok'", 0))
		archive_note_damage(archive, "its pages do not fit together");
	if (archive_run(archive, "SELECT count(*) FROM events WHERE NOT json_valid(json)", 0))
		archive_note_damage(archive, "an event cannot be read");
	samples_verify(archive);
	return archive_end(archive, error);
}

char *archive_set_aside(const char *state_dir, GError **error)
{
	g_autofree char *path = g_build_filename(state_dir, ARCHIVE_NAME, NULL);
	g_autofree char *aside = g_strconcat(path, ".damaged", NULL);

	for (unsigned number = 2; g_file_test(aside, G_FILE_TEST_EXISTS); number++) {
		g_free(aside);
		aside = g_strdup_printf("%s.damaged.%u", path, number);
	}
	g_autofree char *log = g_strconcat(path, "-wal", NULL), *log_aside = g_strconcat(aside, "-wal", NULL);

	if (!rename(path, aside) && (!rename(log, log_aside) || errno == ENOENT))
		return g_path_get_basename(aside);
	error_set(error, "%s is damaged, and cannot be renamed: %s; move it away", path, g_strerror(errno));
	return NULL;
}

bool archive_thin(struct archive *archive, int64_t now, int64_t keep, GError **error)
{
	archive_begin(archive);
	samples_thin(archive, now, keep);
	events_drop_before(archive, now - keep);
	archive_run(archive, "DELETE FROM old_routes WHERE time < ?1", now - keep);
	/* The next sample takes the room of the last that was dropped, so only a great surplus is given back. */
	if (archive_run(archive, "PRAGMA freelist_count", 0) > archive_run(archive, "PRAGMA page_count", 0) / 4)
		execute(archive, "PRAGMA incremental_vacuum(4096)");
	return archive_end(archive, error);
}
