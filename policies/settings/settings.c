/* Compares the entries of two specs by the tables of keys.h, and gathers the lines and the risks. */
#include "policies/settings/comparison.h"

static void add_to_line(struct comparison *c, struct line line, const struct pair *pair)
{
	const char *text = c->section->folds
				   ? arena_printf(c->arena, "%c%s %s", line.action, line.key ? line.key->name : "",
						  describe_line(c, &line, pair, NULL))
				   : NULL;
	struct line *shared = text ? g_hash_table_lookup(c->line_by_text, text) : NULL;

	if (!shared) {
		line.pairs = arena_pointers(c->arena);
		shared = arena_copy(c->arena, &line, sizeof line);
		g_ptr_array_add(c->lines, shared);
		if (text)
			g_hash_table_insert(c->line_by_text, (char *)text, shared);
	}
	g_ptr_array_add(shared->pairs, (void *)pair);
}

static struct position place_of(const struct spec *spec, const struct key *key)
{
	vec_each(place, &spec->places)
		if (place->offset == key->offset && (!key->size || place->size == key->size))
			return place->at;
	return (struct position){ 0 };
}

static void finish_line(struct comparison *c, const struct line *line)
{
	const struct section *section = c->section;
	const struct pair *first = line->pairs->pdata[0];
	enum side side = line->action == '-' ? BEFORE : AFTER;
	const struct entry *entry = first->entries[side];
	const struct key *key = line->key;
	struct setting_change change = {
		.action = line->action,
		.kind = section->kind,
		.key = key && *key->name ? arena_printf(c->arena, "%s.%s", section->path, key->name) : section->path,
		.text = describe_line(c, line, first, line->pairs),
		.at = side == AFTER ? entry->at : (struct position){ 0 },
		.pkey = section == &partition_section ? entry->pkey : 0,
	};

	if (!change.text)
		return;
	if (key && !section->noun) {
		change.subject = change.key;
		change.at = place_of(c->specs[AFTER], key);
	} else {
		const char *names = entry->name || key ? entry_titles(c, line->pairs, side) : NULL;

		change.subject = names ? arena_printf(c->arena, "%s %s", section->noun, names) : section->noun;
		/* "group storage: gains stor03" needs no `members`. */
		if (key && !(key->list && key == section->keys && !key[1].name))
			change.text = arena_printf(c->arena, "%s %s", key->name, change.text);
	}
	vec_push(&c->changes, change);
}

static void add_risk(struct comparison *c, const char *sentence, const struct entry *entry)
{
	struct risk *risk = NULL;

	if (!sentence)
		return;
	/* Labels that are sentences of their own cannot be folded. */
	if (!c->section->folds && c->section->is_kept) {
		g_autoptr(GString) text = g_string_new(sentence);

		g_string_replace(text, "{}", entry->label, 1);
		sentence = arena_strdup(c->arena, text->str);
		entry = NULL;
	}
	vec_each(other, &c->risks)
		if (g_str_equal(other->sentence, sentence))
			risk = other;
	if (!risk) {
		vec_push(&c->risks, (struct risk){ sentence, arena_pointers(c->arena) });
		risk = vec_last(&c->risks);
	}
	if (entry && entry_title(entry))
		g_ptr_array_add(risk->names, (char *)entry_title(entry));
}

/* Lists get a closer look later. */
static bool may_differ(struct value before, struct value after)
{
	const struct key *key = after.key;

	if (key->size && !memcmp(before.member, after.member, key->size))
		return false;
	if (key->list)
		return key->list != as_selectors ||
		       !selectors_read_alike(before.spec, before.member, after.spec, after.member);
	return g_strcmp0(value_text(before), value_text(after)) != 0;
}

static void compare_keys(struct comparison *c, const struct pair *pair)
{
	for (const struct key *key = c->section->keys; key->name; key++) {
		struct value before = value_in(c, key, pair, BEFORE);
		struct value after = value_in(c, key, pair, AFTER);

		if (may_differ(before, after))
			add_to_line(c, (struct line){ '~', .key = key }, pair);
		/* A list that reads the same may hold a group that has changed. */
		if (key->weakens && key->weakens(before, after))
			add_risk(c, key->risk, pair->entries[AFTER]);
	}
}

