/* Which entry of the later spec is which of the earlier. */
#include "policies/settings/comparison.h"

static const char *identify(const struct comparison *c, enum side side, const struct entry *entry)
{
	g_autoptr(GString) id = g_string_new(NULL);

	if (entry->id || entry->name)
		return entry->id ? entry->id : entry->name;
	for (const struct key *key = c->section->keys; key->name; key++) {
		if (key->role != KEY_IDENTIFIES)
			continue;
		struct value value = value_of(c->arena, c->specs[side], key, entry->data);
		struct members members = key->list ? value_members(value) : (struct members){ 0 };

		g_string_append_printf(id, "%s\n\n",
				       key->list ? members_identity(&members) : text_or_unset(key, value_text(value)));
	}
	return arena_strdup(c->arena, id->str);
}

entry_list list_entries(const struct comparison *c, enum side side)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	entry_list entries = { 0 };

	if (c->section->list)
		c->section->list(c->arena, c->specs[side], &entries);
	else
		vec_push(&entries, (struct entry){ .data = c->specs[side] });
	arena_adopt(c->arena, entries.items, g_free);
	vec_each(entry, &entries) {
		const char *id = identify(c, side, entry);
		size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, id));

		g_hash_table_insert(counts, (char *)id, GSIZE_TO_POINTER(earlier + 1));
		entry->id = earlier ? arena_printf(c->arena, "%s\n\n\n%zu", id, earlier) : id;
		if (c->section->is_ordered)
			entry->name = arena_printf(c->arena, "%td", entry - entries.items + 1);
	}
	return entries;
}

pair_list pair_entries(const struct comparison *c, const entry_list *before, const entry_list *after)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) by_pkey = g_hash_table_new(NULL, NULL);
	struct pair *kept = arena_array(c->arena, struct pair, after->count);
	pair_list pairs = { arena_array(c->arena, struct pair, before->count + after->count), 0 };

	vec_each(entry, before)
		g_hash_table_insert(by_id, (char *)entry->id, entry);
	for (size_t i = 0; i < after->count; i++) {
		const struct entry *entry = &after->items[i];

		kept[i] = (struct pair){ { g_hash_table_lookup(by_id, entry->id), entry } };
		if (!g_hash_table_remove(by_id, entry->id) && entry->pkey)
			g_hash_table_insert(by_pkey, GUINT_TO_POINTER(entry->pkey), &kept[i]);
	}
	vec_each(entry, before) {
		struct pair *renamed = g_hash_table_lookup(by_pkey, GUINT_TO_POINTER(entry->pkey));

		if (!g_hash_table_contains(by_id, entry->id))
			continue;
		if (renamed)
			renamed->entries[BEFORE] = entry;
		else
			pairs.items[pairs.count++] = (struct pair){ { entry, NULL } };
	}
	for (size_t i = 0; i < after->count; i++)
		pairs.items[pairs.count++] = kept[i];
	return pairs;
}
