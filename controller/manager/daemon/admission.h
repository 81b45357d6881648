/* The daemon's way through the gate: whether its spec may be in force, and how much of it a pass may enforce. */
#pragma once

#include "controller/manager/daemon/recorder.h"
#include "controller/reconcile/driver/driver.h"

/* The request that enforces the spec in force, as far as a pause or a hold allows. */
struct request admission_routine(const struct daemon *daemon, struct plan_inputs inputs);
/* The one by which the gate judges the spec of `inputs`. */
struct request admission_trial(const struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs);
/*
 * The plan that may be sent, which the log then has, and its request. A candidate comes into force by it, or is the
 * error. The model's fabric may be replaced.
 */
struct plan *admission_plan(struct daemon *daemon, const struct pass *pass, struct plan_inputs inputs,
			    struct request *request, GError **error);

/* These two also follow what the change of spec means for the role. The first takes the candidate over. */
void admission_offer(struct daemon *daemon, struct loaded_spec candidate, const char *cause);
void admission_refuse(struct daemon *daemon, const GError *cause);
