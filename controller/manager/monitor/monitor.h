/* The daemon's watch over the counters. It has a thread of its own, and waits for the daemon only to act. */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "controller/manager/monitor/archiver.h"
#include "controller/observe/health/health.h"

struct monitor;

/* Polls on a master or an observer. `is_served` if there is a listener. Free it before the daemon and the archiver. */
struct monitor *monitor_start(struct daemon *daemon, struct archiver *archiver, const char *state_dir, bool is_served);
void monitor_free(struct monitor *monitor);
typedef struct monitor monitor_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(monitor_t, monitor_free)

struct monitor_counters {
	uint64_t polls;
	double last_poll_seconds;
	int64_t last_poll; /* Unix time, or 0 */
	bool history_fails;
};

/* A reference to the latest judgement, or NULL if there is none. Any thread. */
struct health *monitor_health(struct monitor *monitor, struct monitor_counters *counters);

/*
 * Brings the history up to date for a reader, with a new poll where the fabric is small enough for that to be quick.
 * It waits a few seconds at most. Any thread but the daemon's loop.
 */
void monitor_catch_up(struct monitor *monitor);

/* Of a daemon's state, with the delegated partitions. Its fabric is empty until one has been read. */
struct scope monitor_scope(const struct daemon_state *state, struct arena *arena);
