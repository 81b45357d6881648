/* Names with ranges and ports, and the selectors made of them. */
#include "schema/base/text.h"
#include "schema/spec/bounds.h"
#include "schema/spec/load.h"
#include "schema/spec/loader.h"
#include "schema/spec/pattern.h"
#include "schema/spec/ranges.h"

enum { HIGHEST_PORT = 254, DESCRIPTION_LENGTH = 64, PROBED_NAMES = 128 };

static const char *const keywords[] = { "all", "hosts", "switches", "routers", "self" };

static bool charge(struct loader *loader, const struct tree *where, size_t count)
{
	loader->expanded += count;
	if (loader->expanded <= MAX_EXPANDED)
		return true;
	return reject(
		loader, where->at,
		"with %s, ranges expand past the limit of %s names and ports; write repeated ones once, in `groups`",
		tree_describe(where).text, text_count(MAX_EXPANDED).text);
}

GPtrArray *expand_names(struct loader *loader, const struct tree *where, const char *text)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *inert = g_strdup(text);

	if (loader->expanded > MAX_EXPANDED)
		return NULL;
	text_make_inert(inert);
	if (!*text || !g_str_equal(inert, text)) {
		reject(loader, where->at, "%s is not a name; write one, in printable characters",
		       tree_describe(where).text);
		return NULL;
	}
	g_autoptr(GPtrArray) names = ranges_expand(text, MAX_RANGE_NAMES, &error);

	if (!names)
		reject(loader, where->at, "cannot expand %s: %s", tree_describe(where).text, error->message);
	digest_text(loader, text);
	return names && charge(loader, where, names->len) ? g_steal_pointer(&names) : NULL;
}

/* The colon before a final ":41" or ":[1-8]", or NULL. Other colons are part of the name. */
static const char *port_separator(const char *text)
{
	const char *colon = strrchr(text, ':');
	size_t backslashes = 0;

	if (!colon || colon[1 + strspn(colon + 1, "0123456789[],- ")])
		return NULL;
	while (colon - backslashes > text && *(colon - backslashes - 1) == '\\')
		backslashes++;
	return backslashes % 2 ? NULL : colon;
}

static bool read_ports(struct loader *loader, const struct tree *where, const char *text, struct named_ports *result)
{
	g_autoptr(GPtrArray) numbers = ranges_expand(text + strspn(text, " "), HIGHEST_PORT, NULL);
	bool sound = numbers;

	for (guint i = 0; sound && i < numbers->len; i++) {
		guint64 number = 0;

		sound = g_ascii_string_to_unsigned(numbers->pdata[i], 10, 1, HIGHEST_PORT, &number, NULL);
		result->ports[result->port_count++] = (uint8_t)number;
		digest_number(loader, number);
	}
	return sound ||
	       reject(loader, where->at,
		      "%s has bad ports; after the colon write a port from 1 to %d, or ranges such as [1-8,17]",
		      tree_describe(where).text, HIGHEST_PORT);
}

bool expand_ports(struct loader *loader, const struct tree *where, const char *text, struct named_ports *result)
{
	const char *colon = port_separator(text);
	g_autofree char *expression = colon ? g_strndup(text, (size_t)(colon - text)) : g_strdup(text);

	result->port_count = 0;
	if (colon && !read_ports(loader, where, colon + 1, result))
		return false;
	g_autoptr(GPtrArray) names = expand_names(loader, where, expression);

	if (!names || (result->port_count && !charge(loader, where, names->len * (result->port_count - 1))))
		return false;
	result->names = g_steal_pointer(&names);
	return true;
}

/*
 * A host may call itself anything, so tries what makes backtracking explode: the pattern's literal start, then a long
 * run of one of its characters or of a common class, then a mismatch. Returns the first such name, or NULL.
 */
static const char *find_runaway(struct loader *loader, const struct pattern *pattern, const char *text)
{
	const char *start = text + (*text == '^');
	size_t literal = MIN(strcspn(start, "\\.[(){*+?|$"), DESCRIPTION_LENGTH / 4);
	g_autofree char *runs = g_strconcat("a0A _-", text, NULL);
	char probe[DESCRIPTION_LENGTH + 1] = "";
	size_t step = loader->nodes.names.count / PROBED_NAMES + 1;

	for (size_t i = 0; i < loader->nodes.names.count; i += step)
		if (pattern_match(pattern, loader->nodes.names.items[i]) == PATTERN_RUNAWAY)
			return loader->nodes.names.items[i];
	/* PCRE2 gives up at once on a name that lacks the pattern's last literal. */
	probe[DESCRIPTION_LENGTH - 2] = probe[DESCRIPTION_LENGTH - 1] = '!';
	for (const char *at = text; *at; at++)
		if (g_ascii_isalnum(*at) && (at == text || at[-1] != '\\'))
			probe[DESCRIPTION_LENGTH - 1] = *at;
	memcpy(probe, start, literal);
	for (const char *run = runs; *run; run++) {
		if (strchr(runs, *run) != run)
			continue;
		memset(probe + literal, *run, DESCRIPTION_LENGTH - 2 - literal);
		if (pattern_match(pattern, probe) == PATTERN_RUNAWAY)
			return arena_strdup(loader->scratch, probe);
	}
	return NULL;
}

