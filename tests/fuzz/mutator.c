/* Random bytes seldom leave a file valid. So that the code behind the parser is reached, most edits keep its syntax. */
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static unsigned pick(GRand *rand, size_t count)
{
	return (unsigned)g_rand_int_range(rand, 0, (gint32)count);
}

/* Finds one of the matches of a pattern. */
static bool pick_match(GRand *rand, const char *pattern, const GString *text, int *start, int *end)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	unsigned seen = 0;

	g_regex_match_full(regex, text->str, (gssize)text->len, 0, 0, &match, NULL);
	for (; g_match_info_matches(match); g_match_info_next(match, NULL))
		if (!pick(rand, ++seen))
			g_match_info_fetch_pos(match, 0, start, end);
	return seen;
}

static void replace(GString *text, int start, int end, const char *with)
{
	g_string_insert(g_string_erase(text, start, end - start), start, with);
}

static void change_number(GRand *rand, GString *text)
{
	static const unsigned edges[] = { 15, 16, 64, 128, 254, 255, 256, 2048, 4096, 32767, 49151, 65535 };
	g_autofree char *number =
		g_strdup_printf("%u", pick(rand, 4) ? pick(rand, 10) : edges[pick(rand, G_N_ELEMENTS(edges))]);
	int start, end;

	if (pick_match(rand, "(?<![0-9])(?!0x)[0-9]+", text, &start, &end))
		replace(text, start, end, number);
}

/* Another match of the pattern takes the place of one, or nothing does. */
static void exchange(GRand *rand, GString *text, const char *pattern, bool may_remove)
{
	int start, end;

	if (!pick_match(rand, pattern, text, &start, &end))
		return;
	g_autofree char *other = g_strndup(text->str + start, may_remove && pick(rand, 2) ? 0 : (gsize)(end - start));

	pick_match(rand, pattern, text, &start, &end);
	replace(text, start, end, other);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);

	switch (pick(rand, 8)) {
	case 0:
	case 1:
		return LLVMFuzzerMutate(data, size, max_size);
	case 2:
		exchange(rand, text, "(?m)^ +- .*\n", true);
		break;
	case 3:
		exchange(rand, text, ", ?\"?\\w+\"?: ?[\\w-]+", true);
		break;
	case 4:
		exchange(rand, text, "\"[^\"\n]*\"", false);
		break;
	default:
		change_number(rand, text);
	}
	size = MIN(text->len, max_size);
	memcpy(data, text->str, size);
	return size;
}
