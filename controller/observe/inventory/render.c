/* An inventory as tables. */
#include <csv.h>

#include "controller/observe/inventory/inventory.h"
#include "schema/base/json.h"

struct table {
	const char *member, *kind, *title;
	const char *const *columns; /* for people */
};

static const struct table tables[] = {
	{ "devices", "device", "Devices",
	  (const char *const[]){ "name", "type", "node_guid", "device_id", "firmware", "psid", "temperature_c",
				 "adaptive_routing", NULL } },
	{ "cables", "cable", "Cables, at each end",
	  (const char *const[]){ "name", "peer", "rate", "type", "vendor", "part", "serial", "length_m",
				 "temperature_c", "rx_power_mw", "tx_power_mw", NULL } },
	{ "virtual_ports", "virtual_port", "Virtual ports",
	  (const char *const[]){ "name", "index", "state", "guid", "pkeys", "description", NULL } },
};

/* Scripts may go by position: add, but never reorder. */
static const char *const csv_columns[] = {
	"name",        "node_guid", "port",   "type", "device_id", "firmware",    "psid",          "adaptive_routing",
	"peer",        "rate",      "vendor", "part", "serial",    "length_m",    "temperature_c", "rx_power_mw",
	"tx_power_mw", "index",     "state",  "guid", "pkeys",     "description",
};

static void append_scalar(GString *out, const json_t *value)
{
	if (json_is_number(value))
		g_string_append_printf(out, "%.4g", json_number_value(value));
	else
		g_string_append(out, json_is_string(value) ? json_string_value(value) : "unknown");
}

static void set_cell(GString *cell, const json_t *row, const char *column, const char *absent)
{
	const json_t *value = json_object_get(row, column);

	g_string_assign(cell, !value ? absent : json_is_array(value) && !json_array_size(value) ? "none" : "");
	if (value && !json_is_array(value))
		append_scalar(cell, value);
	for (size_t i = 0; i < json_array_size(value); i++)
		append_scalar(i ? g_string_append_c(cell, ' ') : cell, json_array_get(value, i));
}

/* With no row, it is the heading. Widens `widths` as needed, and appends unless `out` is NULL. */
static void lay_out(const struct table *table, const json_t *row, long *widths, GString *out)
{
	g_autoptr(GString) cell = g_string_new(NULL);
	long padding = 0;

	for (size_t c = 0; table->columns[c]; c++) {
		if (row)
			set_cell(cell, row, table->columns[c], "-");
		else
			g_string_ascii_up(g_string_assign(cell, table->columns[c]));
		if (out)
			g_string_append_printf(out, "%*s%s%s", (int)padding + 2, "", cell->str,
					       table->columns[c + 1] ? "" : "\n");
		widths[c] = MAX(widths[c], g_utf8_strlen(cell->str, -1));
		padding = widths[c] - g_utf8_strlen(cell->str, -1);
	}
}

static void render_table(const struct table *table, const json_t *rows, GString *out)
{
	long widths[G_N_ELEMENTS(csv_columns)] = { 0 };
	GString *const passes[] = { NULL, out };

	g_string_append_printf(out, "%s%s\n", out->len ? "\n" : "", table->title);
	for (size_t pass = 0; pass < G_N_ELEMENTS(passes); pass++) {
		lay_out(table, NULL, widths, passes[pass]);
		for (size_t i = 0; i < json_array_size(rows); i++)
			lay_out(table, json_array_get(rows, i), widths, passes[pass]);
	}
}

void inventory_render_text(const json_t *inventory, GString *out)
{
	const json_t *findings = json_object_get(inventory, "findings");

	for (size_t t = 0; t < G_N_ELEMENTS(tables); t++)
		if (json_array_size(json_object_get(inventory, tables[t].member)))
			render_table(&tables[t], json_object_get(inventory, tables[t].member), out);
	for (size_t i = 0; i < json_array_size(findings); i++)
		g_string_append_printf(out, "%s  %-7s %s\n", i ? "" : "\nFindings\n",
				       json_text_of(json_array_get(findings, i), "severity"),
				       json_text_of(json_array_get(findings, i), "message"));
}

/* A spreadsheet runs a text that starts so. One that splits at semicolons may start a cell after each. */
static void disarm(GString *text)
{
	bool at_start = true;

	for (size_t i = 0; i < text->len; i++) {
		if (at_start && strchr("=+-@", text->str[i]))
			g_string_insert_c(text, (gssize)i, '\'');
		at_start = text->str[i] == ';' || (at_start && strchr(" \"", text->str[i]));
	}
}

static void append_csv_cell(GString *out, const GString *cell)
{
	size_t start = out->len;

	if (!strpbrk(cell->str, ",;\"")) {
		g_string_append(out, cell->str);
		return;
	}
	g_string_set_size(out, start + csv_write(NULL, 0, cell->str, cell->len));
	csv_write(out->str + start, out->len - start, cell->str, cell->len);
}

static void append_csv_row(GString *out, const char *kind, const json_t *row)
{
	g_autoptr(GString) cell = g_string_new(NULL);

	g_string_append(out, kind);
	for (size_t c = 0; c < G_N_ELEMENTS(csv_columns); c++) {
		if (row)
			set_cell(cell, row, csv_columns[c], "");
		else
			g_string_assign(cell, csv_columns[c]);
		if (json_is_string(json_object_get(row, csv_columns[c])))
			disarm(cell);
		append_csv_cell(g_string_append_c(out, ','), cell);
	}
	g_string_append_c(out, '\n');
}

void inventory_render_csv(const json_t *inventory, GString *out)
{
	append_csv_row(out, "kind", NULL);
	for (size_t t = 0; t < G_N_ELEMENTS(tables); t++) {
		const json_t *rows = json_object_get(inventory, tables[t].member);

		for (size_t i = 0; i < json_array_size(rows); i++)
			append_csv_row(out, tables[t].kind, json_array_get(rows, i));
	}
}
