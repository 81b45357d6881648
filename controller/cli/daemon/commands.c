/* The commands that tell a running daemon what to do. */
#include "controller/cli/daemon/commands.h"

#include <inttypes.h>

#include "controller/cli/output.h"
#include "controller/convert/netlist/yaml.h"
#include "controller/manager/control/client.h"
#include "controller/manager/control/protocol.h"
#include "controller/reconcile/state/state.h"
#include "policies/cabling/summary.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/text.h"
#include "schema/spec/arguments.h"
#include "schema/spec/ranges.h"

#define NOT_THE_MASTER "This daemon is not the master, so the fabric is unaffected. `fabctl status` names the master.\n"

enum { FINDINGS_SHOWN = 10 };

static gboolean disable, allow_disruption, accept_tip, adopt_members;
static char *reason, *keep_log;

json_t *ask_daemon(const struct options *options, const char *command, json_t *arguments, GError **error)
{
	g_autofree char *state_dir = state_directory(options->state_dir);
	g_autoptr(GError) cause = NULL;
	g_autoptr(client_t) client = client_connect(state_dir, &cause);

	if (client)
		return client_call(client, command, arguments, error);
	json_decref(arguments);
	if (cause)
		error_set(error, "%s", cause->message);
	else
		error_set(error,
			  "no daemon is running in %s; start one with `fabctl run`, or name its directory with "
			  "--state-dir",
			  state_dir);
	return NULL;
}

enum exit_status print_daemon_result(const struct options *options, json_t *result, const GString *text, GError **error)
{
	const json_t *standbys = json_object_get(result, "standbys");

	for (size_t i = 0; i < json_array_size(standbys); i++)
		log_warning("%s: %s", json_text_of(json_array_get(standbys, i), "subject"),
			    json_text_of(json_array_get(standbys, i), "message"));
	bool printed = options->style.format == FORMAT_JSON ? cli_print_json(json_incref(result), error)
							    : cli_print(text, error);

	return printed ? EXIT_FINE : EXIT_ERROR;
}

/* " as revision 9: 2 changes, 4 Sets." */
static void append_figures(GString *out, const json_t *result, bool is_recorded)
{
	size_t changes = json_array_size(json_object_get(result, "changes"));
	size_t sets = (size_t)json_integer_value(json_object_get(result, "sets"));

	if (is_recorded)
		g_string_append_printf(out, " as revision %" PRIu64, json_count_of(result, "revision"));
	else
		g_string_append(out, ", but in no revision yet");
	g_string_append_printf(out, ": %s change%s, %s Set%s.\n", text_count(changes).text, text_plural(changes),
			       text_count(sets).text, text_plural(sets));
}

static bool is_from_master(const json_t *result)
{
	return g_str_equal(json_text_of(result, "role"), "master");
}

static enum exit_status print_pass(const struct options *options, json_t *result, GString *out, GError **error)
{
	format_findings(json_object_get(result, "findings"), FINDINGS_SHOWN, out);
	enum exit_status status = print_daemon_result(options, result, out, error);

	if (status != EXIT_FINE || json_is_true(json_object_get(result, "complete")))
		return status;
	error_set(error, "%s",
		  *json_text_of(result, "withheld")
			  ? json_text_of(result, "withheld")
			  : "some Sets failed; the daemon keeps trying, and `fabctl status` shows how that goes");
	return EXIT_ERROR;
}

static enum exit_status run_reload(const struct options *options, GError **error)
{
	json_auto_t *result =
		ask_daemon(options, "reload",
			   json_pack("{s:b, s:b, s:b}", "rebalance", options->rebalance, "allow_disruption",
				     options->allow_disruption, "accept_tip", accept_tip),
			   error);
	g_autoptr(GString) out = g_string_new(NULL);

	if (!result)
		return EXIT_ERROR;
	g_string_printf(out, "Spec %.12s is in force", json_text_of(result, "digest"));
	if (is_from_master(result))
		append_figures(out, result, !json_is_false(json_object_get(result, "recorded")));
	else
		g_string_append(out, ". " NOT_THE_MASTER);
	if (is_from_master(result) && json_is_true(json_object_get(result, "partitions_held")))
		g_string_append(out, "The partitions are held: check `fabctl plan`, and then run `fabctl resume`.\n");
	if (json_is_true(json_object_get(result, "paused")))
		g_string_append(out, "The daemon is paused: `fabctl resume` enforces it.\n");
	return print_pass(options, result, out, error);
}

