/* A shell command that gets chosen events, one to a run, as JSON on its stdin. The daemon never waits for it. */
#pragma once

#include "controller/manager/daemon/journal.h"
#include "schema/base/error.h"

#define HOOK_DEFAULT_EVENTS "applied,refused,drift,failover"

/* `events` has commas between them. */
bool hook_check_events(const char *events, GError **error);
/* Each event gains the `host` and this `device`, to tell several managers apart. The journal must outlive it. */
struct hook *hook_start(const char *command, const char *events, const char *device, struct journal *journal);
/* Gives the events that wait a moment to go out. */
void hook_stop(struct hook *hook);
typedef struct hook hook_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hook_t, hook_stop)
