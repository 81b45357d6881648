#include "controller/report/words.h"

#include "schema/base/text.h"

const char *counted(struct arena *arena, uint64_t count, const char *noun)
{
	const char *ending = count != 1 && g_str_has_suffix(noun, "ch") ? "es" : text_plural(count);

	return arena_printf(arena, "%s %s%s", text_count(count).text, noun, ending);
}

const char *listed(struct arena *arena, const GPtrArray *words, unsigned most)
{
	unsigned shown = words->len > most ? most - 1 : words->len;
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i < shown; i++)
		g_string_append_printf(text, "%s%s",
				       !i                    ? ""
				       : i + 1 == words->len ? " and "
							     : ", ",
				       (const char *)words->pdata[i]);
	if (shown < words->len)
		g_string_append_printf(text, " and %s more", text_count(words->len - shown).text);
	return arena_strdup(arena, text->str);
}