/* The `effect` is that on a master. */
static enum exit_status pause_or_resume(const struct options *options, const char *command, const char *done,
					const char *effect, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);
	uint64_t port_guid = 0;

	if (keep_log && !arguments_read_guid("--keep-log", keep_log, &port_guid, error))
		return EXIT_ERROR;
	json_auto_t *status = ask_daemon(options, command,
					 json_pack("{s:b, s:b, s:I}", "allow_disruption", allow_disruption,
						   "adopt_members", adopt_members, "keep_log", (json_int_t)port_guid),
					 error);

	if (!status)
		return EXIT_ERROR;
	g_string_printf(out, "%s. %s", done, is_from_master(status) ? effect : NOT_THE_MASTER);
	return print_daemon_result(options, status, out, error);
}

static enum exit_status run_pause(const struct options *options, GError **error)
{
	return pause_or_resume(options, "pause", "Paused", "Drift is reported and left as it is; rerouting goes on.\n",
			       error);
}

static enum exit_status run_resume(const struct options *options, GError **error)
{
	return pause_or_resume(options, "resume", "Resumed", "The daemon enforces its spec.\n", error);
}

static enum exit_status run_confirm(const struct options *options, GError **error)
{
	json_auto_t *result = ask_daemon(options, "confirm", NULL, error);
	g_autoptr(GString) out = g_string_new(NULL);

	g_string_printf(out, "Confirmed, as revision %" JSON_INTEGER_FORMAT ". The change stays.\n",
			json_integer_value(json_object_get(result, "revision")));
	return result ? print_daemon_result(options, result, out, error) : EXIT_ERROR;
}

static bool require_reason(GError **error)
{
	return (reason && *g_strstrip(reason)) ||
	       error_set(error, "say why with --reason, for whoever finds it out of service");
}

static json_t *ask_about_hosts(const struct options *options, const char *command, GError **error)
{
	json_t *arguments = json_pack("{s:o, s:s}", "selectors", json_strings((const char *const *)options->arguments),
				      "reason", reason ? reason : "");

	if (arguments)
		return ask_daemon(options, command, arguments, error);
	error_set(error, "the selectors and the reason must be UTF-8 text");
	return NULL;
}

static enum exit_status change_quarantine(const struct options *options, const char *command, const char *done,
					  GError **error)
{
	json_auto_t *result = ask_about_hosts(options, command, error);
	const json_t *hosts = json_object_get(result, "hosts");
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GString) out = g_string_new(NULL);

	if (!result)
		return EXIT_ERROR;
	for (size_t i = 0; i < json_array_size(hosts); i++)
		g_ptr_array_add(names, (char *)json_string_value(json_array_get(hosts, i)));
	if (names->len) {
		g_string_printf(out, "%s %s", done,
				names_summary(arena, (const char *const *)names->pdata, names->len));
		append_figures(out, result, true);
	} else {
		g_string_assign(out, "All of those are in quarantine already.\n");
	}
	/* Ports that wait for other keys do not make a quarantine any less done. */
	if (reason && *json_text_of(result, "withheld"))
		json_object_set_new(result, "complete", json_true());
	return print_pass(options, result, out, error);
}

static enum exit_status run_quarantine(const struct options *options, GError **error)
{
	return require_reason(error) ? change_quarantine(options, "quarantine", "Quarantined", error) : EXIT_ERROR;
}

static enum exit_status run_release(const struct options *options, GError **error)
{
	return change_quarantine(options, "release", "Released", error);
}

/* The start of an entry of topology.exceptions for what the daemon has named. */
static void append_exception(GString *out, const json_t *place)
{
	int port = (int)json_integer_value(json_object_get(place, "port"));
	g_autofree char *node = ranges_escape(json_text_of(place, "node"));
	g_autofree char *name = port ? g_strdup_printf("%s:%d", node, port) : g_strdup(node);

	g_string_append_printf(out, "{%s: ", port ? "port" : "node");
	yaml_scalar(out, name);
}

static json_t *ask_about_port(const struct options *options, const char *command, GError **error)
{
	json_t *arguments =
		json_pack("{s:s, s:s*, s:b}", "port", options->arguments[0], "reason", reason, "disable", disable);

	if (arguments)
		return ask_daemon(options, command, arguments, error);
	error_set(error, "the name and the reason must be UTF-8 text");
	return NULL;
}

static enum exit_status run_drain(const struct options *options, GError **error)
{
	const char *state = disable ? "disabled" : "drained";
	g_autoptr(GString) entry = g_string_new(NULL);
	g_autoptr(GString) out = g_string_new(NULL);
	json_auto_t *place = require_reason(error) ? ask_about_port(options, "drain", error) : NULL;

	if (!place)
		return EXIT_ERROR;
	text_make_inert(reason);
	append_exception(entry, place);
	g_string_append_printf(entry, ", state: %s, reason: ", state);
	yaml_scalar(entry, reason);
	json_object_set_new(place, "exception", json_string(g_string_append_c(entry, '}')->str));
	g_string_printf(out,
			"# It is %s, as revision %" JSON_INTEGER_FORMAT
			", until `fabctl undrain`. To have the file say so, commit:\n"
			"topology:\n  exceptions:\n    - %s\n",
			state, json_integer_value(json_object_get(place, "revision")), entry->str);
	return print_daemon_result(options, place, out, error);
}