static bool read_pattern(struct loader *loader, const struct tree *value, struct selector *selector)
{
	g_autoptr(GError) error = NULL;
	size_t length = strlen(value->text);

	digest_text(loader, value->text);
	selector->pattern = g_hash_table_lookup(loader->patterns, value->text);
	if (selector->pattern)
		return true;
	if (length < 3 || value->text[length - 1] != '/')
		return reject(loader, value->at,
			      "%s is not a whole pattern; write it between slashes, as in '/^gpu\\d+/'",
			      tree_describe(value).text);
	if (g_hash_table_size(loader->patterns) == MAX_PATTERNS)
		return reject(loader, value->at, "%s passes the limit of %s patterns; use names with ranges",
			      tree_describe(value).text, text_count(MAX_PATTERNS).text);
	g_autofree char *text = g_strndup(value->text + 1, length - 2);

	selector->pattern = pattern_compile(loader->arena, text, &error);
	if (!selector->pattern)
		return reject(loader, value->at, "bad pattern %s: %s", tree_describe(value).text, error->message);
	g_hash_table_insert(loader->patterns, (char *)value->text, (void *)selector->pattern);
	const char *victim = find_runaway(loader, selector->pattern, text);

	return !victim || reject(loader, value->at,
				 "runaway pattern %s: it passes the limit on steps for a name like `%.24s...`; remove "
				 "nested repeats "
				 "such as (a+)+",
				 tree_describe(value).text, victim);
}

static bool read_names(struct loader *loader, const struct tree *value, const char *text, struct selector *selector)
{
	struct named_ports named;

	if (!expand_ports(loader, value, text, &named))
		return false;
	g_autoptr(GPtrArray) names = named.names;

	if (selector->kind == SELECT_AT && !named.port_count)
		return reject(loader, value->at, "%s has no ports; write at:SWITCH:PORTS, as in \"at:leaf05:[1-8]\"",
			      tree_describe(value).text);
	selector->names.items = arena_array(loader->arena, const char *, names->len);
	for (guint i = 0; i < names->len; i++)
		selector->names.items[selector->names.count++] = arena_strdup(loader->arena, names->pdata[i]);
	selector->ports.count = named.port_count;
	if (named.port_count)
		selector->ports.items = arena_copy(loader->arena, named.ports, named.port_count);
	return true;
}

/* Also true of a GUID with a digit lost, which must not pass for a name that matches nothing. */
static bool looks_like_guid(const char *text)
{
	size_t length = strlen(text);

	if (!g_ascii_strncasecmp(text, "0x", 2))
		return !strpbrk(text, ":[");
	return length >= 12 && strspn(text, "0123456789abcdefABCDEF:") == length &&
	       (!strchr(text, ':') || strchr(text, ':') != strrchr(text, ':'));
}

static enum selector_kind kind_of(const char *text)
{
	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
		if (!g_ascii_strcasecmp(text, keywords[i]))
			return (enum selector_kind)(SELECT_ALL + i);
	if (*text == '/')
		return SELECT_PATTERN;
	if (!g_ascii_strncasecmp(text, "at:", strlen("at:")))
		return SELECT_AT;
	if (!g_ascii_strncasecmp(text, "group:", strlen("group:")))
		return SELECT_GROUP;
	return looks_like_guid(text) ? SELECT_GUID : SELECT_NAMES;
}

char *selector_from_names(const char *expression)
{
	GString *text = g_string_new(expression);
	const char *colon = port_separator(expression);

	if (colon)
		g_string_insert_c(text, colon - expression, '\\');
	if (kind_of(text->str) != SELECT_NAMES)
		g_string_prepend_c(text, '\\');
	return g_string_free(text, FALSE);
}

static const char *after_prefix(const char *text)
{
	text = strchr(text, ':') + 1;
	return text + strspn(text, " ");
}

static bool read_by_kind(struct loader *loader, const struct field *field, const struct tree *value,
			 struct selector *selector)
{
	switch (selector->kind) {
	case SELECT_GUID:
		return read_number(loader, &(struct field){ field->key, GUID }, value, &selector->guid);
	case SELECT_NAMES:
		return read_names(loader, value, value->text, selector);
	case SELECT_AT:
		return read_names(loader, value, after_prefix(value->text), selector);
	case SELECT_PATTERN:
		return read_pattern(loader, value, selector);
	case SELECT_GROUP:
		selector->group = resolve(loader, &loader->groups, after_prefix(value->text), value);
		digest_number(loader, selector->group);
		return selector->group != NONE;
	default:
		return true;
	}
}

bool read_selector(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	static const char hint[] = "a selector, with no space after a colon: all, group:NAME or \"gpu[01-16]\"";

	if (!expect_text(loader, &(struct field){ field->key, .hint = hint }, value))
		return false;
	char *text = arena_strdup(loader->arena, value->text);
	struct selector selector = { .kind = kind_of(text), .text = text, .at = value->at };

	text_make_inert(text);
	digest_number(loader, selector.kind);
	if (!read_by_kind(loader, field, value, &selector))
		return false;
	list_add(loader->arena, (struct selectors *)target, selector);
	return true;
}
