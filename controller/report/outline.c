#include "controller/report/outline.h"

#include "controller/report/groups.h"
#include "controller/report/rings.h"
#include "schema/base/text.h"

enum {
	FEW_CHANGES = 24, /* a plan of this many is listed in full */
	FEW_ALIKE = 2,
	MAX_LISTED_FINDINGS = 40, /* of each kind */
};

static void add_row(struct outline *outline, enum section_name section, struct row row)
{
	vec_push(&outline->sections[section].rows, row);
}

static const char *counted(struct arena *arena, uint64_t count, const char *noun)
{
	const char *ending = count != 1 && g_str_has_suffix(noun, "ch") ? "es" : text_plural(count);

	return arena_printf(arena, "%s %s%s", text_count(count).text, noun, ending);
}

static void add_change(struct outline *outline, enum section_name section, const struct change *change)
{
	add_row(outline, section,
		(struct row){ (char)change->action,
			      arena_printf(outline->arena, "%s %s", change->subject, change->text), NULL,
			      change->disruption });
}

static void add_group(struct outline *outline, enum section_name section, const GPtrArray *group)
{
	const struct change *first = group->pdata[0];
	const char *subjects =
		change_group_subjects(outline->arena, group, first->pkey ? MEMBERS_WIDTH : SUBJECTS_WIDTH);

	outline->folded = true;
	add_row(outline, section,
		(struct row){ (char)first->action, arena_printf(outline->arena, "%s %s", subjects, first->summary),
			      counted(outline->arena, group->len, "change"), first->disruption });
}

static void add_changes(struct outline *outline, const struct report *report, enum section_name section, bool verbose)
{
	g_auto(change_groups_t) groups = change_groups_new();

	vec_each(item, &report->changes)
		if ((item->origin == ORIGIN_DRIFT) == (section == SECTION_DRIFT))
			change_groups_add(&groups, &item->change);
	for (guint g = 0; g < groups.list->len; g++) {
		const GPtrArray *group = groups.list->pdata[g];

		if (!verbose && report->changes.count > FEW_CHANGES && group->len > FEW_ALIKE)
			add_group(outline, section, group);
		else
			for (guint i = 0; i < group->len; i++)
				add_change(outline, section, group->pdata[i]);
	}
}

/* One row for each thing that running jobs will notice. */
static void add_disruptions(struct outline *outline, const struct report *report)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) order = g_ptr_array_new();

	vec_each(item, &report->changes) {
		gpointer disruption = (gpointer)item->change.disruption;
		size_t *count = disruption ? g_hash_table_lookup(counts, disruption) : NULL;

		if (disruption && !count) {
			g_hash_table_insert(counts, disruption, count = arena_array(outline->arena, size_t, 1));
			g_ptr_array_add(order, disruption);
		}
		if (count)
			++*count;
	}
	for (guint i = 0; i < order->len; i++) {
		const size_t *count = g_hash_table_lookup(counts, order->pdata[i]);

		add_row(outline, SECTION_IMPACT,
			(struct row){ MARK_DISRUPTION, order->pdata[i], counted(outline->arena, *count, "change"),
				      NULL });
	}
}

static void add_impact(struct outline *outline, const struct report *report)
{
	struct arena *arena = outline->arena;

	vec_each(group, &report->impact.groups) {
		const char *text = arena_printf(arena, "%s %s talk to %s", group->a.names,
						group->gained ? "will be able to" : "will no longer be able to",
						group->within ? "one another" : group->b.names);

		add_row(outline, SECTION_IMPACT,
			(struct row){ group->gained ? CHANGE_ADD : CHANGE_REMOVE, text,
				      counted(arena, group->pairs, "pair"), NULL });
	}
	if (report->impact.groups_omitted)
		add_row(outline, SECTION_IMPACT,
			(struct row){
				.mark = MARK_PLAIN,
				.text = arena_printf(arena, "and %s; in all, %s gained and %s lost",
						     counted(arena, report->impact.groups_omitted, "smaller group"),
						     counted(arena, report->impact.pairs_gained, "pair"),
						     text_count(report->impact.pairs_lost).text) });
	if (!report->impact.pairs_gained && !report->impact.pairs_lost)
		add_row(outline, SECTION_IMPACT,
			(struct row){ .mark = MARK_PLAIN, .text = "No host gains or loses a partner." });
	add_disruptions(outline, report);
}

