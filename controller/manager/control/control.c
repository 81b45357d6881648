#include "controller/manager/control/control.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "controller/manager/control/protocol.h"
#include "controller/manager/daemon/delegates.h"
#include "controller/manager/monitor/explainer.h"
#include "controller/report/history.h"
#include "controller/report/json.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/spec/load.h"

enum { WORKERS = 8, MAX_WAITING = 512, PATIENCE_S = 10, ACCEPT_RETRY_US = 100000 };

struct control {
	struct daemon *daemon;
	struct monitor *monitor;
	char *state_dir, *path;
	int socket;
	GThread *acceptor;
	GThreadPool *workers;
};

static struct spec *spec_of(const json_t *request, GError **error)
{
	g_auto(diags_t) diags = { 0 };
	g_autoptr(GString) report = g_string_new(NULL);
	const json_t *bundle = json_object_get(request, "spec");
	struct spec *spec = bundle ? spec_load_bundle(bundle, &diags) : NULL;

	diags_format(&diags, report);
	if (!spec)
		error_set(error, "the daemon cannot use the spec that was sent\n%s", report->str);
	return spec;
}

/* It borrows from the request. */
static struct change_options options_of(const json_t *request)
{
	return (struct change_options){ .rebalance = json_is_true(json_object_get(request, "rebalance")),
					.allow_disruption = json_is_true(json_object_get(request, "allow_disruption")),
					.author = json_text_of(request, "author"),
					.confirm_within_ms = MIN(json_count_of(request, "confirm_within"), G_MAXUINT32),
					.rollback_to = json_count_of(request, "rollback_to"),
					.accept_tip = json_is_true(json_object_get(request, "accept_tip")),
					.adopt_members = json_is_true(json_object_get(request, "adopt_members")),
					.keep_log =
						(uint64_t)json_integer_value(json_object_get(request, "keep_log")) };
}

/* Adds to the result of a change, or of none if that is NULL, where the log now stands and who lacks it. */
static json_t *with_revision(struct daemon *daemon, json_t *result)
{
	g_autoptr(daemon_view_t) view = result ? daemon_view(daemon) : NULL;

	if (!result)
		return NULL;
	json_auto_t *head = revision_to_json(&view->state->head, true);

	json_object_update_new(result, json_pack("{s:I, s:b, s:b, s:O, s:o}", "revision",
						 (json_int_t)daemon_state_revision(view->state), "recorded",
						 daemon_state_spec_is_recorded(view->state), "partitions_held",
						 view->state->partitions_held, "confirm_by",
						 json_object_get(head, "confirm_by"), "standbys",
						 findings_to_json(&view->state->standbys)));
	return result;
}

static json_t *answer_status(struct daemon *daemon, const json_t *request G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	g_autoptr(daemon_view_t) view = daemon_view(daemon);

	return daemon_view_status(view);
}

static json_t *answer_snapshot(struct daemon *daemon, const json_t *request, GError **error)
{
	bool has_spec = json_object_get(request, "spec");
	g_autoptr(spec_t) spec = has_spec ? spec_of(request, error) : NULL;

	return has_spec && !spec ? NULL : daemon_snapshot(daemon, spec, error);
}

static json_t *answer_apply(struct daemon *daemon, const json_t *request, GError **error)
{
	g_autoptr(spec_t) spec = spec_of(request, error);
	struct change_options options = options_of(request);
	uint64_t revision = json_count_of(request, "revision");

	options.approved = json_text_of(request, "approved");
	options.names = accepted_names_from_json(json_object_get(request, "names"));
	json_t *result =
		spec ? daemon_apply(daemon, spec, &options, revision, json_text_of(request, "digest"), error) : NULL;

	vec_free(&options.names);
	return with_revision(daemon, result);
}

static json_t *answer_reload(struct daemon *daemon, const json_t *request, GError **error)
{
	const struct change_options options = options_of(request);

	return with_revision(daemon, daemon_reload(daemon, &options, error));
}

static json_t *answer_pause(struct daemon *daemon, const json_t *request, GError **error)
{
	return daemon_pause(daemon, error) ? answer_status(daemon, request, error) : NULL;
}

static json_t *answer_resume(struct daemon *daemon, const json_t *request, GError **error)
{
	const struct change_options options = options_of(request);

	return daemon_resume(daemon, &options, error) ? answer_status(daemon, request, error) : NULL;
}

static json_t *answer_confirm(struct daemon *daemon, const json_t *request, GError **error)
{
	return daemon_confirm(daemon, json_text_of(request, "author"), error) ? with_revision(daemon, json_object())
									      : NULL;
}

static bool check_reason(const json_t *request, GError **error)
{
	size_t room = sizeof((struct hold){ 0 }).reason;

	return strlen(json_text_of(request, "reason")) < room ||
	       error_set(error, "the reason is too long; keep it under %zu bytes", room);
}

/* Ends with NULL, and borrows from the request. Release it with g_free(). */
static const char **selectors_of(const json_t *request)
{
	const json_t *words = json_object_get(request, "selectors");
	const char **selectors = g_new0(const char *, json_array_size(words) + 1);

	for (size_t i = 0; i < json_array_size(words); i++)
		selectors[i] = json_string_value(json_array_get(words, i));
	return selectors;
}

