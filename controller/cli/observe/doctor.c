/* `fabctl doctor`. */
#include "controller/observe/doctor/doctor.h"
#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/reconcile/state/state.h"

static bool daemon_is_running(const struct options *options)
{
	g_autofree char *directory = state_directory(options->state_dir);
	g_autoptr(client_t) client = options->sim ? NULL : client_connect(directory, NULL);

	return client;
}

/* The errors of opening and of discovery state their own remedies. */
static void examine(struct diagnosis *diagnosis, const struct options *options)
{
	g_autoptr(GError) error = NULL;
	g_auto(session_t) session = { 0 };
	bool daemon_runs = daemon_is_running(options);

	if (!options->sim) {
		struct machine machine = machine_examine(options->device, (unsigned)options->port);

		if (!diagnose_machine(diagnosis, &machine, daemon_runs))
			return;
	}
	g_autoptr(spec_t) spec = observe_load_spec(options, NULL, &error);

	if (!spec || !session_open(&session, options, spec, false, &error) ||
	    !session_discover(&session, DISCOVER_MANAGERS, &error) || !session_save_sim(&session, &error)) {
		diagnosis_add(diagnosis, SEVERITY_ERROR, session.fabric ? "fabric" : "setup", NULL, "%s",
			      error->message);
		return;
	}
	const struct scope scope = session_scope(&session, diagnosis->arena);

	diagnose_fabric(diagnosis, &scope, &session.keyring, daemon_runs);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_auto(diagnosis_t) diagnosis = diagnosis_new();
	g_autoptr(GString) out = g_string_new(NULL);

	examine(&diagnosis, options);
	diagnosis_render_text(&diagnosis, options->style.colour, out);
	if (!(options->style.format == FORMAT_JSON ? cli_print_json(diagnosis_to_json(&diagnosis), error)
						   : cli_print(out, error)))
		return EXIT_ERROR;
	return diagnosis_count(&diagnosis, SEVERITY_ERROR) ? EXIT_ERROR : EXIT_FINE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check the adapter, the other managers and the keys, and say what to mend",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.formats = FORMATS_TEXT_OR_JSON,
	.run = run,
};
