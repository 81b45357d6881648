/*
 * Reports as pull request comments. Whatever a host or a file could have written goes inside a code fence or a code
 * span, where it can be no link, mention, tag or command.
 */
#include "controller/report/formats.h"
#include "controller/report/outline.h"
#include "schema/base/text.h"

/* In bytes. GitHub takes 65,536 characters; the rest is for the headings, and for what a CI job adds. */
enum { ROWS_BUDGET = 58000, MAX_ROW_SIZE = 2000 };

/* A longer section is folded, unless it must be seen. */
enum { MOST_ROWS_UNFOLDED = 20 };

/* What a `diff` block colours. */
static const char *prefix_of(char mark)
{
	switch (mark) {
	case CHANGE_ADD:
		return "+ ";
	case CHANGE_REMOVE:
	case MARK_REFUSAL:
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

static bool is_warning(enum section_name name)
{
	return name == SECTION_REFUSALS || name == SECTION_RISKS;
}

/*
 * Limits the refusals and the risks, or else all other sections, so that the small ones are whole and all fit in the
 * budget. Returns what they take of it.
 */
static size_t share_budget(const struct outline *outline, bool of_warnings, size_t budget, size_t *limits)
{
	g_autoptr(GString) scratch = g_string_new(NULL);
	size_t sizes[SECTION_COUNT] = { 0 };

	for (enum section_name name = 0; name < SECTION_COUNT; name++)
		if (is_warning(name) == of_warnings) {
			append_rows(g_string_truncate(scratch, 0), &outline->sections[name], budget);
			sizes[name] = scratch->len;
		}
	for (size_t limit = budget;; limit -= limit / 16 + 1) {
		size_t total = 0;

		for (enum section_name name = 0; name < SECTION_COUNT; name++)
			if (is_warning(name) == of_warnings)
				total += limits[name] = MIN(sizes[name], limit);
		if (total <= budget)
			return total;
	}
}

static bool is_folded(const struct report *report, const struct outline *outline, enum section_name name)
{
	if (is_warning(name) || name == SECTION_IMPACT ||
	    (name == SECTION_FINDINGS && findings_count(&report->findings, SEVERITY_ERROR)))
		return false;
	return outline->sections[name].rows.count > MOST_ROWS_UNFOLDED || outline->sections[name].is_background;
}

static void append_block(GString *out, const struct section *section, size_t limit)
{
	g_string_append(out, "```diff\n");
	size_t left_out = section->rows.count - append_rows(out, section, limit);

	if (left_out)
		g_string_append_printf(out, "# %s more lines do not fit here; --format text has them all\n",
				       text_count(left_out).text);
	g_string_append(out, "```\n");
}

static void append_section(GString *out, const struct section *section, bool folded, size_t limit)
{
	g_string_append_printf(out, folded ? "\n<details><summary>%s</summary>\n\n" : "\n**%s**\n", section->title);
	append_block(out, section, limit);
	if (folded)
		g_string_append(out, "\n</details>\n");
}

/* Plain words and numbers stay as they are. Any other word may be a name, and becomes a code span. */
static void append_headline(GString *out, const char *headline)
{
	g_autofree char *text = g_strndup(headline, MAX_ROW_SIZE);

	text_make_inert(g_strdelimit(text, "`", '\''));
	g_auto(GStrv) words = g_strsplit(text, " ", -1);

	for (char **word = words; *word; word++) {
		int length = (int)strlen(*word);

		length -= length > 1 && strchr(".,:;", (*word)[length - 1]);
		bool is_plain =
			g_regex_match_simple("^([A-Za-z0-9]*('s)?|P_Keys?|M_Keys?|[0-9.,]+%?)[.,:;]?$", *word, 0, 0);
		const char *quote = is_plain ? "" : "`";

		g_string_append_printf(out, "%s%s%.*s%s%s", word == words ? "" : " ", quote, length, *word, quote,
				       *word + length);
	}
}

/* With no change, how the fabric stands is no news to a reviewer: the worst finding stands for all. */
static void append_idle_plan(GString *out, const struct report *report, const struct outline *outline, size_t limit)
{
	const struct section *findings = &outline->sections[SECTION_FINDINGS];
	g_autoptr(GString) line = g_string_new(NULL);

	if (report->refusal)
		append_section(out, &outline->sections[SECTION_REFUSALS], false, limit);
	if (!findings->rows.count)
		return;
	format_row(line, findings->rows.items);
	g_string_append_printf(out, "```diff\n%s%s```\n", line->str,
			       findings->rows.count > 1 ? "# and more; fabctl audit lists them\n" : "");
}

void render_markdown(const struct report *report, const struct report_style *style, GString *out)
{
	g_auto(outline_t) outline = outline_of(report, style->verbose);
	size_t limits[SECTION_COUNT];
	size_t taken = share_budget(&outline, true, ROWS_BUDGET, limits);

	share_budget(&outline, false, ROWS_BUDGET - taken, limits);
	g_string_append_printf(out, "### fabctl %s\n**", report_kind_name(report->kind));
	append_headline(out, outline.headline);
	g_string_append(out, "**\n");
	if (report->kind == REPORT_PLAN && !report_has_work(report) && !report->what_if && !style->verbose) {
		append_idle_plan(out, report, &outline, limits[SECTION_REFUSALS]);
		return;
	}
	for (enum section_name name = 0; name < SECTION_COUNT; name++)
		if (outline.sections[name].rows.count)
			append_section(out, &outline.sections[name], is_folded(report, &outline, name), limits[name]);
	if (outline.census)
		g_string_append_printf(out, "\n<sub>%s%s%s</sub>\n", outline.cost ? outline.cost : "",
				       outline.cost ? "; " : "", outline.census);
}
