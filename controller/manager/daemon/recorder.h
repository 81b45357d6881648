/* A master's way into the log. Whatever it is about to enforce is a revision first, and is with the standbys. */
#pragma once

#include "controller/manager/daemon/configuration.h"
#include "controller/reconcile/plan/plan.h"

/* A change of the delegated partitions, and what has come of it. */
struct member_change {
	const char *digest;           /* of the spec that it was judged under */
	const struct delegated *base; /* what it was made from */
	const struct delegated *wanted;
	bool is_recorded;
	bool is_overtaken; /* one of the first two is no longer in force */
	GError *refusal;   /* any other reason */
};

/* What an operator has asked of a pass. */
struct pass {
	struct change_options options;
	struct authorship by; /* where that is not the spec's; else zeroed */
	enum timer_request timer;
	char overrules[HASH_SIZE]; /* as in struct revision */
	bool confirms;             /* an operator says that this spec is the newest, so partitions need not be held */
	bool is_prepared;          /* the background has its plan */
	bool *is_refused;          /* set if the spec does not fit or the gate refuses it; or NULL */
	struct member_change *members; /* or NULL */
	json_t *result;                /* an object to fill, or NULL */
};

/*
 * Appends a revision, if the plan is for anything that the last one does not say. A spec that is in doubt stays out, so
 * that a manager which may be stale does not start a log of its own. If the revision cannot be stored, that is the
 * error for a change that `is_refusable`, and else an alarm.
 */
bool recorder_record(struct daemon *daemon, const struct pass *pass, const struct plan *plan, bool is_refusable,
		     GError **error);
/* After a pass. */
void recorder_note_outcome(struct daemon *daemon, const struct plan *plan, bool is_complete);
/* Whether it confirms a spec over any that another manager may have. That is a revision, so the two logs diverge. */
bool recorder_pass_insists(const struct daemon *daemon, const struct pass *pass);
