/* The TIME of `--since`. */
#pragma once

#include "schema/base/error.h"

/*
 * Reads a time in the past: "90m", "1d12h", "3 days ago"; "14:30"; "today", "yesterday", "tuesday" or "2027-01-15",
 * each with a time of day or from midnight; or ISO 8601. A weekday is the last before today. Without a zone it is local
 * time. `now` and the result are Unix times in microseconds. The error names no option.
 */
bool since_parse(const char *text, int64_t now, int64_t *since, GError **error);
