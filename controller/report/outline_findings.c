/* The sections that say what is wrong: refusals, risks and findings. */
#include "controller/report/groups.h"
#include "controller/report/outline_parts.h"
#include "controller/report/risks.h"
#include "schema/base/text.h"

/* Rows for each kind of finding. A plan has other things to say. */
enum { MOST_IN_AUDIT = 40, MOST_IN_PLAN = 10 };

static const char *place_of(struct arena *arena, struct position at)
{
	return at.file ? arena_printf(arena, "%s:%u", at.file, at.line) : NULL;
}

/* Where --allow-disruption would lift every reason, that is said once. */
void outline_add_refusals(struct outline *outline, const struct report *report)
{
	bool can_be_allowed = report->refusals.list.count;

	vec_each(reason, &report->refusals.list)
		can_be_allowed &= reason->message[objection_length(reason->message)] != 0;
	vec_each(reason, &report->refusals.list) {
		const char *text = can_be_allowed ? arena_printf(outline->arena, "%.*s",
								 objection_length(reason->message), reason->message)
						  : reason->message;

		outline_add_row(outline, SECTION_REFUSALS,
				(struct row){ MARK_REFUSAL, text, .note = place_of(outline->arena, reason->at) });
	}
	if (can_be_allowed)
		outline_add_row(
			outline, SECTION_REFUSALS,
			(struct row){ MARK_PLAIN, .text = "If that is meant, give --allow-disruption, or in Git end "
							  "the commit message with \"Allow-Disruption: yes\"." });
	if (report->refusal && !report->refusals.list.count)
		outline_add_row(outline, SECTION_REFUSALS, (struct row){ MARK_REFUSAL, .text = report->refusal });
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
		.note = place_of(arena, finding->at),
	};
}

/* Findings of one kind and severity. Unless all are asked for, those with the same message share a row. */
static void add_findings_alike(struct outline *outline, const char *kind, const struct finding *first,
			       const struct finding *end, size_t most_rows)
{
	bool in_full = most_rows == SIZE_MAX;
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
		if (rows++ >= most_rows) {
			unlisted++;
			continue;
		}
		bool shared = subjects && g_hash_table_size(subjects) > 1;
		const char *subject =
			shared ? subjects_fold(outline->arena, subjects, SUBJECTS_WIDTH) : finding->subject;

		outline_add_row(outline, SECTION_FINDINGS, finding_row(outline->arena, kind, finding, subject));
		if (subjects)
			g_hash_table_remove(subjects_by_message, predicate_of(finding));
	}
	if (unlisted)
		outline_add_row(outline, SECTION_FINDINGS,
				(struct row){ .mark = vec_last(&outline->sections[SECTION_FINDINGS].rows)->mark,
					      .text = arena_printf(outline->arena, "%s  and %s more; -v lists them",
								   kind, text_count(unlisted).text) });
}

/* A plan leaves out what needs no attention, and what it has already given as a reason for a refusal. */
static bool is_worth_a_row(const struct report *report, GHashTable *refusals, const struct finding *finding)
{
	return (report->kind != REPORT_PLAN || finding->severity != SEVERITY_INFO) &&
	       !g_hash_table_contains(refusals, finding->message);
}

void outline_add_findings(struct outline *outline, const struct report *report, bool verbose)
{
	g_autoptr(GHashTable) refusals = g_hash_table_new(g_str_hash, g_str_equal);
	struct finding *list = arena_array(outline->arena, struct finding, report->findings.list.count);
	size_t most_rows = report->kind == REPORT_PLAN ? MOST_IN_PLAN : MOST_IN_AUDIT;
	size_t count = 0;

	if (verbose || report->kind == REPORT_VALIDATE)
		most_rows = SIZE_MAX;
	vec_each(reason, &report->refusals.list)
		g_hash_table_add(refusals, (gpointer)reason->message);
	vec_each(finding, &report->findings.list)
		if (verbose || is_worth_a_row(report, refusals, finding))
			list[count++] = *finding;
	for (size_t at = 0, end = 0; at < count; at = end) {
		while (end < count && list[end].kind == list[at].kind && list[end].severity == list[at].severity)
			end++;
		add_findings_alike(outline, report_finding_kind(report, &list[at]), list + at, list + end, most_rows);
	}
}
