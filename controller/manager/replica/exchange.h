/* The caller's end of replica.h: comparing this manager's log with another's, and making the two the same. */
#pragma once

#include "controller/manager/replica/call.h"
#include "controller/reconcile/state/revision_log.h"
#include "policies/divergence.h"
#include "schema/state/memory.h"

struct comparison {
	struct revision theirs; /* the head */
	uint64_t fork;          /* the last revision that both have; or 0 */
	enum log_choice choice;
};

/* Errors follow the callee's name. */
bool exchange_compare(const struct callee *callee, struct revision_log *log, struct comparison *comparison,
		      GError **error);
/* That of its head. Release it with vec_free(). */
bool exchange_read_quarantine(const struct callee *callee, quarantine_list *ports, GError **error);
/*
 * Each moves one shipment, which replaces what the receiver has after the fork. `is_final` tells whether it was the
 * last. `last` may be a pending revision. A master `vouches` for its log if it does not doubt that it is the newest.
 */
bool exchange_send(const struct callee *callee, struct revision_log *log, const struct comparison *comparison,
		   uint64_t last, bool vouches, bool *is_final, GError **error);
bool exchange_fetch(const struct callee *callee, struct revision_log *log, const struct comparison *comparison,
		    bool *is_final, GError **error);
