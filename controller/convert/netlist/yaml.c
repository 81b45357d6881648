#include "controller/convert/netlist/yaml.h"

#include <string.h>

#include "schema/base/text.h"

enum { LINE_WIDTH = 116 };

static bool is_plain_word(const char *text)
{
	static const char *const special[] = { "null", "true", "false", "yes", "no", "on", "off", "y", "n" };

	for (size_t i = 0; i < G_N_ELEMENTS(special); i++)
		if (!g_ascii_strcasecmp(text, special[i]))
			return false;
	return g_ascii_isalpha(*text) && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

void yaml_scalar(GString *out, const char *text)
{
	if (is_plain_word(text)) {
		g_string_append(out, text);
		return;
	}
	g_autofree char *inert = g_strdup(text);

	text_make_inert(inert);
	g_string_append_c(out, '"');
	for (const char *at = inert; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *at);
	}
	g_string_append_c(out, '"');
}

static size_t column(const GString *out)
{
	const char *newline = memrchr(out->str, '\n', out->len);

	return newline ? out->len - (size_t)(newline + 1 - out->str) : out->len;
}

void yaml_list(GString *out, const GPtrArray *texts, unsigned indent)
{
	g_string_append_c(out, '[');
	for (guint i = 0; i < texts->len; i++) {
		if (i && column(out) + strlen(texts->pdata[i]) > LINE_WIDTH)
			g_string_append_printf(out, ",\n%*s", (int)indent, "");
		else if (i)
			g_string_append(out, ", ");
		yaml_scalar(out, texts->pdata[i]);
	}
	g_string_append_c(out, ']');
}

void yaml_comment(GString *out, unsigned indent, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);

	va_end(args);
	text_make_inert(text);
	g_string_append_printf(out, "%*s# %s\n", (int)indent, "", text);
}
