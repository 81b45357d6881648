/* The state directory. One that cannot be written is an alarm, and never stops the daemon from routing. */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/state/store.h"

/* Takes the lock, and loads the memory and the log. */
struct storage *storage_open(const struct daemon_config *config, GError **error);
void storage_free(struct storage *storage);

struct memory *storage_memory(const struct daemon *daemon);
struct revision_log *storage_log(const struct daemon *daemon);
/* The revision that the daemon goes by. Another manager may have added later ones to the log. */
const struct revision *storage_head(const struct daemon *daemon);
void storage_set_head(struct daemon *daemon, const struct revision *head);
/* About the directory as it was found. */
struct findings *storage_findings(const struct daemon *daemon);

bool storage_save_memory(struct daemon *daemon, GError **error);
bool storage_save_spec(struct daemon *daemon, const struct stored_spec *stored, GError **error);
/* Why what is in force could not be made a revision; NULL if it is one. */
void storage_note_log(struct daemon *daemon, const GError *cause);
/* Whether some save has failed, and has yet to be made up for. */
bool storage_is_behind(const struct daemon *daemon);
/* Whether the last run may have failed to save. True only once: the caller doubts the memory from then on. */
bool storage_take_doubt(struct daemon *daemon);
/* For the next revision. */
struct written_names *storage_written_names(const struct daemon *daemon);
