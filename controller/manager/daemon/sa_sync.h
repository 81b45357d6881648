/*
 * What the SA is told of the fabric, and what hosts have told it. Their records are saved now and then, and a mark
 * beside the file says that nothing has changed since. With the mark, a restart goes unnoticed; without it, hosts are
 * asked to register again. The mark holds a print of the SA key that the records were saved under.
 */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/plan/plan.h"

struct sa_sync *sa_sync_new(void);
void sa_sync_free(struct sa_sync *sa_sync);

/* Takes over the reference to the frozen fabric. */
void sa_sync_publish(struct daemon *daemon, struct fabric *frozen, struct target *target);
bool sa_sync_is_published(const struct daemon *daemon);
void sa_sync_withdraw(struct daemon *daemon);

/* Which hosts the pass must tell to register again. */
enum reregistration sa_sync_begin_pass(struct daemon *daemon);
void sa_sync_end_pass(struct daemon *daemon, bool settled);

/* Refuses records that a later release saved. */
bool sa_sync_may_replace(const struct daemon *daemon, GError **error);
/* On becoming master. Decides whether hosts must register again. */
void sa_sync_restore(struct daemon *daemon);
/* Any thread: the records are about to change. */
void sa_sync_invalidate(struct daemon *daemon);
void sa_sync_save(struct daemon *daemon);

/* Whether some alias GUIDs are still to be written. */
bool sa_sync_has_aliases(const struct daemon *daemon);
void sa_sync_write_aliases(struct daemon *daemon);