static bool still_holds(const struct comparison *c, const struct pair *pair, const entry_list *after)
{
	const struct entry *counterpart = pair->entries[AFTER];

	return c->section->is_kept ? c->section->is_kept(pair->entries[BEFORE], counterpart, c->specs[AFTER], after)
				   : counterpart != NULL;
}

/* Names the first entry that has got ahead of another. */
static void compare_order(struct comparison *c, const pair_list *pairs)
{
	const struct pair *previous = NULL;

	vec_each(pair, pairs) {
		if (!pair->entries[BEFORE] || !pair->entries[AFTER])
			continue;
		if (previous && previous->entries[BEFORE] > pair->entries[BEFORE]) {
			const struct entry *moved = previous->entries[AFTER];

			vec_push(
				&c->changes,
				(struct setting_change){
					'~', c->section->kind, c->section->path,
					arena_printf(c->arena, "%s %s", c->section->noun, moved->name),
					arena_printf(c->arena, "was number %s, and now comes before what was number %s",
						     previous->entries[BEFORE]->name, pair->entries[BEFORE]->name),
					.at = moved->at });
		}
		previous = pair;
	}
}

static void compare_section(struct comparison *c, const struct section *section)
{
	c->section = section;
	c->lines = arena_pointers(c->arena);
	c->line_by_text = arena_table_by_string(c->arena);
	entry_list before = list_entries(c, BEFORE);
	entry_list after = list_entries(c, AFTER);
	pair_list pairs = pair_entries(c, &before, &after);

	vec_each(pair, &pairs) {
		if (pair->entries[BEFORE] && pair->entries[AFTER])
			compare_keys(c, pair);
		else
			add_to_line(c, (struct line){ .action = pair->entries[AFTER] ? '+' : '-' }, pair);
		if (!pair->entries[BEFORE])
			add_risk(c, section->added, pair->entries[AFTER]);
		else if (!still_holds(c, pair, &after))
			add_risk(c, section->removed, pair->entries[BEFORE]);
	}
	if (before.count && !after.count)
		add_risk(c, section->emptied, NULL);
	for (guint i = 0; i < c->lines->len; i++)
		finish_line(c, c->lines->pdata[i]);
	if (section->is_ordered)
		compare_order(c, &pairs);
}

struct setting_changes settings_compare(struct arena *arena, const struct spec *before, const struct spec *after,
					const struct target *target, const struct fabric *fabric)
{
	struct comparison c = { arena, { before, after }, .target = target };
	bool same_cabling = g_str_equal(before->settings_digest, after->settings_digest);
	bool same_digest = g_str_equal(before->digest, after->digest);
	struct setting_changes result = { 0 };

	if (target)
		c.scope = (struct scope){ target->spec, fabric, target->identity };
	for (const struct section *const *section = spec_sections; *section; section++)
		if (same_digest ? *section == &include_section : !(same_cabling && (*section)->is_cabling))
			compare_section(&c, *section);
	result.list.items = arena_adopt(arena, c.changes.items, g_free);
	result.list.count = c.changes.count;
	result.risks.items = arena_array(arena, const char *, c.risks.count);
	vec_each(risk, &c.risks) {
		g_autoptr(GString) text = g_string_new(risk->sentence);

		if (risk->names->len)
			g_string_replace(text, "{}", names_text(arena, risk->names), 1);
		result.risks.items[result.risks.count++] = arena_strdup(arena, text->str);
	}
	vec_free(&c.risks);
	return result;
}

bool settings_differ_beyond_digest(const struct spec *a, const struct spec *b)
{
	if (a == b || !(a->limited_includes.count + b->limited_includes.count) || !g_str_equal(a->digest, b->digest))
		return false;
	g_autoptr(arena_t) arena = arena_new();

	return settings_compare(arena, a, b, NULL, NULL).list.count;
}

const char *setting_line(struct arena *arena, const char *subject, const char *text)
{
	return *text ? arena_printf(arena, "%s%s %s", subject, *text == '(' ? "" : ":", text) : subject;
}
