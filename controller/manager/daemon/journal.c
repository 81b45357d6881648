#include "controller/manager/daemon/journal.h"

#include <stdio.h>
#include <stdlib.h>

#include "schema/base/date.h"
#include "schema/base/text.h"
#include "schema/base/vec.h"

struct subscription {
	journal_listener *listener;
	void *context;
};

struct journal {
	GMutex lock;
	json_t *earlier, *recent;
	VEC(struct subscription) subscriptions;
};

static const char *const known_kinds[] = {
	"alarm",       "alarm-cleared",  "applied",  "audit",       "cable-changed", "change",    "disruption",
	"drift",       "failover",       "flapping", "git",         "history",       "hold",      "link-down",
	"link-health", "link-retrained", "link-up",  "m-key",       "pause",         "reconcile", "refused",
	"release",     "replication",    "reroute",  "resume",      "role",          "set-aside", "spec",
	"state",       "stuck",          "takeover", "temperature", "trap",          "unstuck",   NULL,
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
	json_decref(journal->earlier);
	json_decref(journal->recent);
	vec_free(&journal->subscriptions);
	g_mutex_clear(&journal->lock);
	g_free(journal);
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
	g_autofree char *time = date_format_time(g_get_real_time());
	json_t *object = json_object();

	set_text(object, "time", time);
	set_text(object, "level", log_level_name(event->level));
	set_text(object, "event", event->kind);
	set_text(object, "subject", event->subject);
	set_text(object, "message", message);
	set_text(object, "cause", event->cause);
	if (event->planned)
		json_object_set_new(object, "planned", json_true());
	if (event->routine)
		json_object_set_new(object, "routine", json_true());
	if (event->revision)
		json_object_set_new(object, "revision", json_integer((json_int_t)event->revision));
	if (event->entries)
		json_object_set_new(object, "entries", json_integer((json_int_t)event->entries));
	if (json_array_size(event->ports))
		json_object_set(object, "ports", event->ports);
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

	json_decref(event.ports);
	being_logged = object;
	log_message(event.level, "%s", message);
	being_logged = NULL;
	g_mutex_lock(&journal->lock);
	vec_each(each, &journal->subscriptions)
		each->listener(each->context, object, event.minor);
	if (!event.minor)
		json_array_append(journal->recent, object);
	if (json_array_size(journal->recent) > EVENTS_KEPT)
		json_array_remove(journal->recent, 0);
	json_decref(object);
	g_mutex_unlock(&journal->lock);
}

void journal_listen(struct journal *journal, journal_listener *listener, void *context)
{
	g_mutex_lock(&journal->lock);
	vec_push(&journal->subscriptions, (struct subscription){ listener, context });
	for (size_t i = 0; i < json_array_size(journal->recent); i++)
		listener(context, json_array_get(journal->recent, i), false);
	g_mutex_unlock(&journal->lock);
}

void journal_stop_listening(struct journal *journal, void *context)
{
	size_t kept = 0;

	g_mutex_lock(&journal->lock);
	vec_each(each, &journal->subscriptions)
		if (each->context != context)
			journal->subscriptions.items[kept++] = *each;
	journal->subscriptions.count = kept;
	g_mutex_unlock(&journal->lock);
}

char **journal_parse_kinds(const char *option, const char *list, GError **error)
{
	g_auto(GStrv) kinds = g_strsplit(list, ",", -1);
	g_autofree char *all = g_strjoinv(", ", (char **)known_kinds);

	for (char **kind = kinds; *kind; kind++)
		if (!g_strv_contains(known_kinds, g_strstrip(*kind))) {
			error_set(error, "%s: `%s` is no event; choose among %s", option, *kind, all);
			return NULL;
		}
	if (*kinds)
		return g_steal_pointer(&kinds);
	error_set(error, "%s is empty; choose among %s", option, all);
	return NULL;
}

void journal_recall(struct journal *journal, json_t *earlier)
{
	g_mutex_lock(&journal->lock);
	json_decref(journal->earlier);
	journal->earlier = earlier;
	g_mutex_unlock(&journal->lock);
}

json_t *journal_recent(struct journal *journal)
{
	json_t *events = json_array();

	g_mutex_lock(&journal->lock);
	size_t count = json_array_size(journal->earlier), room = EVENTS_KEPT - json_array_size(journal->recent);

	for (size_t i = count - MIN(count, room); i < count; i++)
		json_array_append(events, json_array_get(journal->earlier, i));
	json_array_extend(events, journal->recent);
	g_mutex_unlock(&journal->lock);
	return events;
}