enum figure { FIGURE_HEADING, FIGURE_PROOF, FIGURE_LOAD, FIGURE_BANDWIDTH, FIGURE_LENGTH, FIGURE_COUNT };

static const char *figure_text(struct arena *arena, const struct report *report, enum route_moment moment,
			       enum figure figure)
{
	static const char *const headings[ROUTE_MOMENTS] = { "now", "after", "with --rebalance" };
	const struct route_figures *routes = &report->routes[moment];

	switch (figure) {
	case FIGURE_HEADING:
		return headings[moment];
	case FIGURE_PROOF:
		if (routes->unreachable_pairs)
			return arena_printf(arena, "%s cut off", counted(arena, routes->unreachable_pairs, "pair"));
		return routes->sound ? "sound" : "not sound";
	case FIGURE_LOAD:
		return routes->busiest_link ? counted(arena, routes->busiest_load, "host pair") : NULL;
	case FIGURE_BANDWIDTH:
		return routes->bandwidth > 0 ? arena_printf(arena, "%.1f%% of link rate", routes->bandwidth * 100)
					     : NULL;
	default:
		return routes->max_hops
			       ? arena_printf(arena, "%.2f hops, at most %u", routes->mean_hops, routes->max_hops)
			       : NULL;
	}
}

static bool same_figures(const struct route_figures *a, const struct route_figures *b)
{
	return a->sound == b->sound && a->unreachable_pairs == b->unreachable_pairs &&
	       a->busiest_load == b->busiest_load && a->max_hops == b->max_hops &&
	       G_APPROX_VALUE(a->bandwidth, b->bandwidth, 5e-4) && G_APPROX_VALUE(a->mean_hops, b->mean_hops, 5e-3);
}

/* A column for each moment that differs from the one before it.  */
static unsigned moments_to_show(const struct report *report)
{
	const struct route_figures *previous = NULL;
	unsigned shown = 0;

	for (unsigned moment = 0; moment < ROUTE_MOMENTS; moment++) {
		const struct route_figures *routes = &report->routes[moment];

		if (routes->known && !(previous && same_figures(previous, routes))) {
			shown |= 1U << moment;
			previous = routes;
		}
	}
	return shown;
}

static void add_routes(struct outline *outline, const struct report *report)
{
	static const char *const labels[FIGURE_COUNT] = { "", "verdict", "busiest link", "bandwidth", "path length" };
	unsigned shown = moments_to_show(report);
	bool one_column = !(shown & (shown - 1));

	if (report->engine)
		add_row(outline, SECTION_ROUTES,
			(struct row){ .mark = MARK_PLAIN,
				      .text = arena_printf(outline->arena, "%-14s%s%s%s", "engine", report->engine,
							   report->engine_reason ? ": " : "",
							   report->engine_reason ? report->engine_reason : "") });
	for (enum figure figure = one_column ? FIGURE_PROOF : FIGURE_HEADING; figure < FIGURE_COUNT; figure++) {
		g_autoptr(GString) line = g_string_new(NULL);
		const char *busiest = NULL;
		bool any = false;

		g_string_printf(line, "%-14s", labels[figure]);
		for (enum route_moment moment = 0; moment < ROUTE_MOMENTS; moment++) {
			if (!(shown >> moment & 1))
				continue;
			const char *text = figure_text(outline->arena, report, moment, figure);

			g_string_append_printf(line, "%-23s ", text ? text : "-");
			any |= text != NULL;
			if (figure == FIGURE_LOAD && moment != ROUTES_REBALANCED)
				busiest = report->routes[moment].busiest_link;
		}
		if (any)
			add_row(outline, SECTION_ROUTES,
				(struct row){ MARK_PLAIN, arena_strdup(outline->arena, g_strchomp(line->str)), busiest,
					      NULL });
	}
	if (report->routes[ROUTES_REBALANCED].known && !(shown >> ROUTES_REBALANCED & 1))
		add_row(outline, SECTION_ROUTES,
			(struct row){ .mark = MARK_PLAIN, .text = "--rebalance   would gain nothing" });
}

