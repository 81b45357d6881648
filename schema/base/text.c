#include "schema/base/text.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

static bool is_inert(gunichar c)
{
	GUnicodeType type = g_unichar_type(c);

	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT && type != G_UNICODE_LINE_SEPARATOR &&
	       type != G_UNICODE_PARAGRAPH_SEPARATOR && c != 0xfffe && c != 0xffff;
}

static void make_inert(char *text, bool keep_newlines)
{
	for (char *at = text; *at;) {
		if (g_ascii_isprint(*at) || (keep_newlines && *at == '\n')) {
			at++;
			continue;
		}
		gunichar c = g_utf8_get_char_validated(at, -1);

		if (g_unichar_validate(c) && is_inert(c))
			at += g_unichar_to_utf8(c, NULL);
		else
			*at++ = '?';
	}
}

void text_make_inert(char *text)
{
	make_inert(text, false);
}

void text_make_inert_lines(char *text)
{
	make_inert(text, true);
}

static size_t skip_zeros_and_count_digits(const char **at)
{
	size_t count = 0;

	while (**at == '0')
		++*at;
	while (g_ascii_isdigit((*at)[count]))
		count++;
	return count;
}

int text_compare_natural(const char *a, const char *b)
{
	const char *x = a;
	const char *y = b;

	while (*x || *y) {
		if (g_ascii_isdigit(*x) && g_ascii_isdigit(*y)) {
			size_t x_digits = skip_zeros_and_count_digits(&x);
			size_t y_digits = skip_zeros_and_count_digits(&y);
			int order = x_digits == y_digits ? strncmp(x, y, x_digits) : x_digits < y_digits ? -1 : 1;

			if (order)
				return order;
			x += x_digits;
			y += y_digits;
		} else if (*x++ != *y++) {
			return (unsigned char)x[-1] - (unsigned char)y[-1];
		}
	}
	return strcmp(a, b);
}

unsigned text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, UINT8_MAX);
	size_t b_length = strnlen(b, UINT8_MAX);
	uint16_t rows[3][UINT8_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		uint16_t *row = rows[i % 3];
		const uint16_t *above = rows[(i + 2) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = (uint16_t)(i + j);
				continue;
			}
			int cost = above[j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));

			cost = MIN(cost, MIN(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost = MIN(cost, rows[(i + 1) % 3][j - 2] + 1);
			row[j] = (uint16_t)cost;
		}
	}
	return rows[a_length % 3][b_length];
}

int text_by_bytes(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *text_plural(size_t count)
{
	return count == 1 ? "" : "s";
}

struct count_text text_count(uint64_t count)
{
	struct count_text result = { "" };
	char digits[21];
	int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
	char *out = result.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

void text_copy_inert(char *to, size_t size, const char *text)
{
	g_strlcpy(to, text, size);
	text_make_inert(to);
}
