/* What a plan does, as an operator would say it: "Moves 16 servers from acme to globex." */
#pragma once

#include "controller/report/report.h"

/* Call it once the report has all of the plan's changes. */
void headline_add_to_report(struct report *report, const struct plan *plan);
