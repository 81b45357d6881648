#include "schema/spec/tree.h"

#include <yaml.h>

#include "schema/base/text.h"
#include "schema/spec/bounds.h"

/* An aliased scalar counts once more for each so many bytes, since reading it costs that much. */
enum { BYTES_PER_VALUE = 32 };

/* Text pasted from a web page may hold these, which YAML does not take for spaces. */
#define NO_BREAK_SPACE "\xc2\xa0"

struct anchor {
	const struct tree *tree;
	size_t weight;
};

struct parser {
	struct tree_reader *reader;
	const char *file, *text;
	yaml_parser_t yaml;
	yaml_event_t event;
	GHashTable *anchors;
	VEC(const struct tree *) pending; /* the items of the collections that are open */
	size_t weight;                    /* of everything so far, with aliases written out */
	unsigned duplicates;
};

static struct position position_of(const struct parser *parser, yaml_mark_t mark)
{
	return (struct position){ parser->file, (uint32_t)mark.line + 1, (uint32_t)mark.column + 1 };
}

#define fail(parser, ...) \
	(diags_error((parser)->reader->diags, position_of(parser, (parser)->event.start_mark), __VA_ARGS__), NULL)

/* libyaml gives only an offset for a character that it will not read. */
static yaml_mark_t mark_at_offset(const char *text, size_t offset)
{
	yaml_mark_t mark = { 0 };

	for (size_t i = 0; i < offset && text[i]; i++) {
		mark.line += text[i] == '\n';
		mark.column = text[i] == '\n' ? 0 : mark.column + ((text[i] & 0xc0) != 0x80);
	}
	return mark;
}

static const char *syntax_remedy(const char *problem, const char *text, yaml_mark_t mark)
{
	const char *at = text;

	for (size_t i = 0; i < mark.index && *at; i++)
		at = g_utf8_next_char(at);
	char found = *at;

	if (found == '`')
		return "remove the Markdown fence, or put the value in quotes";
	if (found == '\t' || strstr(problem, "tab character"))
		return "indent with spaces, not tabs";
	if (found == '[')
		return "put a name with ranges in quotes, as in \"gpu[01-16]\"";
	if (strstr(problem, "escape"))
		return "double each backslash, or use single quotes";
	if (strstr(problem, "control characters"))
		return "remove the character";
	if (g_strstr_len(text, at - text, NO_BREAK_SPACE))
		return "replace the no-break spaces (U+00A0) above with ordinary ones";
	return "check the indentation, brackets and quotes here and on the line before";
}

static bool advance(struct parser *parser)
{
	const yaml_parser_t *yaml = &parser->yaml;

	yaml_event_delete(&parser->event);
	if (yaml_parser_parse(&parser->yaml, &parser->event))
		return true;
	const char *problem = yaml->problem ? yaml->problem : "out of memory";
	yaml_mark_t mark = yaml->error == YAML_READER_ERROR ? mark_at_offset(parser->text, yaml->problem_offset)
							    : yaml->problem_mark;
	g_autofree char *context =
		yaml->context ? g_strdup_printf(" %s from line %zu", yaml->context, yaml->context_mark.line + 1) : NULL;

	diags_error(parser->reader->diags, position_of(parser, mark), "not valid YAML: %s%s; %s", problem,
		    context ? context : "", syntax_remedy(problem, parser->text, mark));
	return false;
}

static const struct tree *parse_value(struct parser *parser, unsigned depth);

static const struct tree *parse_alias(struct parser *parser)
{
	const char *name = (const char *)parser->event.data.alias.anchor;
	const struct anchor *anchor = g_hash_table_lookup(parser->anchors, name);

	if (!anchor)
		return fail(parser, "the alias `*%.80s` has no anchor; define `&%.80s` earlier in this file", name,
			    name);
	parser->weight += anchor->weight;
	parser->reader->aliased_values += anchor->weight;
	if (parser->reader->aliased_values > MAX_ALIASED_VALUES)
		return fail(parser, "with `*%.80s`, aliases expand past the limit of %s values; use `groups` instead",
			    name, text_count(MAX_ALIASED_VALUES).text);
	return anchor->tree;
}

static const struct tree *parse_scalar(struct parser *parser, struct tree *tree)
{
	const char *text = (const char *)parser->event.data.scalar.value;
	size_t length = parser->event.data.scalar.length;

	if (length > MAX_SCALAR_LENGTH)
		return fail(parser, "this value is longer than the limit of %s bytes; shorten it, or make it a list",
			    text_count(MAX_SCALAR_LENGTH).text);
	if (strlen(text) != length)
		return fail(parser, "this value holds a NUL character; remove it, or use single quotes");
	if (parser->event.data.scalar.plain_implicit && strstr(text, NO_BREAK_SPACE))
		return fail(parser,
			    "this holds a no-break space (U+00A0); use an ordinary one, or put the value in quotes");
	if (parser->event.data.scalar.plain_implicit &&
	    (!length || g_str_equal(text, "~") || !g_ascii_strcasecmp(text, "null")))
		return tree;
	parser->weight += length / BYTES_PER_VALUE;
	tree->kind = TREE_SCALAR;
	tree->text = arena_strdup(parser->reader->arena, text);
	return tree;
}

