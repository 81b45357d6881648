#include "schema/spec/loader.h"

#include <inttypes.h>

#include "schema/base/text.h"
#include "schema/spec/bounds.h"
#include "schema/spec/ranges.h"

/* A search for near names reads every name, so only the first mistakes get one. */
enum { MAX_SUGGESTIONS = 50 };

void *list_grown(struct arena *arena, void *items, size_t count, size_t size)
{
	if (count & (count - 1))
		return items;
	void *grown = arena_alloc(arena, MAX(2 * count, 1), size);

	return count ? memcpy(grown, items, count * size) : grown;
}

bool reject(struct loader *loader, struct position at, const char *format, ...)
{
	va_list args;

	if (++loader->errors > MAX_REPORTED_ERRORS)
		return false;
	va_start(args, format);
	g_autofree char *message = g_strdup_vprintf(format, args);

	va_end(args);
	diags_error(loader->diags, at, "%s", message);
	return false;
}

const char *place(struct loader *loader, struct position at)
{
	return arena_printf(loader->scratch, "%s:%u:%u", at.file, at.line, at.column);
}

const char *suggest(struct loader *loader, const char *word, const char *const *choices, size_t count)
{
	size_t length = strlen(word);
	size_t bound = MIN(length / 3 + 1, 4) + (length > 3 && length < 6);
	const char *best = NULL;

	if (count > MAX_MAPPING_KEYS && ++loader->suggestions > MAX_SUGGESTIONS)
		return "";
	for (size_t i = 0; i < count; i++) {
		size_t other = strlen(choices[i]);

		if (!other || MAX(length, other) - MIN(length, other) >= bound)
			continue;
		size_t distance = text_distance(word, choices[i]);

		if (distance < bound) {
			bound = distance;
			best = choices[i];
		}
	}
	return best ? arena_printf(loader->scratch, "did you mean `%s`? If not, ", best) : "";
}

void digest_number(struct loader *loader, uint64_t number)
{
	uint64_t bytes = GUINT64_TO_BE(number);

	g_checksum_update(loader->digest, (const guchar *)&bytes, sizeof bytes);
	if (loader->settings_digest)
		g_checksum_update(loader->settings_digest, (const guchar *)&bytes, sizeof bytes);
}

