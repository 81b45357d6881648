/*
 * The stored history of events and port counters: one SQLite file in the state directory, which the daemon writes and
 * anyone may read meanwhile. Times are Unix times in microseconds. An archive is for one thread at a time.
 */
#pragma once

#include <jansson.h>

#include "schema/fabric/counters.h"
#include "schema/state/memory.h"

#define ARCHIVE_NAME "history.db"

/* Those of `enum counter`, and COUNTER_TRANSMIT_DATA. What a port receives is what its peer sends. */
enum {
	ARCHIVE_DEVICE_COUNTERS = COUNTER_TRANSMIT_DATA + 1,
	/* The polls that found PortXmitWait, or PortXmitData, saturated. Its rise is then too low. */
	ARCHIVE_WAIT_SATURATED = ARCHIVE_DEVICE_COUNTERS,
	ARCHIVE_DATA_SATURATED,
	ARCHIVE_COUNTERS,
};

struct archive;

/* For reading. A directory that has no history gives an empty archive, and no error. */
struct archive *archive_open(const char *state_dir, GError **error);
/* For the one writer. Makes the file if there is none. */
struct archive *archive_open_writer(const char *state_dir, GError **error);
void archive_close(struct archive *archive);
typedef struct archive archive_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(archive_t, archive_close)

/* False for an empty one that stands in for no file. */
bool archive_exists(const struct archive *archive);
/* Whether its file has been renamed or removed since it was opened. */
bool archive_has_moved(const struct archive *archive);
/* Reads all of it, to find damage that a writer would never meet. */
bool archive_verify(struct archive *archive, GError **error);
/* Renames the file, which no writer may have open. Returns its new name, to release with g_free(). */
char *archive_set_aside(const char *state_dir, GError **error);
/* Whether a call failed because the file is damaged, so that trying again is of no use. */
bool archive_is_damage(const GError *error);

/*
 * An event is the log's object: {time, level, event, subject, message, cause, routine, planned, revision, entries,
 * ports}, of which all but time, level, event and message may be absent. `ports` is an array of {node_guid, port,
 * node}: what it concerns, with port 0 for a whole node, and `node` the name at that time. An event of a link has both
 * ends, where both are known. A "reroute" has the links that were lost or found, and in `entries` how many forwarding
 * entries changed.
 */

/* An event must pass each part that is set.  */
struct event_filter {
	int64_t since;
	const char *const *kinds;        /* ends with NULL */
	const struct port_place *places; /* port 0, here or in the event, stands for all ports of the node */
	size_t place_count;
	bool or_portless;     /* an event that names no port, such as a revision, passes `places` too */
	size_t limit;         /* only the latest so many */
	size_t routine_limit; /* of all the routine events that are stored, at most the latest so many pass */
};

/* An array of events, the oldest first. */
json_t *archive_events(struct archive *archive, const struct event_filter *filter, GError **error);
/* An array of {node_guid, port: 0, node}, with each name that events give to each node. */
json_t *archive_nodes(struct archive *archive, GError **error);
/* `events` is an array. Each is stored under its own `time`. */
bool archive_add_events(struct archive *archive, const json_t *events, GError **error);

/* 0 if it has none. */
int64_t event_time(const json_t *event);
/* Of a link's event: whether an operator had drained the link. */
bool event_is_planned_work(const json_t *event);
/* Of an item of an event's `ports`. */
struct port_place event_port_place(const json_t *port);
/* Makes such an item. `node` is its node's name, or NULL. */
json_t *event_port(struct port_place place, const char *node);
void event_add_port(json_t *event, struct port_place place, const char *node);

struct port_rises {
	struct port_place place;
	uint64_t counters[ARCHIVE_COUNTERS];
};

/* Rates are rises over `observed`, which leaves out the time in which nobody polled. */
struct archive_period {
	int64_t from, to, observed;
};

/*
 * Fills in how much the counters of each port, whose `place` the caller sets, rose from `since` to the last poll. The
 * period begins at the last sample at or before `since`, or else at the oldest, and is all zeros without samples. The
 * cost does not depend on its length, so several periods may be compared.
 */
bool archive_rises(struct archive *archive, int64_t since, struct port_rises *ports, size_t count,
		   struct archive_period *period, GError **error);

struct series_point {
	struct archive_period period;
	uint64_t counters[ARCHIVE_COUNTERS]; /* their rises */
};

typedef VEC(struct series_point) port_series_t;

/* Appends one port's rises between each two samples, the oldest first. Periods that nobody observed are left out. */
bool archive_series(struct archive *archive, struct port_place place, int64_t since, port_series_t *series,
		    GError **error);

/*
 * Adds a sample: the rises in the `observed` microseconds that end at `time`. Ports that are not listed did not rise.
 * Samples come in order of time, and may be of any length: a week can be planted as 168 hours, or as 7 days.
 */
bool archive_add_rises(struct archive *archive, int64_t time, int64_t observed, const struct port_rises *ports,
		       size_t count, GError **error);

/* What a reroute replaced, as reroute_encode() gives it. The latest 5,000 are kept, within 16 MiB, and as many routine
 * ones. */
bool archive_add_old_routes(struct archive *archive, int64_t time, GBytes *record, bool is_routine, GError **error);
/* Gets each in turn, the oldest first, and must not keep it. Returns false for one that is damaged. */
typedef bool old_routes_reader(void *context, int64_t time, GBytes *record, bool is_routine);
bool archive_old_routes(struct archive *archive, int64_t since, old_routes_reader *read, void *context, GError **error);

/* Drops what is older than `keep`, and thins the other samples by their age. That changes no sum. */
bool archive_thin(struct archive *archive, int64_t now, int64_t keep, GError **error);
