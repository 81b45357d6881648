/* `fabctl doctor`. */
#include "controller/observe/doctor/doctor.h"
#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/observe/doctor/bundle.h"
#include "controller/reconcile/state/state.h"
#include "schema/base/json.h"
#include "schema/base/log.h"

static char *bundle_file;

static const GOptionEntry entries[] = {
	{ "bundle", 0, 0, G_OPTION_ARG_FILENAME, (void *)&bundle_file,
	  "Also pack what a bug report needs, without keys, as a .tar.gz", "FILE" },
	G_OPTION_ENTRY_NULL,
};

/* NULL if none runs. */
static struct client *connect_to_daemon(const struct options *options)
{
	g_autofree char *directory = state_directory(options->state_dir);

	return options->sim ? NULL : client_connect(directory, NULL);
}

/* The keys to judge are those that the daemon was given. Returns NULL if it has no --key-file, or none runs. */
static char *daemons_key_file(struct client *daemon)
{
	json_auto_t *status = daemon ? client_call(daemon, "status", NULL, NULL) : NULL;

	return g_strdup(json_string_value(json_object_get(status, "key_file")));
}

static bool add_snapshot(struct bundle *bundle, struct session *session, GError **error)
{
	if (!session_discover_for_snapshot(session, error))
		return false;
	g_autoptr(GBytes) bytes = snapshot_encode(session->fabric, session->memory, g_get_real_time() / G_USEC_PER_SEC);

	bundle_add(bundle, "fabric.snapshot", g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	return true;
}

/* The errors of opening and of discovery state their own remedies. `bundle` may be NULL. */
static void examine_fabric(struct diagnosis *diagnosis, const struct options *options, struct spec *spec,
			   bool daemon_runs, struct bundle *bundle)
{
	g_autoptr(GError) error = NULL;
	g_auto(session_t) session = { 0 };

	if (session_open(&session, options, spec, false, &error) &&
	    session_discover(&session, DISCOVER_MANAGERS, &error) && session_save_sim(&session, &error)) {
		const struct scope scope = session_scope(&session, diagnosis->arena);

		diagnose_fabric(diagnosis, &scope, &session.keyring, daemon_runs);
		if (!bundle || add_snapshot(bundle, &session, &error))
			return;
	}
	diagnosis_add(diagnosis, SEVERITY_ERROR, session.fabric ? "fabric" : "setup", NULL, "%s", error->message);
}

/* Returns the spec, or NULL if it does not load or is of no use. */
static struct spec *examine(struct diagnosis *diagnosis, const struct options *options, bool daemon_runs,
			    struct bundle *bundle)
{
	g_autoptr(GError) error = NULL;
	bool is_usable = true;
	bool is_default = false;

	if (!options->sim) {
		struct machine machine = machine_examine(options->device, (unsigned)options->port);

		is_usable = diagnose_machine(diagnosis, &machine, daemon_runs);
	}
	struct spec *spec = is_usable || bundle ? observe_load_spec(options, &is_default, &error) : NULL;

	if (spec && bundle && !is_default)
		bundle_add_spec(bundle, spec);
	if (error)
		diagnosis_add(diagnosis, SEVERITY_ERROR, "setup", NULL, "%s", error->message);
	else if (is_usable)
		examine_fabric(diagnosis, options, spec, daemon_runs, bundle);
	return spec;
}

static void add_status(struct bundle *bundle, struct client *daemon)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *status = client_call(daemon, "status", NULL, &error);

	json_append_to(text, status ? status : json_pack("{s:s}", "error", error->message), JSON_INDENT(2));
	bundle_add(bundle, "status.json", text->str, text->len);
}

/* A bundle is most needed where something fails, so it holds whatever could be had. */
static bool examine_into_bundle(struct diagnosis *diagnosis, const struct options *options, struct client *daemon,
				GError **error)
{
	g_autoptr(bundle_t) bundle = bundle_new(error);
	g_autoptr(GString) text = g_string_new(NULL);
	struct options recording = *options;

	if (!bundle)
		return false;
	recording.pcap = (char *)bundle_path(bundle, "packets.pcap");
	g_autoptr(spec_t) spec = examine(diagnosis, &recording, daemon, bundle);

	diagnosis_render_text(diagnosis, false, text);
	bundle_add(bundle, "doctor.txt", text->str, text->len);
	bundle_add_machine(bundle);
	if (daemon)
		add_status(bundle, daemon);
	if (!output_spares_inputs(bundle_file, options, spec, error) || !bundle_pack(bundle, bundle_file, error))
		return false;
	log_info("Saved %s. It holds no key, but it does name the fabric's hosts, GUIDs and partitions.", bundle_file);
	return true;
}

static enum exit_status run(const struct options *given, GError **error)
{
	g_auto(diagnosis_t) diagnosis = diagnosis_new();
	g_autoptr(client_t) daemon = connect_to_daemon(given);
	g_autofree char *key_file = given->key_file ? g_strdup(given->key_file) : daemons_key_file(daemon);
	g_autoptr(GString) out = g_string_new(NULL);
	struct options with_keys = *given;
	const struct options *options = &with_keys;

	with_keys.key_file = key_file;
	if (bundle_file && options->pcap) {
		error_set(error, "a bundle holds the packets already; leave out --pcap");
		return EXIT_ERROR;
	}
	if (!bundle_file)
		spec_unref(examine(&diagnosis, options, daemon, NULL));
	else if (!examine_into_bundle(&diagnosis, options, daemon, error))
		return EXIT_ERROR;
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
	.entries = entries,
	.run = run,
};
