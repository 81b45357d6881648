/*
 * The one way from a request to the fabric, for the commands and for the daemon:
 *
 *   request -> driver_plan() -> plan -> driver_admit() -> driver_execute() -> outcome
 *
 * An audit stops after the first step, and `plan` after the second.
 */
#pragma once

#include "controller/reconcile/execute/apply.h"

struct request {
	struct plan_inputs inputs; /* the spec, the exclusions, and what may be written */
	bool is_judged;            /* the spec is not in force on this fabric yet, so the gate may refuse it whole */
	bool allow_disruption;
	const char *approved; /* the plan_digest() of what a person has been shown; or NULL */
};

/* What a plan is executed on. */
struct subnet {
	struct fabric *fabric; /* the one that was planned for */
	struct memory *memory;
	struct smp_pipeline *smp;
	struct apply_options options;
	/*
	 * Optional. Called before the first Set, once the memory has what the plan decides.
	 * If `must_store`, some of that could not be read back from the fabric after a crash. Failing stops the plan.
	 */
	bool (*prepare)(void *context, const struct plan *plan, bool must_store, GError **error);
	void *context;
};

/* Sends nothing and changes nothing, so any thread may call it on inputs that stay as they are. */
struct plan *driver_plan(const struct request *request, GError **error);
/* Fails if the gate refuses the plan, or if it is not the one that was approved. */
bool driver_admit(const struct request *request, const struct plan *plan, GError **error);
/* Sends nothing unless the plan is admitted. As apply_plan() otherwise. */
bool driver_execute(const struct request *request, const struct plan *plan, const struct subnet *subnet,
		    struct apply_result *outcome, GError **error);