static json_t *answer_job(struct daemon *daemon, const json_t *request, GError **error)
{
	g_autofree const char **selectors = selectors_of(request);
	const struct job_order order = { json_text_of(request, "name"), json_text_of(request, "author"),
					 *selectors ? selectors : NULL,
					 json_is_true(json_object_get(request, "move_others")) };

	return with_revision(daemon, daemon_job(daemon, &order, error));
}

static json_t *answer_quarantine(struct daemon *daemon, const json_t *request, GError **error)
{
	g_autofree const char **selectors = selectors_of(request);
	bool releases = g_str_equal(json_text_of(request, "command"), "release");

	if (!check_reason(request, error))
		return NULL;
	return with_revision(daemon,
			     daemon_quarantine(daemon, selectors, releases ? NULL : json_text_of(request, "reason"),
					       json_text_of(request, "author"), error));
}

static json_t *answer_partition(struct daemon *daemon, const json_t *request, GError **error)
{
	const json_t *words = json_object_get(request, "selectors");
	const char *verb = json_text_of(request, "verb");
	g_autofree struct member_request *members = g_new0(struct member_request, json_array_size(words));
	g_autoptr(delegated_t) backup = delegated_decode(json_text_of(request, "backup"));
	struct delegation_request asked = { json_string_value(json_object_get(request, "delegation")),
					    g_str_equal(verb, "restore") ? DELEGATE_RESTORE
					    : g_str_equal(verb, "add")   ? DELEGATE_ADD
									 : DELEGATE_REMOVE,
					    (uint16_t)json_count_of(request, "pkey"),
					    .settings.name = json_string_value(json_object_get(request, "name")),
					    .members = members,
					    .backup = backup,
					    .allow_disruption =
						    json_is_true(json_object_get(request, "allow_disruption")),
					    .by_operator = true };
	struct delegation_outcome outcome;

	for (; json_is_string(json_array_get(words, asked.member_count)); asked.member_count++)
		members[asked.member_count] =
			(struct member_request){ .selector =
							 json_string_value(json_array_get(words, asked.member_count)),
						 .full = json_is_true(json_object_get(request, "full")),
						 .index0 = json_is_true(json_object_get(request, "index0")) };
	if (!daemon_delegate(daemon, &asked, json_text_of(request, "author"), &outcome, error))
		return NULL;
	return with_revision(daemon, json_pack("{s:o?, s:I}", "pkey",
					       outcome.pkey ? json_sprintf("0x%04x", outcome.pkey) : NULL, "changed",
					       (json_int_t)outcome.changed));
}

/* A switch by itself is the whole switch; a host by itself is its link. A hold's own name works while it is away. */
static bool find_place(const struct daemon_view *view, const char *text, struct port_place *place, GError **error)
{
	const struct daemon_state *state = view->state;
	uint32_t port = NONE;

	vec_each(hold, &state->holds) {
		*place = (struct port_place){ hold->node_guid, hold->port_number };
		g_autofree char *name = daemon_view_name(view, *place);

		if (g_str_equal(name, text))
			return true;
	}
	vec_each(finding, &state->findings.list)
		if (finding->kind == FINDING_TAKEOVER && state->role != DAEMON_MASTER)
			return error_set(error, "%s", finding->message);
	if (state->role != DAEMON_MASTER)
		return error_set(error, "this daemon is not the master (it is %s); run this where the master runs",
				 daemon_role_name(state->role));
	if (!state->target)
		return error_set(error, "the daemon has no plan for the fabric at present; see `fabctl status`");
	if (!identity_lookup(&(struct scope){ state->target->spec, state->fabric, state->target->identity }, text,
			     &port, error))
		return false;
	*place = (struct port_place){ port_node(state->fabric, port)->guid, fabric_port(state->fabric, port)->number };
	return true;
}

static json_t *answer_drain(struct daemon *daemon, const json_t *request, GError **error)
{
	g_autoptr(daemon_view_t) view = daemon_view(daemon);
	struct port_place place = { 0 };

	if (!check_reason(request, error) || !find_place(view, json_text_of(request, "port"), &place, error))
		return NULL;
	struct hold hold = { place.node_guid, place.port_number, json_is_true(json_object_get(request, "disable")),
			     .cause = HOLD_OPERATOR };
	g_autofree char *node = daemon_view_name(view, (struct port_place){ place.node_guid, 0 });
	const char *author = json_text_of(request, "author");

	text_copy_inert(hold.reason, sizeof hold.reason, json_text_of(request, "reason"));
	bool done = g_str_equal(json_text_of(request, "command"), "drain")
			    ? daemon_add_hold(daemon, &hold, author, error)
			    : daemon_remove_hold(daemon, place, author, error);

	return done ? with_revision(daemon, json_pack("{s:s, s:i}", "node", node, "port", place.port_number)) : NULL;
}

