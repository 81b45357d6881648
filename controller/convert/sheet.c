#include "controller/convert/sheet.h"

#include <csv.h>

#include "schema/base/text.h"

enum column { COLUMN_DEVICE, COLUMN_PORT, COLUMN_SPEED, COLUMN_WIDTH, COLUMN_PROTOCOL, COLUMN_KINDS };

/* Where the columns are, by kind and then end, counted from 1. */
struct layout {
	size_t at[COLUMN_KINDS][2];
	bool is_adapter[2];
};

struct reader {
	struct arena *arena;
	GRegex *headings[COLUMN_KINDS], *far_side;
	VEC(char *) cells;
	struct layout layout;
	struct position at;
	struct sheet_rows *rows;
	struct diags *diags;
};

/* Over a heading's letters and digits, in lower case. */
#define SIDE "(fields)?(start|end|a|b|z|src|dst|dest|source|destination|from|to|local|remote|peer)?"
static const char *const heading_patterns[COLUMN_KINDS] = {
	"^" SIDE "(name|(device|node|host|switch)(name)?)[abz12]?$",
	"^" SIDE "(hca|hcaport|(device|switch)?port(number|no)?)[abz12]?$",
	"^speed$",
	"^width$",
	"^protocol$",
};

static void add_cell(void *text, size_t size, void *context)
{
	struct reader *reader = context;
	char *cell = arena_alloc(reader->arena, size + 1, 1);
	size_t length = 0;

	for (const char *at = text; size && at < (char *)text + size; at++) {
		bool is_hard_space = at[0] == '\xc2' && at + 1 < (char *)text + size && at[1] == '\xa0';

		at += is_hard_space;
		cell[length++] = (char)(is_hard_space || g_ascii_isspace(*at) ? ' ' : *at);
	}
	text_make_inert(g_strstrip(cell));
	/* A leading apostrophe tells a spreadsheet that the cell is text. */
	vec_push(&reader->cells, cell + (*cell == '\''));
}

static bool read_heading(struct reader *reader)
{
	struct layout layout = { 0 };

	for (size_t i = 0; i < reader->cells.count; i++) {
		g_autofree char *word = g_ascii_strdown(reader->cells.items[i], -1);
		size_t length = 0;

		for (const char *at = word; *at; at++)
			if (g_ascii_isalnum(*at))
				word[length++] = *at;
		word[length] = '\0';
		for (enum column kind = 0; kind < COLUMN_KINDS && length && !g_ascii_isdigit(*word); kind++) {
			if (!g_regex_match(reader->headings[kind], word, 0, NULL))
				continue;
			unsigned end = layout.at[kind][0] || g_regex_match(reader->far_side, word, 0, NULL);

			if (kind <= COLUMN_PORT && end && layout.at[kind][1])
				end = 0;
			if (!layout.at[kind][end] && kind == COLUMN_PORT)
				layout.is_adapter[end] = strstr(word, "hca");
			if (!layout.at[kind][end])
				layout.at[kind][end] = i + 1;
		}
	}
	if (!layout.at[COLUMN_DEVICE][0] || !layout.at[COLUMN_DEVICE][1] || !layout.at[COLUMN_PORT][0] ||
	    !layout.at[COLUMN_PORT][1])
		return false;
	reader->layout = layout;
	return true;
}

static const char *cell(const struct reader *reader, enum column kind, unsigned end)
{
	size_t column = reader->layout.at[kind][end];

	return column && column <= reader->cells.count ? reader->cells.items[column - 1] : "";
}

static void read_cable(struct reader *reader)
{
	struct sheet_row row = { .speed = cell(reader, COLUMN_SPEED, 0),
				 .width = cell(reader, COLUMN_WIDTH, 0),
				 .at = reader->at };
	const char *protocol = cell(reader, COLUMN_PROTOCOL, 0);
	unsigned filled = 0;

	for (unsigned end = 0; end < 2; end++) {
		row.ends[end] = (struct sheet_end){ cell(reader, COLUMN_DEVICE, end), cell(reader, COLUMN_PORT, end),
						    reader->layout.is_adapter[end] };
		filled += !!*row.ends[end].device + !!*row.ends[end].port;
	}
	if (!filled || *reader->cells.items[0] == '#')
		return;
	if (*protocol && g_ascii_strcasecmp(protocol, "ib") && g_ascii_strcasecmp(protocol, "infiniband"))
		diags_add(reader->diags, SEVERITY_INFO, row.at, "this %s cable is left out", protocol);
	else if (filled == 1)
		diags_add(reader->diags, SEVERITY_INFO, row.at, "this row is taken for a title or a note");
	else if (filled == 2 && (!*row.ends[0].device) == (!*row.ends[0].port))
		diags_warning(reader->diags, row.at, "this row has one end only, and is left out");
	else if (filled < 4)
		diags_error(reader->diags, row.at,
			    "row %u lacks a device or a port; fill in both ends, and unmerge any merged cells",
			    row.at.line);
	else
		vec_push(&reader->rows->list, row);
}

static void end_row(int terminator G_GNUC_UNUSED, void *context)
{
	struct reader *reader = context;

	reader->at.line++;
	if (reader->cells.count >= 4 && read_heading(reader))
		reader->cells.count = 0;
	if (reader->cells.count && reader->layout.at[COLUMN_DEVICE][0])
		read_cable(reader);
	reader->cells.count = 0;
}

/* Not tabs, which may be the separator. */
static int is_space(unsigned char c)
{
	return c == ' ';
}

/* False if no heading is found with this separator. */
static bool read_with(struct reader *reader, const char *text, char separator)
{
	struct csv_parser parser;

	reader->at.line = 0;
	csv_init(&parser, CSV_REPALL_NL);
	csv_set_delim(&parser, (unsigned char)separator);
	csv_set_space_func(&parser, is_space);
	csv_parse(&parser, text, strlen(text), add_cell, end_row, reader);
	csv_set_opts(&parser, CSV_REPALL_NL | CSV_STRICT_FINI | CSV_STRICT);
	bool unclosed = csv_fini(&parser, add_cell, end_row, reader);

	csv_free(&parser);
	reader->cells.count = 0;
	reader->at.line++;
	if (unclosed && reader->layout.at[COLUMN_DEVICE][0])
		diags_error(reader->diags, reader->at, "a quote in row %u is never closed; close it", reader->at.line);
	return reader->layout.at[COLUMN_DEVICE][0];
}

void sheet_read(struct arena *arena, const char *path, const char *text, struct sheet_rows *rows, struct diags *diags)
{
	g_autoptr(GRegex) far_side = g_regex_new("^(fields)?(end|b|z|dst|dest|to|remote|peer)|[bz2]$", 0, 0, NULL);
	struct reader reader = { arena, .far_side = far_side, .at = { path, 0, 1 }, .rows = rows, .diags = diags };
	const char *separator = ",;\t|";
	size_t before = rows->list.count, errors = diags->errors;

	for (enum column kind = 0; kind < COLUMN_KINDS; kind++)
		reader.headings[kind] = arena_adopt(arena, g_regex_new(heading_patterns[kind], 0, 0, NULL),
						    (GDestroyNotify)g_regex_unref);
	while (*separator && !read_with(&reader, text, *separator))
		separator++;
	reader.at.line = 1;
	if (!*separator)
		diags_error(diags, reader.at,
			    "no row heads two device columns and two port columns; add a heading such as "
			    "`StartDevice,StartPort,EndDevice,EndPort`");
	else if (rows->list.count == before && diags->errors == errors)
		diags_error(diags, reader.at, "the sheet lists no cable; check that the right sheet was saved");
	vec_free(&reader.cells);
}
