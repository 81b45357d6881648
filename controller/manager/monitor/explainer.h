/* `fabctl explain` in the daemon, which has the routes, the latest poll and the history at hand. */
#pragma once

#include "controller/manager/monitor/monitor.h"

/*
 * As explanation_to_json(). `since_ms` is as for explain_with_history(). A daemon that does not watch the fabric
 * returns an empty object, and the caller may read it for itself. Any thread but the monitor's.
 */
json_t *explainer_answer(struct daemon *daemon, struct monitor *monitor, const char *state_dir,
			 const char *const *words, int64_t since_ms, bool with_links, GError **error);
