/* What the parts of the archive share. */
#pragma once

#include <sqlite3.h>

#include "controller/observe/archive/archive.h"

/* Routine events and reroutes have ids from here on, and bounds of their own, so that they displace no others. */
#define ROUTINE_IDS (INT64_C(1) << 48)

struct archive {
	char *path;
	sqlite3 *database; /* NULL for a reader that found no history */
	bool is_writer;
	GError *failure; /* the first since archive_begin() */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Between these two, the calls below do nothing once one has failed. So a caller checks only archive_end(). */
void archive_begin(struct archive *archive);
/* Commits, or after a failure undoes all and reports it. */
bool archive_end(struct archive *archive, GError **error);

/* May be NULL, which SQLite's calls to bind and reset accept. */
sqlite3_stmt *archive_prepare(struct archive *archive, const char *sql);
/* Whether there is a further row. If not, the statement is ready to be bound and run again. */
bool archive_step(struct archive *archive, sqlite3_stmt *statement);
/* Runs a statement with ?1 bound, and returns the first column of its first row, or 0. */
int64_t archive_run(struct archive *archive, const char *sql, int64_t parameter);
/* Of the table's ids that begin at `first_id`, which is 0 or ROUTINE_IDS. */
void archive_keep_latest(struct archive *archive, const char *table, int64_t first_id, unsigned ids);
void archive_note_damage(struct archive *archive, const char *what);

void samples_verify(struct archive *archive);
void samples_thin(struct archive *archive, int64_t now, int64_t keep);
void events_drop_before(struct archive *archive, int64_t time);
