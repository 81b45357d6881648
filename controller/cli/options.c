#include "controller/cli/options.h"

#include <stdio.h>
#include <unistd.h>

#include "schema/base/log.h"
#include "schema/fabric/fabric.h"

static const char *const format_names[] = { "text", "json", "markdown", "junit", "sarif", "prometheus", "csv", "yaml" };

/* What needs checking before it goes into the options. */
struct raw_options {
	char *format;
	char *format_list;
	gboolean verbose, quiet;
};

static char *list_formats(unsigned formats)
{
	GString *list = g_string_new(NULL);

	for (unsigned format = 0; format < G_N_ELEMENTS(format_names); format++)
		if (formats >> format & 1)
			g_string_append_printf(list, "%s%s", list->len ? "|" : "", format_names[format]);
	return g_string_free(list, FALSE);
}

static void add_fabric_options(GOptionContext *context, struct options *options)
{
	const GOptionEntry entries[] = {
		{ "device", 'C', 0, G_OPTION_ARG_FILENAME, &options->device, "Use this adapter", "DEVICE" },
		{ "port", 'P', 0, G_OPTION_ARG_INT, &options->port, "Use this port of the adapter", "PORT" },
		{ "key-file", 0, 0, G_OPTION_ARG_FILENAME, &options->key_file,
		  "Take the management keys from here, not from the file's key_file", "FILE" },
		{ "pcap", 0, 0, G_OPTION_ARG_FILENAME, &options->pcap,
		  "Record every management packet for Wireshark, with its keys blanked", "FILE" },
		{ "sim", 0, 0, G_OPTION_ARG_FILENAME, &options->sim,
		  "Simulate a snapshot, an ibnetdiscover dump, or the file's `declared` topology", "FILE" },
		{ "sim-part", 0, 0, G_OPTION_ARG_FILENAME, &options->sim_part,
		  "Of several unconnected parts, simulate the one with this node", "NODE" },
		{ "sim-save", 0, 0, G_OPTION_ARG_FILENAME, &options->sim_save,
		  "Save the simulated fabric afterwards, as a snapshot", "FILE" },
		{ "sim-loss", 0, 0, G_OPTION_ARG_DOUBLE, &options->sim_loss, "Lose this share of simulated packets",
		  "PERCENT" },
		{ "sim-seed", 0, 0, G_OPTION_ARG_INT, &options->sim_seed, "Seed the simulated losses", "N" },
		{ "without", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&options->without,
		  "What if this node or port were down? May be repeated. For plan, any tries each", "NODE[:PORT]" },
		G_OPTION_ENTRY_NULL,
	};

	g_option_context_add_main_entries(context, entries, NULL);
}

static void add_choices(GOptionContext *context, struct options *options)
{
	const GOptionEntry entries[] = {
		{ "rebalance", 0, 0, G_OPTION_ARG_NONE, &options->rebalance,
		  "Route afresh, however many routes that moves", NULL },
		{ "allow-disruption", 0, 0, G_OPTION_ARG_NONE, &options->allow_disruption, ALLOW_DISRUPTION_HELP,
		  NULL },
		G_OPTION_ENTRY_NULL,
	};

	g_option_context_add_main_entries(context, entries, NULL);
}

static void add_option(GOptionContext *context, GOptionEntry entry)
{
	const GOptionEntry entries[] = { entry, G_OPTION_ENTRY_NULL };

	g_option_context_add_main_entries(context, entries, NULL);
}

static GOptionContext *describe(const struct command *command, struct options *options, struct raw_options *raw)
{
	GOptionContext *context = g_option_context_new(command->arguments);
	g_autofree char *program = g_strconcat("fabctl ", command->name, NULL);

	g_set_prgname(program);
	g_option_context_set_summary(context, command->summary);
	if (command->option_sets & OPTIONS_FILE)
		add_option(context, (GOptionEntry){ "file", 'f', 0, G_OPTION_ARG_FILENAME, &options->file,
						    "The fabric's description", "FILE" });
	if (command->entries)
		g_option_context_add_main_entries(context, command->entries, NULL);
	if (command->option_sets & OPTIONS_CHOICES)
		add_choices(context, options);
	if (command->option_sets & OPTIONS_ALONE)
		add_option(context, (GOptionEntry){ "ignore-silent-manager", 0, 0, G_OPTION_ARG_NONE,
						    &options->ignore_silent_manager,
						    "Go ahead beside a master that does not answer", NULL });
	if (command->option_sets & OPTIONS_FABRIC)
		add_fabric_options(context, options);
	/* Every command accepts it, so that a script can pass it to all alike. */
	add_option(context,
		   (GOptionEntry){ "state-dir", 0, command->option_sets & OPTIONS_STATE ? 0 : G_OPTION_FLAG_HIDDEN,
				   G_OPTION_ARG_FILENAME, &options->state_dir,
				   "Where the state, lock and control socket are", "DIR" });
	raw->format_list = list_formats(command->formats);
	if (command->formats)
		add_option(context, (GOptionEntry){ "format", 0, 0, G_OPTION_ARG_FILENAME, &raw->format,
						    "How to print the result", raw->format_list });
	add_option(context, (GOptionEntry){ "verbose", 'v', 0, G_OPTION_ARG_NONE, &raw->verbose, "Say more", NULL });
	add_option(context, (GOptionEntry){ "quiet", 'q', 0, G_OPTION_ARG_NONE, &raw->quiet,
					    "Log only warnings and errors", NULL });
	return context;
}

