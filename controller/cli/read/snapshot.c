/* `fabctl snapshot`. */
#include "schema/fabric/snapshot.h"

#include <unistd.h>

#include "controller/cli/output.h"
#include "controller/cli/read/commands.h"
#include "controller/cli/session.h"
#include "schema/base/file.h"
#include "schema/base/log.h"
#include "schema/base/text.h"

static char *output;

static const GOptionEntry entries[] = {
	{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output, "Where to save it; - for stdout", "FILE" },
	G_OPTION_ENTRY_NULL,
};

static void describe(const struct fabric *fabric)
{
	struct census census = census_take(fabric);

	log_info("Saved %s host adapter%s, %s switch%s and %s link%s to %s.", text_count(census.hosts).text,
		 text_plural(census.hosts), text_count(census.switches).text, census.switches == 1 ? "" : "es",
		 text_count(census.links).text, text_plural(census.links), output);
}

static bool save(const struct session *session, GError **error)
{
	g_autoptr(GBytes) bytes = snapshot_encode(session->fabric, session->memory, g_get_real_time() / G_USEC_PER_SEC);
	gsize size;
	const char *data = g_bytes_get_data(bytes, &size);

	if (!g_str_equal(output, "-"))
		return file_write(output, data, size, 0666, error);
	g_autoptr(GString) out = g_string_new_len(data, (gssize)size);

	return cli_print(out, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	if (!output || (g_str_equal(output, "-") && isatty(STDOUT_FILENO))) {
		error_set(error, "a snapshot is a compressed file; name one with -o FILE");
		return EXIT_ERROR;
	}
	g_autoptr(spec_t) spec = session_load_spec(options, true, error);
	g_auto(session_t) session = { 0 };

	if (!spec || !output_spares_inputs(output, options, spec, error) ||
	    !session_open(&session, options, spec, false, error) || !session_discover_for_snapshot(&session, error) ||
	    !save(&session, error) || !session_save_sim(&session, error))
		return EXIT_ERROR;
	describe(session.fabric);
	session_warn_of_faults(&session);
	return EXIT_FINE;
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "Save the fabric as it is, for --sim",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.entries = entries,
	.run = run,
};
