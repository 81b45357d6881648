/* The daemon's watch over the counters. It has a thread of its own, and waits for the daemon only to act. */
#pragma once

#include "controller/manager/daemon/daemon.h"
#include "controller/observe/health/health.h"

struct monitor;

/* Polls while the spec has a health section or expects a firmware, or all the time if `always`. Free it before the
 * daemon. */
struct monitor *monitor_start(struct daemon *daemon, const char *state_dir, bool always);
void monitor_free(struct monitor *monitor);
typedef struct monitor monitor_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(monitor_t, monitor_free)

struct monitor_counters {
	uint64_t polls;
	double last_poll_seconds;
	int64_t last_poll; /* Unix time, or 0 */
};

/* A reference to the latest judgement, or NULL if there is none. Any thread. */
struct health *monitor_health(struct monitor *monitor, struct monitor_counters *counters);

/* Names for the fabric of a daemon's state, which must have one. */
struct scope monitor_scope(const struct daemon_state *state, struct arena *arena);
