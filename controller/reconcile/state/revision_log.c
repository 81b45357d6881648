#include "controller/reconcile/state/revision_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "schema/base/zstd.h"

#define LOG_VERSION 1

enum { BUSY_MS = 2000, MOST_PRUNED_IDS = 100000 };

/* A pending revision has the outcome 0. */
static const char schema[] =
	"CREATE TABLE revisions (number INTEGER PRIMARY KEY, id TEXT NOT NULL, outcome INTEGER NOT NULL,"
	"                        document TEXT NOT NULL);"
	"CREATE TABLE parts (hash TEXT PRIMARY KEY, zstd BLOB NOT NULL);"
	"PRAGMA user_version = " G_STRINGIFY(LOG_VERSION);

struct revision_log {
	GRecMutex lock;
	char *path;
	sqlite3 *database; /* NULL while there is no file */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

#define LOCK(log) g_autoptr(GRecMutexLocker) locked = g_rec_mutex_locker_new(&(log)->lock)

/* With ?1 and ?2 bound, where it has them. NULL if that fails, as for a table that is yet to be made. */
static sqlite3_stmt *prepare(struct revision_log *log, const char *sql, uint64_t number, const char *text)
{
	sqlite3_stmt *statement = NULL;

	if (!log->database || sqlite3_prepare_v2(log->database, sql, -1, &statement, NULL) != SQLITE_OK)
		return NULL;
	sqlite3_bind_int64(statement, 1, (sqlite3_int64)number);
	sqlite3_bind_text(statement, 2, text, -1, SQLITE_STATIC);
	return statement;
}

static bool has_row(sqlite3_stmt *statement)
{
	return statement && sqlite3_step(statement) == SQLITE_ROW;
}

/* 0 if there is no row. */
static uint64_t select_number(struct revision_log *log, const char *sql, uint64_t number, const char *text)
{
	LOCK(log);
	g_autoptr(sqlite3_stmt) statement = prepare(log, sql, number, text);

	return has_row(statement) ? (uint64_t)sqlite3_column_int64(statement, 0) : 0;
}

static bool refuse_write(struct revision_log *log, GError **error)
{
	return error_set(error, "%s: cannot write it: %s; check the directory, its permissions and free space",
			 log->path, sqlite3_errmsg(log->database));
}

static bool finish(struct revision_log *log, sqlite3_stmt *statement, GError **error)
{
	return (statement && sqlite3_step(statement) == SQLITE_DONE) || refuse_write(log, error);
}

static bool execute(struct revision_log *log, const char *sql, GError **error)
{
	return sqlite3_exec(log->database, sql, NULL, NULL, NULL) == SQLITE_OK || refuse_write(log, error);
}

static bool run_with_number(struct revision_log *log, const char *sql, uint64_t number, GError **error)
{
	g_autoptr(sqlite3_stmt) statement = prepare(log, sql, number, NULL);

	return finish(log, statement, error);
}

/* Readers open it for writing too, where they may, so that they can undo a write that a crash has cut short. */
static void attach(struct revision_log *log)
{
	sqlite3_open_v2(log->path, &log->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	sqlite3_busy_timeout(log->database, BUSY_MS);
}

static void detach(struct revision_log *log)
{
	sqlite3_close(log->database);
	log->database = NULL;
}

static struct revision_log *log_new(const char *path)
{
	struct revision_log *log = g_new0(struct revision_log, 1);

	g_rec_mutex_init(&log->lock);
	log->path = g_strdup(path);
	return log;
}

void revision_log_close(struct revision_log *log)
{
	if (!log)
		return;
	detach(log);
	g_rec_mutex_clear(&log->lock);
	g_free(log->path);
	g_free(log);
}

struct revision_log *revision_log_in_memory(void)
{
	struct revision_log *log = log_new(":memory:");

	attach(log);
	return log;
}

static uint64_t head_number(struct revision_log *log)
{
	return select_number(log, "SELECT number FROM revisions WHERE outcome ORDER BY number DESC LIMIT 1", 0, NULL);
}

/* What is in force must be whole. Damage to older revisions shows when they are asked for. */
static bool check(struct revision_log *log, GError **error)
{
	g_autoptr(sqlite3_stmt) version = prepare(log, "PRAGMA user_version", 0, NULL);

	if (!has_row(version))
		return error_set(error, "%s", sqlite3_errmsg(log->database));
	if (!sqlite3_column_int(version, 0))
		return true;
	g_autoptr(sqlite3_stmt) last = prepare(log, "SELECT max(number) FROM revisions WHERE outcome", 0, NULL);
	struct revision head = { 0 };

	if (!has_row(last))
		return error_set(error, "%s", sqlite3_errmsg(log->database));
	if (sqlite3_column_int64(last, 0) &&
	    !revision_log_get(log, (uint64_t)sqlite3_column_int64(last, 0), &head, NULL))
		return error_set(error, "its last revision is damaged");
	for (enum revision_part part = 0; part < PART_COUNT; part++) {
		g_autofree char *text = NULL;

		if (!revision_log_part(log, &head, part, &text, NULL))
			return error_set(error, "a part of its last revision is damaged");
	}
	return true;
}

struct revision_log *revision_log_open(const char *state_dir, bool writer, struct findings *findings, GError **error)
{
	g_autofree char *name = g_build_filename(state_dir, REVISION_LOG_NAME, NULL);
	/* SQLite would take a relative one that begins with "file:" for a URI. */
	g_autofree char *path = g_canonicalize_filename(name, NULL);
	g_autoptr(revision_log_t) log = log_new(path);
	g_autoptr(GError) cause = NULL;

	if (access(path, F_OK))
		return g_steal_pointer(&log);
	attach(log);
	if (select_number(log, "PRAGMA user_version", 0, NULL) > LOG_VERSION) {
		error_set(error, "%s: a later release of fabctl wrote it; use that release, or move the file away",
			  name);
		return NULL;
	}
	if (check(log, &cause))
		return g_steal_pointer(&log);
	g_autofree char *aside = g_strconcat(path, ".damaged", NULL);

	detach(log);
	bool is_moved = writer && !rename(path, aside);

	findings_add(findings, (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_WARNING, .subject = name },
		     "cannot be read (%s), so the history is lost unless another manager has it%s", cause->message,
		     is_moved ? "; it is kept as " REVISION_LOG_NAME ".damaged" : "");
	return g_steal_pointer(&log);
}

uint64_t revision_log_oldest(struct revision_log *log)
{
	return select_number(log, "SELECT number FROM revisions WHERE outcome ORDER BY number LIMIT 1", 0, NULL);
}

bool revision_log_has(struct revision_log *log, uint64_t number, const char *id)
{
	return select_number(log, "SELECT 1 FROM revisions WHERE number = ?1 AND id = ?2 AND outcome", number, id);
}

bool revision_log_has_pruned(struct revision_log *log, const char *id)
{
	return select_number(log, "SELECT 1 FROM pruned WHERE id = ?2", 0, id);
}

static enum revision_outcome outcome_in(sqlite3_stmt *row, int column)
{
	return (enum revision_outcome)CLAMP(sqlite3_column_int(row, column), REVISION_PENDING, REVISION_COMPLETE);
}

char *revision_log_document(struct revision_log *log, uint64_t number, enum revision_outcome *outcome)
{
	LOCK(log);
	g_autoptr(sqlite3_stmt) row =
		prepare(log, "SELECT document, outcome FROM revisions WHERE number = ?1", number, NULL);

	if (!has_row(row))
		return NULL;
	*outcome = outcome_in(row, 1);
	return g_strdup((const char *)sqlite3_column_text(row, 0));
}

static bool refuse_unknown(struct revision_log *log, uint64_t number, GError **error)
{
	uint64_t oldest = revision_log_oldest(log);

	if (!oldest)
		return error_set(error, "there is no revision %" PRIu64 ": nothing has been applied yet", number);
	return error_set(error,
			 "there is no revision %" PRIu64 ": the log has %" PRIu64 " to %" PRIu64
			 ", which `fabctl history` lists",
			 number, oldest, head_number(log));
}

bool revision_log_get(struct revision_log *log, uint64_t number, struct revision *revision, GError **error)
{
	LOCK(log);
	enum revision_outcome outcome = REVISION_PENDING;
	g_autofree char *document = revision_log_document(log, number, &outcome);

	*revision = (struct revision){ 0 };
	if (!document || outcome == REVISION_PENDING)
		return refuse_unknown(log, number, error);
	if (!revision_decode(document, revision, NULL) || !revision_log_has(log, revision->number, revision->id)) {
		*revision = (struct revision){ 0 };
		return error_set(error, "%s: revision %" PRIu64 " is damaged; look for it on another manager",
				 log->path, number);
	}
	revision->outcome = outcome;
	return true;
}

bool revision_log_recall(struct revision_log *log, uint64_t number, struct revision *revision, GError **error)
{
	LOCK(log);
	g_autoptr(sqlite3_stmt) row =
		prepare(log, "SELECT document, outcome FROM archive WHERE number = ?1", number, NULL);

	if (!has_row(row))
		return revision_log_get(log, number, revision, error);
	if (!revision_decode((const char *)sqlite3_column_text(row, 0), revision, error))
		return false;
	revision->outcome = outcome_in(row, 1);
	return true;
}

uint64_t revision_log_before(struct revision_log *log, uint64_t number)
{
	return number > revision_log_oldest(log)
		       ? number - 1
		       : select_number(log, "SELECT max(number) FROM archive WHERE number < ?1", number, NULL);
}

struct revision revision_log_head(struct revision_log *log)
{
	LOCK(log);
	struct revision head;

	revision_log_get(log, head_number(log), &head, NULL);
	return head;
}

bool revision_log_part(struct revision_log *log, const struct revision *revision, enum revision_part part, char **text,
		       GError **error)
{
	LOCK(log);
	char hash[HASH_SIZE] = "";

	*text = NULL;
	if (!*revision->parts[part])
		return true;
	g_autoptr(sqlite3_stmt) row = prepare(log, "SELECT zstd FROM parts WHERE hash = ?2", 0, revision->parts[part]);

	if (has_row(row) && sqlite3_column_blob(row, 0))
		*text = zstd_expand(sqlite3_column_blob(row, 0), (size_t)sqlite3_column_bytes(row, 0), "",
				    LOG_LARGEST_TEXT);
	if (*text)
		text_hash(*text, hash);
	if (g_str_equal(hash, revision->parts[part]))
		return true;
	g_clear_pointer(text, g_free);
	return error_set(error, "%s: a part of revision %" PRIu64 " is damaged; look for it on another manager",
			 log->path, revision->number);
}

void log_batch_clear(struct log_batch *batch)
{
	vec_free(&batch->entries);
	vec_free(&batch->parts);
}

static bool has_part(struct revision_log *log, const char *hash)
{
	return select_number(log, "SELECT 1 FROM parts WHERE hash = ?2", 0, hash);
}

static bool add_part(struct revision_log *log, const char *text, GError **error)
{
	char hash[HASH_SIZE];

	text_hash(text, hash);
	if (has_part(log, hash))
		return true;
	g_autoptr(GBytes) packed = zstd_compress(text, "");
	g_autoptr(sqlite3_stmt) insert = prepare(log, "INSERT INTO parts VALUES (?2, ?3)", 0, hash);

	sqlite3_bind_blob64(insert, 3, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), SQLITE_STATIC);
	return finish(log, insert, error);
}

/* `last` is the revision before it, or a zeroed one, and becomes this one. */
static bool add_entry(struct revision_log *log, const struct log_entry *entry, struct revision *last, GError **error)
{
	struct revision revision;

	if (!revision_decode(entry->document, &revision, error))
		return false;
	if (last->number && (revision.number != last->number + 1 || !g_str_equal(revision.parent, last->id)))
		return error_set(error, "revision %" PRIu64 " does not follow revision %" PRIu64, revision.number,
				 last->number);
	for (enum revision_part part = 0; part < PART_COUNT; part++)
		if (*revision.parts[part] && !has_part(log, revision.parts[part]))
			return error_set(error, "revision %" PRIu64 " lacks a part", revision.number);
	g_autoptr(sqlite3_stmt) insert =
		prepare(log, "INSERT INTO revisions VALUES (?1, ?2, ?3, ?4)", revision.number, revision.id);

	sqlite3_bind_int(insert, 3, (int)entry->outcome);
	sqlite3_bind_text(insert, 4, entry->document, -1, SQLITE_STATIC);
	*last = revision;
	return finish(log, insert, error);
}

#define MAKE_ARCHIVE                                                                                                   \
	"CREATE TABLE IF NOT EXISTS archive (number INTEGER PRIMARY KEY, outcome INTEGER NOT NULL, document TEXT NOT " \
	"NULL);"

static bool drop_unused_parts(struct revision_log *log, GError **error)
{
	return execute(log,
		       MAKE_ARCHIVE "DELETE FROM parts WHERE hash NOT IN (SELECT value FROM"
				    " (SELECT document FROM revisions UNION ALL SELECT document FROM archive), "
				    "json_each(document, '$.parts'))",
		       error);
}

/*
 * Clients make thousands of revisions a day, which must not cost operators their own, nor those that a rollback would
 * go back to. So of the revisions before `number`, the last `room` such stay readable.
 */
static bool archive_before(struct revision_log *log, uint64_t number, uint64_t room, GError **error)
{
	g_autofree char *copy = g_strdup_printf(
		"REPLACE INTO archive SELECT number, outcome, document FROM revisions WHERE number < ?1 AND"
		" (json_extract(document, '$.changes') = 0 OR json_extract(document, '$.changes') & ~%d OR"
		"  number IN (SELECT json_extract(document, '$.earlier') FROM revisions))",
		CHANGES_BY_CLIENTS);

	return execute(log, MAKE_ARCHIVE, error) && run_with_number(log, copy, number, error) &&
	       run_with_number(log,
			       "DELETE FROM archive WHERE number NOT IN"
			       " (SELECT number FROM archive ORDER BY number DESC LIMIT ?1)",
			       room, error);
}

static uint64_t count_bytes(struct revision_log *log)
{
	return select_number(log,
			     "SELECT (page_count - freelist_count) * page_size"
			     " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
			     0, NULL);
}

/* Their ids stay for longer, so that a log which ends with one is still known to be merely old. */
static bool drop_before(struct revision_log *log, uint64_t number, GError **error)
{
	return execute(log, "CREATE TABLE IF NOT EXISTS pruned (number INTEGER PRIMARY KEY, id TEXT NOT NULL)",
		       error) &&
	       run_with_number(log, "REPLACE INTO pruned SELECT number, id FROM revisions WHERE number < ?1", number,
			       error) &&
	       run_with_number(log, "DELETE FROM pruned WHERE number < ?1", number - MIN(number, MOST_PRUNED_IDS),
			       error) &&
	       run_with_number(log, "DELETE FROM revisions WHERE number < ?1", number, error) &&
	       drop_unused_parts(log, error);
}

/* A tenth at a time, so that it is seldom done. What a timer would go back to stays, and so does the last's parent. */
static bool prune(struct revision_log *log, const struct revision *last, GError **error)
{
	uint64_t needed = last->revert_at_ms ? last->revert_to : last->number - 1;

	for (uint64_t oldest = revision_log_oldest(log); oldest && oldest < needed; oldest = revision_log_oldest(log)) {
		uint64_t count = last->number - oldest + 1;

		if (count <= LOG_MOST_REVISIONS && count_bytes(log) <= LOG_MOST_BYTES)
			break;
		uint64_t first_kept = MIN(oldest + count / 10 + 1, needed);

		/* The archive shrinks with the log, so that large specs cannot make it take all the room. */
		if (!archive_before(log, first_kept, MIN(count / 10, LOG_MOST_ARCHIVED), error) ||
		    !drop_before(log, first_kept, error))
			return false;
	}
	return true;
}

static bool write_batch(struct revision_log *log, const struct log_batch *batch, GError **error)
{
	struct revision last = { 0 };

	if (!select_number(log, "PRAGMA user_version", 0, NULL) && !execute(log, schema, error))
		return false;
	if (!g_str_equal(revision_log_head(log).id, batch->expected_head))
		return error_set(error, "%s has changed meanwhile; try again", log->path);
	if (!(batch->after ? revision_log_get(log, batch->after, &last, error)
			   : execute(log, "DROP TABLE IF EXISTS pruned; DROP TABLE IF EXISTS archive", error)) ||
	    !run_with_number(log, "DELETE FROM revisions WHERE number > ?1", batch->after, error))
		return false;
	bool has_dropped = sqlite3_changes(log->database);

	if (last.number && last.outcome < batch->outcome_of_after &&
	    !revision_log_raise_outcome(log, &last, batch->outcome_of_after, error))
		return false;
	vec_each(text, &batch->parts)
		if (!add_part(log, *text, error))
			return false;
	vec_each(entry, &batch->entries)
		if (!add_entry(log, entry, &last, error))
			return false;
	return (!has_dropped || drop_unused_parts(log, error)) && (!last.number || prune(log, &last, error));
}

/* SQLite would let others read the file. */
static bool create(struct revision_log *log, GError **error)
{
	int descriptor = open(log->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (descriptor < 0)
		return error_set(error, "%s: cannot write it: %s; check the directory, its permissions and free space",
				 log->path, g_strerror(errno));
	close(descriptor);
	attach(log);
	return true;
}

bool revision_log_write(struct revision_log *log, const struct log_batch *batch, GError **error)
{
	LOCK(log);

	if ((!log->database && !create(log, error)) || !execute(log, "BEGIN IMMEDIATE", error))
		return false;
	if (write_batch(log, batch, error) && execute(log, "COMMIT", error))
		return true;
	execute(log, "ROLLBACK", NULL);
	return false;
}

bool revision_log_raise_outcome(struct revision_log *log, const struct revision *revision,
				enum revision_outcome outcome, GError **error)
{
	LOCK(log);
	g_autoptr(sqlite3_stmt) update =
		prepare(log, "UPDATE revisions SET outcome = ?3 WHERE number = ?1 AND id = ?2 AND outcome < ?3",
			revision->number, revision->id);

	sqlite3_bind_int(update, 3, (int)outcome);
	return finish(log, update, error);
}
