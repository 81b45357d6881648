/* Notes in the archive what each reroute and each new spec has replaced, for `fabctl explain`. */
#pragma once

#include "controller/manager/monitor/archiver.h"

struct route_log;

struct route_log *route_log_new(struct daemon *daemon, struct archiver *archiver);
void route_log_free(struct route_log *log);
/* Compares the daemon's fabric with that of the last call, so what happened in between counts as one. Any thread. */
void route_log_update(struct route_log *log);