/* What follows the subject on a finding's line. Some messages begin with it themselves. */
static const char *predicate_of(const struct finding *finding)
{
	size_t length = strlen(finding->subject);

	return g_str_has_prefix(finding->message, finding->subject) && finding->message[length] == ' '
		       ? finding->message + length + 1
		       : finding->message;
}

static struct row finding_row(struct arena *arena, const char *kind, const struct finding *finding, const char *subject)
{
	static const char marks[] = { MARK_INFO, MARK_WARNING, MARK_ERROR };
	const char *predicate = predicate_of(finding);
	bool is_sentence = predicate != finding->message && subject == finding->subject;

	return (struct row){
		.mark = marks[finding->severity],
		.text = arena_printf(arena, "%s  %s%s %s", kind, subject, is_sentence ? "" : ":", predicate),
		.note = finding->at.file ? arena_printf(arena, "%s:%u", finding->at.file, finding->at.line) : NULL,
	};
}

/* Findings of one kind and severity. Unless all are asked for, those with the same message share a row. */
static void add_findings_alike(struct outline *outline, const char *kind, const struct finding *first,
			       const struct finding *end, bool in_full)
{
	g_autoptr(GHashTable) subjects_by_message =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
	size_t rows = 0;
	size_t unlisted = 0;

	for (const struct finding *finding = first; finding < end && !in_full; finding++) {
		GHashTable *subjects = g_hash_table_lookup(subjects_by_message, predicate_of(finding));

		if (!subjects) {
			subjects = g_hash_table_new(g_str_hash, g_str_equal);
			g_hash_table_insert(subjects_by_message, (gpointer)predicate_of(finding), subjects);
		}
		g_hash_table_add(subjects, (gpointer)finding->subject);
	}
	for (const struct finding *finding = first; finding < end; finding++) {
		GHashTable *subjects = g_hash_table_lookup(subjects_by_message, predicate_of(finding));

		if (!in_full && !subjects)
			continue;
		if (!in_full && rows++ >= MAX_LISTED_FINDINGS) {
			unlisted++;
			continue;
		}
		bool shared = subjects && g_hash_table_size(subjects) > FEW_ALIKE;
		const char *subject =
			shared ? subjects_fold(outline->arena, subjects, SUBJECTS_WIDTH) : finding->subject;

		add_row(outline, SECTION_FINDINGS, finding_row(outline->arena, kind, finding, subject));
		if (shared)
			g_hash_table_remove(subjects_by_message, predicate_of(finding));
	}
	if (unlisted)
		add_row(outline, SECTION_FINDINGS,
			(struct row){ .mark = vec_last(&outline->sections[SECTION_FINDINGS].rows)->mark,
				      .text = arena_printf(outline->arena, "%s  and %s more; -v lists them", kind,
							   text_count(unlisted).text) });
}

static void add_findings(struct outline *outline, const struct report *report, bool verbose)
{
	const struct finding *list = report->findings.list.items;

	for (size_t at = 0, end = 0; at < report->findings.list.count; at = end) {
		while (end < report->findings.list.count && list[end].kind == list[at].kind &&
		       list[end].severity == list[at].severity)
			end++;
		add_findings_alike(outline, report_finding_kind(report, &list[at]), list + at, list + end,
				   verbose || report->kind == REPORT_VALIDATE);
	}
}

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

