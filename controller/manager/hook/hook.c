#include "controller/manager/hook/hook.h"

#include "schema/base/json.h"
#include "schema/base/process.h"
#include "schema/base/text.h"

enum { TIMEOUT_S = 30, MOST_WAITING = 1000, STOP_GRACE_US = 2 * G_USEC_PER_SEC };

struct hook {
	char *command;
	char **events;
	json_t *origin;
	struct journal *journal;
	GAsyncQueue *waiting; /* lines, and then "" to end with */
	GAsyncQueue *ended;
	GThread *thread;
	atomic_uint dropped;
	atomic_bool cancelled;
};

bool hook_check_events(const char *events, GError **error)
{
	g_auto(GStrv) kinds = journal_parse_kinds("--hook-events", events, error);

	return kinds;
}

static void take_event(void *context, json_t *event, bool minor G_GNUC_UNUSED)
{
	struct hook *hook = context;

	if (!g_strv_contains((const char *const *)hook->events, json_text_of(event, "event")))
		return;
	if (g_async_queue_length(hook->waiting) >= MOST_WAITING) {
		hook->dropped++;
		return;
	}
	json_auto_t *whole = json_deep_copy(event);
	GString *line = g_string_new(NULL);

	json_object_update(whole, hook->origin);
	json_append_whole(line, whole);
	g_async_queue_push(hook->waiting, g_string_free(g_string_append_c(line, '\n'), FALSE));
}

/* Its failures are only logged, and are no events, so that they cannot call it again. */
static void deliver(struct hook *hook, const char *line)
{
	g_auto(process_t) shell = { (const char *const[]){ "/bin/sh", "-c", hook->command, NULL }, .input = line,
				    .timeout_s = TIMEOUT_S, .cancelled = &hook->cancelled };
	g_autoptr(GError) error = NULL;
	unsigned dropped = atomic_exchange(&hook->dropped, 0);

	if (dropped)
		log_warning("the hook is too slow, and has missed %u event%s", dropped, text_plural(dropped));
	if (!process_run(&shell, &error))
		log_warning("the hook has failed: %s", error->message);
	else if (shell.status)
		log_warning("the hook has failed with status %d: %.400s", shell.status, g_strstrip(shell.errors));
}

static void *serve(void *context)
{
	struct hook *hook = context;

	while (!hook->cancelled) {
		g_autofree char *line = g_async_queue_pop(hook->waiting);

		if (!*line)
			break;
		deliver(hook, line);
	}
	g_async_queue_push(hook->ended, hook);
	return NULL;
}

struct hook *hook_start(const char *command, const char *events, const char *device, struct journal *journal)
{
	struct hook *hook = g_new(struct hook, 1);

	*hook = (struct hook){ g_strdup(command),
			       journal_parse_kinds("", events, NULL),
			       json_pack("{s:s, s:s}", "host", g_get_host_name(), "device", device),
			       journal,
			       g_async_queue_new_full(g_free),
			       .ended = g_async_queue_new() };
	hook->thread = g_thread_new("hook", serve, hook);
	journal_listen(journal, take_event, hook);
	return hook;
}

void hook_stop(struct hook *hook)
{
	if (!hook)
		return;
	journal_stop_listening(hook->journal, hook);
	g_async_queue_push(hook->waiting, g_strdup(""));
	g_async_queue_timeout_pop(hook->ended, STOP_GRACE_US);
	hook->cancelled = true;
	g_thread_join(hook->thread);
	g_async_queue_unref(hook->waiting);
	g_async_queue_unref(hook->ended);
	json_decref(hook->origin);
	g_strfreev(hook->events);
	g_free(hook->command);
	g_free(hook);
}
