/* The commands about the log of revisions. They read it from the state directory, so they need no daemon. */
#pragma once

#include "controller/cli/cli.h"
#include "controller/reconcile/state/revision_log.h"

extern const struct command rollback_command;

/* Reads a word of the command line as a revision of that log. */
bool read_revision(struct revision_log *log, const char *word, struct revision *revision, GError **error);
/* Fails if it is empty. */
struct revision_log *open_history(const struct options *options, GError **error);
