/* The words of a line. */
#include "policies/partitions.h"
#include "policies/settings/comparison.h"

/* Counts the ports of one member that the plan has join a partition, or leave it. */
struct witness {
	const struct comparison *comparison;
	enum side side; /* on which the ports should hold the key */
	uint16_t pkey;
	enum membership level;
	size_t selected, changed;
};

static enum membership level_in(const uint16_t *table, unsigned count, uint16_t pkey)
{
	uint16_t key = pkeys_find(table, count, pkey);

	return !key ? MEMBER_NONE : key & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
}

static void witness_port(void *context, uint32_t index, const struct selector *selector G_GNUC_UNUSED)
{
	struct witness *witness = context;
	const struct port *port = fabric_port(witness->comparison->scope.fabric, index);
	const uint16_t *tables[SIDES] = { port->pkeys, witness->comparison->target->pkeys[index] };

	witness->selected++;
	witness->changed += tables[BEFORE] && tables[AFTER] &&
			    level_in(tables[witness->side], port->pkey_count, witness->pkey) == witness->level &&
			    level_in(tables[!witness->side], port->pkey_count, witness->pkey) != witness->level;
}

static bool ports_show(struct comparison *c, struct witness witness, const struct member *member)
{
	if (!member->selector)
		return false;
	struct selector one = *member->selector;
	const char *name = member->name;
	uint8_t port = member->port;

	one.names.items = &name;
	one.names.count = name != NULL;
	one.ports.items = &port;
	one.ports.count = port != 0;
	if (!c->cache)
		c->cache = select_cache_new(c->arena, &c->scope);
	return select_cached(c->cache, &(struct selectors){ &one, 1 }, witness_port, &witness, NULL, NULL) &&
	       witness.selected && witness.changed == witness.selected;
}

/* Of the members that only this side of the pair has. */
static struct members not_shown(struct comparison *c, const struct key *key, const struct pair *pair, enum side side,
				struct members members)
{
	if (!c->target || !c->target->pkeys || !key->grants)
		return members;
	struct witness witness = { c, side, pair->entries[side]->pkey, .level = key->grants };
	struct members rest = members_new(c->arena);

	for (guint i = 0; i < members.list->len; i++)
		if (!ports_show(c, witness, members.list->pdata[i]))
			members_add(&rest, members.list->pdata[i]);
	return rest;
}

static const char *side_text(const struct comparison *c, const struct key *key, const struct pair *pair, enum side side,
			     const GPtrArray *pairs)
{
	const char *text = value_text(value_in(c, key, pair, side));

	if (!text || key->role != KEY_INDIVIDUAL)
		return text;
	g_autoptr(GPtrArray) texts = g_ptr_array_new();

	for (guint i = 0; pairs && i < pairs->len; i++)
		g_ptr_array_add(texts, (char *)value_text(value_in(c, key, pairs->pdata[i], side)));
	return pairs ? names_text(c->arena, texts) : "*";
}

/* NULL if there is nothing to say. */
static const char *describe_list(struct comparison *c, const struct key *key, const struct pair *pair)
{
	struct members had = value_members(value_in(c, key, pair, BEFORE));
	struct members has = value_members(value_in(c, key, pair, AFTER));
	struct members lost = not_shown(c, key, pair, BEFORE, members_without(&had, &has));
	struct members gained = not_shown(c, key, pair, AFTER, members_without(&has, &had));

	if (!lost.list->len && !gained.list->len)
		return NULL;
	if (lost.list->len == had.list->len && gained.list->len == has.list->len)
		return arena_printf(c->arena, "%s -> %s", text_or_unset(key, had.list->len ? members_text(&had) : NULL),
				    text_or_unset(key, has.list->len ? members_text(&has) : NULL));
	if (lost.list->len && gained.list->len)
		return arena_printf(c->arena, "gains %s; loses %s", members_text(&gained), members_text(&lost));
	return arena_printf(c->arena, "%s %s", gained.list->len ? "gains" : "loses",
			    members_text(gained.list->len ? &gained : &lost));
}

static const char *describe_value(const struct comparison *c, const struct key *key, const struct pair *pair,
				  const GPtrArray *pairs)
{
	const char *before = side_text(c, key, pair, BEFORE, pairs);
	const char *after = side_text(c, key, pair, AFTER, pairs);
	const char *follows = !before ? key->once_set : !after ? key->once_unset : NULL;

	if (pairs && !g_strcmp0(before, after))
		return arena_printf(c->arena, "%s, in another order", after);
	return arena_printf(c->arena, "%s -> %s%s%s", text_or_unset(key, before), text_or_unset(key, after),
			    follows ? ", " : "", follows ? follows : "");
}

const char *entry_title(const struct entry *entry)
{
	return entry->name ? entry->name : entry->label;
}

const char *entry_titles(const struct comparison *c, const GPtrArray *pairs, enum side side)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < pairs->len; i++)
		g_ptr_array_add(names, (char *)entry_title(((const struct pair *)pairs->pdata[i])->entries[side]));
	return names->pdata[0] ? names_text(c->arena, names) : NULL;
}

/* All that a new entry sets, or what tells one that goes from others. */
static const char *describe_entry(struct comparison *c, const struct pair *pair, enum side side, const GPtrArray *pairs)
{
	const struct entry *entry = pair->entries[side];
	g_autoptr(GString) text = g_string_new(!pairs || !entry->label ? NULL
					       : entry->name           ? entry->label
								       : entry_titles(c, pairs, side));

	for (const struct key *key = c->section->keys; key->name; key++) {
		struct value value = value_in(c, key, pair, side);

		if (key->role == KEY_LABELS || (side == BEFORE && key->role == KEY_PLAIN) ||
		    (key->usual && !memcmp(value.member, key->usual, key->size)))
			continue;
		struct members members =
			key->list ? not_shown(c, key, pair, side, value_members(value)) : (struct members){ 0 };
		const char *shown = !key->list          ? side_text(c, key, pair, side, pairs)
				    : members.list->len ? members_text(&members)
							: NULL;

		if (shown)
			g_string_append_printf(text, "%s%s %s", text->len ? "; " : "", key->name, shown);
	}
	return arena_strdup(c->arena, text->str);
}

const char *describe_line(struct comparison *c, const struct line *line, const struct pair *pair,
			  const GPtrArray *pairs)
{
	if (!line->key)
		return describe_entry(c, pair, line->action == '-' ? BEFORE : AFTER, pairs);
	return line->key->list ? describe_list(c, line->key, pair) : describe_value(c, line->key, pair, pairs);
}