void digest_text(struct loader *loader, const char *text)
{
	g_checksum_update(loader->digest, (const guchar *)text, (gssize)strlen(text) + 1);
	if (loader->settings_digest)
		g_checksum_update(loader->settings_digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

uint32_t declared_index(const struct registry *registry, const char *name)
{
	void *index = NULL;

	return g_hash_table_lookup_extended(registry->index, name, NULL, &index) ? GPOINTER_TO_UINT(index) : NONE;
}

bool declare(struct loader *loader, struct registry *registry, const char *name, const struct tree *where)
{
	uint32_t earlier = declared_index(registry, name);

	if (earlier != NONE)
		return reject(loader, where->at,
			      "the %s `%s` is already declared at %s; rename or remove one of the two", registry->noun,
			      name, place(loader, registry->entries.items[earlier]->at));
	g_hash_table_insert(registry->index, (char *)name, GSIZE_TO_POINTER(registry->names.count));
	list_add(loader->scratch, &registry->names, name);
	list_add(loader->scratch, &registry->entries, where);
	return true;
}

uint32_t resolve(struct loader *loader, const struct registry *registry, const char *name, const struct tree *where)
{
	uint32_t index = declared_index(registry, name);

	if (index == NONE)
		reject(loader, where->at, "no %s is named `%.100s`; %sdeclare it in %s", registry->noun, name,
		       suggest(loader, name, registry->names.items, registry->names.count), registry->section);
	return index;
}

bool read_reference(struct loader *loader, const struct field *field, const struct registry *registry,
		    const struct tree *value, uint32_t *index)
{
	digest_text(loader, value->text);
	*index = expect_text(loader, field, value) ? resolve(loader, registry, value->text, value) : NONE;
	return *index != NONE;
}

/* "did you mean `b`? If not, write one of: a, b, c". */
static const char *offer(struct loader *loader, const char *word, const char *const *choices)
{
	g_autoptr(GString) all = g_string_new(NULL);
	size_t count = 0;

	for (; choices[count]; count++)
		if (*choices[count])
			g_string_append_printf(all, "%s%s", all->len ? ", " : "", choices[count]);
	return arena_printf(loader->scratch, "%swrite one of: %s", suggest(loader, word, choices, count), all->str);
}

static const char *remedy(struct loader *loader, const struct field *field, const char *text)
{
	const char *zero =
		text[0] == '0' && g_ascii_isdigit(text[1]) && field->parse != parse_guid && field->parse != parse_date
			? " (a leading zero could mean octal: drop it, or write 0x for hexadecimal)"
			: "";

	if (field->keywords)
		return offer(loader, text, field->keywords);
	if (field->hint)
		return arena_printf(loader->scratch, "write %s%s", field->hint, zero);
	return arena_printf(loader->scratch, "write a whole number from %" PRIu64 " to %" PRIu64 "%s", field->min,
			    field->max, zero);
}

bool read_number(struct loader *loader, const struct field *field, const struct tree *value, uint64_t *number)
{
	if (value->kind == TREE_SCALAR && field->parse(field, value->text, number)) {
		digest_number(loader, *number);
		return true;
	}
	return reject(loader, value->at, "`%s` cannot be %s; %s", field->key, tree_describe(value).text,
		      remedy(loader, field, value->text));
}

bool expect_text(struct loader *loader, const struct field *field, const struct tree *value)
{
	return *value->text ||
	       reject(loader, value->at, "`%s` cannot hold %s; write %s", field->key, tree_describe(value).text,
		      field->hint ? field->hint : "text, in quotes if it has [ ] or a colon");
}

bool read_name(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	if (!expect_text(loader, field, value))
		return false;
	char *name = arena_strdup(loader->arena, value->text);

	text_make_inert(name);
	if (strcmp(name, value->text) != 0 || strlen(name) > MAX_NAME_LENGTH)
		return reject(loader, value->at, "`%s` cannot be %s; use at most %d bytes, all printable", field->key,
			      tree_describe(value).text, MAX_NAME_LENGTH);
	digest_text(loader, name);
	*(const char **)target = name;
	return true;
}

bool read_prose(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	if (value->kind != TREE_SCALAR)
		return expect_text(loader, field, value);
	char *text = g_strstrip(g_strdelimit(arena_strdup(loader->arena, value->text), "\n\t", ' '));

	text_make_inert(text);
	digest_text(loader, text);
	*(const char **)target = text;
	return true;
}

static void store(void *target, size_t size, uint64_t number)
{
	if (size == sizeof(uint8_t))
		*(uint8_t *)target = (uint8_t)number;
	else if (size == sizeof(uint16_t))
		*(uint16_t *)target = (uint16_t)number;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)target = (uint32_t)number;
	else
		*(uint64_t *)target = number;
}

bool read_list(struct loader *loader, const struct field *field, const struct tree *value, void *target)
{
	bool sound = true;

	if (value->kind == TREE_MAP)
		return reject(loader, value->at, "`%s` cannot be a mapping; write a list, with `- ` before each entry",
			      field->key);
	if (value->kind == TREE_SCALAR)
		return field->read(loader, field, value, target);
	if (field->required && !value->count)
		return reject(loader, value->at, "`%s` cannot be empty; give it at least one entry", field->key);
	for (uint32_t i = 0; i < value->count && loader->errors <= MAX_REPORTED_ERRORS; i++)
		sound &= field->read(loader, field, value->items[i], target);
	return sound;
}

/* Entries of lists lie elsewhere, and hold their own positions. */
static void note_place(struct loader *loader, const void *target, size_t size, struct position at)
{
	size_t offset = (uintptr_t)target - (uintptr_t)loader->spec;

	if (loader->spec && size && offset < sizeof(struct spec))
		list_add(loader->arena, &loader->spec->places, (struct spec_place){ offset, size, at });
}

bool read_key(struct loader *loader, const struct field *field, const struct tree *map, void *target)
{
	const struct tree *value = tree_get(map, field->key);
	uint64_t number = 0;
	bool sound = true;

	if (!value)
		return true;
	target = (char *)target + field->offset;
	note_place(loader, target, field->size, value->at);
	digest_text(loader, field->key);
	if (field->parse) {
		sound = read_number(loader, field, value, &number);
		if (sound)
			store(target, field->size, number);
	} else if (field->fields) {
		sound = read_mapping(loader, field->key, field->fields, value, target);
	} else if (field->read) {
		sound = field->list ? read_list(loader, field, value, target)
				    : field->read(loader, field, value, target);
	}
	digest_text(loader, "");
	return sound;
}

/* A missing space makes `m_key:0x1234` one word, whose tail must not be shown. */
static bool names_a_secret(const char *text)
{
	static const char *const secrets[] = { "m_key",  "m_keys", "mkey", "sm_key", "smkey",
					       "sa_key", "sakey",  "keys", NULL };
	g_autofree char *word = g_ascii_strdown(text, (gssize)strcspn(text, ":= "));

	return g_strv_contains(secrets, word);
}

static bool reject_secret(struct loader *loader, const struct tree *where)
{
	return reject(loader, where->at,
		      "keys are secrets, and may not be in this file; put them in the file named by "
		      "`subnet.manager.key_file`");
}

static const char *offer_keys(struct loader *loader, const char *word, const struct field *fields)
{
	const char *keys[MAX_MAPPING_KEYS] = { 0 };

	for (size_t i = 0; fields[i].key; i++)
		keys[i] = fields[i].key;
	return offer(loader, word, keys);
}

static bool check_known(struct loader *loader, const char *what, const struct field *fields, const struct tree *key)
{
	for (const struct field *field = fields; field->key; field++)
		if (g_str_equal(field->key, key->text))
			return true;
	if (names_a_secret(key->text))
		return reject_secret(loader, key);
	return reject(loader, key->at, "unknown key %s in `%s`; %s", tree_describe(key).text, what,
		      offer_keys(loader, key->text, fields));
}

bool read_mapping(struct loader *loader, const char *what, const struct field *fields, const struct tree *map,
		  void *target)
{
	bool sound = true;

	if (map->kind == TREE_SCALAR && names_a_secret(map->text))
		return reject_secret(loader, map);
	if (map->kind == TREE_SCALAR || map->kind == TREE_LIST)
		return reject(loader, map->at, "`%s` cannot hold %s; write `key: value` pairs, such as `%s: ...`", what,
			      tree_describe(map).text, fields->key);
	for (uint32_t i = 0; i < map->count; i += 2)
		sound &= check_known(loader, what, fields, map->items[i]);
	/* A misspelt key is one mistake, not an unknown key and a missing one. */
	bool spelt_right = sound;

	for (const struct field *field = fields; field->key; field++) {
		if (field->required && spelt_right && !tree_get(map, field->key))
			sound = reject(loader, map->at, "this entry of `%s` has no `%s`; add one", what, field->key);
		sound &= read_key(loader, field, map, target);
	}
	digest_text(loader, "}");
	return sound;
}
