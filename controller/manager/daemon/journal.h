/* What the daemon has seen and done: each event is logged, and the latest are kept for `status`. Any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/base/log.h"

struct event {
	enum log_level level;
	const char *kind;    /* "link-down", "change", "role", ... */
	const char *subject; /* or NULL */
	const char *cause;   /* or NULL */
	bool minor;          /* only logged */
};

struct journal;

struct journal *journal_new(void);
void journal_free(struct journal *journal);

void journal_add(struct journal *journal, struct event event, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* An array of {time, level, event, subject, message, cause}, the oldest first. The caller owns all of it. */
json_t *journal_recent(struct journal *journal);

/* For log_set_sink(): writes every message to stderr as such an object, on one line. */
void journal_sink(enum log_level level, const char *message);

/* Unix time as "2027-01-15T08:30:00.250Z". Release with g_free(). */
char *journal_format_time(int64_t microseconds);
