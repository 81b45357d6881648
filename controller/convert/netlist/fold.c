#include "controller/convert/netlist/fold.h"

#include <string.h>

#include "schema/base/text.h"
#include "schema/spec/ranges.h"

enum { LONGEST_EXPRESSION = 100 };

/* How many of the names, from the first, an expression starts with. */
static size_t common_start(const char *expression, const char *const *names, size_t count, bool *whole)
{
	g_autoptr(GPtrArray) expanded = ranges_expand(expression, count, NULL);
	size_t same = 0;

	while (expanded && same < expanded->len && g_str_equal(expanded->pdata[same], names[same]))
		same++;
	*whole = expanded && same == expanded->len;
	return same;
}

/* Adds an expression for as many of the first names as one can hold, and returns how many. They ascend. */
static size_t fold_start(GPtrArray *expressions, const char *const *names, size_t count)
{
	while (count > 1) {
		g_autoptr(GPtrArray) folded = ranges_fold(names, count);
		bool whole = false;
		size_t same = common_start(folded->pdata[0], names, count, &whole);

		if (whole && strlen(folded->pdata[0]) <= LONGEST_EXPRESSION) {
			g_ptr_array_add(expressions, g_strdup(folded->pdata[0]));
			return same;
		}
		count = whole ? same / 2 : MIN(same, count - 1);
	}
	g_ptr_array_add(expressions, ranges_escape(names[0]));
	return 1;
}

GPtrArray *fold_names_in_order(const char *const *names, size_t count)
{
	GPtrArray *expressions = g_ptr_array_new_with_free_func(g_free);

	for (size_t first = 0, end = 0; first < count;) {
		for (end = MAX(end, first + 1); end < count && text_compare_natural(names[end - 1], names[end]) < 0;)
			end++;
		first += fold_start(expressions, names + first, end - first);
	}
	return expressions;
}

GPtrArray *fold_names(const char *const *names, size_t count)
{
	g_autoptr(GPtrArray) folded = ranges_fold(names, count);
	GPtrArray *expressions = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < folded->len; i++) {
		const char *expression = folded->pdata[i];
		g_autoptr(GPtrArray) members =
			strlen(expression) > LONGEST_EXPRESSION ? ranges_expand(expression, count, NULL) : NULL;

		if (members)
			g_ptr_array_extend_and_steal(
				expressions, fold_names_in_order((const char *const *)members->pdata, members->len));
		else
			g_ptr_array_add(expressions, g_strdup(expression));
	}
	return expressions;
}
