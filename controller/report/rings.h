/* What each tenant and job gets from the routes, in a report. */
#pragma once

#include <jansson.h>

#include "controller/report/outline.h"

/* Those that are not idle, the slowest first. */
void rings_add_to_report(struct report *report, const struct plan *plan);
/* An array, and back. */
json_t *rings_to_json(const struct report *report);
void rings_from_json(struct report *report, const json_t *list);
/* Unless `verbose`, only the first few have a row of their own. */
void rings_add_to_outline(struct outline *outline, const struct report *report, bool verbose);