static bool choose_format(struct options *options, const struct command *command, const struct raw_options *raw,
			  GError **error)
{
	if (!raw->format)
		return true;
	for (unsigned format = 0; format < G_N_ELEMENTS(format_names); format++) {
		if (command->formats >> format & 1 && !g_ascii_strcasecmp(raw->format, format_names[format])) {
			options->style.format = (enum format)format;
			return true;
		}
	}
	return error_set(error, "--format %s: `fabctl %s` prints %s", raw->format, command->name, raw->format_list);
}

static bool check(const struct options *options, const struct command *command, GError **error)
{
	if (options->argument_count > command->max_arguments)
		return error_set(error, "unexpected argument `%s`%s; see `fabctl %s --help`",
				 options->arguments[command->max_arguments],
				 command->option_sets & OPTIONS_FILE && !options->file ? " (name the file with -f)"
										       : "",
				 command->name);
	if (options->argument_count < command->min_arguments)
		return error_set(error, "missing arguments; the form is `fabctl %s %s`", command->name,
				 command->arguments);
	if (options->state_dir && !*options->state_dir)
		return error_set(error, "--state-dir is empty; name a directory, or leave the option out");
	if (options->port < 0 || options->port > MAX_PORT_NUMBER)
		return error_set(error, "-P %d: no such port; `ibstat` lists the adapter's ports", options->port);
	if (options->sim && (options->device || options->port))
		return error_set(error, "--sim replaces the adapter; leave out -C and -P");
	if (!options->sim && (options->sim_part || options->sim_save || options->sim_loss != 0))
		return error_set(error,
				 "--sim-part, --sim-save and --sim-loss need a simulated fabric; add --sim FILE");
	if (!(options->sim_loss >= 0 && options->sim_loss <= 100))
		return error_set(error, "--sim-loss %g: give a percentage from 0 to 100", options->sim_loss);
	return true;
}

static bool wants_colour(void)
{
	const char *no_colour = g_getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

/* GLib leaves the "--" in, wherever it stands, if a word after it looks like an option. */
static char **without_separator(char **words)
{
	g_autoptr(GStrvBuilder) kept = g_strv_builder_new();

	for (; *words && !g_str_equal(*words, "--"); words++)
		g_strv_builder_add(kept, *words);
	if (*words)
		g_strv_builder_addv(kept, (const char **)words + 1);
	return g_strv_builder_end(kept);
}

bool options_parse(struct options *options, const struct command *command, char **argv, GError **error)
{
	struct raw_options raw = { 0 };
	g_autoptr(GOptionContext) context = describe(command, options, &raw);
	g_autoptr(GError) cause = NULL;
	g_auto(GStrv) words = g_strdupv(argv);
	bool parsed = g_option_context_parse_strv(context, &words, &cause);

	if (!parsed)
		error_set(error, "%s; see `fabctl %s --help`", cause->message, command->name);
	options->arguments = without_separator(words + 1);
	options->argument_count = g_strv_length(options->arguments);
	options->style.verbose = raw.verbose;
	options->style.colour = wants_colour();
	log_set_threshold(raw.quiet ? LOG_LEVEL_WARNING : raw.verbose ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO);
	parsed = parsed && choose_format(options, command, &raw, error) && check(options, command, error);
	g_free(raw.format);
	g_free(raw.format_list);
	return parsed;
}

void options_clear(struct options *options)
{
	g_free(options->file);
	g_free(options->device);
	g_free(options->sim);
	g_free(options->sim_part);
	g_free(options->sim_save);
	g_free(options->key_file);
	g_free(options->pcap);
	g_free(options->state_dir);
	g_strfreev(options->without);
	g_strfreev(options->arguments);
}

void options_print_help(const struct command *command)
{
	struct options options = { 0 };
	struct raw_options raw = { 0 };
	g_autoptr(GOptionContext) context = describe(command, &options, &raw);
	g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);

	fputs(help, stdout);
	g_free(raw.format_list);
}
