/* `fabctl explain`. */
#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/observe/explain/recall.h"
#include "controller/reconcile/state/state.h"
#include "schema/base/json.h"
#include "schema/base/log.h"
#include "schema/base/since.h"

enum { DEFAULT_TOP = 10 };

static char *since, *interval;
static int top = DEFAULT_TOP;

static const GOptionEntry entries[] = {
	{ "since", 0, 0, G_OPTION_ARG_FILENAME, (void *)&since,
	  "Look this far back, not for a day or to the job's start", "TIME" },
	{ "interval", 'i', 0, G_OPTION_ARG_FILENAME, (void *)&interval,
	  "Judge two readings this far apart, and not the history", "30s" },
	{ "top", 'n', 0, G_OPTION_ARG_INT, &top, "List up to this many causes; JSON has them all", "10" },
	G_OPTION_ENTRY_NULL,
};

static json_t *read_fabric(const struct options *options, int64_t since_ms, unsigned sample_ms, GError **error)
{
	g_autoptr(arena_t) arena = arena_new();
	g_auto(session_t) session = { .topics = TOPIC_ADAPTIVE_ROUTING | TOPIC_FDR10 };
	g_autoptr(spec_t) spec = observe_load_spec(options, NULL, error);
	struct host_list hosts;

	if (!spec || !session_open(&session, options, spec, false, error) ||
	    !session_discover(&session, DISCOVER_PKEYS | DISCOVER_LFT, error))
		return NULL;
	const struct scope scope = session_scope(&session, arena);

	if (!host_list_select(arena, &scope, session.memory->jobs, session.memory->roster,
			      (const char *const *)options->arguments, &hosts, error))
		return NULL;
	const struct crossings *crossings = crossings_find(arena, scope.fabric, hosts.ports.items, hosts.ports.count);
	g_autoptr(health_t) health = observe_health_of(&session, &scope, crossings->ports, sample_ms, error);

	if (!health || !session_save_sim(&session, error))
		return NULL;
	observe_warn_of_simulation(&session);
	const struct explain_inputs inputs = { &scope, &hosts, crossings, .health = health,
					       .jobs = session.memory->jobs };

	return explanation_to_json(sample_ms ? explain(arena, &inputs)
					     : explain_with_history(arena, &inputs, session.state_dir, since_ms),
				   options->style.format == FORMAT_JSON);
}

/* A daemon has its own fabric and file, so options that name others are for reading the fabric from here. */
static bool suits_daemon(const struct options *options)
{
	return !options->sim && !options->without && !options->device && !options->port && !options->key_file &&
	       !options->pcap && !interval;
}

/* NULL with no error if no daemon has read the counters here. */
static json_t *ask_daemon(const struct options *options, int64_t since_ms, GError **error)
{
	g_autofree char *directory = state_directory(options->state_dir);
	g_autoptr(client_t) client = client_connect(directory, error);
	json_auto_t *words = json_strings((const char *const *)options->arguments);

	if (!client || (!words && !error_set(error, "a selector is not UTF-8; type it again")))
		return NULL;
	json_auto_t *answer = client_call(client, "explain",
					  json_pack("{sO sI sb}", "selectors", words, "since", (json_int_t)since_ms,
						    "links", options->style.format == FORMAT_JSON),
					  error);

	if (json_object_size(answer) && options->file)
		log_warning("the daemon of %s answers, by the file in force and not by %s", directory, options->file);
	return json_object_size(answer) ? json_incref(answer) : NULL;
}

static bool print(json_t *json, const struct report_style *style, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (style->format == FORMAT_JSON)
		return cli_print_json(json_incref(json), error);
	explanation_render_text(json, (size_t)top, style->colour, out);
	return cli_print(out, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	int64_t since_us = 0;
	unsigned sample_ms = 0;

	if (since && !since_parse(since, g_get_real_time(), &since_us, error)) {
		g_prefix_error(error, "--since: ");
		return EXIT_ERROR;
	}
	if ((interval && !observe_parse_interval(interval, &sample_ms, error)) ||
	    (since && interval &&
	     !error_set(error, "--since looks back, and --interval measures now; give one of them")) ||
	    (top < 1 && !error_set(error, "--top %d: give a number of causes", top)))
		return EXIT_ERROR;
	int64_t since_ms = since ? MAX(since_us / 1000, 1) : 0;
	json_auto_t *json = suits_daemon(options) ? ask_daemon(options, since_ms, error) : NULL;

	if (!json && !*error)
		json = read_fabric(options, since_ms, sample_ms, error);
	if (!json || !print(json, &options->style, error))
		return EXIT_ERROR;
	if (json_array_size(json_object_get(json, "findings")))
		return EXIT_DRIFT;
	return json_is_true(json_object_get(json_object_get(json, "summary"), "complete")) ? EXIT_FINE : EXIT_ERROR;
}

const struct command explain_command = {
	.name = "explain",
	.arguments = "SELECTOR...",
	.summary = "Say why some hosts, a partition or a job are slow",
	.min_arguments = 1,
	.max_arguments = G_MAXUINT,
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.formats = FORMATS_TEXT_OR_JSON,
	.entries = entries,
	.run = run,
};
