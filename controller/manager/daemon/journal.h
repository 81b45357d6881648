/* What the daemon has seen and done: each event is logged, and the latest are kept for `status`. Any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/base/error.h"
#include "schema/base/log.h"

enum { EVENTS_KEPT = 200 };

struct event {
	enum log_level level;
	const char *kind;    /* "link-down", "change", "role", ... */
	const char *subject; /* or NULL */
	const char *cause;   /* or NULL */
	bool minor;          /* logged, but neither kept nor stored */
	bool routine;        /* a mere step of a pass, or a client's revision: there may be many a minute */
	bool planned;        /* of a link that an operator has drained */
	uint64_t revision;   /* that it is about; or 0 */
	size_t entries;      /* of forwarding tables that have moved; or 0 */
	json_t *ports;       /* that it concerns, as in archive.h; or NULL. journal_add() takes it over */
};

struct journal;

struct journal *journal_new(void);
void journal_free(struct journal *journal);

void journal_add(struct journal *journal, struct event event, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Gets each event as it is logged, on the thread that logs it, and must not wait or change the object. */
typedef void journal_listener(void *context, json_t *event, bool minor);
/* It first gets the recent events of this run. */
void journal_listen(struct journal *journal, journal_listener *listener, void *context);
/* Returns once no call of the listener with that context is running. */
void journal_stop_listening(struct journal *journal, void *context);
/* The kinds of event in a list with commas, which came with that option. Release with g_strfreev(). */
char **journal_parse_kinds(const char *option, const char *list, GError **error);

/* Takes over an array of events from before this run, with which the recent ones then begin. */
void journal_recall(struct journal *journal, json_t *earlier);
/* An array of the last EVENTS_KEPT events, the oldest first. Its items are shared: change none. */
json_t *journal_recent(struct journal *journal);

/* For log_set_sink(): writes every message to stderr as such an object, on one line. */
void journal_sink(enum log_level level, const char *message);
