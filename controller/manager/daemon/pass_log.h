/* What a pass tells the log, and whoever asked for it. */
#pragma once

#include "controller/manager/daemon/parts.h"
#include "controller/reconcile/execute/apply.h"

/* Before the Sets: the risks last only while those go out, and the findings until the next pass. */
void pass_log_warnings(struct journal *journal, const struct plan *plan);
void pass_log_changes(struct journal *journal, const struct plan *plan, const char *cause, bool failed);

/* For a plan that puts right what something else has changed. */
void pass_log_drift(struct journal *journal, const struct plan *plan, const char *cause);

/* What the plans of one pass came to. */
struct pass_outcome {
	struct apply_result result;
	size_t changes, sets, moved_entries; /* that were planned */
	GError *failure;
};

void pass_log_outcome(struct journal *journal, const struct pass_outcome *outcome, const char *cause, double seconds);
/* Adds to `out` what client_apply() returns, and "training" if the pass stopped for that. */
void pass_describe(const struct plan *plan, const struct pass_outcome *outcome, const struct findings *findings,
		   json_t *out);