static void describe_changes(GString *text, struct arena *arena, const struct report *report)
{
	struct change_counts counts = report_count_changes(report);
	const char *sets = counted(arena, report->sets, "Set");

	if (report->kind == REPORT_APPLY && report->refusal && !report->sets) {
		g_string_assign(text, "Not applied: no Set was sent.");
	} else if (report->kind == REPORT_APPLY && report->refusal) {
		g_string_printf(text, "Apply incomplete: %s sent, %s failed.", sets,
				text_count(report->failed_sets).text);
	} else if (report->kind == REPORT_APPLY) {
		g_string_printf(text, "Apply complete: %s added, %s changed, %s removed; %s sent.",
				text_count(counts.add).text, text_count(counts.modify).text,
				text_count(counts.remove).text, sets);
		if (report->revision)
			g_string_append_printf(text, " This is revision %" G_GUINT64_FORMAT ".", report->revision);
	} else if (!report_has_work(report)) {
		g_string_assign(text, has_blind_spots(report) ? "No changes, but part of the fabric could not be read."
							      : "No changes: the fabric's settings match the file.");
	} else {
		g_string_printf(text, "Plan: %s to add, %s to change, %s to remove; %s.", text_count(counts.add).text,
				text_count(counts.modify).text, text_count(counts.remove).text, sets);
		if (report->disrupted_ports)
			g_string_append_printf(text, " Disrupts %s.", counted(arena, report->disrupted_ports, "port"));
		else if (counts.disruptive)
			g_string_append(text, " Disruptive.");
	}
}

static const char *verdict_of(struct arena *arena, const struct report *report)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool clean = !findings_count(&report->findings, SEVERITY_ERROR);

	if (report->kind == REPORT_VALIDATE)
		g_string_assign(text, clean ? "The file is valid." : "The file is not valid.");
	else if (report->kind == REPORT_AUDIT)
		g_string_assign(text, audit_verdict(report));
	else
		describe_changes(text, arena, report);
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
			add_row(outline, SECTION_DELEGATED,
				(struct row){
					MARK_PLAIN,
					.text = arena_printf(
						outline->arena, "%s has %s in %s", delegation->name,
						counted(outline->arena, delegation->count.members, "member"),
						counted(outline->arena, delegation->count.partitions, "partition")) });
}

struct outline outline_of(const struct report *report, bool verbose)
{
	bool compared = report->changes.count && report->changes.items[0].origin != ORIGIN_UNKNOWN;
	struct outline outline = {
		.arena = arena_new(),
		.sections = {
			[SECTION_CHANGES].title = compared ? "Changes in the file" : "Changes",
			[SECTION_DRIFT].title = report->kind == REPORT_APPLY ? "Drift undone" : "Drift that apply would undo",
			[SECTION_IMPACT].title = "Impact",
			[SECTION_DELEGATED].title = "Delegated, and kept",
			[SECTION_ROUTES].title = report->kind == REPORT_AUDIT ? "Installed routes" : "Routes",
			[SECTION_RINGS].title = "Ring bandwidth, as a share of the link rate",
			[SECTION_FINDINGS].title = "Findings",
		},
	};

	/* In an audit, the findings already say what the changes would. */
	if (report->kind != REPORT_AUDIT && report->changes.count) {
		add_changes(&outline, report, SECTION_CHANGES, verbose);
		add_changes(&outline, report, SECTION_DRIFT, verbose);
		add_impact(&outline, report);
	}
	add_delegations(&outline, report);
	if (report->census.switches)
		add_routes(&outline, report);
	rings_add_to_outline(&outline, report, verbose);
	add_findings(&outline, report, verbose);
	if (report->census.hosts || report->census.switches)
		outline.census = census_text(outline.arena, &report->census);
	outline.verdict = verdict_of(outline.arena, report);
	return outline;
}

void outline_clear(struct outline *outline)
{
	for (unsigned section = 0; section < SECTION_COUNT; section++)
		vec_free(&outline->sections[section].rows);
	arena_free(outline->arena);
}
