/* What a reviewer must not miss in a plan, as far as the fabric tells it. */
#pragma once

#include "controller/report/report.h"

/* Tenants that gain each other, and hosts that come to be in several. */
void risks_add_tenant_joins(struct report *report, const struct plan *plan);
/* The gate's objections, for a plan that --allow-disruption lets through. */
void risks_add_objections(struct report *report, const struct plan *plan);
/* How much of an objection's message comes before its remedy. All of it, if --allow-disruption is no remedy. */
int objection_length(const char *message);
