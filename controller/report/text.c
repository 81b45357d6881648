/* Reports for a terminal or a pipe. Colour only repeats what the marks and words say. */
#include "controller/report/formats.h"
#include "controller/report/outline.h"

#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"
#define CYAN "36"
#define ALARM "1;31"

struct pen {
	GString *out;
	bool colour;
};

G_GNUC_PRINTF(3, 4) static void write_in(const struct pen *pen, const char *colour, const char *format, ...)
{
	va_list args;

	if (pen->colour)
		g_string_append_printf(pen->out, "\033[%sm", colour);
	va_start(args, format);
	g_string_append_vprintf(pen->out, format, args);
	va_end(args);
	if (pen->colour)
		g_string_append(pen->out, "\033[0m");
}

static void write_row(const struct pen *pen, const struct row *row)
{
	static const struct {
		char mark;
		const char *colour, *word;
	} marks[] = {
		{ CHANGE_ADD, GREEN, "+" },          { CHANGE_REMOVE, RED, "-" },      { CHANGE_MODIFY, YELLOW, "~" },
		{ MARK_DISRUPTION, ALARM, "!" },     { MARK_ERROR, ALARM, "error  " }, { MARK_INFO, CYAN, "info   " },
		{ MARK_WARNING, YELLOW, "warning" }, { MARK_REFUSAL, ALARM, "x" },
	};

	g_string_append(pen->out, "  ");
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		if (marks[i].mark == row->mark) {
			write_in(pen, marks[i].colour, "%s", marks[i].word);
			g_string_append_c(pen->out, ' ');
		}
	}
	g_string_append(pen->out, row->text);
	if (row->note)
		write_in(pen, FAINT, "  (%s)", row->note);
	if (row->disruption)
		write_in(pen, ALARM, "  [disruptive]");
	g_string_append_c(pen->out, '\n');
}

static const char *headline_colour(const struct report *report)
{
	if (report->refusal || findings_count(&report->findings, SEVERITY_ERROR))
		return ALARM;
	return report->what_if || (report->kind == REPORT_PLAN && report_has_work(report)) ? BOLD : BOLD ";" GREEN;
}

static void write_section(const struct pen *pen, const struct section *section)
{
	if (!section->rows.count)
		return;
	write_in(pen, BOLD, "%s", section->title);
	g_string_append_c(pen->out, '\n');
	vec_each(row, &section->rows)
		write_row(pen, row);
	g_string_append_c(pen->out, '\n');
}

static void write_sections(const struct pen *pen, const struct outline *outline)
{
	for (enum section_name name = 0; name < SECTION_COUNT; name++)
		write_section(pen, &outline->sections[name]);
}

/* A plan opens with its headline, and the others end with theirs. */
void render_text(const struct report *report, const struct report_style *style, GString *out)
{
	g_auto(outline_t) outline = outline_of(report, style->verbose);
	struct pen pen = { out, style->colour };

	if (report->kind == REPORT_PLAN) {
		write_in(&pen, headline_colour(report), "%s", outline.headline);
		g_string_append(out, "\n\n");
		write_sections(&pen, &outline);
		if (outline.cost)
			write_in(&pen, FAINT, "Plan: %s for ", outline.cost);
		write_in(&pen, FAINT, "%s against %s.", report->file, outline.census);
	} else if (report->kind == REPORT_APPLY) {
		/* The plan has been shown by now, and a failure follows as the error. */
		write_section(&pen, &outline.sections[SECTION_FINDINGS]);
		write_in(&pen, headline_colour(report), "%s", outline.headline);
	} else {
		if (outline.census) {
			write_in(&pen, FAINT, "%s against %s", report->file, outline.census);
			g_string_append(out, "\n\n");
		}
		write_sections(&pen, &outline);
		write_in(&pen, headline_colour(report), "%s", outline.headline);
	}
	if (outline.folded && report->kind != REPORT_APPLY)
		write_in(&pen, FAINT, " (-v lists every change.)");
	g_string_append_c(out, '\n');
}
