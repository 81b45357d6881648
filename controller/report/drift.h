/* Reads a plan as an audit: what would have to change is what has drifted. */
#pragma once

#include "controller/reconcile/plan/plan.h"

/* The changes' own drift, the installed routes' faults and the plan's findings: what an audit reports. */
void plan_drift(const struct plan *plan, struct findings *findings);
/* The same, with a finding for each port even where many have drifted alike. */
void plan_drift_in_full(const struct plan *plan, struct findings *findings);
