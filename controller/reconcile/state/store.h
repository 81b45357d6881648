/*
 * The spec that this manager goes by, and its own switches, kept in the state directory so that a restart neither
 * undoes an apply nor needs a good file. The log overrides it wherever that has moved on.
 */
#pragma once

#include "controller/reconcile/state/revision_log.h"
#include "schema/spec/spec.h"

/* Why changes of membership wait. In rising order of what it takes to end that. */
enum spec_doubt {
	DOUBT_NONE,
	DOUBT_OF_LOG,    /* another manager may have later revisions */
	DOUBT_OF_FABRIC, /* the fabric may have been given what no log shows */
};

struct stored_spec {
	struct spec *spec; /* a reference, or NULL if none is stored */
	bool applied;      /* it did not come from the daemon's own file or branch */
	char followed[65]; /* the digest of the daemon's file when this came into force, or "" */
	struct commit_mark commit;
	bool keeps_priority; /* another manager made it, so its priority is not this one's */
	bool unproven;       /* no plan has been made from it, and there was no earlier one */
	bool paused;
	enum spec_doubt doubt;

	/* Loading sets these. */
	bool is_from_log; /* so `applied` and `followed` say nothing */
	bool is_lost;     /* the file is missing or damaged */
};

/* A missing file gives none. So does a damaged one, with a finding. One that a later release wrote is an error. */
bool store_load(const char *state_dir, struct revision_log *log, struct stored_spec *stored, struct findings *findings,
		GError **error);
/* `head` is the revision that the writer has followed the log to. */
bool store_save(const char *state_dir, const struct stored_spec *stored, const struct revision *head, GError **error);