/* The index of a key among a map's items, or `count`. */
static uint32_t find_key(const struct tree *const *items, size_t count, const char *key)
{
	uint32_t index = 0;

	while (index < count && strcmp(items[index]->text, key) != 0)
		index += 2;
	return index;
}

static const struct tree *in_lower_case(struct arena *arena, const struct tree *key)
{
	if (!strpbrk(key->text, G_CSET_A_2_Z))
		return key;
	struct tree *copy = arena_copy(arena, key, sizeof *key);

	copy->text = arena_adopt(arena, g_ascii_strdown(key->text, -1), g_free);
	return copy;
}

/* Adds to the open map that starts at `base`. An inherited key yields to one that is there. */
static bool add_pair(struct parser *parser, size_t base, const struct tree *key, const struct tree *value,
		     bool inherited)
{
	struct diags *diags = parser->reader->diags;
	size_t count = parser->pending.count - base;

	if (key->kind != TREE_SCALAR) {
		diags_error(diags, key->at, "a key must be a word, not %s; put a name with ranges in quotes",
			    tree_describe(key).text);
		return false;
	}
	key = in_lower_case(parser->reader->arena, key);
	size_t earlier = count ? find_key(parser->pending.items + base, count, key->text) : 0;

	if (earlier < count) {
		if (!inherited)
			diags_error(diags, key->at, "duplicate key %s, first set on line %u; keep one of the two",
				    tree_describe(key).text, parser->pending.items[base + earlier]->at.line);
		return inherited || ++parser->duplicates < MAX_REPORTED_ERRORS;
	}
	if (count / 2 == MAX_MAPPING_KEYS) {
		diags_error(diags, key->at,
			    "a mapping may have at most %d keys; write entries as a list, each after `- `",
			    MAX_MAPPING_KEYS);
		return false;
	}
	vec_push(&parser->pending, key);
	vec_push(&parser->pending, value);
	return true;
}

/* YAML's `<<: *anchor`, or a list of them. */
static bool inherit(struct parser *parser, size_t base, const struct tree *from)
{
	size_t count = from->kind == TREE_LIST ? from->count : 1;

	for (size_t i = 0; i < count; i++) {
		const struct tree *map = from->kind == TREE_LIST ? from->items[i] : from;

		if (map->kind != TREE_MAP) {
			diags_error(parser->reader->diags, map->at,
				    "`<<` cannot merge %s; give it the alias of a mapping", tree_describe(map).text);
			return false;
		}
		for (size_t key = 0; key < map->count; key += 2)
			if (!add_pair(parser, base, map->items[key], map->items[key + 1], true))
				return false;
	}
	return true;
}

static const struct tree *parse_collection(struct parser *parser, struct tree *tree, unsigned depth)
{
	size_t base = parser->pending.count;

	tree->kind = parser->event.type == YAML_MAPPING_START_EVENT ? TREE_MAP : TREE_LIST;
	if (depth == MAX_NESTING)
		return fail(parser, "nested deeper than the limit of %d levels; check the brackets", MAX_NESTING);
	for (;;) {
		if (!advance(parser))
			return NULL;
		if (parser->event.type == YAML_MAPPING_END_EVENT || parser->event.type == YAML_SEQUENCE_END_EVENT)
			break;
		const struct tree *item = parse_value(parser, depth + 1);

		if (!item)
			return NULL;
		if (tree->kind == TREE_LIST) {
			vec_push(&parser->pending, item);
			continue;
		}
		const struct tree *value = advance(parser) ? parse_value(parser, depth + 1) : NULL;

		if (!value || !add_pair(parser, base, item, value, false))
			return NULL;
	}
	size_t count = parser->pending.count - base;
	size_t merge = tree->kind == TREE_MAP && count ? find_key(parser->pending.items + base, count, "<<") : count;

	if (merge < count) {
		const struct tree **pair = parser->pending.items + base + merge;
		const struct tree *from = pair[1];

		memmove(pair, pair + 2, (count - merge - 2) * sizeof *pair);
		parser->pending.count -= 2;
		if (!inherit(parser, base, from))
			return NULL;
	}
	tree->count = (uint32_t)(parser->pending.count - base);
	if (tree->count)
		tree->items = arena_copy(parser->reader->arena, parser->pending.items + base,
					 tree->count * sizeof *tree->items);
	parser->pending.count = base;
	return tree;
}

