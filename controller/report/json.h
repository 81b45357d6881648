/* Reports as JSON, and back. Changes are kept apart from the rest, since a cold fabric has a million of them. */
#pragma once

#include <jansson.h>

#include "controller/report/report.h"

enum { REPORT_FORMAT_VERSION = 1 };

json_t *finding_to_json(const struct finding *finding);
json_t *findings_to_json(const struct findings *findings);
json_t *change_to_json(const struct change *change);
/* Everything but the changes. */
json_t *report_head_to_json(const struct report *report);
json_t *reported_change_to_json(const struct reported_change *item);

/* These give NULL or false for JSON of another shape. */
struct report *report_head_from_json(const json_t *json);
bool report_add_change_from_json(struct report *report, const json_t *json);
bool findings_add_from_json(struct findings *findings, const json_t *json);

/* A list of {node_guid, name, disputed}. Reading skips what is not such an entry. */
json_t *accepted_names_to_json(const struct accepted_names *names);
struct accepted_names accepted_names_from_json(const json_t *list);
