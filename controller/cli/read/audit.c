/* `fabctl audit`. */
#include "controller/cli/output.h"
#include "controller/cli/read/commands.h"
#include "controller/cli/session.h"
#include "schema/base/file.h"

static char *output;

static const GOptionEntry entries[] = {
	{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output, "Replace this file with the result, atomically",
	  "FILE" },
	G_OPTION_ENTRY_NULL,
};

static bool deliver(const struct report *report, struct report_style style, GError **error)
{
	g_autoptr(GString) out = g_string_new(NULL);

	if (!output)
		return cli_print_report(report, &style, error);
	style.colour = false;
	report_render(report, &style, out);
	return file_write(output, out->str, out->len, 0666, error);
}

static struct report *audit(struct session *session, GError **error)
{
	if (!session_discover_for_audit(session, error))
		return NULL;
	struct request request = { .inputs = session_plan_inputs(session) };

	request.inputs.kind = PLAN_AUDIT;
	g_autoptr(plan_t) plan = driver_plan(&request, error);

	if (!plan)
		return NULL;
	struct report *report = session->cabling_only ? report_of_cabling(plan, session->options->sim)
						      : report_of_audit(plan, session->options->style.verbose);

	findings_append(&report->findings, &session->findings);
	findings_sort(&report->findings);
	return report;
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(spec_t) spec = session_load_spec(options, false, error);
	g_auto(session_t) session = { 0 };

	if (!spec || (output && !output_spares_inputs(output, options, spec, error)) ||
	    !session_open(&session, options, spec, false, error))
		return EXIT_ERROR;
	g_autoptr(report_t) report = audit(&session, error);

	if (!report || !deliver(report, options->style, error) || !session_save_sim(&session, error))
		return EXIT_ERROR;
	return findings_count(&report->findings, SEVERITY_ERROR) ? EXIT_DRIFT : EXIT_FINE;
}

const struct command audit_command = {
	.name = "audit",
	.summary = "Report how the fabric differs from the file",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.formats = FORMATS_FOR_CI | 1 << FORMAT_PROMETHEUS,
	.entries = entries,
	.run = run,
};