/* Starts on the value's first event, and ends on its last. */
static const struct tree *parse_value(struct parser *parser, unsigned depth)
{
	const yaml_event_t *event = &parser->event;
	struct arena *arena = parser->reader->arena;

	if (event->type == YAML_ALIAS_EVENT)
		return parse_alias(parser);
	bool scalar = event->type == YAML_SCALAR_EVENT;
	/* The starts of sequences and mappings are laid out alike. */
	const char *tag = (const char *)(scalar ? event->data.scalar.tag : event->data.mapping_start.tag);
	char *name =
		arena_strdup(arena, (char *)(scalar ? event->data.scalar.anchor : event->data.mapping_start.anchor));
	size_t weight_before = parser->weight++;

	if (tag && !g_str_has_prefix(tag, "tag:yaml.org,2002:"))
		return fail(parser, "the YAML tag `%.80s` is not supported; remove it, or put the value in quotes",
			    tag);
	if (++parser->reader->values > MAX_YAML_VALUES)
		return fail(parser, "more than the limit of %s values; use ranges", text_count(MAX_YAML_VALUES).text);
	struct tree *tree = arena_array(arena, struct tree, 1);

	*tree = (struct tree){ .at = position_of(parser, event->start_mark), .text = "" };
	if (!(scalar ? parse_scalar(parser, tree) : parse_collection(parser, tree, depth)))
		return NULL;
	if (name) {
		struct anchor anchor = { tree, parser->weight - weight_before };

		g_hash_table_insert(parser->anchors, name, arena_copy(arena, &anchor, sizeof anchor));
	}
	return tree;
}

static const struct tree *parse_stream(struct parser *parser)
{
	const struct tree *root = NULL;

	while (advance(parser)) {
		if (parser->event.type == YAML_STREAM_END_EVENT) {
			if (root && root->kind != TREE_EMPTY)
				return root;
			diags_error(parser->reader->diags, ((struct position){ parser->file, 1, 1 }),
				    "the file is empty; write at least `version: 1`");
			break;
		}
		if (parser->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if (root)
			return fail(parser,
				    "a second YAML document starts here; remove the `---`, or move what follows "
				    "to a file named in `include`");
		if (!advance(parser) || !(root = parse_value(parser, 0)))
			break;
	}
	return NULL;
}

const struct tree *tree_parse(struct tree_reader *reader, const char *file, const char *text)
{
	g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
	struct parser parser = { .reader = reader, .file = file, .text = text, .anchors = anchors };

	if (!yaml_parser_initialize(&parser.yaml))
		g_error("out of memory");
	yaml_parser_set_encoding(&parser.yaml, YAML_UTF8_ENCODING);
	yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)text, strlen(text));
	const struct tree *root = parse_stream(&parser);

	yaml_event_delete(&parser.event);
	yaml_parser_delete(&parser.yaml);
	vec_free(&parser.pending);
	return root;
}

const struct tree *tree_get(const struct tree *map, const char *key)
{
	if (!map || map->kind != TREE_MAP)
		return NULL;
	uint32_t index = find_key(map->items, map->count, key);

	return index < map->count ? map->items[index + 1] : NULL;
}

/* The node itself if an earlier merge made it and left room, else a copy: a parsed node may have aliases. */
static struct tree *with_room(struct arena *arena, const struct tree *tree, uint32_t more)
{
	if (tree->count + more <= tree->capacity)
		return (struct tree *)tree;
	struct tree *copy = arena_copy(arena, tree, sizeof *tree);

	copy->capacity = 2 * (tree->count + more);
	copy->items = arena_array(arena, const struct tree *, copy->capacity);
	for (uint32_t i = 0; i < tree->count; i++)
		copy->items[i] = tree->items[i];
	return copy;
}

const struct tree *tree_merge(struct tree_reader *reader, const char *key, const struct tree *first,
			      const struct tree *second)
{
	if (!first || (first->kind == TREE_EMPTY && second->kind != TREE_SCALAR))
		return second;
	if (second->kind == TREE_EMPTY && first->kind != TREE_SCALAR)
		return first;
	if (first->kind != second->kind || first->kind == TREE_SCALAR) {
		diags_error(reader->diags, second->at,
			    "`%.80s` is already set at %s:%u:%u; set it in only one file, or, for a list, use brackets "
			    "in both",
			    key, first->at.file, first->at.line, first->at.column);
		return first;
	}
	struct tree *merged = with_room(reader->arena, first, second->count);

	for (uint32_t i = 0; first->kind == TREE_LIST && i < second->count; i++)
		merged->items[merged->count++] = second->items[i];
	for (uint32_t i = 0; first->kind == TREE_MAP && i < second->count; i += 2) {
		const char *name = second->items[i]->text;
		uint32_t index = find_key(merged->items, merged->count, name);

		if (index < merged->count) {
			merged->items[index + 1] =
				tree_merge(reader, name, merged->items[index + 1], second->items[i + 1]);
		} else if (merged->count / 2 <= MAX_MAPPING_KEYS) {
			/* Past that, unknown keys are among those kept, and are reported. */
			merged->items[merged->count++] = second->items[i];
			merged->items[merged->count++] = second->items[i + 1];
		}
	}
	return merged;
}

struct tree_text tree_describe(const struct tree *tree)
{
	static const char *const kinds[] = {
		[TREE_EMPTY] = "nothing", [TREE_LIST] = "a list", [TREE_MAP] = "a mapping"
	};
	struct tree_text result;

	if (tree->kind == TREE_SCALAR)
		g_snprintf(result.text, sizeof result.text, "`%.100s%s`", tree->text,
			   strlen(tree->text) > 100 ? "..." : "");
	else
		g_strlcpy(result.text, kinds[tree->kind], sizeof result.text);
	return result;
}
