#include "controller/cli/change/commands.h"

#include <sys/stat.h>

static const struct command *const commands[] = { &validate_command, &plan_command, &apply_command, &show_command,
						  NULL };

const struct command_group change_commands = { "Changing the fabric", commands };

bool print_report(const struct report *report, const struct report_style *style, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	report_render(report, style, out);
	return cli_print(out, error);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first;
	struct stat second;

	return b && !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

bool output_spares_inputs(const char *path, const struct options *options, const struct spec *spec, GError **error)
{
	bool is_input = is_same_file(path, options->sim) || is_same_file(path, options->key_file) ||
			is_same_file(path, spec->subnet.manager.key_file);

	/* Not every command loads the fabric.yaml that lies beside it, and none writes YAML to a file. */
	is_input |= (g_str_has_suffix(path, ".yaml") || g_str_has_suffix(path, ".yml")) && is_same_file(path, path);
	vec_each(source, &spec->sources)
		is_input |= is_same_file(path, source->path);
	return !is_input || error_set(error, "%s is one of the inputs; write the result to another file", path);
}
