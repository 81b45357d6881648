#include "controller/cli/output.h"

#include <errno.h>
#include <stdio.h>

#include "controller/report/json.h"
#include "schema/base/file.h"
#include "schema/base/json.h"

bool cli_print(const GString *text, GError **error)
{
	if (fwrite(text->str, 1, text->len, stdout) != text->len || fflush(stdout))
		return error_set(error, "cannot write the result: %s", g_strerror(errno));
	return true;
}

bool cli_print_json(json_t *json, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	json_append_to(text, json, JSON_INDENT(2));
	return cli_print(g_string_append_c(text, '\n'), error);
}

bool cli_print_report(const struct report *report, const struct report_style *style, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	report_render(report, style, out);
	return cli_print(out, error);
}

static bool is_read_by(const struct spec *spec, const char *path)
{
	vec_each(source, &spec->sources)
		if (file_is_same(path, source->path))
			return true;
	return file_is_same(path, spec->subnet.manager.key_file);
}

bool output_spares_inputs(const char *path, const struct options *options, const struct spec *spec, GError **error)
{
	/* Not every command loads the fabric.yaml that lies beside it, and none writes YAML to a file. */
	bool is_input = g_str_has_suffix(path, ".yaml") || g_str_has_suffix(path, ".yml") ||
			file_is_same(path, options->file) || file_is_same(path, options->sim) ||
			file_is_same(path, options->key_file) || (spec && is_read_by(spec, path));

	if (is_input && g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return error_set(error, "%s is one of the inputs; write the result to another file", path);
	return true;
}

bool sim_save_spares_inputs(const struct options *options, const struct spec *spec, GError **error)
{
	const struct options others = { .file = options->file, .key_file = options->key_file };

	return !options->sim_save || output_spares_inputs(options->sim_save, &others, spec, error);
}
