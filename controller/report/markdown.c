/*
 * Reports as pull request comments. Whatever a host or a file could have written goes inside a code fence, where it
 * can be no link, mention, tag or command.
 */
#include "controller/report/formats.h"
#include "controller/report/outline.h"
#include "schema/base/text.h"

/* In bytes. GitHub takes 65,536 characters; the rest is for the headings, and for what a CI job adds. */
enum { ROWS_BUDGET = 58000, MAX_ROW_SIZE = 2000 };

/* What a `diff` block colours. */
static const char *prefix_of(char mark)
{
	switch (mark) {
	case CHANGE_ADD:
		return "+ ";
	case CHANGE_REMOVE:
		return "- ";
	case CHANGE_MODIFY:
	case MARK_DISRUPTION:
		return "! ";
	case MARK_ERROR:
		return "- error   ";
	case MARK_WARNING:
		return "! warning ";
	case MARK_INFO:
		return "# info    ";
	default:
		return "  ";
	}
}

/* Makes one line that cannot end its fence. */
static void format_row(GString *line, const struct row *row)
{
	g_string_printf(line, "%s%s", prefix_of(row->mark), row->text);
	if (row->note)
		g_string_append_printf(line, "  (%s)", row->note);
	text_make_inert(g_strdelimit(line->str, "`", '\''));
	if (line->len > MAX_ROW_SIZE) {
		g_string_truncate(line,
				  (gsize)(g_utf8_find_prev_char(line->str, line->str + MAX_ROW_SIZE) - line->str));
		g_string_append(line, "...");
	}
	g_string_append(line, row->disruption ? "  [disruptive]\n" : "\n");
}

/* Appends as many rows as fit in `limit`, and returns how many. */
static size_t append_rows(GString *out, const struct section *section, size_t limit)
{
	g_autoptr(GString) line = g_string_new(NULL);
	size_t start = out->len;
	size_t count = 0;

	for (; count < section->rows.count; count++) {
		format_row(line, &section->rows.items[count]);
		if (out->len - start + line->len > limit)
			break;
		g_string_append(out, line->str);
	}
	return count;
}

/* The largest size that any section may have, if the small ones are to be whole and all are to fit. */
static size_t section_limit(const struct outline *outline)
{
	g_autoptr(GString) scratch = g_string_new(NULL);
	size_t sizes[SECTION_COUNT];

	for (unsigned section = 0; section < SECTION_COUNT; section++) {
		append_rows(g_string_truncate(scratch, 0), &outline->sections[section], ROWS_BUDGET);
		sizes[section] = scratch->len;
	}
	for (size_t limit = ROWS_BUDGET;; limit -= MAX_ROW_SIZE) {
		size_t total = 0;

		for (unsigned section = 0; section < SECTION_COUNT; section++)
			total += MIN(sizes[section], limit);
		if (total <= ROWS_BUDGET)
			return limit;
	}
}

static void append_section(GString *out, const struct section *section, bool open, size_t limit)
{
	g_string_append_printf(out, "\n<details%s><summary>%s</summary>\n\n```diff\n", open ? " open" : "",
			       section->title);
	size_t left_out = section->rows.count - append_rows(out, section, limit);

	if (left_out)
		g_string_append_printf(out, "# %s more lines do not fit here; --format text has them all\n",
				       text_count(left_out).text);
	g_string_append(out, "```\n\n</details>\n");
}

static void append_fenced(GString *out, const char *heading, const char *text)
{
	g_autoptr(GString) line = g_string_new(NULL);

	format_row(line, &(struct row){ .mark = MARK_ERROR, .text = text });
	g_string_append_printf(out, "\n**%s**\n\n```diff\n%s```\n", heading, line->str);
}

void render_markdown(const struct report *report, const struct report_style *style, GString *out)
{
	g_auto(outline_t) outline = outline_of(report, style->verbose);
	size_t limit = section_limit(&outline);
	bool has_errors = findings_count(&report->findings, SEVERITY_ERROR);

	g_string_append_printf(out, "### fabctl %s\n\n**%s**\n", report_kind_name(report->kind), outline.verdict);
	if (report->refusal)
		append_fenced(out, report->kind == REPORT_PLAN ? "Apply would be refused:" : "Why it stopped:",
			      report->refusal);
	for (enum section_name name = 0; name < SECTION_COUNT; name++)
		if (outline.sections[name].rows.count)
			append_section(out, &outline.sections[name],
				       name == SECTION_IMPACT || (name == SECTION_FINDINGS && has_errors), limit);
	if (outline.census)
		g_string_append_printf(out, "\n<sub>%s</sub>\n", outline.census);
}
