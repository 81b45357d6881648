#include "schema/spec/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

/* Ample for any sensible expression on a 64-byte description. */
enum { MATCH_STEPS = 200000, MATCH_HEAP_KIB = 1024 };

struct pattern {
	pcre2_code *code;
	pcre2_match_context *limits;
	char **literals;
};

static void pattern_release(void *object)
{
	struct pattern *pattern = object;

	pcre2_code_free(pattern->code);
	pcre2_match_context_free(pattern->limits);
	g_strfreev(pattern->literals);
}

/* Whether a backslash and this character are a whole item: a literal, a kind of character, or a word boundary. */
static bool is_simple_escape(char escaped)
{
	return escaped && (!g_ascii_isalnum(escaped) || strchr("dDwWsSbB", escaped));
}

/* From the `[` of a class to just past its end, or NULL. */
static const char *skip_class(const char *at)
{
	at += at[1] == '^' ? 2 : 1;
	for (const char *first = at; *at != ']' || at == first; at++)
		if (!*at || *at == '[' || (*at == '\\' && !is_simple_escape(*++at)))
			return NULL;
	return at + 1;
}

/* Just past one item. NULL for any syntax but the plainest, which could change what the text around it means. */
static const char *skip_item(const char *at)
{
	switch (*at) {
	case '\\':
		return is_simple_escape(at[1]) ? at + 2 : NULL;
	case '[':
		return skip_class(at);
	case '{':
		at += 1 + strspn(at + 1, "0123456789,");
		return *at == '}' ? at + 1 : NULL;
	case '(':
		if (g_str_has_prefix(at, "(?:"))
			return at + strlen("(?:");
		return at[1] == '?' || at[1] == '*' ? NULL : at + 1;
	default:
		return at + 1;
	}
}

/* The runs of literal characters that no group, alternative or repeat makes optional. */
static char **find_literals(const char *text)
{
	g_autoptr(GStrvBuilder) literals = g_strv_builder_new();
	g_autoptr(GString) run = g_string_new(NULL);
	int depth = 0;

	for (const char *at = text, *next; *at; at = next) {
		next = skip_item(at);
		if (!next || (*at == '|' && !depth))
			return g_new0(char *, 1);
		depth += (*at == '(') - (*at == ')');
		bool is_literal = *at == '\\' ? !g_ascii_isalnum(at[1]) : !strchr("^$.[()|*+?{", *at);
		bool is_required = is_literal && !depth && !(*next && strchr("*+?{", *next));

		if (is_required)
			g_string_append_c(run, next[-1]);
		if (run->len && (!is_required || !*next)) {
			g_strv_builder_add(literals, run->str);
			g_string_truncate(run, 0);
		}
	}
	return g_strv_builder_end(literals);
}

const char *const *pattern_literals(const struct pattern *pattern)
{
	return (const char *const *)pattern->literals;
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
	pattern->literals = find_literals(text);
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
