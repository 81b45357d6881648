#include "schema/spec/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Ample for any sensible expression on a 64-byte description. */
enum { MATCH_STEPS = 200000, MATCH_HEAP_KIB = 1024 };

struct pattern {
	pcre2_code *code;
	pcre2_match_context *limits;
};

static void pattern_release(void *object)
{
	struct pattern *pattern = object;

	pcre2_code_free(pattern->code);
	pcre2_match_context_free(pattern->limits);
}

const struct pattern *pattern_compile(struct arena *arena, const char *text, GError **error)
{
	int cause = 0;
	PCRE2_SIZE offset = 0;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
					 PCRE2_NEVER_UTF | PCRE2_DOLLAR_ENDONLY, &cause, &offset, NULL);

	if (!code) {
		PCRE2_UCHAR message[160];

		pcre2_get_error_message(cause, message, sizeof message);
		error_set(error, "%s at offset %zu; correct the regular expression", (const char *)message, offset);
		return NULL;
	}
	struct pattern *pattern = arena_array(arena, struct pattern, 1);

	pattern->code = code;
	pattern->limits = pcre2_match_context_create(NULL);
	if (!pattern->limits)
		g_error("out of memory");
	pcre2_set_match_limit(pattern->limits, MATCH_STEPS);
	pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_KIB);
	return arena_adopt(arena, pattern, pattern_release);
}

static void release_match_data(void *data)
{
	pcre2_match_data_free(data);
}

enum pattern_result pattern_match(const struct pattern *pattern, const char *name)
{
	/* Match data keeps its backtracking memory, which costs more to allocate than most matches take. */
	static GPrivate per_thread = G_PRIVATE_INIT(release_match_data);
	pcre2_match_data *data = g_private_get(&per_thread);

	if (!data) {
		data = pcre2_match_data_create(1, NULL);
		g_private_set(&per_thread, data);
	}
	int result = pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0, data, pattern->limits);

	if (result >= 0)
		return PATTERN_MATCH;
	return result == PCRE2_ERROR_NOMATCH ? PATTERN_NO_MATCH : PATTERN_RUNAWAY;
}
