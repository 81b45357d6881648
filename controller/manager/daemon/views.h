/* Publishes what daemon_view() returns, so that other threads never wait for the loop. */
#pragma once

#include "controller/manager/daemon/parts.h"

struct views *views_new(void);
void views_free(struct views *views);

/* Brings the counters up to date, and the rest if the agenda says that it has changed. */
void views_publish(struct daemon *daemon);
/* These may be called by any thread. */
struct daemon_view *views_take(struct daemon *daemon);
void views_set_branch(struct daemon *daemon, const struct branch_status *status);
void views_set_findings(struct daemon *daemon, enum reporter reporter, const struct findings *findings);
