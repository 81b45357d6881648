/* The daemon's read-only HTTP listener. On its own threads, it reads only views and never waits for the fabric. */
#pragma once

#include "controller/manager/http/api_counters.h"
#include "controller/manager/monitor/monitor.h"

struct listener;

/* `where` is as for endpoint_open(). It borrows the rest, so free it first. */
struct listener *listener_start(const char *where, const char *state_dir, struct daemon *daemon,
				struct monitor *monitor, const struct api_counters *api, GError **error);
void listener_free(struct listener *listener);
typedef struct listener listener_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listener_t, listener_free)
