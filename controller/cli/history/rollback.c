/* `rollback`: an apply of an earlier revision's spec. */
#include <inttypes.h>

#include "controller/cli/change/apply.h"
#include "controller/cli/history/commands.h"
#include "controller/reconcile/state/record.h"
#include "schema/base/log.h"

/* By default it undoes the last change of spec, or all that wait to be confirmed. */
static bool choose_revision(const struct options *options, struct revision_log *log, struct revision *revision,
			    GError **error)
{
	const struct revision head = revision_log_head(log);
	uint64_t number = head.revert_at_ms ? head.revert_to : head.earlier;

	if (options->argument_count)
		return read_revision(log, options->arguments[0], revision, error);
	if (!number)
		return error_set(error,
				 "there is nothing to roll back: the log has no spec before that of revision %" PRIu64,
				 head.spec_since);
	return revision_log_recall(log, number, revision, error);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(revision_log_t) log = open_history(options, error);
	struct revision revision = { 0 };
	g_autoptr(spec_t) spec =
		log && choose_revision(options, log, &revision, error) ? record_read_spec(log, &revision, error) : NULL;

	if (!spec)
		return EXIT_ERROR;
	g_clear_pointer(&log, revision_log_close);
	log_info("Rolling back to the spec of revision %" PRIu64
		 ". Drains, quarantines, delegated members and jobs stay as they are.",
		 revision.number);
	return apply_earlier_spec(options, spec, revision.number, error);
}

const struct command rollback_command = {
	.name = "rollback",
	.arguments = "[REVISION]",
	.summary = "Apply an earlier spec, by default the one before, as a new revision",
	.max_arguments = 1,
	.option_sets = OPTIONS_FABRIC | OPTIONS_STATE | OPTIONS_CHOICES | OPTIONS_ALONE,
	.formats = FORMATS_FOR_PEOPLE,
	.entries = apply_entries,
	.run = run,
};
