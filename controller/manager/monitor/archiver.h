/*
 * Writes the daemon's events and the monitor's samples into the archive, on a thread of its own. Nobody waits for it:
 * what it cannot store is dropped, and that is a finding.
 */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "controller/observe/archive/archive.h"

struct archiver;

/* Before daemon_start(). Free it before the daemon; it then stores what still waits. */
struct archiver *archiver_start(struct daemon *daemon, const char *state_dir);
void archiver_free(struct archiver *archiver);
typedef struct archiver archiver_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archiver_t, archiver_free)

/* As archive_add_rises(), from any thread. Takes over `ports`. */
void archiver_add_rises(struct archiver *archiver, int64_t time, int64_t observed, struct port_rises *ports,
			size_t count);
/* As archive_add_old_routes(), from any thread. Takes over the record. */
void archiver_add_old_routes(struct archiver *archiver, int64_t time, GBytes *record, bool is_routine);
/* For a reader: returns once what has been added so far has been tried, or at that time of the monotonic clock. */
void archiver_flush(struct archiver *archiver, int64_t until);
/* Whether its last attempt to store failed. Any thread. */
bool archiver_is_failing(const struct archiver *archiver);
