/* `plan` and `show`. */
#include "controller/cli/change/commands.h"
#include "controller/cli/change/what_if.h"
#include "controller/cli/output.h"
#include "schema/base/file.h"
#include "schema/base/log.h"

static struct {
	char *out, *base;
	gboolean detailed_exitcode;
} flags;

static const GOptionEntry plan_entries[] = {
	{ "out", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&flags.out, "Save the plan, for `fabctl apply PLAN`", "PLAN" },
	{ "base", 0, 0, G_OPTION_ARG_FILENAME, (void *)&flags.base,
	  "Tell the change from drift by this earlier file, not by the one last applied", "FILE" },
	{ "detailed-exitcode", 0, 0, G_OPTION_ARG_NONE, &flags.detailed_exitcode, "Exit 2 if there are changes", NULL },
	G_OPTION_ENTRY_NULL,
};

static bool save(const struct planning *planning, GError **error)
{
	g_autoptr(saved_plan_t) saved = planning_save(planning);
	g_autoptr(GBytes) bytes = saved_plan_encode(saved, planning->report);

	if (!file_write(flags.out, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0666, error))
		return false;
	log_info("Saved the plan. To carry it out: fabctl apply %s", flags.out);
	return true;
}

static bool check_out(const struct options *options, const struct spec *spec, GError **error)
{
	if (flags.out && options->without)
		return error_set(error, "--without asks what if, and its plan cannot be applied; leave out --out");
	return !flags.out || output_spares_inputs(flags.out, options, spec, error);
}

static bool show_plan(struct planning *planning, const struct options *options, GError **error)
{
	return planning_run(planning, error) && cli_print_report(planning->report, &options->style, error);
}

static enum exit_status run_plan(const struct options *options, GError **error)
{
	g_autoptr(spec_t) spec = session_load_spec(options, false, error);
	struct options whole_fabric = *options;
	g_auto(planning_t) planning = { .choices = { options->rebalance, options->allow_disruption },
					.is_what_if = options->without };

	/* A what-if takes its devices away only once it has seen the fabric with them. */
	whole_fabric.without = NULL;
	if (!spec || !check_out(options, spec, error) ||
	    !planning_open(&planning, &whole_fabric, spec, flags.base, false, error))
		return EXIT_ERROR;
	/* A plan that breaks a guardrail is shown, since its reviewer needs to see why, but not saved. */
	if (!(options->without ? what_if_run : show_plan)(&planning, options, error) ||
	    !driver_admit(&planning.request, planning.plan, error) || (flags.out && !save(&planning, error)) ||
	    !session_save_sim(&planning.session, error))
		return EXIT_ERROR;
	return flags.detailed_exitcode && report_has_work(planning.report) ? EXIT_DRIFT : EXIT_FINE;
}

const struct command plan_command = {
	.name = "plan",
	.summary = "Show what apply would change, its impact, and drift",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE | OPTIONS_CHOICES | OPTIONS_ALONE,
	.formats = FORMATS_FOR_CI,
	.entries = plan_entries,
	.run = run_plan,
};

static enum exit_status run_show(const struct options *options, GError **error)
{
	g_autoptr(saved_plan_t) saved = saved_plan_load(options->arguments[0], error);

	return saved && cli_print_report(saved->report, &options->style, error) ? EXIT_FINE : EXIT_ERROR;
}

const struct command show_command = {
	.name = "show",
	.arguments = "PLAN",
	.summary = "Show a saved plan",
	.min_arguments = 1,
	.max_arguments = 1,
	.formats = FORMATS_FOR_CI,
	.run = run_show,
};
