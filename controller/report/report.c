#include "controller/report/report.h"

#include "controller/report/formats.h"
#include "schema/base/text.h"

struct report *report_new(enum report_kind kind, const char *file, const char *digest)
{
	struct report *report = g_new0(struct report, 1);

	report->arena = arena_new();
	report->kind = kind;
	report->made = g_get_real_time() / G_USEC_PER_SEC;
	report->file = report_keep(report, file);
	report->digest = report_keep(report, digest);
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	vec_free(&report->changes);
	vec_free(&report->risks);
	findings_clear(&report->findings);
	findings_clear(&report->refusals);
	findings_clear(&report->objections);
	arena_free(report->arena);
	g_free(report);
}

const char *report_keep(struct report *report, const char *text)
{
	if (!text)
		return NULL;
	char *copy = arena_strdup(report->arena, text);

	text_make_inert(copy);
	return copy;
}

/* Neighbouring changes mostly say the same, so they share their strings. */
static const char *keep_like(struct report *report, const char *text, const char *previous)
{
	return g_strcmp0(text, previous) ? report_keep(report, text) : previous;
}

void report_add_change(struct report *report, const struct change *change, enum change_origin origin)
{
	struct change last = report->changes.count ? vec_last(&report->changes)->change : (struct change){ 0 };
	struct change copy = *change;

	copy.subject = keep_like(report, change->subject, last.subject);
	copy.text = keep_like(report, change->text, last.text);
	copy.summary = keep_like(report, change->summary ? change->summary : change->text, last.summary);
	copy.disruption = keep_like(report, change->disruption, last.disruption);
	copy.partition = keep_like(report, change->partition, last.partition);
	copy.at.file = keep_like(report, change->at.file, last.at.file);
	copy.drift = NULL;
	vec_push(&report->changes, (struct reported_change){ .change = copy, .origin = origin });
}

void report_add_risk(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);

	va_end(args);
	vec_push(&report->risks, report_keep(report, text));
}

struct change_counts report_count_changes(const struct report *report)
{
	struct change_counts counts = { 0 };

	vec_each(item, &report->changes) {
		counts.add += item->change.action == CHANGE_ADD;
		counts.modify += item->change.action == CHANGE_MODIFY;
		counts.remove += item->change.action == CHANGE_REMOVE;
		counts.disruptive += item->change.disruption != NULL;
		counts.drift += item->origin == ORIGIN_DRIFT;
	}
	return counts;
}

const char *report_kind_name(enum report_kind kind)
{
	static const char *const names[] = { "validate", "plan", "apply", "audit" };

	return names[kind];
}

const char *report_finding_kind(const struct report *report, const struct finding *finding)
{
	return report->kind == REPORT_VALIDATE ? "file" : finding_kind_name(finding->kind);
}

void report_render(const struct report *report, const struct report_style *style, GString *out)
{
	switch (style->format) {
	case FORMAT_CSV: /* no command that makes a report offers these two */
	case FORMAT_YAML:
	case FORMAT_TEXT:
		render_text(report, style, out);
		break;
	case FORMAT_JSON:
		render_json(report, out);
		break;
	case FORMAT_MARKDOWN:
		render_markdown(report, style, out);
		break;
	case FORMAT_JUNIT:
		render_junit(report, out);
		break;
	case FORMAT_SARIF:
		render_sarif(report, out);
		break;
	case FORMAT_PROMETHEUS:
		render_prometheus(report, out);
		break;
	}
}
