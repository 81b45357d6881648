/*
 * Devices that keep failing a Set. Retrying for ever would hold up all that depends on it, so the daemon gives up on
 * that Set and plans round it, until a retry succeeds.
 */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/execute/apply.h"

/* These two are for `struct apply_options`, with the daemon as the context. */
enum handling failed_sets_handling(void *context, const struct plan *plan, const struct set *set);
void failed_sets_note(void *context, const struct plan *plan, const struct set *set, const char *what_happened);
/* After each pass, with its result's `settled`. */
void failed_sets_review(struct daemon *daemon, bool settled);
/* After a plan has failed. True if that was a stuck switch's doing, and the next pass isolates it. */
bool failed_sets_isolate(struct daemon *daemon, const GError *cause);
/* Lets the next pass try again those that deserve it. */
bool failed_sets_retry(struct daemon *daemon, GError **error);
/* Whether routes go round that switch. Any Set to it may cost a timeout. */
bool failed_sets_is_stuck(const struct daemon *daemon, uint64_t node_guid);
/* For a daemon that leaves the fabric to another. */
void failed_sets_forget(struct daemon *daemon);
