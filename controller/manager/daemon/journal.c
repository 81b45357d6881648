#include "controller/manager/daemon/journal.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "schema/base/text.h"

enum { EVENTS_KEPT = 200 };

struct journal {
	GMutex lock;
	json_t *recent;
};

/* A sink is given only the text, so the rest of an event waits here while it is being logged. */
static _Thread_local const json_t *being_logged;

struct journal *journal_new(void)
{
	struct journal *journal = g_new0(struct journal, 1);

	g_mutex_init(&journal->lock);
	journal->recent = json_array();
	return journal;
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	json_decref(journal->recent);
	g_mutex_clear(&journal->lock);
	g_free(journal);
}

char *journal_format_time(int64_t microseconds)
{
	time_t seconds = (time_t)(microseconds / G_USEC_PER_SEC);
	struct tm utc = { 0 };
	char text[32] = "";

	gmtime_r(&seconds, &utc);
	strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
	return g_strdup_printf("%s.%03dZ", text, (int)(microseconds % G_USEC_PER_SEC / 1000));
}

static void set_text(json_t *object, const char *key, const char *text)
{
	g_autofree char *inert = g_strdup(text);

	if (!inert)
		return;
	text_make_inert_lines(inert);
	json_object_set_new(object, key, json_string(inert));
}

static json_t *event_to_json(const struct event *event, const char *message)
{
	g_autofree char *time = journal_format_time(g_get_real_time());
	json_t *object = json_object();

	set_text(object, "time", time);
	set_text(object, "level", log_level_name(event->level));
	set_text(object, "event", event->kind);
	set_text(object, "subject", event->subject);
	set_text(object, "message", message);
	set_text(object, "cause", event->cause);
	return object;
}

void journal_sink(enum log_level level, const char *message)
{
	json_auto_t *plain =
		being_logged ? NULL : event_to_json(&(struct event){ .level = level, .kind = "log" }, message);
	char *line = json_dumps(plain ? plain : being_logged, JSON_COMPACT);

	fprintf(stderr, "%s\n", line);
	free(line);
}

void journal_add(struct journal *journal, struct event event, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *message = g_strdup_vprintf(format, args);

	va_end(args);
	json_t *object = event_to_json(&event, message);

	being_logged = object;
	log_message(event.level, "%s", message);
	being_logged = NULL;
	if (event.minor) {
		json_decref(object);
		return;
	}
	g_mutex_lock(&journal->lock);
	json_array_append_new(journal->recent, object);
	if (json_array_size(journal->recent) > EVENTS_KEPT)
		json_array_remove(journal->recent, 0);
	g_mutex_unlock(&journal->lock);
}

json_t *journal_recent(struct journal *journal)
{
	g_mutex_lock(&journal->lock);
	json_t *copy = json_deep_copy(journal->recent);

	g_mutex_unlock(&journal->lock);
	return copy;
}
