/* What the file newly means, whether or not a Set follows. */
#pragma once

#include "controller/report/report.h"

/*
 * Adds the changes of settings, and their risks, to the report of a plan. `base` is the file before this change, and
 * `outgoing` the spec that an apply would replace; either may be NULL. `in_force` is the digest last applied, or "".
 */
void settings_add_to_report(struct report *report, const struct plan *plan, const struct spec *base,
			    const struct spec *outgoing, const char *in_force);
