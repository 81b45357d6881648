/* `job`: which ports work together, for a scheduler's prolog and epilog. */
#include <inttypes.h>

#include "controller/cli/daemon/commands.h"
#include "controller/cli/history/commands.h"
#include "controller/cli/output.h"
#include "controller/reconcile/state/record.h"
#include "controller/reconcile/state/state.h"
#include "controller/report/jobs.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/text.h"

enum { LIST_FORMAT_VERSION = 1 };

static gboolean move_others;

static void describe_start(const json_t *result, GString *out)
{
	size_t ports = json_count_of(result, "ports"), servers = json_count_of(result, "servers");
	const json_t *bandwidth = json_object_get(result, "ring_bandwidth");

	g_string_append_printf(out, "Job %s has %s port%s on %s server%s", json_text_of(result, "job"),
			       text_count(ports).text, text_plural(ports), text_count(servers).text,
			       text_plural(servers));
	if (json_is_number(bandwidth))
		g_string_append_printf(out, ", and its ring gets %.0f%% of the link rate",
				       100 * json_number_value(bandwidth));
}

static void describe_sharers(const json_t *sharers, GString *out)
{
	for (size_t i = 0; i < json_array_size(sharers); i++)
		g_string_append_printf(out, "%s%s", i ? ", " : "It shares links with ",
				       json_string_value(json_array_get(sharers, i)));
	if (json_array_size(sharers))
		g_string_append(out, ". `fabctl plan` shows what that costs, and what --rebalance would gain.\n");
}

static enum exit_status ask(const struct options *options, bool starts, GError **error)
{
	const char *name = options->arguments[1];
	json_t *request = json_pack("{s:s, s:b, s:o}", "name", name, "move_others", move_others, "selectors",
				    json_strings((const char *const *)options->arguments + 2));

	if (!request) {
		error_set(error, "the name and the selectors must be UTF-8 text");
		return EXIT_ERROR;
	}
	json_auto_t *result = ask_daemon(options, "job", request, error);
	size_t sets = json_count_of(result, "sets");
	g_autoptr(GString) out = g_string_new(NULL);

	if (!result)
		return EXIT_ERROR;
	if (*json_text_of(result, "unrouted"))
		log_warning("%s", json_text_of(result, "unrouted"));
	if (*json_text_of(result, "left_out"))
		log_warning("the job is routed without %s, where no adapter is up; check the names, or repeat this "
			    "command once they are up",
			    json_text_of(result, "left_out"));
	if (starts)
		describe_start(result, out);
	else
		g_string_printf(out,
				json_is_true(json_object_get(result, "changed")) ? "Job %s has ended"
										 : "No job %s is running",
				json_text_of(result, "job"));
	g_string_append_printf(out, ". Revision %" PRIu64 ", %s Set%s.\n", json_count_of(result, "revision"),
			       text_count(sets).text, text_plural(sets));
	describe_sharers(json_object_get(result, "shares_links_with"), out);
	return print_daemon_result(options, result, out, error);
}

static enum exit_status list(const struct options *options, GError **error)
{
	g_autofree char *directory = state_directory(options->state_dir);
	g_auto(findings_t) ignored = { 0 };
	g_autoptr(revision_log_t) log = open_history(options, error);
	g_autoptr(memory_t) memory = log ? state_load_memory(directory, &ignored, error) : NULL;
	g_autoptr(GString) out = g_string_new(NULL);

	if (!memory)
		return EXIT_ERROR;
	const struct revision head = revision_log_head(log);

	if (!record_read_jobs(log, &head, memory, error))
		return EXIT_ERROR;
	json_auto_t *result = json_pack("{s:i, s:I, s:o}", "format_version", LIST_FORMAT_VERSION, "revision",
					(json_int_t)head.number, "jobs", jobs_to_json(memory->jobs, memory->roster));

	jobs_render(json_object_get(result, "jobs"), out);
	return print_daemon_result(options, result, out, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	const char *verb = options->arguments[0];
	bool starts = g_str_equal(verb, "start");

	if (move_others && !starts)
		error_set(error, "--move-others is for `job start`; leave it out");
	else if (g_str_equal(verb, "list") && options->argument_count == 1)
		return list(options, error);
	else if (starts ? options->argument_count >= 3 : g_str_equal(verb, "end") && options->argument_count == 2)
		return ask(options, starts, error);
	else
		error_set(error, "the forms are `fabctl job start NAME SELECTOR...`, `fabctl job end NAME` and `fabctl "
				 "job list`");
	return EXIT_ERROR;
}

static const GOptionEntry entries[] = {
	{ "move-others", 0, 0, G_OPTION_ARG_NONE, &move_others,
	  "Also move the routes of running jobs, if that gives this one more", NULL },
	G_OPTION_ENTRY_NULL,
};

const struct command job_command = { .name = "job",
				     .arguments = "start NAME SELECTOR... | end NAME | list",
				     .summary = "Tell routing which ports work together",
				     .min_arguments = 1,
				     .max_arguments = G_MAXUINT,
				     .option_sets = OPTIONS_STATE,
				     .formats = FORMATS_TEXT_OR_JSON,
				     .entries = entries,
				     .run = run };