/* What is out of sight has no name, so a refusal gives the GUIDs by which to put such switches back. */
static json_t *answer_undrain(struct daemon *daemon, const json_t *request, GError **error)
{
	g_autoptr(GError) cause = NULL;
	json_t *answer = answer_drain(daemon, request, &cause);

	if (answer)
		return answer;
	g_autoptr(daemon_view_t) view = daemon_view(daemon);
	const struct daemon_state *state = view->state;
	g_autoptr(GString) message = g_string_new(cause->message);

	vec_each(hold, &state->holds) {
		if (state->role != DAEMON_MASTER || !state->fabric ||
		    fabric_find_node(state->fabric, hold->node_guid) != NONE)
			continue;
		g_autofree char *name =
			daemon_view_name(view, (struct port_place){ hold->node_guid, hold->port_number });

		g_string_append_printf(
			message, "\nFor the absent switch that is out of service for \"%s\", run `fabctl undrain %s`",
			hold->reason, name);
	}
	error_set(error, "%s", message->str);
	return NULL;
}

json_t *control_answer(struct daemon *daemon, const json_t *request, GError **error)
{
	static const struct {
		const char *command;
		json_t *(*answer)(struct daemon *daemon, const json_t *request, GError **error);
	} commands[] = {
		{ "status", answer_status },
		{ "snapshot", answer_snapshot },
		{ "apply", answer_apply },
		{ "reload", answer_reload },
		{ "pause", answer_pause },
		{ "resume", answer_resume },
		{ "drain", answer_drain },
		{ "undrain", answer_undrain },
		{ "confirm", answer_confirm },
		{ "quarantine", answer_quarantine },
		{ "release", answer_quarantine },
		{ "partition", answer_partition },
		{ "job", answer_job },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(commands[i].command, json_text_of(request, "command")))
			return commands[i].answer(daemon, request, error);
	error_set(error, "the daemon does not know this request; it may be an older release, so restart it");
	return NULL;
}

static json_t *answer(const struct control *control, const json_t *request, GError **error)
{
	if (!g_str_equal(json_text_of(request, "command"), "explain"))
		return control_answer(control->daemon, request, error);
	g_autofree const char **selectors = selectors_of(request);
	uint64_t since_ms = MIN(json_count_of(request, "since"), (uint64_t)g_get_real_time() / 1000);

	return explainer_answer(control->daemon, control->monitor, control->state_dir, selectors, (int64_t)since_ms,
				json_is_true(json_object_get(request, "links")), error);
}

/* A pool's tasks must not be NULL, so a descriptor travels plus one. */
static void serve(void *task, void *context)
{
	struct control *control = context;
	int socket = GPOINTER_TO_INT(task) - 1;
	const struct timeval patience = { .tv_sec = PATIENCE_S };
	g_autoptr(GError) error = NULL;

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	json_auto_t *request = protocol_receive(socket, &error);
	json_t *result = request ? answer(control, request, &error) : NULL;
	g_autofree char *message = result ? NULL : g_utf8_make_valid(error ? error->message : "no result", -1);
	json_auto_t *reply = json_pack("{s:o*, s:s*}", "result", result, "error", message);

	protocol_send(socket, reply, NULL);
	close(socket);
}

static void *accept_clients(void *context)
{
	struct control *control = context;

	for (;;) {
		int socket = accept4(control->socket, NULL, NULL, SOCK_CLOEXEC);

		/* That is what a socket that has been shut down says. */
		if (socket < 0 && errno == EINVAL)
			return NULL;
		if (socket < 0) {
			g_usleep(ACCEPT_RETRY_US);
		} else if (!protocol_peer_is_trusted(socket) ||
			   g_thread_pool_unprocessed(control->workers) >= MAX_WAITING) {
			log_warning("turned a client away: it is another user's, or too many are waiting");
			close(socket);
		} else {
			g_thread_pool_push(control->workers, GINT_TO_POINTER(socket + 1), NULL);
		}
	}
}

struct control *control_open(struct daemon *daemon, struct monitor *monitor, const char *state_dir, GError **error)
{
	int socket = protocol_listen(state_dir);

	if (socket < 0) {
		error_set(error,
			  "%s/" CONTROL_SOCKET_NAME ": cannot listen: %s; check the directory, or name another with "
			  "--state-dir",
			  state_dir, g_strerror(errno));
		return NULL;
	}
	struct control *control = g_new0(struct control, 1);

	*control = (struct control){ daemon, monitor, g_strdup(state_dir),
				     g_build_filename(state_dir, CONTROL_SOCKET_NAME, NULL), .socket = socket };
	control->workers = g_thread_pool_new(serve, control, WORKERS, FALSE, NULL);
	control->acceptor = g_thread_new("control", accept_clients, control);
	return control;
}

void control_close(struct control *control)
{
	if (!control)
		return;
	unlink(control->path);
	shutdown(control->socket, SHUT_RDWR);
	g_thread_join(control->acceptor);
	g_thread_pool_free(control->workers, FALSE, TRUE);
	close(control->socket);
	g_free(control->state_dir);
	g_free(control->path);
	g_free(control);
}
