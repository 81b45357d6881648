/* fabctl export */
#include "controller/convert/export.h"

#include <errno.h>

#include "controller/cli/convert/commands.h"
#include "controller/cli/core/commands.h"
#include "controller/cli/session.h"
#include "controller/sim/declared.h"
#include "schema/base/file.h"
#include "schema/base/log.h"

enum need { NEED_FILE, NEED_CABLES, NEED_GUIDS };

struct format_entry {
	const char *name;
	exporter *write;
	enum need need;
};

/* The first is a directory of the files that follow. */
static const struct format_entry formats[] = {
	{ "opensm", export_opensm_partitions, NEED_FILE },
	{ "topoconfig", export_topoconfig, NEED_GUIDS },
	{ "node-name-map", export_name_map, NEED_GUIDS },
	{ "slurm", export_slurm, NEED_CABLES },
	{ "ibsim", export_ibsim, NEED_CABLES },
	{ "dot", export_dot, NEED_CABLES },
	{ "cabling", export_cabling, NEED_CABLES },
	{ "env", export_env, NEED_FILE },
};
static const struct format_entry opensm_files[] = {
	{ "partitions.conf", export_opensm_partitions, NEED_FILE },
	{ "opensm.conf", export_opensm_conf, NEED_FILE },
	{ "qos-policy.conf", export_opensm_policy, NEED_FILE },
	{ "root_guid.conf", export_opensm_roots, NEED_FILE },
	{ "guid2lid", export_opensm_lids, NEED_FILE },
};

static char *output, *directory, *partition, *class;
static gboolean live;

static const GOptionEntry entries[] = {
	{ "out", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here, not to standard output", "FILE" },
	{ "dir", 0, 0, G_OPTION_ARG_FILENAME, &directory, "opensm: write all of its files here", "DIR" },
	{ "partition", 0, 0, G_OPTION_ARG_FILENAME, &partition, "env: the partition", "NAME" },
	{ "class", 0, 0, G_OPTION_ARG_FILENAME, &class, "env: the QoS class, if not the partition's", "NAME" },
	{ "live", 0, 0, G_OPTION_ARG_NONE, &live, "Read the fabric, even where the file would do", NULL },
	G_OPTION_ENTRY_NULL,
};

static const struct format_entry *find(const struct format_entry *list, size_t count, const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		if (g_str_equal(list[i].name, name))
			return &list[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", list[i].name);
	}
	error_set(error, "cannot export `%s`; choose from %s", name, names->str);
	return NULL;
}

static bool store(const struct options *options, const struct spec *spec, const char *path, const GString *text,
		  GError **error)
{
	return output_spares_inputs(path, options, spec, error) && file_write(path, text->str, text->len, 0666, error);
}

/* Nothing is written until every file has been made. */
static bool write_directory(const struct options *options, const struct export *export, GError **error)
{
	GString *texts[G_N_ELEMENTS(opensm_files)];
	bool fine = !strpbrk(export->directory, "#\n") ||
		    error_set(error, "--dir: OpenSM cannot read a path with # in it; choose another");

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		texts[i] = g_string_new(NULL);
		fine = fine && opensm_files[i].write(export, texts[i], error);
	}
	if (fine && g_mkdir_with_parents(directory, 0777))
		fine = error_set(error, "--dir %s: %s; name a writable directory", directory, g_strerror(errno));
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autofree char *path = g_build_filename(directory, opensm_files[i].name, NULL);
		g_autofree char *before = i == 1 ? file_read_text(path, 1 << 20, NULL) : NULL;

		/* A site's own opensm.conf holds keys and settings that the export lacks. */
		if (fine && before && !g_str_has_prefix(before, "# Written by fabctl"))
			log_warning("%s is not fabctl's, so it is kept; merge in what `fabctl export opensm "
				    "opensm.conf` prints",
				    path);
		else if (fine && texts[i]->len && (fine = store(options, export->scope.spec, path, texts[i], error)))
			log_info("wrote %s", path);
		g_string_free(texts[i], TRUE);
	}
	return fine;
}

