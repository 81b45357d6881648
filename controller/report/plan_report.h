/* What the command line and the daemon share of a plan's presentation. */
#pragma once

#include <jansson.h>

#include "controller/plan/plan.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_MARKDOWN, FORMAT_JUNIT, FORMAT_SARIF, FORMAT_PROMETHEUS };

struct report_style {
	enum format format;
	bool colour;
	bool verbose; /* list every change, however many */
};

json_t *finding_to_json(const struct finding *finding);
json_t *change_to_json(const struct change *change);

/* The changes' own drift, the installed routes' faults and the plan's findings: what an audit reports. */
void plan_drift(const struct plan *plan, struct findings *findings);
/* The same, with a finding for each port even where many have drifted alike. */
void plan_drift_in_full(const struct plan *plan, struct findings *findings);
