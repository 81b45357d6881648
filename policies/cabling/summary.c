#include "policies/cabling/summary.h"

#include "schema/base/text.h"
#include "schema/spec/ranges.h"

enum { ENOUGH_TEXT = 140 };

const char *names_summary(struct arena *arena, const char *const *names, size_t count)
{
	return names_summary_within(arena, names, count, ENOUGH_TEXT);
}

const char *names_summary_within(struct arena *arena, const char *const *names, size_t count, size_t enough)
{
	g_autoptr(GPtrArray) folded = ranges_fold(names, count);
	g_autoptr(GString) text = g_string_new(NULL);
	size_t shown = 0;

	for (guint next = 0; next < folded->len; next++) {
		const char *expression = folded->pdata[next];
		g_autoptr(GPtrArray) members = ranges_expand(expression, count, NULL);
		bool too_long = text->len + strlen(expression) > enough;

		if (too_long && next)
			break;
		g_string_append_printf(text, "%s%s", next ? ", " : "",
				       too_long && members ? (const char *)members->pdata[0] : expression);
		shown += members && !too_long ? members->len : 1;
		if (too_long)
			break;
	}
	if (shown < count)
		g_string_append_printf(text, " and %s more", text_count(count - shown).text);
	return arena_strdup(arena, text->str);
}
