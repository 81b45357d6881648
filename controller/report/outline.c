#include "controller/report/outline.h"

#include "controller/report/outline_parts.h"
#include "controller/report/rings.h"
#include "controller/report/what_if.h"
#include "controller/report/words.h"
#include "schema/base/text.h"

static void append_findings_count(GString *text, struct arena *arena, const struct report *report, const char *lead)
{
	static const enum severity severities[] = { SEVERITY_ERROR, SEVERITY_WARNING };
	const char *separator = lead;

	for (size_t i = 0; i < G_N_ELEMENTS(severities); i++) {
		size_t count = findings_count(&report->findings, severities[i]);

		if (count) {
			g_string_append_printf(text, "%s%s", separator,
					       counted(arena, count, severity_name(severities[i])));
			separator = ", ";
		}
	}
	if (separator != lead)
		g_string_append_c(text, '.');
}

static bool has_blind_spots(const struct report *report)
{
	vec_each(finding, &report->findings.list)
		if (finding->kind == FINDING_NODE_UNRESPONSIVE)
			return true;
	return false;
}

static const char *audit_verdict(const struct report *report)
{
	bool unknown = false;

	vec_each(finding, &report->findings.list) {
		if (finding->severity != SEVERITY_ERROR)
			continue;
		if (finding->kind != FINDING_NODE_UNRESPONSIVE)
			return "The fabric has drifted.";
		unknown = true;
	}
	if (unknown)
		return "The audit is incomplete: part of the fabric does not answer.";
	return report->cabling_only ? "No drift in the cabling; nothing else could be checked."
				    : "No drift: the fabric matches the file.";
}

static void describe_apply(GString *text, struct arena *arena, const struct report *report)
{
	const char *sets = counted(arena, report->sets, "Set");

	if (report->refusal && !report->sets) {
		g_string_assign(text, "Not applied: no Set was sent.");
	} else if (report->refusal) {
		g_string_printf(text, "Apply incomplete: %s sent, %s failed.", sets,
				text_count(report->failed_sets).text);
	} else {
		g_string_printf(text, "Apply complete: %s sent.", sets);
		if (report->revision)
			g_string_append_printf(text, " This is revision %" G_GUINT64_FORMAT ".", report->revision);
	}
}

static void describe_plan(GString *text, struct arena *arena, const struct report *report)
{
	const char *gain = outline_rebalance_gain(arena, report);

	if (!report_has_work(report)) {
		g_string_assign(text, has_blind_spots(report) ? "No changes, but part of the fabric could not be read."
							      : "No changes: the fabric's settings match the file.");
		if (gain)
			g_string_append_printf(text, " %s", gain);
		return;
	}
	if (report->headline && *report->headline)
		g_string_assign(text, report->headline);
	else
		g_string_printf(text, "Sends %s.", counted(arena, report->sets, "Set"));
	if (report->disrupted_ports)
		g_string_append_printf(text, " %s %s disrupted.", counted(arena, report->disrupted_ports, "port"),
				       report->disrupted_ports == 1 ? "is" : "are");
	else if (report_count_changes(report).disruptive)
		g_string_append(text, " This is disruptive.");
}

static const char *headline_of(struct arena *arena, const struct report *report)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool clean = !findings_count(&report->findings, SEVERITY_ERROR);

	if (report->kind == REPORT_VALIDATE)
		g_string_assign(text, clean ? "The file is valid." : "The file is not valid.");
	else if (report->kind == REPORT_AUDIT)
		g_string_assign(text, audit_verdict(report));
	else if (report->kind == REPORT_APPLY)
		describe_apply(text, arena, report);
	else
		describe_plan(text, arena, report);
	append_findings_count(text, arena, report, " Findings: ");
	return arena_strdup(arena, text->str);
}

static const char *census_text(struct arena *arena, const struct census *census)
{
	const char *routers =
		census->routers ? arena_printf(arena, "%s, ", counted(arena, census->routers, "router")) : "";

	return arena_printf(arena, "%s, %s, %s%s", counted(arena, census->hosts, "host adapter"),
			    counted(arena, census->switches, "switch"), routers, counted(arena, census->links, "link"));
}

static void add_delegations(struct outline *outline, const struct report *report)
{
	vec_each(delegation, &report->delegations)
		if (delegation->count.partitions)
			outline_add_row(
				outline, SECTION_DELEGATED,
				(struct row){
					MARK_PLAIN,
					.text = arena_printf(
						outline->arena, "%s has %s in %s", delegation->name,
						counted(outline->arena, delegation->count.members, "member"),
						counted(outline->arena, delegation->count.partitions, "partition")) });
}

/* Nothing has drifted on a fabric whose switches carry no routes yet. */
static const char *drift_title(const struct report *report)
{
	if (report->census.switches && !report->routes[ROUTES_BEFORE].known)
		return "Changes that the earlier file needs too";
	return report->kind == REPORT_APPLY ? "Drift undone" : "Drift that apply would undo";
}

struct outline outline_of(const struct report *report, bool verbose)
{
	bool compared = report->changes.count && report->changes.items[0].origin != ORIGIN_UNKNOWN;
	struct outline outline = {
		.arena = arena_new(),
		.sections = {
			[SECTION_REFUSALS].title = report->kind == REPORT_PLAN ? "Apply would be refused" : "Why it stopped",
			[SECTION_RISKS].title = "Risks",
			[SECTION_CHANGES].title = compared ? "Changes in the file" : "Changes",
			[SECTION_DRIFT].title = drift_title(report),
			[SECTION_IMPACT].title = "Impact",
			[SECTION_DELEGATED] = { "Delegated, and kept", .is_background = true },
			[SECTION_ROUTES] = { report->kind == REPORT_AUDIT ? "Installed routes" : "Routes", .is_background = true },
			[SECTION_RINGS] = { "Ring bandwidth, as a share of the link rate", .is_background = true },
			[SECTION_FINDINGS].title = "Findings",
		},
	};

	outline_add_refusals(&outline, report);
	vec_each(risk, &report->risks)
		outline_add_row(&outline, SECTION_RISKS, (struct row){ MARK_DISRUPTION, .text = *risk });
	/* In an audit, the findings already say what the changes would. */
	if (report->kind != REPORT_AUDIT && report->changes.count)
		outline_add_changes(&outline, report, verbose);
	add_delegations(&outline, report);
	if (report->census.switches && (verbose || report->kind == REPORT_AUDIT || outline_routes_are_news(report)))
		outline_add_routes(&outline, report);
	rings_add_to_outline(&outline, report, verbose);
	outline_add_findings(&outline, report, verbose);
	if (report->kind == REPORT_PLAN && report_has_work(report))
		outline.cost = counted(outline.arena, report->sets, "Set");
	if (report->kind == REPORT_PLAN || report->census.hosts || report->census.switches)
		outline.census = census_text(outline.arena, &report->census);
	outline.headline = headline_of(outline.arena, report);
	if (report->what_if)
		what_if_add_to_outline(&outline, report->what_if, verbose);
	return outline;
}

void outline_clear(struct outline *outline)
{
	for (unsigned section = 0; section < SECTION_COUNT; section++)
		vec_free(&outline->sections[section].rows);
	arena_free(outline->arena);
}