static enum exit_status run_undrain(const struct options *options, GError **error)
{
	json_auto_t *place = ask_about_port(options, "undrain", error);
	g_autoptr(GString) out = g_string_new(
		"The drain has ended. If topology.exceptions has this entry, remove it and reload:\n    - ");

	if (!place)
		return EXIT_ERROR;
	append_exception(out, place);
	return print_daemon_result(options, place, g_string_append(out, ", ...}\n"), error);
}

static const GOptionEntry drain_entries[] = {
	{ "reason", 0, 0, G_OPTION_ARG_FILENAME, &reason, "Why; required", "TEXT" },
	{ "disable", 0, 0, G_OPTION_ARG_NONE, &disable, "Switch the link off, once no route uses it", NULL },
	G_OPTION_ENTRY_NULL,
};

static const GOptionEntry resume_entries[] = {
	{ "allow-disruption", 0, 0, G_OPTION_ARG_NONE, &allow_disruption, ALLOW_DISRUPTION_HELP, NULL },
	{ "adopt-members", 0, 0, G_OPTION_ARG_NONE, &adopt_members,
	  "Where partitions are held, keep the delegated members that the fabric has", NULL },
	{ "keep-log", 0, 0, G_OPTION_ARG_FILENAME, (void *)&keep_log,
	  "Where logs have diverged, keep that of the manager on this port", "GUID" },
	G_OPTION_ENTRY_NULL,
};

static const GOptionEntry reload_entries[] = {
	{ "accept-tip", 0, 0, G_OPTION_ARG_NONE, &accept_tip,
	  "With --git: take the tip, though the branch was rewritten or an earlier commit is unsigned", NULL },
	G_OPTION_ENTRY_NULL,
};

static const GOptionEntry quarantine_entries[] = {
	{ "reason", 0, 0, G_OPTION_ARG_FILENAME, &reason, "Why; required", "TEXT" },
	G_OPTION_ENTRY_NULL,
};

#define TALKS_TO_DAEMON .option_sets = OPTIONS_STATE, .formats = FORMATS_TEXT_OR_JSON

static const struct command reload_command = { .name = "reload",
					       .summary =
						       "Make the daemon read its file or branch, and its keys, again",
					       .entries = reload_entries,
					       .option_sets = OPTIONS_STATE | OPTIONS_CHOICES,
					       .formats = FORMATS_TEXT_OR_JSON,
					       .run = run_reload };

static const struct command pause_command = {
	.name = "pause", .summary = "Stop repairing drift, but keep rerouting", TALKS_TO_DAEMON, .run = run_pause
};

static const struct command resume_command = { .name = "resume",
					       .summary =
						       "Enforce the spec again, with any changes that were held back",
					       TALKS_TO_DAEMON,
					       .entries = resume_entries,
					       .run = run_resume };

static const struct command drain_command = { .name = "drain",
					      .arguments = "SWITCH[:PORT]",
					      .summary = "Move all routes off a link or a switch",
					      .min_arguments = 1,
					      .max_arguments = 1,
					      TALKS_TO_DAEMON,
					      .entries = drain_entries,
					      .run = run_drain };

static const struct command undrain_command = { .name = "undrain",
						.arguments = "SWITCH[:PORT]",
						.summary = "Put a link or a switch back in service",
						.min_arguments = 1,
						.max_arguments = 1,
						TALKS_TO_DAEMON,
						.run = run_undrain };

static const struct command confirm_command = { .name = "confirm",
						.summary = "Keep a change that was applied with --confirm-within",
						TALKS_TO_DAEMON,
						.run = run_confirm };

static const struct command quarantine_command = { .name = "quarantine",
						   .arguments = "SELECTOR...",
						   .summary = "Take hosts out of every tenant at once",
						   .min_arguments = 1,
						   .max_arguments = G_MAXUINT,
						   TALKS_TO_DAEMON,
						   .entries = quarantine_entries,
						   .run = run_quarantine };

static const struct command release_command = { .name = "release",
						.arguments = "SELECTOR...",
						.summary = "Give hosts in quarantine their partitions back",
						.min_arguments = 1,
						.max_arguments = G_MAXUINT,
						TALKS_TO_DAEMON,
						.run = run_release };

static const struct command *const commands[] = { &run_command,        &status_command,
						  &reload_command,     &confirm_command,
						  &pause_command,      &resume_command,
						  &drain_command,      &undrain_command,
						  &quarantine_command, &release_command,
						  &token_command,      &partition_command,
						  &job_command,        NULL };

const struct command_group daemon_commands = { "The running manager", commands };
