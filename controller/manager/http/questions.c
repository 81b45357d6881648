#include "controller/manager/http/questions.h"

#include <microhttpd.h>

#include "controller/observe/explain/recall.h"
#include "controller/observe/map/answers.h"
#include "schema/base/since.h"
#include "schema/spec/ranges.h"

/* Answers may take a fifth of the time, and a second at one go. */
enum { TIME_SHARE = 5, BURST_US = G_USEC_PER_SEC };
enum { MOST_ADAPTERS = 4096, MOST_PARTS = 256 };

#define TOO_MANY "the listener explains up to %d adapters; use `fabctl explain`"

struct question {
	const struct page_request *request;
	const struct daemon_view *view;
	const struct health *health; /* or NULL */
	const char *state_dir;
	bool history_fails;
	int64_t since;
	struct port_place place; /* node_guid is 0 if none was given */
};

static bool read_question(struct question *question, GError **error)
{
	const struct page_request *request = question->request;
	const char *node = request->node;
	guint64 guid = 0, number = 0;

	if (!since_parse(request->since ? request->since : "1d", g_get_real_time(), &question->since, error)) {
		g_prefix_error(error, "since: ");
		return false;
	}
	if (node &&
	    !(g_str_has_prefix(node, "0x") && g_ascii_string_to_unsigned(node + 2, 16, 1, UINT64_MAX, &guid, NULL)))
		return error_set(error, "node: give a node's GUID, as in 0x0002c90300a1b2c3");
	if (request->port && !(node && g_ascii_string_to_unsigned(request->port, 10, 0, UINT8_MAX, &number, NULL)))
		return error_set(error, "port: give a port's number, and its node's GUID in `node`");
	question->place = (struct port_place){ guid, (uint8_t)number };
	return true;
}

static struct page page_of_error(unsigned status, const GError *error)
{
	g_autofree char *text = g_strconcat(error->message, "\n", NULL);

	return page_of_text(status, text);
}

/* The daemon's own latest events cover what is not stored yet, and a store that cannot be written or read. */
static void add_unstored(json_t *events, const json_t *recent, int64_t since)
{
	int64_t last = events && json_array_size(events)
			       ? event_time(json_array_get(events, json_array_size(events) - 1))
			       : since;

	for (size_t i = 0; i < json_array_size(recent); i++)
		if (event_time(json_array_get(recent, i)) > last)
			json_array_append_new(events, json_deep_copy(json_array_get(recent, i)));
}

static struct page answer_timeline(const struct question *question)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(archive_t) archive = archive_open(question->state_dir, &error);
	const struct port_place *place = question->place.node_guid ? &question->place : NULL;
	json_t *timeline = archive ? map_timeline(archive, question->since, place, &error) : NULL;

	if (!timeline) {
		g_autofree char *problem = g_utf8_make_valid(error->message, -1);

		timeline = json_pack("{s[] sb ss}", "events", "more", true, "problem", problem);
	}
	if (!place)
		add_unstored(json_object_get(timeline, "events"), question->view->events, question->since);
	return page_of_json(timeline, JSON_COMPACT);
}

static struct page answer_counters(const struct question *question)
{
	g_autoptr(GError) error = NULL;

	if (!question->place.port_number)
		return page_of_text(MHD_HTTP_BAD_REQUEST,
				    "name a port, as in /counters?node=0x0002c90300a1b2c3&port=1\n");
	g_autoptr(archive_t) archive = archive_open(question->state_dir, &error);
	json_t *counters = archive ? map_counters(archive, question->since, question->place, &error) : NULL;

	return counters ? page_of_json(counters, JSON_COMPACT) : page_of_error(MHD_HTTP_SERVICE_UNAVAILABLE, error);
}

/* Says so before anything is looked up. A range is a few bytes to ask for, and a pattern may run long on every name. */
static bool check_hosts(const char *hosts, GError **error)
{
	size_t names = 0;

	if (!hosts || !g_utf8_validate(hosts, -1, NULL))
		return error_set(error, "name some hosts, as in /explain?hosts=gpu[01-16]");
	if (strpbrk(hosts, "/\\"))
		return error_set(error, "the listener takes no regular expression or escape; use `fabctl explain`");
	g_auto(GStrv) parts = g_regex_split_simple(",(?![^[]*])", hosts, 0, 0);

	if (g_strv_length(parts) > MOST_PARTS)
		return error_set(error, "the listener takes a list of up to %d parts; use `fabctl explain`",
				 MOST_PARTS);
	for (char **part = parts; *part; part++) {
		g_autoptr(GPtrArray) expanded = ranges_expand(*part, MOST_ADAPTERS, error);

		if (!expanded)
			return false;
		if ((names += expanded->len) > MOST_ADAPTERS)
			return error_set(error, TOO_MANY, MOST_ADAPTERS);
	}
	return true;
}

static struct page answer_explain(const struct question *question)
{
	const struct daemon_state *state = question->view->state;
	const char *const words[] = { question->request->hosts, NULL };
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) error = NULL;
	struct host_list hosts;

	if (!question->health || !state->fabric)
		return page_of_text(MHD_HTTP_SERVICE_UNAVAILABLE, NO_COUNTERS);
	const struct scope scope = monitor_scope(state, arena);

	if (!check_hosts(words[0], &error) ||
	    !host_list_select(arena, &scope, state->jobs, state->roster, words, &hosts, &error) ||
	    (hosts.ports.count > MOST_ADAPTERS && !error_set(&error, TOO_MANY, MOST_ADAPTERS)))
		return page_of_error(MHD_HTTP_BAD_REQUEST, error);
	const struct explain_inputs inputs = { &scope,
					       &hosts,
					       crossings_find(arena, scope.fabric, hosts.ports.items,
							      hosts.ports.count),
					       question->health,
					       .jobs = state->jobs,
					       .history_has_stopped = question->history_fails };
	int64_t since_ms = question->request->since ? MAX(question->since / 1000, 1) : 0;

	return page_of_json(map_explanation(explain_with_history(arena, &inputs, question->state_dir, since_ms)),
			    JSON_COMPACT);
}

typedef struct page answerer(const struct question *question);

static answerer *find_answerer(const char *path)
{
	if (g_str_equal(path, "/timeline"))
		return answer_timeline;
	if (g_str_equal(path, "/counters"))
		return answer_counters;
	return g_str_equal(path, "/explain") ? answer_explain : NULL;
}

bool question_is_known(const char *path)
{
	return find_answerer(path);
}

struct page question_answer(struct pages *pages, const struct page_request *request)
{
	struct monitor_counters polls;
	g_autoptr(daemon_view_t) view = daemon_view(pages->daemon);
	g_autoptr(health_t) health = monitor_health(pages->monitor, &polls);
	g_autoptr(GError) error = NULL;
	struct question question = { request, view, health, pages->state_dir, .history_fails = polls.history_fails };
	int64_t began = g_get_monotonic_time();

	if (!read_question(&question, &error))
		return page_of_error(MHD_HTTP_BAD_REQUEST, error);
	if (pages->answers_paid_at - began > (int64_t)TIME_SHARE * BURST_US)
		return page_of_text(MHD_HTTP_TOO_MANY_REQUESTS, "the listener is busy; ask again in a few seconds\n");
	struct page page = find_answerer(request->path)(&question);

	pages->answers_paid_at = MAX(pages->answers_paid_at, began) + TIME_SHARE * (g_get_monotonic_time() - began);
	return page;
}