static bool write_out(const struct options *options, const struct format_entry *format, const struct export *export,
		      GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (directory)
		return write_directory(options, export, error);
	if (format == formats)
		log_info("this is partitions.conf; --dir DIR writes all of OpenSM's files");
	return format->write(export, text, error) &&
	       (output ? store(options, export->scope.spec, output, text, error) : cli_print(text, error));
}

static bool check_answers(const struct fabric *fabric, GError **error)
{
	vec_each(port, &fabric->ports)
		if (port->fault == FAULT_SILENT)
			return error_set(
				error,
				"a device does not answer, so the export would lack it; `fabctl audit` says which");
	return true;
}

static bool export_from(const struct options *options, const struct format_entry *format, struct spec *spec,
			GError **error)
{
	bool is_opensm = g_str_equal(options->arguments[0], "opensm");
	enum need need = is_opensm && export_opensm_needs_fabric(spec) ? NEED_GUIDS : format->need;
	bool named = live || options->sim || options->device || options->port;
	g_autofree char *folder = g_canonicalize_filename(directory ? directory : "/etc/opensm", NULL);
	struct export export = { .scope.spec = spec, .partition = partition, .class = class, .directory = folder };
	g_autoptr(arena_t) arena = arena_new();
	g_auto(session_t) session = { .prefer_daemon = true };
	g_auto(findings_t) ignored = { 0 };
	g_autoptr(fabric_t) declared = NULL;

	if (!named && need == NEED_FILE)
		return write_out(options, format, &export, error);
	if (!named && need == NEED_CABLES && spec->topology.links.count) {
		export.scope.fabric = declared = declared_fabric(spec, error);
		export.memory = session.memory = memory_new();
	} else if (session_open(&session, options, spec, false, error) && session_discover(&session, 0, error) &&
		   check_answers(session.fabric, error)) {
		export.scope.fabric = session.fabric;
		export.memory = session.memory;
		export.real_guids = g_strcmp0(options->sim, "declared");
	} else if (!named) {
		g_prefix_error(error, "this export needs a fabric, live or from --sim FILE: ");
	}
	if (!export.scope.fabric)
		return false;
	if (need == NEED_GUIDS && !export.real_guids)
		log_warning("--sim declared makes up each GUID that the file does not give; for real use, export from "
			    "the fabric or a snapshot");
	export.scope.identity =
		identity_resolve(arena, spec, export.scope.fabric, export.memory, plan_today(), &ignored);
	return write_out(options, format, &export, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	const struct format_entry *format = find(formats, G_N_ELEMENTS(formats), options->arguments[0], error);
	const char *part = options->arguments[1];

	if (!format)
		return EXIT_ERROR;
	if ((format != formats && (directory || part)) || (directory && (part || output)) ||
	    (format->write != export_env && (partition || class))) {
		error_set(error, "only `opensm` takes --dir or else one of its files' names, and only `env` takes "
				 "--partition and --class");
		return EXIT_ERROR;
	}
	if (part && !(format = find(opensm_files, G_N_ELEMENTS(opensm_files), part, error)))
		return EXIT_ERROR;
	bool optional = format->need != NEED_FILE && !g_file_test("fabric.yaml", G_FILE_TEST_EXISTS);
	g_autoptr(spec_t) spec = session_load_spec(options, optional, error);

	return spec && export_from(options, format, spec, error) ? EXIT_FINE : EXIT_ERROR;
}

const struct command export_command = {
	.name = "export",
	.arguments = "opensm [FILE] | topoconfig | node-name-map | slurm | ibsim | dot | cabling | env",
	.summary = "Write the files of OpenSM, UFM, Slurm and other tools",
	.min_arguments = 1,
	.max_arguments = 2,
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.entries = entries,
	.run = run,
};
