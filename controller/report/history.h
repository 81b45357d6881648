/* Revisions for people and for scripts. */
#pragma once

#include "controller/reconcile/state/revision_log.h"
#include "schema/state/roster.h"

/* One that is not the last and never finished is "interrupted". */
json_t *revision_to_json(const struct revision *revision, bool is_last);
/* A table of an array of those. */
void history_render(const json_t *revisions, GString *out);

/*
 * An array of {path, diff}: a unified diff for each file that differs, and for the drains, the quarantine, the
 * delegated partitions, the jobs and the names as if they were files. The roster names the switches and the members.
 */
json_t *history_diff(struct revision_log *log, const struct revision *from, const struct revision *to,
		     const struct roster *roster, GError **error);
