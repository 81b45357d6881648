#include "controller/cli/observe/commands.h"

#include "controller/reconcile/state/state.h"
#include "controller/reconcile/state/store.h"
#include "schema/base/log.h"
#include "schema/spec/load.h"

static const struct command *const commands[] = { &doctor_command,    &events_command,
						  &explain_command,   &health_command,
						  &inventory_command, &trace_command,
						  &report_command,    NULL };

const struct command_group observe_commands = { "Troubleshooting", commands };

struct spec *observe_load_spec(const struct options *options, bool *is_default, GError **error)
{
	g_autofree char *directory = state_directory(options->state_dir);
	g_auto(findings_t) findings = { 0 };
	struct stored_spec stored = { 0 };
	bool is_of_this_fabric =
		options->sim ? state_named_directory(options->state_dir) != NULL : !state_is_simulated(directory);

	if (!options->file && is_of_this_fabric) {
		g_autoptr(revision_log_t) log = revision_log_open(directory, false, &findings, error);

		if (!log || !store_load(directory, log, &stored, &findings, error))
			return NULL;
	}
	findings_log(&findings);
	if (is_default)
		*is_default = !options->file && !stored.spec;
	if (!stored.spec)
		return session_load_spec(options, true, error);
	log_info("using the file last applied, as kept in %s; -f names another", directory);
	return stored.spec;
}
