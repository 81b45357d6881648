/* `fabctl report`. */
#include <unistd.h>

#include "controller/cli/observe/commands.h"
#include "controller/cli/output.h"
#include "controller/observe/map/map.h"
#include "controller/report/drift.h"
#include "policies/cabling/cabling.h"
#include "schema/base/date.h"
#include "schema/base/file.h"
#include "schema/base/log.h"

static char *output;

static const GOptionEntry entries[] = {
	{ "output", 'o', 0, G_OPTION_ARG_FILENAME, (void *)&output, "Write the page here", "FILE.html" },
	G_OPTION_ENTRY_NULL,
};

/* A fabric that cannot hold the file is when a map is wanted most, so that is a finding and not a failure. */
static void audit(const struct session *session, const struct scope *scope, struct findings *findings)
{
	g_autoptr(GError) error = NULL;
	struct request request = { .inputs = session_plan_inputs(session) };

	request.inputs.kind = PLAN_AUDIT;
	g_autoptr(plan_t) plan = driver_plan(&request, &error);

	if (plan) {
		if (session->cabling_only)
			findings_append(findings, &plan->findings);
		else
			plan_drift(plan, findings);
		return;
	}
	cabling_check(scope, date_today(), findings);
	findings_add(findings,
		     (struct finding){ .kind = FINDING_STATE, .severity = SEVERITY_ERROR, .subject = "audit" },
		     "only the cabling could be checked: %s", error->message);
}

static void draw(struct session *session, bool has_file, GString *page)
{
	g_autoptr(arena_t) arena = arena_new();
	g_autoptr(GError) error = NULL;
	g_auto(findings_t) findings = { 0 };
	const struct scope scope = session_scope(session, arena);
	/* No snapshot holds counters, and the simulator's zeros would pass for health. */
	g_autoptr(health_t) health = session->sim ? NULL : observe_health(session, &scope, 0, &error);

	if (error)
		log_warning("the map has no counters: %s", error->message);
	if (has_file)
		audit(session, &scope, &findings);
	else
		cabling_check(&scope, date_today(), &findings);
	for (size_t i = 0; health && i < health->passed_links; i++)
		health_add_finding(&findings, &health->links.items[i], NULL);
	if (health) {
		findings_append(&findings, &health->heat);
		health_note_gaps(&findings, health);
	}
	findings_append(&findings, &session->findings);
	findings_sort(&findings);
	g_autoptr(GString) data =
		map_data(&(struct map_inputs){ &scope, &findings, health, has_file, NULL, session->cabling_only });

	map_page(data, page);
}

static enum exit_status run(const struct options *options, GError **error)
{
	g_autoptr(GString) page = g_string_new(NULL);
	g_auto(session_t) session = { 0 };
	bool is_default = false;

	if (!output && isatty(STDOUT_FILENO)) {
		error_set(error, "the report is a web page; name its file, as in `fabctl report -o map.html`");
		return EXIT_ERROR;
	}
	g_autoptr(spec_t) spec = observe_load_spec(options, &is_default, error);

	if (!spec || (output && !output_spares_inputs(output, options, spec, error)) ||
	    !session_open(&session, options, spec, false, error) || !session_discover_for_audit(&session, error))
		return EXIT_ERROR;
	draw(&session, !is_default, page);
	if (!(output ? file_write(output, page->str, page->len, 0666, error) : cli_print(page, error)) ||
	    !session_save_sim(&session, error))
		return EXIT_ERROR;
	if (output)
		log_info("wrote %s; open it in a browser", output);
	return EXIT_FINE;
}

const struct command report_command = {
	.name = "report",
	.summary = "Write a map of the fabric and its findings, as one web page",
	.option_sets = OPTIONS_FILE | OPTIONS_FABRIC | OPTIONS_STATE,
	.entries = entries,
	.run = run,
};
